package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/ops"
	"github.com/doorsill/doorsill/internal/printable"
)

// checkNames is for a selection that matched nothing. It returns the error about
// a name that does not exist, and only mentions a type that was never seen.
func (a *app) checkNames(ctx context.Context, o *ops.Ops, names ops.Names) error {
	c, err := a.config()
	if err != nil {
		return err
	}
	if err = o.CheckNames(ctx, c, names); errors.Is(err, ops.ErrTypeUnseen) {
		a.note(err)
		return nil
	}
	return err
}

// note mentions a likely mistake without failing the command.
func (a *app) note(mistake error) { fmt.Fprintln(a.stderr, "Note:", printable.Block(mistake.Error())) }

// checkSourceName fails for a name that the config lacks. A removed source may
// still have records, so this only explains why none was found.
func (a *app) checkSourceName(name string) error {
	c, err := a.config()
	if err != nil || name == "" {
		return err
	}
	_, err = c.Source(name)
	return err
}

// orUnknownSource returns what to say when a list of a source's records is empty.
func (a *app) orUnknownSource(name, otherwise string) string {
	if err := a.checkSourceName(name); err != nil {
		return "Nothing found: " + err.Error() + "."
	}
	return otherwise
}
