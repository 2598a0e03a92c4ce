// Package janitor removes old events from the stream, and never one that a
// consumer still needs. The stream has no MaxAge because NATS's own expiry would.
//
// A pass only ever purges below a sequence that it has shown to be safe, so any
// number of janitors may run at once.
package janitor

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/internal/wait"
	"github.com/doorsill/doorsill/pkg/stream"
)

const (
	passInterval = 5 * time.Second
	passTimeout  = time.Minute
)

// Janitor keeps the stream of events within its retention and its room.
type Janitor struct {
	JS           jetstream.JetStream
	Retention    time.Duration
	DedupeWindow time.Duration
	// DiskRoom returns how many more bytes the broker's disk takes. It is nil
	// for an external broker, whose disk cannot be seen.
	DiskRoom func() (int64, error)
}

// Run makes passes until ctx ends. It logs what it purges, and each new reason
// why it cannot.
func (j *Janitor) Run(ctx context.Context, logger *slog.Logger) {
	var lastProblem string
	for wait.For(ctx, passInterval) {
		plan, err := j.Pass(ctx)
		var problem string
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			problem = err.Error()
		case plan.PurgeBelow > 0:
			logger.Info("purged old events", "below_seq", plan.PurgeBelow, "nearly_full", plan.NearlyFull())
		case plan.NearlyFull():
			problem = "the stream is nearly full, and " + plan.HeldBack
		}
		if problem != "" && problem != lastProblem {
			logger.Warn("cannot purge old events", "cause", problem)
		}
		lastProblem = problem
	}
}

// Pass purges what may go now, and returns the plan that it followed.
func (j *Janitor) Pass(ctx context.Context) (Plan, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	events, plan, err := j.plan(ctx)
	// To the broker, sequence 0 means everything.
	if err != nil || plan.PurgeBelow == 0 {
		return plan, err
	}
	if err := events.Purge(ctx, jetstream.WithPurgeSequence(plan.PurgeBelow)); err != nil {
		return Plan{}, fmt.Errorf("purge %s: %w", stream.Events, err)
	}
	return plan, nil
}

// Plan returns what a pass would do now, and changes nothing.
func (j *Janitor) Plan(ctx context.Context) (Plan, error) {
	_, plan, err := j.plan(ctx)
	return plan, err
}
