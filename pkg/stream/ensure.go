package stream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrIncompatible is wrapped by the errors that only an operator can resolve.
// After any other error from [Ensure] it is worth trying again.
var ErrIncompatible = errors.New("the broker cannot be used as it is")

func incompatible(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrIncompatible, fmt.Errorf(format, args...))
}

// Ensure creates the streams and buckets that are missing and brings the others
// in line with config. It refuses a change that would drop data. Any number of
// processes may call it at once.
func Ensure(ctx context.Context, js jetstream.JetStream, config Config) error {
	return reconcile(ctx, js, config, true)
}

// Check returns what [Ensure] would refuse, and changes nothing.
func Check(ctx context.Context, js jetstream.JetStream, config Config) error {
	return reconcile(ctx, js, config, false)
}

func reconcile(ctx context.Context, js jetstream.JetStream, config Config, apply bool) error {
	if err := checkServer(ctx, js); err != nil {
		return err
	}
	config, err := settle(ctx, js, config.withDefaults())
	if err != nil {
		return err
	}
	for _, want := range topology(config) {
		want.Storage = jetstream.FileStorage
		want.Replicas = config.Replicas
		want.Metadata = map[string]string{FormatKey: Format}
		if want.Replicas > 1 {
			want.PersistMode = jetstream.DefaultPersistMode
		}
		if err := reconcileStream(ctx, js, want, apply, config.Logger); err != nil {
			return fmt.Errorf("stream %s: %w", want.Name, explainRefusal(err))
		}
	}
	return nil
}

// settle fills in what the operator left open, from the stream of events if it
// exists, so that a process without a setting does not undo another's.
func settle(ctx context.Context, js jetstream.JetStream, config Config) (Config, error) {
	clustered := js.Conn().ConnectedClusterName() != ""
	if config.Replicas > 1 && !clustered {
		return config, incompatible("stream.replicas is %d, but the broker is not a cluster; remove the setting", config.Replicas)
	}
	events, err := js.Stream(ctx, Events)
	switch {
	case err == nil:
		existing := events.CachedInfo().Config
		config.Replicas = cmp.Or(config.Replicas, existing.Replicas)
		config.MaxBytes = cmp.Or(config.MaxBytes, existing.MaxBytes)
	case !errors.Is(err, jetstream.ErrStreamNotFound):
		return config, fmt.Errorf("stream %s: %w", Events, err)
	case clustered:
		config.Replicas = cmp.Or(config.Replicas, clusterReplicas)
	default:
		config.Replicas = 1
	}
	return config, nil
}

func reconcileStream(ctx context.Context, js jetstream.JetStream, want jetstream.StreamConfig, apply bool, logger *slog.Logger) error {
	existing, err := js.Stream(ctx, want.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if !apply {
			return nil
		}
		_, err = js.CreateStream(ctx, want)
		return err
	}
	if err != nil {
		return err
	}
	info := existing.CachedInfo()
	if err := checkCompatible(info, want); err != nil {
		return err
	}
	if updated := overlay(info.Config, want); apply && !reflect.DeepEqual(updated, info.Config) {
		// Ingesters whose configs differ would otherwise undo each other unseen.
		logger.Warn("changing a stream to match this config", "stream", want.Name, "from", limitsOf(info.Config), "to", limitsOf(updated))
		_, err = js.UpdateStream(ctx, updated)
	}
	return err
}

func limitsOf(c jetstream.StreamConfig) string {
	return fmt.Sprintf("max_bytes=%d dedupe_window=%s max_age=%s replicas=%d", c.MaxBytes, c.Duplicates, c.MaxAge, c.Replicas)
}

func checkCompatible(info *jetstream.StreamInfo, want jetstream.StreamConfig) error {
	have := info.Config
	format, ours := have.Metadata[FormatKey]
	switch {
	case ours && format != Format:
		return incompatible("it is in format %s and this Doorsill reads format %s; run the newer Doorsill that wrote it", format, Format)
	case !ours && !slices.Equal(have.Subjects, want.Subjects):
		return incompatible("it belongs to something else, with subjects %v; give Doorsill a NATS account of its own", have.Subjects)
	case have.Storage != want.Storage || have.Retention != want.Retention:
		return incompatible("it has %s storage and %s retention, and needs %s and %s, which NATS cannot change; back it up and remove it",
			have.Storage, have.Retention, want.Storage, want.Retention)
	case have.PersistMode == jetstream.AsyncPersistMode && want.PersistMode != jetstream.AsyncPersistMode:
		return incompatible("it was made for one replica without syncing, which NATS cannot change; back it up and remove it, or keep stream.replicas at 1")
	case want.MaxBytes > 0 && want.MaxBytes != have.MaxBytes && uint64(want.MaxBytes) < info.State.Bytes:
		return incompatible("it holds %d bytes, so a limit of %d would delete events; raise stream.max_bytes", info.State.Bytes, want.MaxBytes)
	}
	return nil
}

// overlay sets what Doorsill depends on and keeps the rest, such as placement
// and compression, as the operator set it.
func overlay(have, want jetstream.StreamConfig) jetstream.StreamConfig {
	const unlimited = -1
	have.Subjects = want.Subjects
	have.Replicas = want.Replicas
	have.Discard = want.Discard
	have.MaxAge = want.MaxAge
	have.MaxBytes = cmp.Or(want.MaxBytes, have.MaxBytes)
	have.MaxMsgsPerSubject = cmp.Or(want.MaxMsgsPerSubject, unlimited)
	have.Duplicates = cmp.Or(want.Duplicates, have.Duplicates)
	if have.MaxAge > 0 {
		have.Duplicates = min(have.Duplicates, have.MaxAge)
	}
	have.AllowAtomicPublish = want.AllowAtomicPublish
	have.AllowRollup = want.AllowRollup
	have.AllowDirect = want.AllowDirect
	have.AllowMsgTTL = have.AllowMsgTTL || want.AllowMsgTTL
	metadata := map[string]string{}
	maps.Copy(metadata, have.Metadata)
	maps.Copy(metadata, want.Metadata)
	have.Metadata = metadata
	return have
}

// explainRefusal marks the broker's answers that waiting will not change.
func explainRefusal(err error) error {
	switch errorCode(err) {
	case codeStorageExceeded:
		return incompatible("%w; lower stream.max_bytes, or raise the broker's max_file_store or the account's limit", err)
	case codeSubjectOverlap:
		return incompatible("%w; give Doorsill a NATS account of its own", err)
	case codeInvalidConfig:
		return incompatible("%w; check the stream settings against the broker's limits", err)
	}
	return err
}
