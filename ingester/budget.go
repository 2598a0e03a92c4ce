package ingester

import (
	"container/list"
	"errors"
	"net/http"
	"sync"
	"time"
)

var errNoRoom = errors.New("too many bytes of other bodies are in flight")

const roomPoll = 2 * time.Millisecond

// budget shares out a fixed amount of memory among bodies. When it runs out,
// the sender that has been stalled longest loses its share, so that holding
// connections open keeps no real sender out.
type budget struct {
	patience time.Duration

	mu      sync.Mutex
	free    int
	reading list.List // of *lease, by the time of their last progress
}

func newBudget(bytes int, patience time.Duration) *budget {
	return &budget{free: bytes, patience: patience}
}

// lease is one body's share. Its budget's mutex guards its fields.
type lease struct {
	budget *budget
	sender http.ResponseWriter

	bytes      int
	progressAt time.Time
	place      *list.Element // in budget.reading, until the body is whole
	evicted    bool
}

func (b *budget) newLease(sender http.ResponseWriter) *lease {
	return &lease{budget: b, sender: sender}
}

// resize grows the lease, waiting a while for room.
func (l *lease) resize(bytes int) error { return l.exchange(l, bytes) }

// exchange waits a while for room to give next the size, and then ends l if it
// is another lease. It fails at once if l is evicted meanwhile.
func (l *lease) exchange(next *lease, bytes int) error {
	for waited := time.Now(); !next.tryResize(bytes); time.Sleep(roomPoll) {
		if l.wasEvicted() || time.Since(waited) > roomWait {
			return errNoRoom
		}
	}
	if next != l {
		l.end()
	}
	return nil
}

func (l *lease) tryResize(bytes int) bool {
	b := l.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if l.evicted {
		return false
	}
	if l.place != nil {
		l.markProgress() // it is we who keep it waiting
	}
	for b.free < bytes-l.bytes {
		if !b.evictStalled() {
			return false
		}
	}
	b.free -= bytes - l.bytes
	l.bytes = bytes
	if l.place == nil {
		l.place, l.progressAt = b.reading.PushBack(l), time.Now()
	}
	return true
}

func (b *budget) evictStalled() bool {
	oldest := b.reading.Front()
	if oldest == nil {
		return false
	}
	victim := oldest.Value.(*lease)
	if time.Since(victim.progressAt) < b.patience {
		return false
	}
	victim.evicted = true
	victim.giveBack()
	// Its read fails at once. A writer without deadlines has no slow sender.
	_ = http.NewResponseController(victim.sender).SetReadDeadline(time.Now())
	return true
}

func (l *lease) progressed() {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.place != nil {
		l.markProgress()
	}
}

func (l *lease) markProgress() {
	l.progressAt = time.Now()
	l.budget.reading.MoveToBack(l.place)
}

func (l *lease) wasEvicted() bool {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	return l.evicted
}

// settle says that the body is whole, after which it cannot be evicted.
func (l *lease) settle() error {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	if l.evicted {
		return errNoRoom
	}
	l.stopReading()
	return nil
}

func (l *lease) end() {
	l.budget.mu.Lock()
	defer l.budget.mu.Unlock()
	l.giveBack()
}

func (l *lease) giveBack() {
	l.budget.free += l.bytes
	l.bytes = 0
	l.stopReading()
}

func (l *lease) stopReading() {
	if l.place != nil {
		l.budget.reading.Remove(l.place)
		l.place = nil
	}
}
