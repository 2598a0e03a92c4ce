package gateway

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets the heap double between collections. Most of a large one is the
// broker's map of IDs, which is never garbage, so beyond this much it gets
// less room, down to two thirds of its size.
const (
	ampleHeadroom   = 100 << 20
	leastGCPercent  = 65
	normalGCPercent = 100
)

// trimHeadroom adjusts the collector until ctx ends, unless GOGC is set.
func trimHeadroom(ctx context.Context) error {
	if os.Getenv("GOGC") != "" {
		return nil
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for current := normalGCPercent; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		metrics.Read(live)
		if next := gcPercent(live[0].Value.Uint64()); next != current {
			current = next
			debug.SetGCPercent(next)
		}
	}
}

func gcPercent(liveBytes uint64) int {
	return int(max(leastGCPercent, normalGCPercent*ampleHeadroom/max(liveBytes, ampleHeadroom)))
}
