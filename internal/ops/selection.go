package ops

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/internal/broker"
	"github.com/doorsill/doorsill/pkg/stream"
)

const (
	// A scan asks for this much at a time, which must fit the largest message.
	scanBufferBytes = broker.MaxPayload + 1<<20
	// Of small messages it asks for this many.
	scanBufferCount = 1024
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
		Name:           stream.NewReaderName(),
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
