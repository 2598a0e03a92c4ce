package consumer

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/pkg/stream"
)

// judgeUnhandled gives up on an event without a handler if the consumer no longer
// takes it: the broker keeps delivering what was unacknowledged when the filter
// narrowed. It asks the broker, as a newer worker may have widened the filter.
func (w *worker) judgeUnhandled(ctx context.Context, j *job, result Result) Result {
	durable, err := w.js.Consumer(ctx, stream.Events, w.config.Name)
	if err != nil || stream.FilterOf(durable.CachedInfo().Config).Covers(j.event.Subject()) {
		return result
	}
	result.Outcome, result.Wait = Dead, 0
	result.Err = fmt.Errorf("%w (%s); discard this dead letter, or have %s take such events again and retry it", ErrNoLongerTaken, j.event.Route(), w.config.Name)
	return result
}

// droppedPatterns returns the patterns outside next under which a consumer may
// still have unacknowledged events.
func droppedPatterns(existing *jetstream.ConsumerInfo, next stream.Filter) stream.Filter {
	former := stream.FilterOf(existing.Config)
	if existing.NumAckPending > 0 {
		former = slices.Concat(former, stream.DroppedFilterOf(existing.Config))
	}
	return slices.DeleteFunc(former.Minimal(), next.Covers)
}
