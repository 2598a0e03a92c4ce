package gateway

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/doorsill/doorsill/consumer"
	"github.com/doorsill/doorsill/consumer/forward"
	"github.com/doorsill/doorsill/internal/broker"
	"github.com/doorsill/doorsill/pkg/provider"
)

const (
	// Requests under way get this long when the gateway stops.
	forwardStopTimeout = 5 * time.Second
	forwardRestartWait = 10 * time.Second
)

// runForwarders runs the configured forwarders until ctx ends.
func (g *gateway) runForwarders(ctx context.Context) error {
	if len(g.startup.Forward) == 0 {
		return nil
	}
	nc, err := g.connectForwarders()
	if err != nil {
		return err
	}
	defer nc.Close()

	var running sync.WaitGroup
	for name, entry := range g.startup.Forward {
		forwarder, err := forward.New(entry.URL, g.forwardSigner(name))
		if err != nil {
			return err
		}
		defer forwarder.Close()
		mux := consumer.NewMux()
		for _, pattern := range entry.Patterns() {
			mux.Handle(pattern, forwarder.Handle)
		}
		config := entry.Consumer(name)
		config.Logger, config.StopTimeout = g.logger, forwardStopTimeout
		config.Observe = g.insight.forwards.Observer(name)
		running.Go(func() { g.keepForwarding(ctx, nc, config, mux) })
	}
	running.Wait()
	return nil
}

// connectForwarders opens a connection of their own, so that no sender's
// acknowledgement waits behind the events on their way to an app.
func (g *gateway) connectForwarders() (*nats.Conn, error) {
	const name = "doorsill forward"
	if g.link.embedded != nil {
		return g.link.embedded.Connect(name)
	}
	return nats.Connect(g.startup.NATS.URL, slices.Concat(broker.Persistent(name), g.startup.NATS.Options())...)
}

// keepForwarding never stops the gateway: events that are stored can wait, but
// those that are refused may not come again.
func (g *gateway) keepForwarding(ctx context.Context, nc *nats.Conn, config consumer.Config, mux *consumer.Mux) {
	for {
		if err := consumer.Run(ctx, nc, config, mux); err != nil {
			g.logger.Error("a forwarder stopped", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(forwardRestartWait):
		}
	}
}

// forwardSigner looks up its secrets for each attempt, so it follows reloads.
func (g *gateway) forwardSigner(name string) forward.Signer {
	if len(g.startup.Forward[name].Secrets) > 0 {
		return forward.AsStandardWebhooks(func() *provider.Endpoint { return g.current.Load().forwardSigners[name] })
	}
	return forward.AsProvider(func(source string) *provider.Endpoint { return g.current.Load().sources[source].Endpoint })
}
