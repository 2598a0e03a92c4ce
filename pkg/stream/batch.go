package stream

import (
	"context"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"
)

// The headers of NATS's atomic batches. They stay on the stored messages.
const (
	headerBatchID     = "Nats-Batch-Id"
	headerBatchSeq    = "Nats-Batch-Sequence"
	headerBatchCommit = "Nats-Batch-Commit"
)

// batch is one atomic batch. Its messages are sent as they join: most of its
// cost is the broker's preparing for it, which then overlaps the wait for more.
type batch struct {
	js      jetstream.JetStream
	id      []string
	shares  []*share
	entries []*entry
	bytes   int
}

func (b *batch) add(s *share) {
	if s.ctx.Err() != nil {
		return // its sender has been told to try again
	}
	if len(b.entries) == 0 {
		b.id = []string{nuid.Next()}
	}
	b.shares = append(b.shares, s)
	b.bytes += sizeOf(s.entries)
	for _, e := range s.entries {
		b.entries = append(b.entries, e)
		header := e.message.Header
		header[headerBatchID] = b.id
		header.Set(headerBatchSeq, strconv.Itoa(len(b.entries)))
		// A message that is not sent leaves a gap, and the commit is refused.
		_ = b.js.Conn().PublishMsg(e.message)
		delete(header, headerBatchID)
		delete(header, headerBatchSeq)
	}
}

func (b *batch) full() bool { return len(b.entries) >= fullBatch || b.bytes >= fullBatchBytes }

// commit reports whether the batch is stored. If not, publishing its messages
// singly is safe, thanks to their IDs, and gives each its own answer.
func (b *batch) commit(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()

	// This message only ends the batch, and is not stored.
	future, err := b.js.PublishMsgAsync(&nats.Msg{Subject: b.entries[0].message.Subject, Header: nats.Header{
		headerBatchID:     b.id,
		headerBatchSeq:    {strconv.Itoa(len(b.entries) + 1)},
		headerBatchCommit: {"eob"},
	}}, jetstream.WithRetryAttempts(0))
	if err != nil {
		return false
	}
	last, err := await(ctx, future)
	if err != nil || last.Duplicate {
		return false
	}
	for i, e := range b.entries {
		e.receipt = Receipt{Seq: last.Seq - uint64(len(b.entries)-1-i)}
	}
	return true
}

// finish answers the callers and empties the batch.
func (b *batch) finish(stored bool) {
	for _, s := range b.shares {
		s.stored <- stored
	}
	clear(b.shares)
	clear(b.entries)
	b.shares, b.entries, b.bytes = b.shares[:0], b.entries[:0], 0
}
