package ops

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// PageRequest asks for the newest matches in one place.
type PageRequest struct {
	Place  Place
	Filter EventFilter
	// Before is the Next of the previous page, or 0 for the first.
	Before uint64
	Limit  int
	// Patience, if set, is how long to search before returning a short page.
	Patience time.Duration
}

// Page is some matches, newest first and without their bodies.
type Page struct {
	Matches []Match
	// Next is the Before of the next page, or 0 if nothing older is left.
	Next uint64
	// Total is the number of all that the place holds, matching or not.
	Total uint64
	// Searched is the share, from 0 to 1, that this page and those before cover.
	Searched float64
}

// Newest returns one page. Its time depends on how far back the matches are,
// and not on how much is stored.
func (o *Ops) Newest(ctx context.Context, request PageRequest) (Page, error) {
	if err := request.Filter.Validate(); err != nil {
		return Page{}, err
	}
	which, wanted := request.Filter.selection(request.Place), request.Filter.matcher()
	which.beforeSeq = request.Before
	messages, page, err := o.newest(ctx, request.Place.stream(), lookBack{
		selection: which, limit: request.Limit, patience: request.Patience,
		keep: func(message *jetstream.RawStreamMsg) bool {
			defer func() { message.Data = nil }()
			return wanted(message)
		},
	})
	for _, message := range messages {
		page.Matches = append(page.Matches, matchOf(message))
	}
	return page, err
}

// lookBack asks for the newest messages of a selection.
type lookBack struct {
	selection
	limit    int
	patience time.Duration
	keep     func(*jetstream.RawStreamMsg) bool // nil keeps all
}

// The broker reads only forwards, so the newest messages are found by reading
// ever larger windows, each older than the last, up to this size.
const maxWindow = 50_000

// newest returns messages newest first, and a page that says where they end.
func (o *Ops) newest(ctx context.Context, name string, look lookBack) ([]*jetstream.RawStreamMsg, Page, error) {
	s, err := o.stream(ctx, name)
	if err != nil {
		return nil, Page{}, err
	}
	state, began := s.CachedInfo().State, time.Now()
	page, end := Page{Total: state.Msgs, Searched: 1}, state.LastSeq+1
	if state.Msgs == 0 || look.limit < 1 {
		return nil, page, nil
	}
	first := state.FirstSeq
	if !look.since.IsZero() {
		if first, err = o.firstSelected(ctx, name, look.selection, end); err != nil {
			return nil, Page{}, err
		}
	}
	if look.beforeSeq == 0 || look.beforeSeq > end {
		look.beforeSeq = end
	}
	var found []*jetstream.RawStreamMsg
	for window := uint64(look.limit); look.beforeSeq > first; window = min(8*window, maxWindow) {
		look.fromSeq = look.beforeSeq - min(window, look.beforeSeq-first)
		more, err := o.readWindow(ctx, name, look)
		if err != nil {
			return nil, Page{}, err
		}
		found, look.beforeSeq = append(found, more...), look.fromSeq
		if look.limit -= len(more); look.limit == 0 {
			look.beforeSeq = found[len(found)-1].Sequence
			break
		}
		if look.patience > 0 && time.Since(began) > look.patience {
			break
		}
	}
	if look.beforeSeq > first {
		page.Next, page.Searched = look.beforeSeq, float64(end-look.beforeSeq)/float64(end-first)
	}
	return found, page, nil
}

// firstSelected returns the oldest sequence of a selection, or else none.
func (o *Ops) firstSelected(ctx context.Context, name string, which selection, none uint64) (uint64, error) {
	which.headersOnly = true
	for message, err := range o.scan(ctx, name, which) {
		if err != nil {
			return 0, err
		}
		return message.Sequence, nil
	}
	return none, nil
}

func (o *Ops) readWindow(ctx context.Context, name string, look lookBack) ([]*jetstream.RawStreamMsg, error) {
	var kept []*jetstream.RawStreamMsg
	for message, err := range o.scan(ctx, name, look.selection) {
		if err != nil {
			return nil, err
		}
		if look.keep == nil || look.keep(message) {
			kept = append(kept, message)
			kept = kept[max(len(kept)-look.limit, 0):]
		}
	}
	slices.Reverse(kept)
	return kept, nil
}
