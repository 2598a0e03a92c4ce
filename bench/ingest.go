package main

import (
	"context"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/internal/load"
)

const kib = 1024

func stripeLoad(size, connections int) load.Options {
	return load.Options{Requests: load.Stripe("stripe", secret, size), Connections: connections}
}

func benchIngest(ctx context.Context, s *session) error {
	for _, connections := range []int{64, 512} {
		for _, size := range []int{1 * kib, 8 * kib} {
			options := stripeLoad(size, connections)
			rates, err := s.alternate(
				s.doorsill(ctx, benchConfig, options, load.Result.Rate),
				s.baseline(ctx, plain, options, load.Result.Rate),
				s.baseline(ctx, ceiling, options, load.Result.Rate),
			)
			if err != nil {
				return err
			}
			s.rateRow(fmt.Sprintf("Stripe, %d KiB, %d connections", size/kib, connections), rates[0], "Plain", rates[1])
			s.rateRow("  the same", rates[0], "Ceiling", rates[2])
		}
	}
	return nil
}

func benchFewConnections(ctx context.Context, s *session) error {
	for _, connections := range []int{1, 4, 16} {
		options := stripeLoad(kib, connections)
		rates, err := s.alternate(s.doorsill(ctx, benchConfig, options, load.Result.Rate), s.baseline(ctx, plain, options, load.Result.Rate))
		if err != nil {
			return err
		}
		s.rateRow(fmt.Sprintf("Stripe, 1 KiB, %d at a time", connections), rates[0], "Plain", rates[1])
	}
	lone := stripeLoad(kib, 1)
	return s.latencyRow(ctx, "A lone request, median", lone, 0.5)
}

func (s *session) latencyRow(ctx context.Context, work string, options load.Options, quantile float64) error {
	times, err := s.alternate(s.doorsill(ctx, benchConfig, options, latency(quantile)), s.baseline(ctx, plain, options, latency(quantile)))
	if err != nil {
		return err
	}
	s.row(work, formatDuration(time.Duration(times[0])), "Plain "+formatDuration(time.Duration(times[1])), "")
	return nil
}
