package stream

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// The headers of NATS's atomic batches. They stay on the stored messages.
const (
	headerBatchID     = "Nats-Batch-Id"
	headerBatchSeq    = "Nats-Batch-Sequence"
	headerBatchCommit = "Nats-Batch-Commit"
)

const (
	// A batch costs several syncs whatever its size, so a few messages are
	// stored sooner one by one.
	minBatch = 20
	// A batch closes at these sizes. One caller's share is at most the same, so
	// a batch stays within the server's limit of 1,000 messages.
	fullBatch      = 500
	fullBatchBytes = 4 << 20
	// How long a batch waits for senders that were answered by the last one.
	linger = 2 * time.Millisecond
	// Later messages wait behind a batch, so it may not take long to fail.
	batchTimeout = 2 * time.Second
)

// batcher gathers the messages of concurrent callers into atomic batches.
type batcher struct {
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

func startBatcher(js jetstream.JetStream) *batcher {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	b := &batcher{js: js, queue: make(chan *share, 2*fullBatch), stop: func() { cancel(); <-done }}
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
	if inFlight < minBatch && !b.busy.Load() {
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
	var next batch
	next.add(first)
	expected := int(b.inFlight.Load())
	for {
		b.gather(&next, expected)
		if len(next.entries) < minBatch/2 {
			next.finish(false)
			return
		}
		stored := b.commit(ctx, next.entries)
		// Senders that are answered now mostly come straight back. Waiting for
		// them gives one large batch in place of two that take turns.
		expected = int(b.inFlight.Load())
		next.finish(stored)
	}
}

// gather fills next with all who are waiting, and lingers until it has expected.
func (b *batcher) gather(next *batch, expected int) {
	patience := time.NewTimer(linger)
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

// commit publishes entries as one batch, and reports whether they are stored.
// If not, publishing them singly is safe, thanks to their IDs, and gives each
// its own answer.
func (b *batcher) commit(ctx context.Context, entries []*entry) bool {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()

	id, last := []string{rand.Text()}, len(entries)-1
	var future jetstream.PubAckFuture
	for i, e := range entries {
		header := e.message.Header
		header[headerBatchID] = id
		header.Set(headerBatchSeq, strconv.Itoa(i+1))
		var err error
		if i < last {
			err = b.js.Conn().PublishMsg(e.message)
		} else {
			header.Set(headerBatchCommit, "1")
			future, err = b.js.PublishMsgAsync(e.message, jetstream.WithRetryAttempts(0))
		}
		delete(header, headerBatchID)
		delete(header, headerBatchSeq)
		delete(header, headerBatchCommit)
		if err != nil {
			return false
		}
	}
	receipt, err := await(ctx, future)
	if err != nil || receipt.Duplicate {
		return false
	}
	for i, e := range entries {
		e.receipt = Receipt{Seq: receipt.Seq - uint64(last-i)}
	}
	return true
}

// batch is the shares that will be committed together.
type batch struct {
	shares  []*share
	entries []*entry
	bytes   int
}

func (b *batch) add(s *share) {
	if s.ctx.Err() != nil {
		return // its sender has been told to try again
	}
	b.shares = append(b.shares, s)
	b.entries = append(b.entries, s.entries...)
	b.bytes += sizeOf(s.entries)
}

func (b *batch) full() bool { return len(b.entries) >= fullBatch || b.bytes >= fullBatchBytes }

// finish answers the callers and empties the batch.
func (b *batch) finish(stored bool) {
	for _, s := range b.shares {
		s.stored <- stored
	}
	clear(b.shares)
	clear(b.entries)
	*b = batch{shares: b.shares[:0], entries: b.entries[:0]}
}
