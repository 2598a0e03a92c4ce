package metrics

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var lastAcceptedDesc = prometheus.NewDesc("doorsill_last_accepted_timestamp_seconds",
	"When the source last accepted an event, or 0 if none is on record. Read from the stream at start-up.", []string{"source"}, nil)

// lastAccepted is a gauge that only rises, so that the time read from the stream
// after a restart cannot replace that of a request which came meanwhile.
type lastAccepted struct {
	bySource atomic.Pointer[map[string]*atomic.Int64]
}

func newLastAccepted(registry prometheus.Registerer) *lastAccepted {
	l := &lastAccepted{}
	l.bySource.Store(&map[string]*atomic.Int64{})
	registry.MustRegister(l)
	return l
}

// setSources returns the sources that it dropped, which would otherwise look as
// if they had gone quiet.
func (l *lastAccepted) setSources(sources iter.Seq[string]) (removed []string) {
	old, next := *l.bySource.Load(), map[string]*atomic.Int64{}
	for source := range sources {
		if next[source] = old[source]; next[source] == nil {
			next[source] = &atomic.Int64{}
		}
	}
	l.bySource.Store(&next)
	for source := range old {
		if next[source] == nil {
			removed = append(removed, source)
		}
	}
	return removed
}

func (l *lastAccepted) raise(source string, at time.Time) {
	last := (*l.bySource.Load())[source]
	for last != nil {
		if known := last.Load(); known >= at.Unix() || last.CompareAndSwap(known, at.Unix()) {
			return
		}
	}
}

func (l *lastAccepted) Describe(descs chan<- *prometheus.Desc) { descs <- lastAcceptedDesc }

func (l *lastAccepted) Collect(metrics chan<- prometheus.Metric) {
	for source, last := range *l.bySource.Load() {
		metrics <- prometheus.MustNewConstMetric(lastAcceptedDesc, prometheus.GaugeValue, float64(last.Load()), source)
	}
}
