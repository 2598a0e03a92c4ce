package stream

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Batching suits a publisher to what a batch costs its broker, which is much the
// same whatever the batch's size.
type Batching struct {
	// Fewer messages than this are stored sooner one by one.
	minimum int
	// How long a batch waits for senders that were answered by the last one.
	linger time.Duration
	// How many of the messages that go one by one may take a [lane] at once.
	lanes int
}

var (
	// StagedOnDisk is for any NATS server. A single one syncs six times a batch.
	StagedOnDisk = Batching{minimum: 20, linger: 2 * time.Millisecond}
	// StagedInMemory is for the embedded broker, where a batch takes one sync.
	StagedInMemory = Batching{minimum: 5, linger: time.Millisecond, lanes: 4}
)

const (
	// A batch closes at these sizes, so that under more load one is stored while
	// the next gathers. One caller's share is at most the same, which keeps a
	// batch within the server's limit of 1,000 messages.
	fullBatch      = 256
	fullBatchBytes = 4 << 20
	// Later messages wait behind a batch, so it may not take long to fail.
	batchTimeout = 2 * time.Second
)

// batcher gathers the messages of concurrent callers into atomic batches.
type batcher struct {
	Batching
	js       jetstream.JetStream
	queue    chan *share
	inFlight atomic.Int64 // messages whose callers are waiting
	busy     atomic.Bool  // batches follow one another, so join the next
	stop     func()
}

// share is one caller's part of a batch.
type share struct {
	ctx     context.Context
	entries []*entry
	stored  chan bool // false: publish them singly
}

func startBatcher(js jetstream.JetStream, batching Batching) *batcher {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	b := &batcher{Batching: batching, js: js, queue: make(chan *share, 2*fullBatch), stop: func() { cancel(); <-done }}
	go func() {
		defer close(done)
		b.run(ctx)
	}()
	return b
}

// batchPrefix returns how many of the entries make one share.
func batchPrefix(entries []*entry) int {
	n := 0
	for bytes := 0; n < min(len(entries), fullBatch) && bytes < fullBatchBytes; n++ {
		bytes += len(entries[n].message.Data)
	}
	return n
}

// publish stores entries in a batch or, if none forms or the broker rejects it,
// through singly.
func (b *batcher) publish(ctx context.Context, entries []*entry, singly func(context.Context, []*entry) error) error {
	inFlight := b.inFlight.Add(int64(len(entries)))
	defer b.inFlight.Add(-int64(len(entries)))
	if inFlight < int64(b.minimum) && !b.busy.Load() {
		return singly(ctx, entries)
	}

	s := &share{ctx: ctx, entries: entries, stored: make(chan bool, 1)}
	select {
	case b.queue <- s:
	case <-ctx.Done():
	}
	select {
	case stored := <-s.stored:
		if stored {
			return nil
		}
		return singly(ctx, entries)
	case <-ctx.Done():
		return fmt.Errorf("wait for the broker: %w", ctx.Err())
	}
}

func (b *batcher) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-b.queue:
			b.busy.Store(true)
			b.runWhileBusy(ctx, first)
			b.busy.Store(false)
		}
	}
}

func (b *batcher) runWhileBusy(ctx context.Context, first *share) {
	next := &batch{js: b.js}
	next.add(first)
	expected := int(b.inFlight.Load())
	for {
		b.gather(next, expected)
		size := len(next.entries)
		stored := size > 0 && next.commit(ctx)
		// Senders that are answered now mostly come straight back. Waiting for
		// them gives one large batch in place of two that take turns.
		expected = int(b.inFlight.Load())
		next.finish(stored)
		// Senders that come at their own pace would only wait for each other.
		if size < b.minimum {
			return
		}
	}
}

// gather fills next with all who are waiting, and lingers until it has expected.
func (b *batcher) gather(next *batch, expected int) {
	patience := time.NewTimer(b.linger)
	defer patience.Stop()
	for !next.full() && (len(next.entries) < expected || len(b.queue) > 0) {
		select {
		case s := <-b.queue:
			next.add(s)
		case <-patience.C:
			expected = 0
		}
	}
}
