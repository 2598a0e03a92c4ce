package config

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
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
		return e.Where + ": " + hideSecrets(e.Problem)
	}
	return e.Where + ": " + hideSecrets(e.Field+": "+e.Problem)
}

var longRun = regexp.MustCompile(`[A-Za-z0-9+]{12,}`)

// hideSecrets drops what looks random from a message that repeats a key, a name
// or a path, since a secret may have been pasted in its place.
func hideSecrets(message string) string {
	return longRun.ReplaceAllStringFunc(message, func(run string) string {
		const longestWord = 20
		mixed := strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter)
		if mixed || len(run) > longestWord {
			return "(hidden)"
		}
		return run
	})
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

func (o *origin) isSet(field string) bool { return o.lines[field] > 0 || o.variables[field] != "" }

func (o *origin) at(line int) string { return fmt.Sprintf("%s:%d", o.file, line) }

// Errorf reports a problem that came to light in using a field, such as
// "listen", at the place where it was set.
func (c *Config) Errorf(field, format string, args ...any) error {
	return c.origin.errorf(field, format, args...)
}
