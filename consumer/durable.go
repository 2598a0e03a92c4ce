package consumer

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/internal/wait"
	"github.com/doorsill/doorsill/pkg/stream"
)

const (
	attachPause   = 250 * time.Millisecond
	attachTimeout = 5 * time.Second
)

// durable is the broker's record of a consumer's progress through one stream.
type durable struct {
	stream  string
	filter  stream.Filter
	startAt time.Time
}

// durables puts the redeliveries first, so that a consumer which shows up on
// the stream of events can already be sent some.
func (w *worker) durables() []durable {
	return []durable{
		{stream: stream.Redeliveries, filter: stream.Filter{stream.RedeliveryPrefix + w.config.Name + ".>"}},
		{stream: stream.Events, filter: w.mux.filter(), startAt: w.config.StartAt},
	}
}

// attach waits until the streams exist, and sets up the durable consumers.
func (w *worker) attach(ctx context.Context) error {
	return w.untilReady(ctx, func(ctx context.Context) (err error) {
		if w.claims.bucket, err = w.openStream(ctx, stream.BucketStream(stream.ClaimBucket)); err != nil {
			return err
		}
		if _, err := w.openStream(ctx, stream.Dead); err != nil {
			return err
		}
		for _, d := range w.durables() {
			if err := w.ensure(ctx, d, true); err != nil {
				return err
			}
		}
		return nil
	})
}

// untilReady repeats step until it works or fails in a way that waiting cannot
// cure, and logs each new reason for waiting.
func (w *worker) untilReady(ctx context.Context, step func(context.Context) error) error {
	for lastReason := ""; ; {
		stepCtx, cancel := context.WithTimeout(ctx, attachTimeout)
		err := step(stepCtx)
		cancel()
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil && lastReason != "":
			w.log.Info("the broker is ready")
			return nil
		case w.nc.IsClosed():
			return fmt.Errorf("%w; connect with nats.MaxReconnects(-1) to outlast an outage", nats.ErrConnectionClosed)
		case err == nil || errors.As(err, new(permanentError)):
			return err
		case err.Error() != lastReason:
			lastReason = err.Error()
			w.log.Warn("waiting for the broker", "reason", lastReason)
		}
		wait.For(ctx, attachPause)
	}
}

func (w *worker) openStream(ctx context.Context, name string) (jetstream.Stream, error) {
	if !w.nc.IsConnected() {
		return nil, errors.New("not connected; check that it runs, and that the URL is the one that `doorsill env` prints")
	}
	s, err := stream.Open(ctx, w.js, name)
	if err != nil {
		return nil, err
	}
	if format := s.CachedInfo().Config.Metadata[stream.FormatKey]; format != stream.Format {
		return nil, Permanent(fmt.Errorf("stream %s is in format %q and this library reads format %q; use the library of the Doorsill that made it", name, format, stream.Format))
	}
	return s, nil
}

// ensure creates a durable consumer, or brings it in line with the worker. Only
// a worker that is starting imposes its settings: later, they may be the older.
func (w *worker) ensure(ctx context.Context, d durable, starting bool) error {
	s, err := w.openStream(ctx, d.stream)
	if err != nil {
		return err
	}
	config := jetstream.ConsumerConfig{Durable: w.config.Name, AckPolicy: jetstream.AckExplicitPolicy}
	filter := d.filter
	var dropped stream.Filter

	switch existing, err := s.Consumer(ctx, w.config.Name); {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		if !d.startAt.IsZero() {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &d.startAt
		}
	case errors.Is(err, jetstream.ErrNotPullConsumer), err == nil && !isUsable(existing.CachedInfo().Config):
		return Permanent(fmt.Errorf("%s has a consumer of this name that is not a plain pull consumer with explicit acks; choose another Config.Name", d.stream))
	case err != nil:
		return fmt.Errorf("look up the consumer on %s: %w", d.stream, err)
	default:
		config = existing.CachedInfo().Config
		have := stream.FilterOf(config).Minimal()
		if !starting || !w.config.Narrow {
			filter = slices.Concat(have, d.filter).Minimal()
		}
		if !starting && slices.Equal(filter, have) {
			return nil
		}
		dropped = droppedPatterns(existing.CachedInfo(), filter)
		w.explainFilter(have, filter, d.filter)
	}

	config.FilterSubject, config.FilterSubjects = "", filter
	config.AckWait, config.MaxAckPending = w.config.Lease, w.config.MaxUnacked
	// The broker's own limits would drop an event silently, or idle it away.
	config.MaxDeliver, config.BackOff, config.InactiveThreshold = -1, nil, 0
	config.MaxRequestExpires, config.MaxRequestMaxBytes = 0, 0
	if config.Metadata == nil {
		config.Metadata = map[string]string{}
	}
	config.Metadata[stream.KeepsClaimsKey] = "true"
	stream.SetDroppedFilter(config.Metadata, dropped)

	if _, err = s.CreateOrUpdateConsumer(ctx, config); err == nil {
		return nil
	}
	err = fmt.Errorf("set up the consumer on %s: %w", d.stream, err)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.Code == http.StatusBadRequest {
		return Permanent(fmt.Errorf("%w; check Config against the limits of the broker's account", err))
	}
	return err
}

func isUsable(config jetstream.ConsumerConfig) bool {
	return config.AckPolicy == jetstream.AckExplicitPolicy && !config.HeadersOnly && len(config.PriorityGroups) == 0
}

func (w *worker) explainFilter(before, after, handled stream.Filter) {
	if !slices.Equal(before, after) {
		w.log.Info("the filter changes from here on; `doorsill replay` delivers earlier events", "from", before, "to", after)
	}
	if unhandled := slices.DeleteFunc(slices.Clone(after), handled.Covers); len(unhandled) > 0 {
		w.log.Warn("the consumer receives events that this worker may have no handler for; set Config.Narrow if no worker has", "patterns", unhandled)
	}
}
