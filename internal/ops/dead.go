package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/doorsill/doorsill/consumer"
	"github.com/doorsill/doorsill/pkg/event"
	"github.com/doorsill/doorsill/pkg/stream"
)

// DeadLetter is an event that a consumer gave up on.
type DeadLetter struct {
	// Key names this letter in [DeadFilter.Key] and [Ops.DeadLetter].
	Key      string
	Consumer string
	// Event has the Seq of the original, which may since have been purged.
	Event    *event.Event
	Attempts int
	Error    string
	DiedAt   time.Time
}

// DeadFilter selects dead letters. Its zero value selects them all.
type DeadFilter struct {
	Consumer string
	// Key selects one letter without reading the others.
	Key string
	// Source and Type are as [consumer.Pattern] takes them.
	Source, Type string
	// Seqs are sequences of events.
	Seqs []uint64
	// Since is the earliest time of death.
	Since time.Time
}

var letterKey = regexp.MustCompile(`^[\w-]{1,64}\.[\w-]{1,64}$`)

// subject returns the part of the filter that the broker can apply.
func (f DeadFilter) subject() (string, error) {
	switch {
	case f.Consumer != "" && !stream.ValidConsumer(f.Consumer):
		return "", fmt.Errorf("%q is not a consumer's name; `doorsill consumers list` shows them", f.Consumer)
	case f.Key != "" && !letterKey.MatchString(f.Key):
		return "", fmt.Errorf("dead letter %q %w", f.Key, ErrNotFound)
	}
	return stream.DeadPrefix + cmp.Or(f.Key, cmp.Or(f.Consumer, "*")+".>"), nil
}

// takesWholeSubject reports whether the filter passes over none of the letters
// on its subject.
func (f DeadFilter) takesWholeSubject() bool {
	return f.Key == "" && f.Source == "" && f.Type == "" && len(f.Seqs) == 0 && f.Since.IsZero()
}

// scanDead yields the letters that match, up to position last in their stream.
func (o *Ops) scanDead(ctx context.Context, f DeadFilter, last uint64, headersOnly bool) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		subject, subjectErr := f.subject()
		pattern, patternErr := consumer.Pattern(f.Source, f.Type)
		if err := errors.Join(subjectErr, patternErr); err != nil {
			yield(nil, err)
			return
		}
		seqs := slices.Sorted(slices.Values(f.Seqs))
		matches := func(letter DeadLetter) bool {
			_, listed := slices.BinarySearch(seqs, letter.Event.Seq)
			return (listed || len(seqs) == 0) && (f.Consumer == "" || f.Consumer == letter.Consumer) && stream.Covers(pattern, letter.Event.Route())
		}
		for message, err := range o.scan(ctx, stream.Dead, selection{subjects: []string{subject}, since: f.Since, headersOnly: headersOnly}) {
			if err == nil && message.Sequence > last {
				return
			}
			if (err != nil || f.takesWholeSubject() || matches(newDeadLetter(message))) && !yield(message, err) {
				return
			}
		}
	}
}

func parseLetter(message *jetstream.RawStreamMsg) stream.DeadLetter {
	return stream.ParseDeadLetter(&nats.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data})
}

func newDeadLetter(message *jetstream.RawStreamMsg) DeadLetter {
	letter, e := parseLetter(message), storedEvent(message)
	e.Seq = letter.Seq
	return DeadLetter{Key: letter.Key, Consumer: letter.Consumer(), Event: e, Attempts: letter.Attempts, Error: letter.Error, DiedAt: message.Time}
}

// DeadLetters yields the letters that match, oldest first and without bodies.
func (o *Ops) DeadLetters(ctx context.Context, filter DeadFilter) iter.Seq2[DeadLetter, error] {
	return func(yield func(DeadLetter, error) bool) {
		for message, err := range o.scanDead(ctx, filter, ^uint64(0), true) {
			var letter DeadLetter
			if err == nil {
				letter = newDeadLetter(message)
			}
			if !yield(letter, err) {
				return
			}
		}
	}
}

