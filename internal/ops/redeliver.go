package ops

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/pkg/stream"
)

const chunkTimeout = 30 * time.Second

// redeliverer sends the redeliveries of one retry or replay.
type redeliverer struct {
	ops        *Ops
	publisher  *stream.Publisher
	generation int64
	takes      map[string]bool // consumers known to take redeliveries
}

// newRedeliverer takes the generation from the broker's time in info.
func (o *Ops) newRedeliverer(ctx context.Context, info *jetstream.StreamInfo) (*redeliverer, error) {
	publisher, err := stream.NewPublisher(ctx, o.js.Conn(), stream.Redeliveries)
	if err != nil {
		return nil, err
	}
	return &redeliverer{ops: o, publisher: publisher, generation: info.TimeStamp.UnixMicro(), takes: map[string]bool{}}, nil
}

func (r *redeliverer) close() { r.publisher.Close() }

// check refuses to send where nobody would ever read.
func (r *redeliverer) check(ctx context.Context, consumer string) error {
	if r.takes[consumer] {
		return nil
	}
	durable, err := r.ops.redeliveryDurable(ctx, consumer)
	if err == nil && durable == nil {
		err = fmt.Errorf("consumer %s is removed, or does not read %s; start a worker that does, or choose another consumer", consumer, stream.Redeliveries)
	}
	r.takes[consumer] = err == nil
	return err
}

// send returns once the copies are on disk.
func (r *redeliverer) send(ctx context.Context, copies []stream.Copy, force bool) error {
	ctx, cancel := context.WithTimeout(ctx, chunkTimeout)
	defer cancel()
	messages := make([]*nats.Msg, len(copies))
	for i, c := range copies {
		if err := r.check(ctx, c.Consumer()); err != nil {
			return err
		}
		messages[i] = stream.Redelivery{Copy: c, Generation: r.generation, Force: force}.Message()
	}
	if _, err := r.publisher.Publish(ctx, messages...); err != nil {
		return fmt.Errorf("store redeliveries: %w", err)
	}
	return nil
}
