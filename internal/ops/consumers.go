package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/pkg/stream"
)

// Consumer is the state of one durable consumer.
type Consumer struct {
	Name   string        `json:"name"`
	Filter stream.Filter `json:"filter"`
	// Waiting counts the events that no worker has been given yet, and Unacked
	// those that are running or waiting for a retry. Both include redeliveries.
	Waiting uint64 `json:"waiting"`
	Unacked int    `json:"unacked"`
	Dead    uint64 `json:"dead"`
	Paused  bool   `json:"paused"`
	// PausedUntil is zero for a pause without an end.
	PausedUntil time.Time `json:"paused_until,omitzero"`
	// Pulling says that a worker is asking for events now. A busy one is not.
	Pulling      bool      `json:"pulling"`
	LastDelivery time.Time `json:"last_delivery,omitzero"`
}

// NATS has no pause without an end, so this one stands for it.
var endlessPause = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// Consumers returns the durable consumers, by name.
func (o *Ops) Consumers(ctx context.Context) ([]Consumer, error) {
	durables, err := o.durables(ctx)
	if err != nil {
		return nil, err
	}
	consumers := make([]Consumer, len(durables))
	for i, events := range durables {
		if consumers[i], err = o.describeConsumer(ctx, events); err != nil {
			return nil, err
		}
	}
	return consumers, nil
}

// Consumer returns one durable consumer.
func (o *Ops) Consumer(ctx context.Context, name string) (Consumer, error) {
	events, err := o.durable(ctx, name)
	if err != nil {
		return Consumer{}, err
	}
	return o.describeConsumer(ctx, events)
}

func (o *Ops) describeConsumer(ctx context.Context, events *jetstream.ConsumerInfo) (Consumer, error) {
	c := Consumer{
		Name: events.Name, Filter: stream.FilterOf(events.Config), Waiting: events.NumPending, Unacked: events.NumAckPending,
		Paused: events.Paused, Pulling: events.NumWaiting > 0 || events.PushBound,
	}
	if events.Paused && events.Config.PauseUntil.Before(endlessPause) {
		c.PausedUntil = *events.Config.PauseUntil
	}
	if events.Delivered.Last != nil {
		c.LastDelivery = *events.Delivered.Last
	}
	redeliveries, err := o.redeliveryDurable(ctx, c.Name)
	if err != nil {
		return c, err
	}
	if redeliveries != nil {
		c.Waiting += redeliveries.NumPending
		c.Unacked += redeliveries.NumAckPending
	}
	c.Dead, err = o.countDead(ctx, c.Name)
	return c, err
}

// PauseConsumer stops deliveries to a consumer until the given time or, if that
// is zero, until [Ops.ResumeConsumer]. Running handlers finish, and no attempts
// are used meanwhile.
func (o *Ops) PauseConsumer(ctx context.Context, name string, until time.Time) error {
	return o.onBothStreams(ctx, name, "pause", func(streamName string) error {
		_, err := o.js.PauseConsumer(ctx, streamName, name, cmp.Or(until, endlessPause))
		return err
	})
}

// ResumeConsumer ends a pause.
func (o *Ops) ResumeConsumer(ctx context.Context, name string) error {
	return o.onBothStreams(ctx, name, "resume", func(streamName string) error {
		_, err := o.js.ResumeConsumer(ctx, streamName, name)
		return err
	})
}

// RemoveConsumer deletes a durable consumer, which lets the janitor purge what
// it has not handled. Its dead letters, redeliveries and claims stay: a worker
// that is still running makes the consumer again, and must repeat nothing.
func (o *Ops) RemoveConsumer(ctx context.Context, name string) error {
	return o.onBothStreams(ctx, name, "remove", func(streamName string) error { return o.js.DeleteConsumer(ctx, streamName, name) })
}

// onBothStreams leaves the events for last, so that a failure can be repeated.
func (o *Ops) onBothStreams(ctx context.Context, name, verb string, act func(streamName string) error) error {
	if _, err := o.durable(ctx, name); err != nil {
		return err
	}
	for _, streamName := range []string{stream.Redeliveries, stream.Events} {
		// A worker in another language need not take redeliveries.
		if err := act(streamName); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return fmt.Errorf("%s consumer %s: %w", verb, name, err)
		}
	}
	return nil
}

