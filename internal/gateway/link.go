package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/internal/broker"
	"github.com/doorsill/doorsill/internal/config"
	"github.com/doorsill/doorsill/pkg/stream"
)

const (
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 2 * time.Second
	// A cluster drops requests during an election, so asking again beats waiting.
	// Each try keeps the streams that the last one made.
	setUpTimeout = 3 * time.Second
)

var errNotConnected = errors.New("not connected to the broker")

// link is the gateway's tie to its broker, and the ingester's store. It waits
// for a broker that is not up yet, and knows whether events can be stored now.
type link struct {
	config *config.Config
	logger *slog.Logger
	// connected is told the broker's max_payload, and may refuse it.
	connected func(maxPayload int64) error

	embedded *broker.Embedded // nil with an external broker
	pacer    *pacer
	nc       *nats.Conn
	js       jetstream.JetStream

	// established is closed once the streams exist and writer is set.
	established chan struct{}
	writer      atomic.Pointer[stream.Writer]
	fault       atomic.Pointer[error] // what the last probe found
	// stored says that an external broker took an event since the probe began.
	stored atomic.Bool
}

func newLink(c *config.Config, logger *slog.Logger, connected func(int64) error) *link {
	l := &link{config: c, logger: logger, connected: connected, pacer: newPacer(), established: make(chan struct{})}
	l.fault.Store(&errNotConnected)
	return l
}

// open fails only for what waiting cannot mend.
func (l *link) open(ctx context.Context) (err error) {
	defer func() {
		if err != nil {
			l.close()
		}
	}()
	if err := l.connect(); err != nil {
		return err
	}
	if l.js, err = jetstream.New(l.nc); err != nil {
		return err
	}
	if !l.nc.IsConnected() {
		l.logger.Warn("waiting for the broker; senders get 503 until then", "servers", l.config.NATS.Servers())
	}
	// Before listening, so that a broker that is up costs no sender a 503.
	return l.probe(ctx)
}

func (l *link) connect() (err error) {
	const name = "doorsill serve"
	onError := nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		l.logger.Error("the broker reported an error", "error", err)
	})
	if !l.config.Embedded() {
		if err := l.config.CheckNATSFiles(); err != nil {
			return err
		}
		l.nc, err = nats.Connect(l.config.NATS.URL, slices.Concat(broker.Persistent(name), l.config.NATS.Options(), []nats.Option{onError})...)
		if err != nil {
			return l.config.Errorf("nats", "%v", err)
		}
		return nil
	}
	if err := l.config.CheckDataDir(); err != nil {
		return err
	}
	l.embedded, err = broker.Start(broker.Options{DataDir: l.config.DataDir, Listen: l.config.NATS.Listen, Logger: l.logger})
	if err != nil {
		return err
	}
	l.nc, err = l.embedded.Connect(name, onError)
	return err
}

func (l *link) close() {
	if writer := l.writer.Load(); writer != nil {
		writer.Close()
	}
	if l.nc != nil {
		l.nc.Close()
	}
	if l.embedded != nil {
		if err := l.embedded.Close(); err != nil {
			l.logger.Error("closing the embedded broker", "error", err)
		}
	}
}

