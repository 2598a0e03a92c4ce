package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/config"
	"github.com/doorsill/doorsill/internal/ops"
	"github.com/doorsill/doorsill/internal/printable"
)

// refuseBlank fails if one of the named flags was given its default, which
// means "any": an unset shell variable must not widen a selection.
func refuseBlank(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == flag.DefValue {
			return fmt.Errorf("--%s is %q, as from an unset shell variable; give it a value, or leave it out", name, flag.DefValue)
		}
	}
	return nil
}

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

// duration is a flag that takes a length of time as the config does, but not
// zero, which stands for the flag's absence.
type duration time.Duration

func (d *duration) Set(text string) error {
	length, err := config.ParseDuration(text)
	if err == nil && length == 0 {
		return errors.New("write a duration above zero, such as 30m or 1d")
	}
	*d = duration(length)
	return err
}

func (*duration) String() string { return "" }
func (*duration) Type() string   { return "duration" }
