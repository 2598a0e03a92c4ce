package ops

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/pkg/event"
	"github.com/doorsill/doorsill/pkg/stream"
)

// State is where an event stands with one consumer.
type State string

// The states of a [Story].
const (
	StateWaiting   State = "waiting"
	StateRunning   State = "running"
	StateRetrying  State = "retrying"
	StateDone      State = "done"
	StateDead      State = "dead"
	StateDiscarded State = "discarded" // its dead letter was
	// StateDelivered is for a consumer without claims: a worker was given the
	// event, and may or may not have finished with it.
	StateDelivered State = "delivered"
	// StatePassed says that the consumer has gone past the event without a
	// record: it began later, its filter was narrower, or the marker is gone.
	StatePassed State = "passed"
)

// Story is what one consumer has done with an event.
type Story struct {
	Consumer string `json:"consumer"`
	State    State  `json:"state"`
	Paused   bool   `json:"paused,omitempty"`
	Attempts int    `json:"attempts,omitempty"`
	// Error is the latest failure, even if a later attempt succeeded.
	Error string `json:"error,omitempty"`
	// At is when the state was last recorded, if it was.
	At      time.Time `json:"at,omitzero"`
	NextTry time.Time `json:"next_try,omitzero"`
	// Key names the dead letter, if the state is dead.
	Key string `json:"key,omitempty"`
}

// Stories returns the story of e for each consumer that takes it or once did,
// by name. It makes three lookups a consumer, however many events are stored.
func (o *Ops) Stories(ctx context.Context, e *event.Event) ([]Story, error) {
	durables, err := o.durables(ctx)
	if err != nil {
		return nil, err
	}
	records, err := o.workRecords(ctx)
	if err != nil {
		return nil, err
	}
	all := make([]Story, len(durables))
	err = overlapped(len(durables), func(i int) (err error) {
		all[i], err = records.story(ctx, durables[i], e)
		return err
	})
	if err != nil {
		return nil, err
	}
	var stories []Story
	for _, story := range all {
		if story.State != "" {
			stories = append(stories, story)
		}
	}
	return stories, nil
}

// workRecords are the streams in which workers record what they did.
type workRecords struct{ claims, dead, redeliveries jetstream.Stream }

// story has no state if the consumer has nothing to do with e. It reads in the
// order in which a retried letter moves, so that one on its way is not missed.
func (r workRecords) story(ctx context.Context, durable *jetstream.ConsumerInfo, e *event.Event) (Story, error) {
	key := claimKey(durable.Name, e)
	letter, err := lastOn(ctx, r.dead, stream.DeadPrefix+key)
	if err != nil {
		return Story{}, err
	}
	redelivery, err := lastOn(ctx, r.redeliveries, stream.RedeliveryPrefix+key)
	if err != nil {
		return Story{}, err
	}
	claim, err := stream.ReadClaim(ctx, r.claims, key)
	if err != nil {
		return Story{}, err
	}

	story := Story{Consumer: durable.Name, Paused: durable.Paused, Attempts: claim.Attempts, Error: stream.ErrorText(claim.Error), At: claim.At}
	isOpen := claim.State.IsOpen()
	switch {
	case claim.State == stream.ClaimRunning && claim.Until().After(durable.TimeStamp):
		story.State = StateRunning
	case isOpen && redelivery == nil && e.Seq <= durable.AckFloor.Stream && claim.At.Before(durable.TimeStamp):
		story.State = StatePassed // a crash of the broker lost the last word
	case claim.State == stream.ClaimRetrying:
		story.State, story.NextTry = StateRetrying, claim.Until()
	case isOpen:
		story.State = StateWaiting // its worker has died, or has handed it back
	case redelivery != nil && redelivery.Time.After(claim.At):
		story.State = StateWaiting
	case claim.State == stream.ClaimDone:
		story.State = StateDone
	case letter != nil:
		dead := parseLetter(letter)
		story.State, story.Attempts, story.Error, story.At, story.Key = StateDead, dead.Attempts, dead.Error, letter.Time, key
	case claim.State == stream.ClaimDead && claim.At.After(r.dead.CachedInfo().TimeStamp):
		story.State, story.Key = StateDead, key // it died while we were reading
	case claim.State == stream.ClaimDead:
		story.State = StateDiscarded
	default:
		story.State = stateByPosition(durable, e)
	}
	return story, nil
}

// stateByPosition is what the broker alone can tell.
func stateByPosition(durable *jetstream.ConsumerInfo, e *event.Event) State {
	switch {
	case !stream.FilterOf(durable.Config).Covers(e.Subject()):
		return ""
	case e.Seq > durable.Delivered.Stream:
		return StateWaiting
	case keepsClaims(durable) && e.Seq > durable.AckFloor.Stream && durable.NumAckPending > 0:
		return StateWaiting
	case keepsClaims(durable) || durable.Config.DeliverPolicy != jetstream.DeliverAllPolicy && e.ReceivedAt.Before(durable.Created):
		return StatePassed
	case e.Seq <= durable.AckFloor.Stream || durable.NumAckPending == 0:
		return StateDone
	}
	return StateDelivered
}
