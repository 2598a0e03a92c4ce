package provider

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A condition is tests joined by "and". One with no tests always holds.
type condition []test

// A test is "VALUE", "no VALUE", or a value compared by == or != with a list
// of words, or by =~ or !~ with a regular expression.
type test struct {
	value   *value
	matches func(string) bool
	negated bool
}

var comparison = regexp.MustCompile(`^(.+?)\s*(==|!=|=~|!~)\s*(.*)$`)

func parseCondition(text string) (condition, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var c condition
	for clause := range strings.SplitSeq(text, " and ") {
		t, err := parseTest(strings.TrimSpace(clause))
		if err != nil {
			return nil, err
		}
		c = append(c, t)
	}
	return c, nil
}

func parseTest(text string) (t test, err error) {
	parts := comparison.FindStringSubmatch(text)
	if parts == nil {
		text, t.negated = strings.CutPrefix(text, "no ")
		t.matches = func(s string) bool { return s != "" }
		t.value, err = parseValue(text)
		return t, err
	}
	left, operator, right := parts[1], parts[2], parts[3]
	t.negated = operator[0] == '!'
	if operator[1] == '~' {
		pattern, err := regexp.Compile(right)
		if err != nil {
			return t, fmt.Errorf("correct the regular expression: %w", err)
		}
		t.matches = pattern.MatchString
	} else {
		words := strings.Split(right, ",")
		for i, word := range words {
			words[i] = strings.Trim(word, ` "'`)
		}
		t.matches = func(s string) bool { return slices.Contains(words, s) }
	}
	t.value, err = parseValue(left)
	return t, err
}

func (c condition) holds(m *message) bool {
	for _, t := range c {
		if t.matches(t.value.read(m)) == t.negated {
			return false
		}
	}
	return true
}

func (c condition) values() []*value {
	all := make([]*value, len(c))
	for i, t := range c {
		all[i] = t.value
	}
	return all
}
