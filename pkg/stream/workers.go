package stream

import (
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/pkg/event"
)

// The streams and buckets that workers use. All three file their records under
// a [ClaimKey], so what became of an event takes one lookup in each.
const (
	// Dead holds each [DeadLetter], on [DeadPrefix] + key.
	Dead       = "WEBHOOKS_DEAD"
	DeadPrefix = "doorsill.dead."
	// Redeliveries holds each [Redelivery] until its consumer acknowledges it,
	// on [RedeliveryPrefix] + key.
	Redeliveries     = "WEBHOOKS_REDELIVERIES"
	RedeliveryPrefix = "doorsill.redeliver."
	// ClaimBucket holds each [Claim].
	ClaimBucket = "DOORSILL_CLAIMS"
)

// KeepsClaimsKey is in the metadata of a durable consumer whose workers write a
// [Claim] for every event.
const KeepsClaimsKey = "doorsill.claims"

// ValidConsumer reports whether name can be a consumer's name. The rule is that
// of a source's: up to 64 letters, digits, dashes and underscores.
func ValidConsumer(name string) bool { return event.ValidSource(name) }

func workerTopology(c Config) []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		{
			// A second letter for an event replaces the first. Deduplicating by ID
			// instead would swallow a second death inside the window.
			Name:              Dead,
			Description:       "Events that a consumer gave up on",
			Subjects:          []string{DeadPrefix + ">"},
			MaxMsgsPerSubject: 1,
			Discard:           jetstream.DiscardNew,
		},
		{
			Name:               Redeliveries,
			Description:        "Retried dead letters and replays, each for one consumer",
			Subjects:           []string{RedeliveryPrefix + ">"},
			Retention:          jetstream.WorkQueuePolicy,
			Discard:            jetstream.DiscardNew,
			Duplicates:         2 * time.Minute, // only to make a repeated publish harmless
			AllowAtomicPublish: true,
		},
		bucket(ClaimBucket, "Each consumer's leases, attempts and done markers", c.Retention),
	}
}

// WorkerSubjects returns the subjects that a worker's NATS user needs to
// publish to. They let it neither publish events nor purge or delete anything.
func WorkerSubjects() []string {
	subjects := []string{
		"$JS.API.INFO",
		"$JS.API.STREAM.INFO.*",
		"$JS.API.STREAM.NAMES",
		"$JS.API.STREAM.MSG.GET.*",
		"$JS.ACK.>",
		"$JS.FC.>",
		DeadPrefix + ">",
		BucketSubject(ClaimBucket, ">"),
	}
	for _, name := range []string{Events, Redeliveries} {
		subjects = append(subjects,
			"$JS.API.CONSUMER.CREATE."+name,
			"$JS.API.CONSUMER.CREATE."+name+".>",
			"$JS.API.CONSUMER.DURABLE.CREATE."+name+".*",
			"$JS.API.CONSUMER.INFO."+name+".*",
			"$JS.API.CONSUMER.MSG.NEXT."+name+".*",
		)
	}
	return subjects
}
