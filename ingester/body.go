package ingester

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

// Bodies in flight share 112 MiB, which is under the 128 MiB that the broker
// queues for a stream. Small ones have a part to themselves.
const (
	smallBudget = 32 << 20
	largeBudget = 80 << 20
	// Most bodies fit in a first buffer, and those are pooled.
	firstBuffer = 16 << 10
	// A body's buffer doubles as it arrives, up to this size. One that really
	// has sent this much gets the rest of its room at once, since large bodies
	// that all grew by steps could each wait for the others forever.
	largeBody = 256 << 10
	// How long a sender may stall before one that needs its room may take it.
	smallPatience = 100 * time.Millisecond
	largePatience = time.Second
	// A sender that needs longer than that for this much counts as stalled.
	progressStep = 256 << 10
	// How long a body waits for room before the answer is 503.
	roomWait = 1500 * time.Millisecond
)

// bodyReader reads request bodies within a fixed budget of memory.
type bodyReader struct {
	small, large *budget
	buffers      sync.Pool
}

func newBodyReader() *bodyReader {
	return &bodyReader{
		small:   newBudget(smallBudget, smallPatience),
		large:   newBudget(largeBudget, largePatience),
		buffers: sync.Pool{New: func() any { return new([firstBuffer]byte) }},
	}
}

// body is a request's body and the memory that it is charged for.
type body struct {
	bytes  []byte
	reader *bodyReader
	pooled *[firstBuffer]byte
	lease  *lease
}

// release gives back the memory. The bytes must not be used afterwards.
func (b *body) release() {
	b.lease.end()
	if b.pooled != nil {
		b.reader.buffers.Put(b.pooled)
	}
}

// abandon keeps release from reusing bytes that someone may still be reading.
func (b *body) abandon() { b.pooled = nil }

// read returns r's whole body, which the caller must release.
func (br *bodyReader) read(w http.ResponseWriter, r *http.Request, limit int64) (*body, *refusal) {
	if r.ContentLength > limit {
		return nil, tooLarge(limit)
	}
	expected := limit
	if r.ContentLength >= 0 {
		expected = r.ContentLength
	}
	b := &body{reader: br, lease: br.small.newLease(w)}
	// One byte more than expected tells the end from an excess.
	err := b.fill(r.Body, int(expected)+1)
	if err == nil && int64(len(b.bytes)) <= limit {
		return b, nil
	}
	defer b.release()
	switch {
	case err == nil:
		return nil, tooLarge(limit)
	case errors.Is(err, errNoRoom):
		return nil, unavailable(ReasonOverloaded, err)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, &refusal{status: http.StatusRequestTimeout, reason: ReasonTooSlow, detail: fmt.Sprintf("the body stalled after %d bytes", len(b.bytes))}
	default:
		return nil, &refusal{status: http.StatusBadRequest, reason: ReasonTruncated, detail: fmt.Sprintf("the body was cut off after %d bytes", len(b.bytes))}
	}
}

func tooLarge(limit int64) *refusal {
	return &refusal{status: http.StatusRequestEntityTooLarge, reason: ReasonTooLarge, detail: fmt.Sprintf("the body is over max_body, which is %d bytes", limit)}
}

// fill reads from r until it ends or has given most bytes.
func (b *body) fill(r io.Reader, most int) error {
	for len(b.bytes) < most {
		if len(b.bytes) == cap(b.bytes) {
			if err := b.grow(most); err != nil {
				return err
			}
		}
		had := len(b.bytes)
		n, err := r.Read(b.bytes[had:min(cap(b.bytes), most)])
		b.bytes = b.bytes[:had+n]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if had/progressStep != len(b.bytes)/progressStep {
			b.lease.progressed()
		}
	}
	return b.lease.settle()
}

func (b *body) grow(most int) error {
	size := min(2*cap(b.bytes), most)
	switch {
	case b.bytes == nil:
		if err := b.lease.resize(firstBuffer); err != nil {
			return err
		}
		b.pooled = b.reader.buffers.Get().(*[firstBuffer]byte)
		b.bytes = b.pooled[:0]
		return nil
	case size > largeBody:
		size = most
		larger := b.reader.large.newLease(b.lease.sender)
		if err := b.lease.exchange(larger, size); err != nil {
			return err
		}
		b.lease = larger
	default:
		if err := b.lease.resize(size); err != nil {
			return err
		}
	}
	b.bytes = append(make([]byte, 0, size), b.bytes...)
	return nil
}
