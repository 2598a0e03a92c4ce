package consumer

import (
	"context"
	"sync"
	"time"
)

const (
	// A worker takes as many events beyond its handlers as they get through in
	// this time. Fast handlers then never wait for the broker, and slow ones
	// leave the backlog to other workers.
	lookaheadTime = 50 * time.Millisecond
	maxLookahead  = 1024
	// No more is asked for while the events in hand are this large.
	maxHeldBytes = 32 << 20
)

// window limits the events that a worker holds from one stream, from their
// arrival until they are settled.
type window struct {
	concurrency int
	changed     chan struct{} // wakes the one goroutine that waits

	mu        sync.Mutex
	events    int
	bytes     int
	pace      time.Duration // a moving average of the handlers' running time
	lookahead int
}

func newWindow(concurrency int) *window {
	return &window{concurrency: concurrency, changed: make(chan struct{}, 1)}
}

func (w *window) add(bytes int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events++
	w.bytes += bytes
}

// remove lets go of an event whose handler ran for the given time, or zero.
func (w *window) remove(bytes int, ran time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events--
	w.bytes -= bytes
	if ran > 0 {
		if w.pace == 0 {
			w.pace = ran
		}
		w.pace += (ran - w.pace) / 16
		w.lookahead = min(w.concurrency*int(lookaheadTime/w.pace), maxLookahead)
	}
	if w.room() > 0 || w.events == 0 {
		select {
		case w.changed <- struct{}{}:
		default:
		}
	}
}

// room is zero until half the lookahead is free, so that requests are large.
func (w *window) room() int {
	free := w.concurrency + w.lookahead - w.events
	if free <= w.lookahead/2 || w.bytes >= maxHeldBytes {
		return 0
	}
	return free
}

// awaitRoom returns how many events to ask for, or zero once ctx has ended.
func (w *window) awaitRoom(ctx context.Context) (room int) {
	if !w.await(ctx, func() bool { room = w.room(); return room > 0 }) || ctx.Err() != nil {
		return 0
	}
	return room
}

// awaitEmpty reports whether every event was settled before ctx ended.
func (w *window) awaitEmpty(ctx context.Context) bool {
	return w.await(ctx, func() bool { return w.events == 0 })
}

func (w *window) await(ctx context.Context, condition func() bool) bool {
	for {
		w.mu.Lock()
		met := condition()
		w.mu.Unlock()
		if met {
			return true
		}
		select {
		case <-w.changed:
		case <-ctx.Done():
			return false
		}
	}
}
