package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/doorsill/doorsill/consumer"
	"github.com/doorsill/doorsill/consumer/consumertest"
	"github.com/doorsill/doorsill/pkg/event"
)

func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	// `doorsill env` prints NATS_URL.
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.MaxReconnects(-1))
	if err != nil {
		log.Print(err)
		return
	}
	defer nc.Close()

	mux := consumer.NewMux()
	mux.Handle("stripe.invoice.paid", func(_ context.Context, e *event.Event) error {
		log.Println("paid:", e.ID)
		return nil
	})
	if err := consumer.Run(ctx, nc, consumer.Config{Name: "billing"}, mux); err != nil {
		log.Print(err)
	}
}

func ExampleMux_Handle() {
	mux := consumer.NewMux()
	mux.Handle("github.pull_request.opened", func(_ context.Context, e *event.Event) error {
		var body struct{ Number int }
		if err := e.Decode(&body); err != nil {
			return err
		}
		fmt.Println("review", body.Number)
		return nil
	})
	mux.Handle("github.>", func(_ context.Context, e *event.Event) error {
		fmt.Println("ignore", e.Type)
		return nil
	})

	worker := consumertest.NewWorker(consumer.Config{}, mux)
	worker.Deliver(context.Background(), consumertest.Event("github", "pull_request.opened", `{"number": 7}`))
	worker.Deliver(context.Background(), consumertest.Event("github", "push", `{}`))
	// Output:
	// review 7
	// ignore push
}

func ExampleMux_Use() {
	mux := consumer.NewMux()
	mux.Use(func(next consumer.Handler) consumer.Handler {
		return func(ctx context.Context, e *event.Event) error {
			fmt.Println(consumer.Name(ctx), "starts", e.Route(), "attempt", e.Attempt)
			return next(ctx, e)
		}
	})
	mux.Handle("stripe.>", func(context.Context, *event.Event) error { return nil })

	worker := consumertest.NewWorker(consumer.Config{Name: "billing"}, mux)
	worker.Deliver(context.Background(), consumertest.Event("stripe", "invoice.paid", `{}`))
	// Output: billing starts stripe.invoice.paid attempt 1
}

func ExamplePermanent() {
	mux := consumer.NewMux()
	mux.Handle("stripe.>", func(context.Context, *event.Event) error {
		return consumer.Permanent(errors.New("the amount is not the order's"))
	})

	worker := consumertest.NewWorker(consumer.Config{}, mux)
	result := worker.Deliver(context.Background(), consumertest.Event("stripe", "invoice.paid", `{}`))
	fmt.Printf("%s: %v\n", result.Outcome, result.Err)
	// Output: dead: the amount is not the order's
}

func ExampleRetryAfter() {
	mux := consumer.NewMux()
	mux.Handle("stripe.>", func(context.Context, *event.Event) error {
		return fmt.Errorf("the ledger is closed: %w", consumer.RetryAfter(time.Minute))
	})

	worker := consumertest.NewWorker(consumer.Config{}, mux)
	e := consumertest.Event("stripe", "invoice.paid", `{}`)
	for range 2 {
		result := worker.Deliver(context.Background(), e)
		fmt.Println("attempt", result.Event.Attempt, result.Outcome, "for", result.Wait)
	}
	// Output:
	// attempt 1 postponed for 1m0s
	// attempt 1 postponed for 1m0s
}
