package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/ops"
	"github.com/doorsill/doorsill/internal/printable"
	"github.com/doorsill/doorsill/internal/terminal"
)

type deadRecord struct {
	eventRecord
	Consumer string    `json:"consumer"`
	Attempts int       `json:"attempts"`
	Error    string    `json:"error"`
	DiedAt   time.Time `json:"died_at"`
}

func newDeadRecord(d ops.DeadLetter) deadRecord {
	return deadRecord{eventRecord: newEventRecord(d.Event), Consumer: d.Consumer, Attempts: d.Attempts, Error: d.Error, DiedAt: d.DiedAt}
}

const noDeadLetters = "No dead letters found."

var deadListing = listing[ops.DeadLetter, deadRecord]{
	heading: []string{"SEQ", "DIED", "CONSUMER", "SOURCE", "TYPE", "ID", "ATTEMPTS", "ERROR"},
	row: func(d ops.DeadLetter) []string {
		return []string{formatSeq(d.Event.Seq), terminal.Time(d.DiedAt), d.Consumer, d.Event.Source, d.Event.Type, d.Event.ID, strconv.Itoa(d.Attempts), d.Error}
	},
	record: newDeadRecord,
	empty:  noDeadLetters,
}

func (a *app) deadCommand() *cobra.Command {
	cmd := group("dead", "Review, retry and discard events that a consumer gave up on",
		a.deadListCommand(),
		a.deadShowCommand(),
		a.deadActionCommand(deadAction{
			verb: "retry", past: "Retried", act: (*ops.Ops).RetryDead,
			short: "Send dead letters to their consumers again, with fresh attempts",
		}),
		a.deadActionCommand(deadAction{
			verb: "discard", past: "Discarded", act: (*ops.Ops).DiscardDead, destroys: true,
			short: "Delete dead letters for good",
		}),
	)
	cmd.Long = `An event becomes a dead letter when its attempts run out, or its handler says that
trying again cannot help. It is kept, with its own copy of the event, until you
retry or discard it. SEQ is the event's, as in "doorsill events show".`
	return cmd
}

// deadFlags adds the flags that select dead letters, and returns a function that
// gives their filter once they are parsed.
func deadFlags(cmd *cobra.Command) func(seqs []string) (ops.DeadFilter, error) {
	var filter ops.DeadFilter
	cmd.Flags().StringVar(&filter.Consumer, "consumer", "", "only those of this `consumer`")
	sourceAndTypeFlags(cmd, &filter.Source, &filter.Type)
	cmd.Flags().Var((*moment)(&filter.Since), "since", "only those that died since then: 2h, 7d or 2026-01-31T09:00:00Z")
	return func(seqs []string) (ops.DeadFilter, error) {
		if err := refuseBlank(cmd, "consumer", "source", "type"); err != nil {
			return filter, err
		}
		for _, text := range seqs {
			seq, err := parseSeq(text)
			if err != nil {
				return filter, err
			}
			filter.Seqs = append(filter.Seqs, seq)
		}
		return filter, nil
	}
}

func (a *app) deadListCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "list [SEQ...]",
		Short:   "List dead letters, oldest first",
		Example: "  doorsill dead list --consumer billing --since 2h",
	}
	parseFilter := deadFlags(cmd)
	jsonFlag(cmd, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := parseFilter(args)
		if err != nil {
			return err
		}
		return a.withOps(func(o *ops.Ops) error { return a.listDead(cmd.Context(), o, filter, asJSON) })
	}
	return cmd
}

// listDead changes nothing, so a name that does not exist is only worth a note.
func (a *app) listDead(ctx context.Context, o *ops.Ops, filter ops.DeadFilter, asJSON bool) error {
	found := false
	err := deadListing.print(a, asJSON, func(yield func(ops.DeadLetter, error) bool) {
		for letter, err := range o.DeadLetters(ctx, filter) {
			if found = true; !yield(letter, err) {
				return
			}
		}
	})
	if found || err != nil {
		return err
	}
	if err = a.explainNoLetters(ctx, o, filter); errors.Is(err, ops.ErrNotFound) {
		a.note(err)
		return nil
	}
	return err
}

