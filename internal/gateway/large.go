package gateway

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/doorsill/doorsill/pkg/stream"
)

const hugeBody = 8 << 20

// pacer spaces out huge bodies on their way to the embedded broker, which
// copies each several times and stores nothing else meanwhile. Back to back,
// they would hold up small events and grow the heap to a gigabyte.
type pacer chan struct{}

func newPacer() pacer { return make(pacer, 1) }

// admit waits for the arrivals' turn. Call done once they are written.
func (p pacer) admit(ctx context.Context, arrivals []stream.Arrival) (done func(), err error) {
	size := 0
	for i := range arrivals {
		size += len(arrivals[i].Event.Body)
	}
	if size < hugeBody {
		return func() {}, nil
	}
	select {
	case p <- struct{}{}:
	case <-ctx.Done():
		return nil, fmt.Errorf("wait behind other huge bodies: %w", ctx.Err())
	}
	started := time.Now()
	return func() {
		// Small events get as long as this one took.
		time.AfterFunc(time.Since(started), func() {
			runtime.GC() // so that the next one reuses the memory of the copies
			<-p
		})
	}, nil
}
