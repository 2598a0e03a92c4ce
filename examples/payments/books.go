package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/doorsill/doorsill/consumer"
	"github.com/doorsill/doorsill/pkg/event"
)

// The inbox makes each event count once. But one payment has many events, such
// as capture and settlement, and they come in any order. So no handler adds or
// subtracts: each works out where the payment stands, and the difference from
// what is in the books is what moves.

type order struct {
	id       string
	amount   int64
	currency string
}

// lockOrder makes the events of one order take turns until tx ends.
func lockOrder(ctx context.Context, tx *sql.Tx, id string) (order, error) {
	o := order{id: id}
	err := tx.QueryRowContext(ctx, "SELECT amount, currency FROM orders WHERE id = $1 FOR UPDATE", id).Scan(&o.amount, &o.currency)
	if errors.Is(err, sql.ErrNoRows) {
		// Worth retrying: a quick payment can overtake the checkout's commit.
		return o, fmt.Errorf("there is no order %q yet", id)
	}
	return o, err
}

// check sends a payment of another amount to a person, as a dead letter.
func (o order) check(amount int64, currency string) error {
	if amount != o.amount || !strings.EqualFold(currency, o.currency) {
		return consumer.Permanent(fmt.Errorf("order %q is for %d %s, and the payment for %d %s", o.id, o.amount, o.currency, amount, currency))
	}
	return nil
}

type payment struct {
	provider, id       string
	received, refunded int64
}

func (p payment) net() int64 { return p.received - p.refunded }

// booked returns a payment as the books have it, with zeros if it is new.
func (o order) booked(ctx context.Context, tx *sql.Tx, provider, id string) (payment, error) {
	p, orderID := payment{provider: provider, id: id}, o.id
	err := tx.QueryRowContext(ctx, "SELECT order_id, received, refunded FROM payments WHERE provider = $1 AND id = $2", provider, id).
		Scan(&orderID, &p.received, &p.refunded)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return p, err
	}
	if orderID != o.id {
		return p, consumer.Permanent(fmt.Errorf("payment %q is booked to order %q, not %q", id, orderID, o.id))
	}
	return p, nil
}

// book records that a payment went from one standing to another.
func (o order) book(ctx context.Context, tx *sql.Tx, from, to payment, e *event.Event) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO payments (provider, id, order_id, received, refunded) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (provider, id) DO UPDATE SET received = excluded.received, refunded = excluded.refunded`,
		to.provider, to.id, o.id, to.received, to.refunded)
	moved := to.net() - from.net()
	if err != nil || moved == 0 {
		return err
	}
	slog.InfoContext(ctx, "booking", "order", o.id, "amount", moved, "event", e.Key())
	_, err = tx.ExecContext(ctx, "INSERT INTO ledger (order_id, amount, event) VALUES ($1, $2, $3)", o.id, moved, e.Key())
	return err
}
