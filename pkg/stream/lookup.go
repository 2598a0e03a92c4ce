package stream

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// Open opens one of Doorsill's streams, with its current state in CachedInfo.
func Open(ctx context.Context, js jetstream.JetStream, name string) (jetstream.Stream, error) {
	s, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("stream %s does not exist yet; `doorsill serve` creates it", name)
	}
	if err != nil {
		return nil, fmt.Errorf("open stream %s: %w", name, err)
	}
	return s, nil
}

// FirstOn returns the first message from seq on whose subject matches one of the
// patterns, or nil if there is none.
func FirstOn(ctx context.Context, s jetstream.Stream, seq uint64, patterns ...string) (first *jetstream.RawStreamMsg, _ error) {
	for _, pattern := range patterns {
		switch message, err := s.GetMsg(ctx, seq, jetstream.WithGetMsgSubject(pattern)); {
		case IsNotFound(err):
		case err != nil:
			return nil, fmt.Errorf("read %s: %w", pattern, err)
		case first == nil || message.Sequence < first.Sequence:
			first = message
		}
	}
	return first, nil
}

// LastOn returns the last message on a subject, or nil if there is none.
func LastOn(ctx context.Context, s jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	message, err := s.GetLastMsgForSubject(ctx, subject)
	if err != nil && !IsNotFound(err) {
		return nil, fmt.Errorf("read %s: %w", subject, err)
	}
	return message, nil
}

// UnsettledFrom returns the sequence below which a consumer needs no message.
func UnsettledFrom(consumer *jetstream.ConsumerInfo) uint64 {
	if consumer.NumAckPending == 0 {
		return consumer.Delivered.Stream + 1 // which also knows where it began
	}
	return consumer.AckFloor.Stream + 1
}

// IsNotFound reports whether err says that a stream has no such message.
func IsNotFound(err error) bool { return errors.Is(err, jetstream.ErrMsgNotFound) }
