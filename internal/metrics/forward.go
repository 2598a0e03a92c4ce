package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/doorsill/doorsill/consumer"
)

// Forward counts what the forwarders do.
type Forward struct {
	deliveries *prometheus.CounterVec
	duration   *prometheus.HistogramVec
}

// NewForward registers the forwarders' metrics.
func NewForward(registry prometheus.Registerer) *Forward {
	with := promauto.With(registry)
	return &Forward{
		deliveries: with.NewCounterVec(prometheus.CounterOpts{
			Name: "doorsill_forward_deliveries_total",
			Help: "Deliveries to an app, by outcome.",
		}, []string{"forward", "outcome"}),
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "doorsill_forward_duration_seconds",
			Help:    "Time that an app took to answer.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"forward"}),
	}
}

// Observer returns the [consumer.Config.Observe] of one forwarder, whose series
// start at zero.
func (m *Forward) Observer(name string) func(consumer.Result) {
	for _, outcome := range []consumer.Outcome{consumer.Done, consumer.Duplicate, consumer.Retry, consumer.Postponed, consumer.Dead} {
		m.deliveries.WithLabelValues(name, string(outcome))
	}
	duration := m.duration.WithLabelValues(name)
	return func(result consumer.Result) {
		m.deliveries.WithLabelValues(name, string(result.Outcome)).Inc()
		if result.Duration > 0 {
			duration.Observe(result.Duration.Seconds())
		}
	}
}
