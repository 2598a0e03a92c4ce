package gateway

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/doorsill/doorsill/internal/wait"
)

// Go lets the heap double between collections, and is slow to give back what a
// burst took. A large heap is mostly the broker's map of IDs, which is never
// garbage, so past this size the process is held to less than double.
const (
	comfortableMemory = 620 << 20
	headroomInterval  = 250 * time.Millisecond
)

// trimHeadroom keeps the collector's soft limit in step with the live heap until
// ctx ends, unless the operator has set the collector up.
func trimHeadroom(ctx context.Context) error {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return nil
	}
	inUse := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	for current := int64(0); wait.For(ctx, headroomInterval); {
		metrics.Read(inUse)
		live := int64(inUse[0].Value.Uint64() + inUse[1].Value.Uint64())
		if limit := max(comfortableMemory, live*7/4); limit != current {
			current = limit
			debug.SetMemoryLimit(limit)
		}
	}
	return nil
}
