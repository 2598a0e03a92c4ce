package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/ops"
	"github.com/doorsill/doorsill/internal/terminal"
	"github.com/doorsill/doorsill/pkg/stream"
)

type heldRecord struct {
	eventRecord
	Reason   stream.HoldReason `json:"reason"`
	Conflict string            `json:"conflict"`
}

func newHeldRecord(h *stream.HeldEvent) heldRecord {
	return heldRecord{eventRecord: newEventRecord(h.Event), Reason: h.Reason, Conflict: h.Conflict}
}

var heldListing = listing[*stream.HeldEvent, heldRecord]{
	heading: []string{"HELD SEQ", "RECEIVED", "SOURCE", "TYPE", "ID", "HELD BECAUSE"},
	row:     func(h *stream.HeldEvent) []string { return append(eventListing.row(h.Event), h.Why()) },
	record:  newHeldRecord,
	empty:   "No events are held.",
}

func (a *app) heldCommand() *cobra.Command {
	cmd := group("held", "Review authentic requests that look like replays",
		a.heldListCommand(),
		a.heldShowCommand(),
		a.heldActionCommand("release", "Deliver held events to the workers, as new events", func(ctx context.Context, o *ops.Ops, seq uint64) (string, error) {
			eventSeq, err := o.ReleaseHeld(ctx, seq)
			return fmt.Sprintf("released as event %d", eventSeq), err
		}),
		a.heldActionCommand("discard", "Delete held events for good", func(ctx context.Context, o *ops.Ops, seq uint64) (string, error) {
			return "discarded", o.DiscardHeld(ctx, seq)
		}),
	)
	cmd.Long = `Many providers sign the body but not the event's ID, so a captured request can be
sent again under a new one. Such a request is stored apart and reaches no worker
until you release it. So is a known ID that comes with another body.`
	return cmd
}

func (a *app) heldListCommand() *cobra.Command {
	var (
		source string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List held events, oldest first",
		Example: "  doorsill held list --source github",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.withOps(func(o *ops.Ops) error {
				held := heldListing
				held.empty = a.orUnknownSource(source, held.empty)
				return held.print(a, asJSON, o.HeldEvents(cmd.Context(), source))
			})
		},
	}
	cmd.Flags().StringVar(&source, "source", "", "only those of this `source`")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) heldShowCommand() *cobra.Command {
	var onlyBody, asJSON bool
	cmd := &cobra.Command{
		Use:     "show SEQ",
		Short:   "Show one held event",
		Example: "  doorsill held show 3 --body",
		Args:    oneArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			seq, err := parseSeq(args[0])
			if err != nil {
				return err
			}
			return a.withOps(func(o *ops.Ops) error {
				held, err := o.HeldEvent(cmd.Context(), seq)
				switch {
				case err != nil:
					return err
				case onlyBody:
					return a.printBody(held.Event.Body)
				case asJSON:
					return terminal.JSON(a.stdout, newHeldRecord(held))
				}
				return terminal.Fields(a.stdout, append(eventFields(held.Event), [2]string{"Held because", held.Why()})...)
			})
		},
	}
	bodyOrJSONFlags(cmd, &onlyBody, &asJSON)
	return cmd
}

// heldAction acts on one held event and says what it did.
type heldAction func(ctx context.Context, o *ops.Ops, seq uint64) (string, error)

func (a *app) heldActionCommand(verb, short string, act heldAction) *cobra.Command {
	var (
		source   string
		all, yes bool
	)
	cmd := &cobra.Command{
		Use:     verb + " {SEQ... | --source NAME | --all}",
		Short:   short,
		Long:    short + ". Without --yes, it only lists them.",
		Example: fmt.Sprintf("  doorsill held %s 3 --yes\n  doorsill held %[1]s --source github", verb),
		RunE: func(cmd *cobra.Command, args []string) error {
			if bulk := all || source != ""; bulk == (len(args) > 0) {
				return errors.New("give sequence numbers from `doorsill held list`, or else --source or --all")
			}
			return a.withOps(func(o *ops.Ops) error {
				chosen, err := chooseHeld(cmd.Context(), o, args, source)
				if err != nil {
					return err
				}
				if err := a.checkSourceName(source); err != nil && len(chosen) == 0 {
					return err
				}
				if !yes || len(chosen) == 0 {
					if err := heldListing.print(a, false, each(chosen)); err != nil || len(chosen) == 0 {
						return err
					}
					return fmt.Errorf("nothing was changed; add --yes to %s the %d above", verb, len(chosen))
				}
				for _, held := range chosen {
					done, err := act(cmd.Context(), o, held.Event.Seq)
					if err != nil {
						return err
					}
					fmt.Fprintf(a.stdout, "Held event %d: %s.\n", held.Event.Seq, done)
				}
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&source, "source", "", "every held event of this `source`")
	cmd.Flags().BoolVar(&all, "all", false, "every held event")
	cmd.Flags().BoolVar(&yes, "yes", false, "do it")
	return cmd
}

// chooseHeld returns the held events that args name or, without args, a source's.
func chooseHeld(ctx context.Context, o *ops.Ops, args []string, source string) (chosen []*stream.HeldEvent, err error) {
	if len(args) == 0 {
		for held, err := range o.HeldEvents(ctx, source) {
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, held)
		}
	}
	for _, arg := range args {
		seq, err := parseSeq(arg)
		if err != nil {
			return nil, err
		}
		held, err := o.HeldEvent(ctx, seq)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, held)
	}
	return chosen, nil
}
