package gateway

import (
	"context"
	"fmt"

	"github.com/doorsill/doorsill/pkg/stream"
)

type writeFunc func(context.Context, []stream.Arrival) ([]stream.Outcome, error)

// writeInTime returns when ctx ends, whatever write is doing. The NATS client
// ignores contexts while it holds its lock, which it does for seconds as it
// dials or writes to a server that has frozen.
func writeInTime(ctx context.Context, write writeFunc, arrivals []stream.Arrival) ([]stream.Outcome, error) {
	var (
		outcomes []stream.Outcome
		err      error
	)
	done := make(chan struct{})
	go func() {
		defer close(done)
		outcomes, err = write(ctx, arrivals)
	}()
	select {
	case <-done:
		return outcomes, err
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the broker: %w", ctx.Err())
	}
}
