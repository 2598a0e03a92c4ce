package provider

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A template is literal text with {values}. A [group] in it is left out when
// one of its values is absent.
type template []segment

// A segment has exactly one of its fields set.
type segment struct {
	literal string
	value   *value
	group   template
}

// parseTemplate takes text without braces as one value, so that the common
// case needs no quotes in YAML.
func parseTemplate(text string) (template, error) {
	if !strings.Contains(text, "{") {
		v, err := parseValue(text)
		return template{{value: v}}, err
	}
	t, _, err := parseSegments(text, false)
	return t, err
}

// parseSegments reads to the end of the text or group, and returns what follows.
func parseSegments(text string, inGroup bool) (t template, rest string, err error) {
	for text != "" {
		var s segment
		switch text[0] {
		case '{':
			inner, after, closed := strings.Cut(text[1:], "}")
			if !closed {
				return nil, "", errors.New(`has a "{" with no "}"; close it, or write \{ for a brace`)
			}
			s.value, err = parseValue(inner)
			text = after
		case '[':
			if inGroup {
				return nil, "", errors.New(`has a "[" inside another; groups do not nest`)
			}
			s.group, text, err = parseSegments(text[1:], true)
		case ']', '}':
			if inGroup && text[0] == ']' {
				return t, text[1:], nil
			}
			return nil, "", errors.New(`closes a bracket that is not open; write \] or \} for the character itself`)
		default:
			s.literal, text = cutLiteral(text)
		}
		if err != nil {
			return nil, "", err
		}
		t = append(t, s)
	}
	if inGroup {
		return nil, "", errors.New(`has a "[" with no "]"; close it, or write \[ for a bracket`)
	}
	return t, "", nil
}

func cutLiteral(text string) (literal, rest string) {
	var b strings.Builder
	for text != "" && !strings.ContainsAny(text[:1], "{}[]") {
		switch {
		case strings.HasPrefix(text, `\n`): // as it arrives from single-quoted YAML
			b.WriteByte('\n')
			text = text[2:]
		case text[0] == '\\' && len(text) > 1:
			b.WriteByte(text[1])
			text = text[2:]
		default:
			b.WriteByte(text[0])
			text = text[1:]
		}
	}
	return b.String(), text
}

// expand appends the pieces of the text to dst, without joining them, so that a
// body is never copied. It also returns the first required value that is absent.
func (t template) expand(dst []string, m *message) (pieces []string, missing *value) {
	for _, s := range t {
		switch {
		case s.value != nil:
			text := s.value.read(m)
			if text == "" && !s.value.optional {
				return dst, s.value
			}
			dst = append(dst, text)
		case s.group != nil:
			if longer, absent := s.group.expand(dst, m); absent == nil {
				dst = longer
			}
		default:
			dst = append(dst, s.literal)
		}
	}
	return dst, nil
}

// text returns the expansion in memory of its own, or "" if a value is absent.
func (t template) text(m *message) string {
	var room [8]string
	pieces, missing := t.expand(room[:0], m)
	if missing != nil {
		return ""
	}
	return join(pieces)
}

// join is strings.Join, except that it copies a lone piece too.
func join(pieces []string) string {
	if len(pieces) == 1 {
		return strings.Clone(pieces[0])
	}
	return strings.Join(pieces, "")
}

func (t template) values() []*value {
	var all []*value
	for _, s := range t {
		if s.value != nil {
			all = append(all, s.value)
		}
		all = append(all, s.group.values()...)
	}
	return all
}

func (t template) reads(places ...place) bool {
	return slices.ContainsFunc(t.values(), func(v *value) bool { return v.reads(places...) })
}

// split is the reverse of text: it returns what each of values must hold for
// the template to give text, or nil if nothing would.
func (t template) split(text string) []string {
	if len(t) == 1 && t[0].value != nil {
		return []string{text}
	}
	pattern, err := regexp.Compile("(?s)^" + t.pattern() + "$")
	if err != nil {
		return nil // a literal that is not UTF-8
	}
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1:]
	}
	return nil
}

func (t template) pattern() string {
	var b strings.Builder
	for _, s := range t {
		switch {
		case s.value != nil:
			b.WriteString("(.*?)")
		case s.group != nil:
			b.WriteString("(?:" + s.group.pattern() + ")?")
		default:
			b.WriteString(regexp.QuoteMeta(s.literal))
		}
	}
	return b.String()
}