// DeadLetter returns one letter with its body.
func (o *Ops) DeadLetter(ctx context.Context, key string) (DeadLetter, error) {
	dead, err := o.stream(ctx, stream.Dead)
	if err != nil {
		return DeadLetter{}, err
	}
	var message *jetstream.RawStreamMsg
	if letterKey.MatchString(key) {
		message, err = lastOn(ctx, dead, stream.DeadPrefix+key)
	}
	if message == nil {
		return DeadLetter{}, cmp.Or(err, fmt.Errorf("dead letter %q %w; it may have been retried or discarded", key, ErrNotFound))
	}
	return newDeadLetter(message), nil
}

// lastOn returns the last message on a subject, or nil if there is none.
func lastOn(ctx context.Context, s jetstream.Stream, subject string) (*jetstream.RawStreamMsg, error) {
	message, err := s.GetLastMsgForSubject(ctx, subject)
	if err != nil && !stream.IsNotFound(err) {
		return nil, fmt.Errorf("read %s: %w", subject, err)
	}
	return message, nil
}

// RetryDead sends the letters that match to their consumers again, with fresh
// attempts, and returns how many, also beside an error. A letter is deleted only
// once its redelivery is on disk, so calling it again is safe.
func (o *Ops) RetryDead(ctx context.Context, filter DeadFilter) (int, error) {
	dead, err := o.stream(ctx, stream.Dead)
	if err != nil {
		return 0, err
	}
	redeliverer, err := o.newRedeliverer(ctx, dead.CachedInfo())
	if err != nil {
		return 0, err
	}
	defer redeliverer.close()

	return o.removeDead(ctx, dead, filter, func(chunk []*jetstream.RawStreamMsg) error {
		copies := make([]stream.Copy, len(chunk))
		for i, message := range chunk {
			copies[i] = parseLetter(message).Copy
		}
		return redeliverer.send(ctx, copies, false)
	})
}

// DiscardDead deletes the letters that match for good, and returns how many.
func (o *Ops) DiscardDead(ctx context.Context, filter DeadFilter) (int, error) {
	dead, err := o.stream(ctx, stream.Dead)
	if err != nil {
		return 0, err
	}
	return o.removeDead(ctx, dead, filter, nil)
}

// removeDead deletes the letters that match, each after save, if any, has had
// it. It stops at the last letter that dead had when it was opened: a later one
// may be the second death of an event that was saved a moment ago.
func (o *Ops) removeDead(ctx context.Context, dead jetstream.Stream, filter DeadFilter, save func([]*jetstream.RawStreamMsg) error) (removed int, err error) {
	var through uint64
	letters := o.scanDead(ctx, filter, dead.CachedInfo().State.LastSeq, save == nil)
	err = inChunks(letters, chunkMessages, func(chunk []*jetstream.RawStreamMsg) error {
		if save != nil {
			if err := save(chunk); err != nil {
				return err
			}
		}
		removed += len(chunk)
		if filter.takesWholeSubject() {
			through = chunk[len(chunk)-1].Sequence
			return nil
		}
		return overlapped(len(chunk), func(i int) error { return deleteLetter(ctx, dead, chunk[i].Sequence) })
	})
	if through > 0 {
		// One purge costs one sync, where deleting costs one for each letter.
		subject, _ := filter.subject() // the scan has checked it
		purge := dead.Purge(context.WithoutCancel(ctx), jetstream.WithPurgeSubject(subject), jetstream.WithPurgeSequence(through+1))
		err = errors.Join(err, purge)
	}
	return removed, err
}

func deleteLetter(ctx context.Context, dead jetstream.Stream, position uint64) error {
	err := dead.DeleteMsg(ctx, position)
	if err == nil {
		return nil
	}
	// A second death may have replaced it. The client does not tell that apart.
	if _, readErr := dead.GetMsg(ctx, position); stream.IsNotFound(readErr) {
		return nil
	}
	return fmt.Errorf("delete a dead letter: %w", err)
}

// countDead has the broker count, which listing the subjects would not.
func (o *Ops) countDead(ctx context.Context, name string) (uint64, error) {
	dead, err := o.stream(ctx, stream.Dead)
	if err != nil || dead.CachedInfo().State.Msgs == 0 {
		return 0, err
	}
	counter, err := dead.CreateConsumer(ctx, selection{subjects: []string{stream.DeadPrefix + name + ".>"}}.consumerConfig())
	if err != nil {
		return 0, fmt.Errorf("count dead letters: %w", err)
	}
	_ = dead.DeleteConsumer(ctx, counter.CachedInfo().Name) // or else it idles away
	return counter.CachedInfo().NumPending, nil
}
