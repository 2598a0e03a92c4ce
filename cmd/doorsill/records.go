package main

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/printable"
	"github.com/doorsill/doorsill/internal/terminal"
)

// listing says how a command prints records of type T: as a table, or with
// --json as one R a line.
type listing[T, R any] struct {
	heading []string
	row     func(T) []string
	record  func(T) R
	// empty goes to stderr in place of a table without rows.
	empty string
}

func (l listing[T, R]) print(a *app, asJSON bool, items iter.Seq2[T, error]) error {
	out := bufio.NewWriter(a.stdout)
	table := terminal.NewTable(out, l.heading...)
	var failure error
	none := true
	for item, err := range items {
		switch {
		case err != nil:
		case asJSON:
			err = terminal.JSON(out, l.record(item))
		default:
			err = table.Row(l.row(item)...)
		}
		if none, failure = false, err; err != nil {
			break
		}
	}
	if none && !asJSON {
		fmt.Fprintln(a.stderr, l.empty)
	}
	return errors.Join(failure, table.Flush(), out.Flush())
}

// each gives a slice to [listing.print].
func each[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

func jsonFlag(cmd *cobra.Command, asJSON *bool) {
	cmd.Flags().BoolVar(asJSON, "json", false, "print one JSON object a line")
}

func bodyOrJSONFlags(cmd *cobra.Command, onlyBody, asJSON *bool) {
	cmd.Flags().BoolVar(onlyBody, "body", false, "print only the body, byte for byte unless to a terminal")
	jsonFlag(cmd, asJSON)
	cmd.MarkFlagsMutuallyExclusive("body", "json")
}

func parseSeq(text string) (uint64, error) {
	seq, err := strconv.ParseUint(text, 10, 64)
	if err != nil || seq == 0 {
		return 0, fmt.Errorf("%q is not a sequence number; take one from the list's SEQ column", text)
	}
	return seq, nil
}

func formatSeq(seq uint64) string { return strconv.FormatUint(seq, 10) }

// printBody writes a body's very bytes, except to a terminal.
func (a *app) printBody(body []byte) error {
	if terminal.Is(a.stdout) {
		body = []byte(printable.Block(string(body)) + "\n")
	}
	_, err := a.stdout.Write(body)
	return err
}
