package ingester

import (
	"cmp"
	"fmt"
	"net/netip"
	"path"
	"strings"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/pkg/event"
	"github.com/doorsill/doorsill/pkg/provider"
)

// PathPrefix goes before a source's name to give its path.
const PathPrefix = "/webhooks/"

// MaxBody is the default and the largest limit of a body: GitHub's 25 MiB.
const MaxBody = 25 << 20

// Source is one sender of webhooks, served at [PathPrefix] + Name.
type Source struct {
	Name     string
	Endpoint *provider.Endpoint
	// MaxBody is the largest body taken, in bytes. Default: [MaxBody].
	MaxBody int64
	// AllowIPs lists who may send. If it is empty, anyone may.
	AllowIPs []netip.Prefix
	// RateLimit bounds the requests that bring new events. Default: no limit.
	RateLimit RateLimit
}

// RateLimit lets Burst requests through at once, and PerSecond on average.
type RateLimit struct {
	PerSecond float64
	Burst     int
}

// source is a [Source] with the state of its rate limit.
type source struct {
	Source
	methods []string
	limiter *rate.Limiter // nil if there is no limit
}

// SetSources replaces the sources. Requests under way finish with the old ones.
func (in *Ingester) SetSources(sources []Source) error {
	byName := make(map[string]*source, len(sources))
	for _, s := range sources {
		switch {
		case !event.ValidSource(s.Name):
			return fmt.Errorf("source %q: a name is up to 64 letters, digits, dashes and underscores", s.Name)
		case byName[s.Name] != nil:
			return fmt.Errorf("source %s is given twice", s.Name)
		case s.Endpoint == nil:
			return fmt.Errorf("source %s has no Endpoint", s.Name)
		case s.MaxBody < 0 || s.MaxBody > MaxBody:
			return fmt.Errorf("source %s: MaxBody may be at most %d", s.Name, MaxBody)
		}
		s.MaxBody = cmp.Or(s.MaxBody, MaxBody)
		byName[s.Name] = &source{Source: s, methods: s.Endpoint.Methods(), limiter: in.limiterFor(s)}
	}
	in.sources.Store(&byName)
	return nil
}

// limiterFor keeps the limiter of a source whose limit has not changed.
func (in *Ingester) limiterFor(s Source) *rate.Limiter {
	if s.RateLimit.PerSecond <= 0 {
		return nil
	}
	if current := in.sources.Load(); current != nil {
		if old := (*current)[s.Name]; old != nil && old.RateLimit == s.RateLimit {
			return old.limiter
		}
	}
	return rate.NewLimiter(rate.Limit(s.RateLimit.PerSecond), max(s.RateLimit.Burst, 1))
}

// sourceAt returns the source that a path names, or nil. Final and doubled
// slashes do not matter, and a provider that signs the path may extend it.
func (in *Ingester) sourceAt(requestPath string) *source {
	rest, ok := strings.CutPrefix(path.Clean(requestPath), PathPrefix)
	name, _, extended := strings.Cut(rest, "/")
	s := (*in.sources.Load())[name]
	if !ok || s == nil || extended && !s.Endpoint.SignsPath() {
		return nil
	}
	return s
}