// watch probes the broker until ctx ends, or until it proves unusable.
func (l *link) watch(ctx context.Context) error {
	ticker := time.NewTicker(probeInterval)
	defer ticker.Stop()
	for {
		if err := l.probe(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// probe records the broker's state. Before the first success, it returns the
// errors that should stop start-up.
func (l *link) probe(ctx context.Context) error {
	l.stored.Store(false)
	err := l.checkStreams(ctx)
	if _, misconfigured := errors.AsType[*config.Error](err); l.writer.Load() == nil && (misconfigured || errors.Is(err, stream.ErrIncompatible)) {
		return err
	}
	switch previous := *l.fault.Swap(&err); {
	case ctx.Err() != nil:
	case err != nil && (previous == nil || previous.Error() != err.Error()):
		l.logger.Warn("the broker is not ready", "cause", err)
	case err == nil && previous != nil && l.embedded == nil:
		l.logger.Info("connected to the broker", "server", l.nc.ConnectedAddr(), "version", l.nc.ConnectedServerVersion())
	}
	if err != nil && ctx.Err() == nil {
		l.tryAnotherNode()
	}
	return nil
}

// tryAnotherNode leaves a node that may be cut off from its cluster. Such a
// node still answers pings, so the client alone would stay with it for good.
func (l *link) tryAnotherNode() {
	// While events get through, the node is only slow, and leaving would fail
	// those under way.
	if l.nc.ConnectedClusterName() != "" && !l.stored.Load() {
		_ = l.nc.ForceReconnect() // fails only once the connection is closed
	}
}

func (l *link) checkStreams(ctx context.Context) error {
	if !l.nc.IsConnected() {
		if err := l.nc.LastError(); err != nil {
			return fmt.Errorf("%w: %w", errNotConnected, err)
		}
		return errNotConnected
	}
	if l.writer.Load() == nil {
		return l.establish(ctx)
	}
	probe, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	events, err := l.js.Stream(probe, stream.Events)
	switch {
	case errors.Is(err, jetstream.ErrStreamNotFound):
		l.logger.Error("the stream of events is gone; creating it anew", "stream", stream.Events)
		return l.ensure(ctx)
	case err != nil:
		return err
	}
	return broker.CheckQuorum(events.CachedInfo())
}

func (l *link) ensure(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, setUpTimeout)
	defer cancel()
	settings := l.config.Stream.Config()
	settings.Logger = l.logger
	return stream.Ensure(ctx, l.js, settings)
}

func (l *link) establish(ctx context.Context) error {
	if err := l.connected(l.nc.MaxPayload()); err != nil {
		return err
	}
	if err := l.ensure(ctx); err != nil {
		return err
	}
	if l.embedded == nil {
		l.logger.Warn("durability is unverified: a client cannot see whether the broker has `sync_interval: always`, and without it a power cut loses acknowledged events")
	} else if err := broker.SyncDataDir(l.config.DataDir); err != nil {
		// The server does not sync the directories that it makes.
		return err
	}
	batching := stream.StagedOnDisk
	if l.embedded != nil && l.embedded.StageInMemory() {
		batching = stream.StagedInMemory
	}
	writer, err := stream.NewWriter(ctx, l.js, batching)
	if err != nil {
		return err
	}
	l.writer.Store(writer)
	close(l.established)
	return nil
}

// ready returns why no event can be stored now, or nil.
func (l *link) ready() error {
	if l.embedded != nil {
		if err := l.embedded.Fault(); err != nil {
			return err
		}
	}
	fault := *l.fault.Load()
	if fault == nil && !l.nc.IsConnected() {
		return errNotConnected // since the last probe
	}
	return fault
}

// Write implements [ingester.Store]. It tries even when the last probe failed,
// since the broker may be back already.
func (l *link) Write(ctx context.Context, arrivals []stream.Arrival) ([]stream.Outcome, error) {
	writer := l.writer.Load()
	if writer == nil {
		return nil, cmp.Or(*l.fault.Load(), errNotConnected)
	}
	if l.embedded == nil {
		outcomes, err := writeInTime(ctx, writer.Write, arrivals)
		if err == nil {
			l.stored.Store(true)
		}
		return outcomes, err
	}
	if err := l.embedded.Fault(); err != nil {
		return nil, err
	}
	ctx, done := l.pacer.admit(ctx, arrivals)
	defer done()
	outcomes, err := writer.Write(ctx, arrivals)
	// A batch whose write failed leaves its IDs marked as stored.
	if slices.ContainsFunc(outcomes, func(o stream.Outcome) bool { return o.Status == stream.StatusDuplicate }) {
		err = l.embedded.Healthy()
	}
	return outcomes, err
}

// Seen implements [ingester.Store].
func (l *link) Seen(arrival *stream.Arrival) bool {
	writer := l.writer.Load()
	return writer != nil && writer.Seen(arrival)
}
