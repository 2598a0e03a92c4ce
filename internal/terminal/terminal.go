// Package terminal prints records as tables or JSON, such that a sender's text
// stays text: nothing in it can move the cursor, recolour or reorder a line.
package terminal

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/doorsill/doorsill/internal/printable"
)

// Is reports whether w is a terminal.
func Is(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Time is how tables show a moment: to the second, in UTC, as logs mostly are.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// JSON writes record as one line of JSON.
func JSON[T any](w io.Writer, record T) error {
	encoded, err := json.Marshal(record)
	if err != nil {
		return err
	}
	// JSON may carry C1 controls and direction marks unescaped.
	line := make([]byte, 0, len(encoded)+1)
	for _, r := range string(encoded) {
		if unicode.IsPrint(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(line, '\n'))
	return err
}

// Table aligns columns. It writes every few hundred rows, so that a long list
// streams in constant memory.
type Table struct {
	writer  *tabwriter.Writer
	heading []string
	rows    int
}

// NewTable returns a table that prints heading, if any, above its first row.
func NewTable(w io.Writer, heading ...string) *Table {
	return &Table{writer: tabwriter.NewWriter(w, 0, 0, 2, ' ', 0), heading: heading}
}

// Row adds a row. A failure to write shows here or in [Table.Flush].
func (t *Table) Row(cells ...string) error {
	const rowsPerWrite = 500
	if t.rows == 0 && len(t.heading) > 0 {
		fmt.Fprintln(t.writer, strings.Join(t.heading, "\t"))
	}
	safe := make([]string, len(cells))
	for i, cell := range cells {
		safe[i] = printable.Line(cell)
	}
	fmt.Fprintln(t.writer, strings.Join(safe, "\t"))
	if t.rows++; t.rows%rowsPerWrite == 0 {
		return t.Flush()
	}
	return nil
}

// Flush writes the rows that are left.
func (t *Table) Flush() error { return t.writer.Flush() }

// Fields writes one record as aligned pairs of a label and a value, and leaves
// out the empty values.
func Fields(w io.Writer, pairs ...[2]string) error {
	table := NewTable(w)
	for _, pair := range pairs {
		if pair[1] == "" {
			continue
		}
		if err := table.Row(pair[0]+":", pair[1]); err != nil {
			return err
		}
	}
	return table.Flush()
}
