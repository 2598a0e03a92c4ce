package console

import (
	"context"
	"errors"

	"github.com/doorsill/doorsill/internal/ops"
)

func (c *console) counter(place ops.Place) func(context.Context, targets) (uint64, error) {
	return func(ctx context.Context, t targets) (n uint64, _ error) {
		if len(t.items) > 0 {
			return uint64(len(t.items)), nil
		}
		for _, err := range c.Ops.List(ctx, place, t.filter) {
			if err != nil {
				return 0, err
			}
			n++
		}
		return n, nil
	}
}

func onDead(act func(context.Context, ops.DeadFilter) (int, error)) func(context.Context, targets) (int, error) {
	return func(ctx context.Context, t targets) (int, error) {
		if len(t.items) == 0 {
			return act(ctx, ops.DeadFilter{Consumer: t.filter.Consumer, Source: t.filter.Source, Type: t.filter.Type})
		}
		return eachItem(ctx, t.items, func(ctx context.Context, key string) (int, error) { return act(ctx, ops.DeadFilter{Key: key}) })
	}
}

func (c *console) onHeld(act func(context.Context, uint64) error) func(context.Context, targets) (int, error) {
	one := func(ctx context.Context, seq uint64) (int, error) {
		switch err := act(ctx, seq); {
		case errors.Is(err, ops.ErrNotFound):
			return 0, nil // somebody else was quicker
		case err != nil:
			return 0, err
		}
		return 1, nil
	}
	return func(ctx context.Context, t targets) (done int, _ error) {
		if len(t.items) > 0 {
			return eachItem(ctx, t.items, func(ctx context.Context, item string) (int, error) {
				seq, err := parseSeq(item)
				if err != nil {
					return 0, err
				}
				return one(ctx, seq)
			})
		}
		for match, err := range c.Ops.List(ctx, ops.InHeld, t.filter) {
			if err != nil {
				return done, err
			}
			n, err := one(ctx, match.Position)
			if done += n; err != nil {
				return done, err
			}
		}
		return done, nil
	}
}

func eachItem(ctx context.Context, items []string, act func(context.Context, string) (int, error)) (done int, _ error) {
	for _, item := range items {
		// To a filter, an empty name means all.
		if item == "" {
			return done, mistake{errors.New("an item has no name; reload the page and try again")}
		}
		n, err := act(ctx, item)
		if done += n; err != nil {
			return done, err
		}
	}
	return done, nil
}
