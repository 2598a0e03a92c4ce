package stream

import (
	"bytes"
	"context"
	"strconv"

	"github.com/nats-io/nats.go"
)

// lane is the short way for one message at a time. Its answer goes from the
// connection's reader straight to the caller, where the client's own way takes
// another goroutine, a timer and a JSON decoder: 3% of a lone request's time.
//
// It knows only a plain acknowledgement, and does not notice a lost connection,
// so it suits a broker in the same process.
type lane struct {
	// Every answer comes to one subject, which the broker then has in its cache.
	// So a lane that gives up on an answer must never use that subject again.
	inbox   *nats.Subscription // nil until the next message
	answers chan *nats.Msg
}

// publish reports whether e is stored as a new message. If not, publishing it
// the usual way is safe, thanks to its ID, and gives the broker's full answer.
func (l *lane) publish(ctx context.Context, nc *nats.Conn, e *entry) (stored bool) {
	defer func() {
		if !stored {
			l.close()
		}
	}()
	if l.inbox == nil {
		l.answers = make(chan *nats.Msg, 1)
		if l.inbox, _ = nc.ChanSubscribe(nc.NewInbox(), l.answers); l.inbox == nil {
			return false
		}
	}
	message := *e.message
	if message.Reply = l.inbox.Subject; nc.PublishMsg(&message) != nil {
		return false
	}
	select {
	case answer := <-l.answers:
		e.receipt = Receipt{Seq: plainSequence(answer.Data)}
		return e.receipt.Seq > 0
	case <-ctx.Done():
		return false
	}
}

func (l *lane) close() {
	if l.inbox != nil {
		_ = l.inbox.Unsubscribe() // fails only on a closed connection
		l.inbox = nil
	}
}

// plainSequence returns the 7 of {"stream":"S","seq":7}, or 0 for an answer that
// says anything more.
func plainSequence(answer []byte) uint64 {
	first, last, _ := bytes.Cut(answer, []byte(","))
	digits, found := bytes.CutPrefix(bytes.TrimSpace(last), []byte(`"seq":`))
	seq, err := strconv.ParseUint(string(bytes.TrimSuffix(digits, []byte("}"))), 10, 64)
	if !bytes.HasPrefix(first, []byte(`{"stream":`)) || !found || err != nil {
		return 0
	}
	return seq
}
