package consumer

import (
	"bytes"
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/doorsill/doorsill/internal/wait"
)

// poster publishes to a stream without waiting, and calls back with whether the
// message is known to be stored. It is the client's PublishAsync without the
// timer, the channels and the JSON decoding for each message, which cost more
// than everything else that a worker does.
type poster struct {
	nc     *nats.Conn
	prefix string
	sub    *nats.Subscription

	mu      sync.Mutex
	serial  uint64
	waiting map[uint64]func(stored bool)
}

func newPoster(nc *nats.Conn) (*poster, error) {
	p := &poster{nc: nc, prefix: nc.NewInbox() + ".", waiting: map[uint64]func(bool){}}
	var err error
	p.sub, err = nc.Subscribe(p.prefix+"*", p.receive)
	return p, err
}

// post calls then once. After false, the message may yet be stored.
func (p *poster) post(message *nats.Msg, then func(stored bool)) {
	p.mu.Lock()
	p.serial++
	serial := p.serial
	p.waiting[serial] = then
	p.mu.Unlock()

	var digits [20]byte
	message.Reply = p.prefix + string(strconv.AppendUint(digits[:0], serial, 10))
	if p.nc.PublishMsg(message) != nil {
		p.answer(serial, false)
	}
}

func (p *poster) receive(reply *nats.Msg) {
	if serial, err := strconv.ParseUint(reply.Subject[len(p.prefix):], 10, 64); err == nil {
		p.answer(serial, bytes.Contains(reply.Data, []byte(`"seq":`)) && !bytes.Contains(reply.Data, []byte(`"error":`)))
	}
}

func (p *poster) answer(serial uint64, stored bool) {
	p.mu.Lock()
	then := p.waiting[serial]
	delete(p.waiting, serial)
	p.mu.Unlock()
	if then != nil {
		then(stored)
	}
}

// run gives up on each message that has had no answer for between one and two
// times patience, until ctx ends.
func (p *poster) run(ctx context.Context, patience time.Duration) {
	defer func() { _ = p.sub.Unsubscribe() }() // fails only on a closed connection
	for lastOld := uint64(0); wait.For(ctx, patience); {
		var overdue []uint64
		p.mu.Lock()
		for serial := range p.waiting {
			if serial <= lastOld {
				overdue = append(overdue, serial)
			}
		}
		lastOld = p.serial
		p.mu.Unlock()
		for _, serial := range overdue {
			p.answer(serial, false)
		}
	}
}
