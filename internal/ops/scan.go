package ops

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/internal/broker"
)

const (
	// A scan asks for this much at a time, which must fit the largest message.
	scanBufferBytes = broker.MaxPayload + 1<<20
	// Of small messages it asks for this many.
	scanBufferCount = 1024
	// How long a scan waits for a message before it asks whether any is left.
	scanPatience = time.Second
)

// selection says which of a stream's messages a scan reads. Its zero value
// selects them all.
type selection struct {
	subjects    []string
	fromSeq     uint64    // takes precedence over since
	since       time.Time // by the broker's clock
	beforeSeq   uint64
	newestOnly  bool // of each subject, which must be given
	headersOnly bool
	small       bool // the bodies are no larger than headers
	// progress, if set, is told how many messages are read and how many left.
	progress func(read, left uint64)
}

// scan yields the selected messages, oldest first, in constant memory. It ends
// with the last one that the stream held when it began, or after an error.
func (o *Ops) scan(ctx context.Context, name string, which selection) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		if err := o.scanInto(ctx, name, which, yield); err != nil {
			yield(nil, fmt.Errorf("read %s: %w", name, err))
		}
	}
}

func (o *Ops) scanInto(ctx context.Context, name string, which selection, yield func(*jetstream.RawStreamMsg, error) bool) error {
	s, err := o.stream(ctx, name)
	if err != nil {
		return err
	}
	lastSeq := s.CachedInfo().State.LastSeq
	if which.beforeSeq > 0 {
		lastSeq = min(lastSeq, which.beforeSeq-1)
	}
	if s.CachedInfo().State.Msgs == 0 || which.fromSeq > lastSeq {
		return nil
	}
	reader, err := s.CreateConsumer(ctx, which.consumerConfig())
	if err != nil {
		return err
	}
	defer removeReader(ctx, s, reader)
	if reader.CachedInfo().NumPending == 0 {
		return nil
	}
	messages, err := reader.Messages(which.buffer())
	if err != nil {
		return err
	}
	defer func() { messages.Stop() }()

	for received := uint64(0); ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		message, err := messages.Next(jetstream.NextMaxWait(scanPatience))
		if errors.Is(err, nats.ErrTimeout) {
			// What was left may have been deleted meanwhile.
			info, err := reader.Info(ctx)
			if err != nil || info.NumPending == 0 && info.Delivered.Consumer == received {
				return err
			}
			// In a cluster the first request can outrun the news of the reader, and
			// the client does not repeat it.
			if info.NumWaiting == 0 && info.Delivered.Consumer == received {
				messages.Stop()
				reopened, err := reader.Messages(which.buffer())
				if err != nil {
					return err
				}
				messages = reopened
			}
			continue
		}
		if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		position, err := message.Metadata()
		if err != nil {
			return err
		}
		if received++; position.Sequence.Consumer != received {
			return errors.New("the connection to the broker was interrupted; try again")
		}
		if position.Sequence.Stream > lastSeq {
			return nil
		}
		if which.progress != nil {
			which.progress(received, position.NumPending)
		}
		if !yield(rawMessage(message, position), nil) || position.NumPending == 0 {
			return nil
		}
	}
}

func rawMessage(message jetstream.Msg, position *jetstream.MsgMetadata) *jetstream.RawStreamMsg {
	return &jetstream.RawStreamMsg{
		Subject: message.Subject(), Header: message.Headers(), Data: message.Data(),
		Sequence: position.Sequence.Stream, Time: position.Timestamp,
	}
}

// removeReader tidies up even after ctx has ended. If it fails, the broker
// removes the reader once that has been idle.
func removeReader(ctx context.Context, s jetstream.Stream, reader jetstream.Consumer) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scanPatience)
	defer cancel()
	_ = s.DeleteConsumer(ctx, reader.CachedInfo().Name)
}

// pullOption suits both of the client's ways to read.
type pullOption interface {
	jetstream.PullMessagesOpt
	jetstream.PullConsumeOpt
}

func (s selection) buffer() pullOption {
	switch {
	case !s.headersOnly && !s.small:
		return jetstream.PullMaxBytes(scanBufferBytes)
	case s.beforeSeq > s.fromSeq:
		return jetstream.PullMaxMessages(min(s.beforeSeq-s.fromSeq+1, scanBufferCount))
	}
	return jetstream.PullMaxMessages(scanBufferCount)
}

func (s selection) consumerConfig() jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		FilterSubjects: s.subjects,
		HeadersOnly:    s.headersOnly,
		AckPolicy:      jetstream.AckNonePolicy,
		MemoryStorage:  true,
		Replicas:       1,
		// Long enough for a reader that is piped into a pager.
		InactiveThreshold: 10 * time.Minute,
	}
	switch {
	case s.newestOnly:
		config.DeliverPolicy = jetstream.DeliverLastPerSubjectPolicy
	case s.fromSeq > 0:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.fromSeq
	case !s.since.IsZero():
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &s.since
	}
	return config
}
