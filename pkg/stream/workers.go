package stream

import "github.com/nats-io/nats.go/jetstream"

// The streams and buckets that workers use.
const (
	// Dead holds dead letters, on [DeadPrefix] + "<consumer>.<source>.<type>".
	Dead       = "WEBHOOKS_DEAD"
	DeadPrefix = "doorsill.dead."
	// Redeliveries carries retried dead letters and replays to one consumer
	// each, on [RedeliveryPrefix] + "<consumer>.<source>.<type>".
	Redeliveries     = "WEBHOOKS_REDELIVERIES"
	RedeliveryPrefix = "doorsill.redeliver."
	// ClaimBucket holds each consumer's leases, attempts and done markers.
	ClaimBucket = "DOORSILL_CLAIMS"
)

func workerTopology(c Config) []jetstream.StreamConfig {
	return []jetstream.StreamConfig{
		{
			Name:        Dead,
			Description: "Events that a consumer gave up on",
			Subjects:    []string{DeadPrefix + ">"},
			Discard:     jetstream.DiscardNew,
			Duplicates:  c.DedupeWindow,
		},
		{
			Name:        Redeliveries,
			Description: "Retried dead letters and replays, each for one consumer",
			Subjects:    []string{RedeliveryPrefix + ">"},
			Retention:   jetstream.WorkQueuePolicy,
			Discard:     jetstream.DiscardNew,
			Duplicates:  c.DedupeWindow,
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