// Workers write the claims, and must not choose where an operator publishes.
var ackSubject = regexp.MustCompile(`^\$JS\.ACK(\.[\w-]+){7,12}$`)

// RetryNow ends the backoff of a consumer's retrying events, and returns how
// many there were.
func (o *Ops) RetryNow(ctx context.Context, name string) (int, error) {
	events, err := o.durable(ctx, name)
	if err != nil {
		return 0, err
	}
	if !keepsClaims(events) {
		return 0, fmt.Errorf("consumer %s keeps no claims, so its retrying events cannot be told from its running ones; they come again when their delay ends", name)
	}
	since, err := o.unsettledSince(ctx, events)
	if err != nil {
		return 0, err
	}
	hurried := 0
	which := selection{subjects: []string{stream.BucketSubject(stream.ClaimBucket, name+".*")}, since: since}
	for entry, err := range o.scan(ctx, stream.BucketStream(stream.ClaimBucket), which) {
		if err != nil {
			return hurried, err
		}
		if claim := stream.ParseClaim(entry.Data); claim.State == stream.ClaimRetrying && ackSubject.MatchString(claim.AckSubject) {
			if err := o.js.Conn().Publish(claim.AckSubject, []byte("-NAK")); err != nil {
				return hurried, err
			}
			hurried++
		}
	}
	return hurried, o.js.Conn().Flush()
}

// unsettledSince returns a time before which none of a consumer's claims is
// still open, which spares reading a month of done markers.
func (o *Ops) unsettledSince(ctx context.Context, durable *jetstream.ConsumerInfo) (time.Time, error) {
	since := durable.TimeStamp
	for name, from := range map[string]uint64{stream.Events: durable.AckFloor.Stream + 1, stream.Redeliveries: 1} {
		s, err := o.stream(ctx, name)
		if err != nil {
			return since, err
		}
		oldest, err := s.GetMsg(ctx, from, jetstream.WithGetMsgSubject(">"))
		if err != nil && !stream.IsNotFound(err) {
			return since, fmt.Errorf("read %s: %w", name, err)
		}
		if err == nil && oldest.Time.Before(since) {
			since = oldest.Time
		}
	}
	return since.Add(-time.Hour), nil // in a cluster, other clocks stamp the claims
}

// durables returns the durable consumers of the stream of events, by name.
func (o *Ops) durables(ctx context.Context) (durables []*jetstream.ConsumerInfo, err error) {
	events, err := o.stream(ctx, stream.Events)
	if err != nil {
		return nil, err
	}
	if durables, err = stream.Consumers(ctx, events); err != nil {
		return nil, err
	}
	durables = slices.DeleteFunc(durables, func(info *jetstream.ConsumerInfo) bool { return info.Config.Durable == "" })
	slices.SortFunc(durables, func(a, b *jetstream.ConsumerInfo) int { return strings.Compare(a.Name, b.Name) })
	return durables, nil
}

func (o *Ops) durable(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	durables, err := o.durables(ctx)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(durables, func(d *jetstream.ConsumerInfo) bool { return d.Name == name }); i >= 0 {
		return durables[i], nil
	}
	names := make([]string, len(durables))
	for i, durable := range durables {
		names[i] = durable.Name
	}
	return nil, fmt.Errorf("consumer %q %w; %s", name, ErrNotFound, choices("consumers", names))
}

// redeliveryDurable returns nil for a consumer that takes no redeliveries.
func (o *Ops) redeliveryDurable(ctx context.Context, name string) (*jetstream.ConsumerInfo, error) {
	durable, err := o.js.Consumer(ctx, stream.Redeliveries, name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look up consumer %s: %w", name, err)
	}
	return durable.CachedInfo(), nil
}

func keepsClaims(durable *jetstream.ConsumerInfo) bool {
	return durable.Config.Metadata[stream.KeepsClaimsKey] == "true"
}
