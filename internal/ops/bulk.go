package ops

import (
	"iter"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
)

const (
	// Bulk work goes in chunks of at most this many messages, or about this size.
	chunkMessages = 500
	chunkBytes    = 4 << 20
	// How many of a chunk's requests are under way at once.
	chunkRequests = 32
)

// inChunks calls work with the messages, up to size at a time.
func inChunks(messages iter.Seq2[*jetstream.RawStreamMsg, error], size int, work func([]*jetstream.RawStreamMsg) error) error {
	var chunk []*jetstream.RawStreamMsg
	bytes := 0
	for message, err := range messages {
		if err != nil {
			return err
		}
		chunk, bytes = append(chunk, message), bytes+len(message.Data)
		if len(chunk) < size && bytes < chunkBytes {
			continue
		}
		if err := work(chunk); err != nil {
			return err
		}
		chunk, bytes = nil, 0
	}
	if len(chunk) == 0 {
		return nil
	}
	return work(chunk)
}

// overlapped makes a request for each of n items, several at once.
func overlapped(n int, request func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(chunkRequests)
	for i := range n {
		group.Go(func() error { return request(i) })
	}
	return group.Wait()
}
