package consumer

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/doorsill/doorsill/pkg/event"
)

// Outcome is what became of one delivery. It suits a metric's label.
type Outcome string

// The outcomes of a delivery.
const (
	Done      Outcome = "done"      // the handler returned nil
	Duplicate Outcome = "duplicate" // settled before, so the handler did not run
	Retry     Outcome = "retry"     // the handler failed, and will run again
	Postponed Outcome = "postponed" // it will run later, and used no attempt
	Dead      Outcome = "dead"      // it is now a dead letter
)

// Result describes one delivery of an event.
type Result struct {
	// Event is never nil. For a message that breaks the wire contract it has
	// only Seq and Body.
	Event   *event.Event
	Outcome Outcome
	// Err is why the outcome is Retry, Postponed or Dead.
	Err error
	// Duration is how long the handler ran, if it did.
	Duration time.Duration
	// Wait is the time to the next run, after Retry or Postponed.
	Wait time.Duration
}

// minWait keeps a wait of zero from spinning.
const minWait = 10 * time.Millisecond

type configKey struct{}

// Name returns the [Config.Name] of the consumer that called a handler with
// ctx, or "" for any other context.
func Name(ctx context.Context) string {
	if config, ok := ctx.Value(configKey{}).(*Config); ok {
		return config.Name
	}
	return ""
}

// Timeout returns the [Config.Timeout] of the consumer that called a handler
// with ctx, or 0 for any other context.
func Timeout(ctx context.Context) time.Duration {
	if config, ok := ctx.Value(configKey{}).(*Config); ok {
		return config.Timeout
	}
	return 0
}

// Try runs the handler for e once, as attempt e.Attempt, and returns what [Run]
// would make of it. It needs no broker and records nothing.
func Try(ctx context.Context, config Config, mux *Mux, e *event.Event) Result {
	config = config.withDefaults()
	return try(context.WithValue(ctx, configKey{}, &config), &config, mux, e)
}

func try(ctx context.Context, config *Config, mux *Mux, e *event.Event) Result {
	attempt, began := e.Attempt, time.Now()
	ctx, cancel := context.WithDeadlineCause(ctx, began.Add(config.Timeout), ErrTimeout)
	defer cancel()

	err := call(ctx, mux, e)
	result := Result{Event: e, Outcome: Done, Err: err, Duration: time.Since(began)}
	if err == nil {
		return result
	}
	cause := context.Cause(ctx)
	if cause != nil && !errors.Is(err, cause) {
		result.Err = fmt.Errorf("%w: %w", cause, err)
	}
	later, asksForLater := errors.AsType[retryAfterError](err)
	switch {
	case errors.Is(cause, ErrLeaseLost), errors.Is(cause, ErrStopping):
		result.Outcome, result.Wait = Postponed, minWait
	case isPermanent(err):
		result.Outcome = Dead
	case asksForLater:
		result.Outcome, result.Wait = Postponed, max(later.wait, minWait)
	case attempt >= config.MaxAttempts:
		result.Outcome = Dead
	default:
		result.Outcome, result.Wait = Retry, max(config.Backoff(attempt), minWait)
	}
	return result
}

func call(ctx context.Context, mux *Mux, e *event.Event) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	if err = mux.dispatch(ctx, e); err != nil {
		_ = err.Error() // a nil pointer returned as an error panics here, not later
	}
	return err
}

func isPermanent(err error) bool {
	return errors.As(err, new(permanentError)) || errors.As(err, new(*event.DecodeError))
}
