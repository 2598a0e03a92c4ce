package config

import (
	"fmt"
	"strings"
)

// Error is a mistake in the config.
type Error struct {
	// Where is "file:line", or the name of the variable that set the field.
	Where string
	// Field is a path such as "sources.stripe.secrets[0].env".
	Field   string
	Problem string
}

func (e *Error) Error() string {
	if e.Field == "" {
		return e.Where + ": " + e.Problem
	}
	return e.Where + ": " + e.Field + ": " + e.Problem
}

// origin records where each field was set.
type origin struct {
	file      string
	lines     map[string]int
	variables map[string]string
}

// errorf reports a problem with a field. One that the file leaves out is placed
// at the nearest field that encloses it.
func (o *origin) errorf(field, format string, args ...any) error {
	problem := fmt.Sprintf(format, args...)
	for path := field; path != ""; path = path[:max(strings.LastIndexAny(path, ".["), 0)] {
		if variable, ok := o.variables[path]; ok {
			return &Error{Where: variable, Field: field, Problem: problem}
		}
		if line, ok := o.lines[path]; ok {
			return &Error{Where: o.at(line), Field: field, Problem: problem}
		}
	}
	return &Error{Where: o.at(1), Field: field, Problem: problem}
}

func (o *origin) at(line int) string { return fmt.Sprintf("%s:%d", o.file, line) }

// Errorf reports a problem that came to light in using a field, such as
// "listen", at the place where it was set.
func (c *Config) Errorf(field, format string, args ...any) error {
	return c.origin.errorf(field, format, args...)
}
