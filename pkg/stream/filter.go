package stream

import (
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Filter is the subjects, with NATS wildcards, that a consumer takes.
type Filter []string

// FilterOf returns a consumer's filter, however its configuration spells it.
func FilterOf(config jetstream.ConsumerConfig) Filter {
	switch {
	case len(config.FilterSubjects) > 0:
		return config.FilterSubjects
	case config.FilterSubject != "":
		return Filter{config.FilterSubject}
	}
	return Filter{">"}
}

// droppedFilterKey is where a consumer's metadata has its [DroppedFilterOf].
const droppedFilterKey = "doorsill.dropped"

// DroppedFilterOf returns the patterns that were taken out of a consumer's
// filter, and whose events it may not all have acknowledged. The broker counts
// such events, but does not say which they are.
func DroppedFilterOf(config jetstream.ConsumerConfig) Filter {
	return strings.Fields(config.Metadata[droppedFilterKey])
}

// SetDroppedFilter records in a consumer's metadata what [DroppedFilterOf] returns.
func SetDroppedFilter(metadata map[string]string, dropped Filter) {
	if len(dropped) == 0 {
		delete(metadata, droppedFilterKey)
		return
	}
	metadata[droppedFilterKey] = strings.Join(dropped, " ")
}

// Covers reports whether one of the filter's patterns [Covers] subject.
func (f Filter) Covers(subject string) bool {
	return slices.ContainsFunc(f, func(pattern string) bool { return Covers(pattern, subject) })
}

// Minimal returns the filter sorted, and without the patterns that another one
// covers, which the broker would refuse.
func (f Filter) Minimal() Filter {
	distinct := slices.Compact(slices.Sorted(slices.Values(f)))
	return slices.DeleteFunc(slices.Clone(distinct), func(narrow string) bool {
		return slices.ContainsFunc(distinct, func(wide string) bool { return wide != narrow && Covers(wide, narrow) })
	})
}

// Covers reports whether pattern matches subject or, if subject has wildcards
// too, everything that subject matches.
func Covers(pattern, subject string) bool {
	for {
		want, patternRest, patternGoesOn := strings.Cut(pattern, ".")
		have, subjectRest, subjectGoesOn := strings.Cut(subject, ".")
		switch {
		case want == ">":
			return true
		case have == ">" || want != "*" && want != have:
			return false
		case !patternGoesOn || !subjectGoesOn:
			return patternGoesOn == subjectGoesOn
		}
		pattern, subject = patternRest, subjectRest
	}
}