func (a *app) deadShowCommand() *cobra.Command {
	var onlyBody, asJSON bool
	cmd := &cobra.Command{
		Use:     "show SEQ",
		Short:   "Show one dead letter, even if its event has been purged",
		Example: "  doorsill dead show 42 --consumer billing --body",
		Args:    oneArg,
	}
	parseFilter := deadFlags(cmd)
	bodyOrJSONFlags(cmd, &onlyBody, &asJSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := parseFilter(args)
		if err != nil {
			return err
		}
		return a.withOps(func(o *ops.Ops) error {
			letter, err := a.onlyDeadLetter(cmd.Context(), o, filter)
			switch {
			case err != nil:
				return err
			case onlyBody:
				return a.printBody(letter.Event.Body)
			case asJSON:
				return terminal.JSON(a.stdout, newDeadRecord(letter))
			}
			return terminal.Fields(a.stdout, append(eventFields(letter.Event), [][2]string{
				{"Consumer", letter.Consumer}, {"Died", terminal.Time(letter.DiedAt)}, {"Attempts", strconv.Itoa(letter.Attempts)}, {"Error", letter.Error},
			}...)...)
		})
	}
	return cmd
}

func (a *app) onlyDeadLetter(ctx context.Context, o *ops.Ops, filter ops.DeadFilter) (only ops.DeadLetter, _ error) {
	for letter, err := range o.DeadLetters(ctx, filter) {
		if err != nil {
			return only, err
		}
		if only.Key != "" {
			return only, fmt.Errorf("both %s and %s gave up on that event; choose one with --consumer", only.Consumer, letter.Consumer)
		}
		only = letter
	}
	if only.Key == "" {
		return only, a.explainNoLetters(ctx, o, filter)
	}
	return o.DeadLetter(ctx, only.Key)
}

type deadAction struct {
	verb, past, short string
	// destroys makes even a single letter need --yes.
	destroys bool
	act      func(*ops.Ops, context.Context, ops.DeadFilter) (int, error)
}

func (a *app) deadActionCommand(action deadAction) *cobra.Command {
	var all, yes bool
	cmd := &cobra.Command{
		Use:     action.verb + " {SEQ... | --consumer NAME | --all}",
		Short:   action.short,
		Example: fmt.Sprintf("  doorsill dead %s 42\n  doorsill dead %[1]s --consumer billing --type invoice.paid --yes", action.verb),
	}
	parseFilter := deadFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every dead letter")
	cmd.Flags().BoolVar(&yes, "yes", false, "do it, in place of saying what would be affected")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		filter, err := parseFilter(args)
		if err != nil {
			return err
		}
		if !all && len(args) == 0 && filter.Consumer+filter.Source+filter.Type == "" && filter.Since.IsZero() {
			return errors.New("give sequence numbers from `doorsill dead list`, a filter such as --consumer, or --all")
		}
		return a.withOps(func(o *ops.Ops) error {
			if !yes && (action.destroys || len(args) == 0) {
				return a.previewDead(cmd.Context(), o, filter, action.verb)
			}
			return a.actOnDead(cmd.Context(), o, filter, action)
		})
	}
	return cmd
}

// actOnDead acts on the letters that exist before it fails for those that do not,
// so that an interrupted command can be run again.
func (a *app) actOnDead(ctx context.Context, o *ops.Ops, filter ops.DeadFilter, action deadAction) error {
	missing, err := seqsWithoutLetter(ctx, o, filter)
	if err != nil {
		return err
	}
	n, err := action.act(o, ctx, filter)
	if n == 0 && err == nil {
		if err := a.explainNoLetters(ctx, o, filter); err != nil {
			return err
		}
	}
	fmt.Fprintf(a.stdout, "%s %s.\n", action.past, english.Plural(n, "dead letter", ""))
	if err != nil {
		return err
	}
	return explainMissing(ctx, o, filter.Consumer, missing)
}

// previewDead counts the letters for each consumer, since there may be a great many.
func (a *app) previewDead(ctx context.Context, o *ops.Ops, filter ops.DeadFilter, verb string) error {
	counts := map[string]int{}
	for letter, err := range o.DeadLetters(ctx, filter) {
		if err != nil {
			return err
		}
		counts[letter.Consumer]++
	}
	if len(counts) == 0 {
		fmt.Fprintln(a.stderr, noDeadLetters)
		return a.explainNoLetters(ctx, o, filter)
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(a.stdout, "This would %s %s of %s.\n", verb, english.Plural(counts[name], "dead letter", ""), printable.Line(name))
	}
	return fmt.Errorf("nothing was changed; add --yes to %s them", verb)
}
