package main

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/config"
	"github.com/doorsill/doorsill/internal/ops"
	"github.com/doorsill/doorsill/internal/terminal"
	"github.com/doorsill/doorsill/pkg/event"
)

type eventRecord struct {
	Seq         uint64      `json:"seq"`
	Source      string      `json:"source"`
	Type        string      `json:"type"`
	ID          string      `json:"id"`
	ReceivedAt  time.Time   `json:"received_at"`
	Subject     string      `json:"subject"`
	Provider    string      `json:"provider"`
	Signed      string      `json:"signed"`
	ContentType string      `json:"content_type,omitempty"`
	Headers     http.Header `json:"headers,omitempty"`
}

func newEventRecord(e *event.Event) eventRecord {
	return eventRecord{
		Seq: e.Seq, Source: e.Source, Type: e.Type, ID: e.ID, ReceivedAt: e.ReceivedAt, Subject: e.Subject(),
		Provider: e.Provider, Signed: e.Signed, ContentType: e.ContentType, Headers: e.Header,
	}
}

var eventListing = listing[*event.Event, eventRecord]{
	heading: []string{"SEQ", "RECEIVED", "SOURCE", "TYPE", "ID"},
	row: func(e *event.Event) []string {
		return []string{formatSeq(e.Seq), terminal.Time(e.ReceivedAt), e.Source, e.Type, e.ID}
	},
	record: newEventRecord,
	empty:  "No events found. `doorsill send SOURCE` sends one.",
}

func (a *app) eventsCommand() *cobra.Command {
	return group("events", "Find and show stored events", a.eventsListCommand(), a.eventsShowCommand())
}

func (a *app) eventsListCommand() *cobra.Command {
	var (
		filter ops.EventFilter
		since  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List events, oldest first",
		Example: "  doorsill events list --contains order-1042 --since 2h",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if since != "" {
				age, err := config.ParseDuration(since)
				if err != nil {
					return fmt.Errorf("--since: %w", err)
				}
				filter.Since = time.Now().Add(-age)
			}
			return a.withOps(func(o *ops.Ops) error { return eventListing.print(a, asJSON, o.Events(cmd.Context(), filter)) })
		},
	}
	cmd.Flags().StringVar(&filter.Contains, "contains", "", "only events whose body or ID holds this `text`")
	cmd.Flags().StringVar(&since, "since", "", "only events of the last `duration`, such as 30m or 7d")
	jsonFlag(cmd, &asJSON)
	return cmd
}

func (a *app) eventsShowCommand() *cobra.Command {
	var onlyBody, asJSON bool
	cmd := &cobra.Command{
		Use:   "show SEQ",
		Short: "Show one event",
		Example: `  doorsill events show 42
  doorsill events show 42 --body | jq .`,
		Args: oneArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			seq, err := parseSeq(args[0])
			if err != nil {
				return err
			}
			return a.withOps(func(o *ops.Ops) error {
				e, err := o.Event(cmd.Context(), seq)
				switch {
				case err != nil:
					return err
				case onlyBody:
					return a.printBody(e.Body)
				case asJSON:
					return terminal.JSON(a.stdout, newEventRecord(e))
				}
				return terminal.Fields(a.stdout, eventFields(e)...)
			})
		},
	}
	bodyOrJSONFlags(cmd, &onlyBody, &asJSON)
	return cmd
}

func eventFields(e *event.Event) [][2]string {
	fields := [][2]string{
		{"Seq", formatSeq(e.Seq)},
		{"Source", e.Source},
		{"Provider", e.Provider},
		{"Type", e.Type},
		{"ID", e.ID},
		{"Received", terminal.Time(e.ReceivedAt)},
		{"Subject", e.Subject()},
		{"Signed", e.Signed},
		{"Content-Type", e.ContentType},
	}
	for _, name := range slices.Sorted(maps.Keys(e.Header)) {
		fields = append(fields, [2]string{name, strings.Join(e.Header[name], ", ")})
	}
	return append(fields, [2]string{"Body", fmt.Sprintf("%d bytes; --body prints them", len(e.Body))})
}
