package provider

import (
	"errors"
	"slices"
	"strings"
)

// A value is the first of several refs that is present, passed through
// filters: "header.X-Id or json.id | lower". Empty text counts as absent.
type value struct {
	source  string
	refs    []ref
	filters []filter
	// optional, written with a final "?", lets the value be absent.
	optional bool
	// scalar makes a JSON object or array count as absent.
	scalar bool
}

func parseValue(text string) (*value, error) {
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = text[1 : len(text)-1]
	}
	v := &value{}
	v.source, v.optional = strings.CutSuffix(strings.TrimSpace(text), "?")
	if v.source == "" {
		return nil, errors.New("is empty; say what to read, such as header.X-Name or json.id")
	}
	stages := strings.Split(v.source, "|")
	for alternative := range strings.SplitSeq(stages[0], " or ") {
		r, err := parseRef(strings.TrimSpace(alternative))
		if err != nil {
			return nil, err
		}
		v.refs = append(v.refs, r)
		v.optional = v.optional || r.mayBeEmpty()
	}
	for _, name := range stages[1:] {
		f, err := choose(filters, name, "filter")
		if err != nil {
			return nil, err
		}
		v.filters = append(v.filters, f)
	}
	return v, nil
}

// read returns text that may share memory with the request's body.
func (v *value) read(m *message) string {
	var text string
	for _, r := range v.refs {
		if text = m.read(r, v.scalar); text != "" {
			break
		}
	}
	if text == "" && !v.refs[0].mayBeEmpty() {
		return ""
	}
	for _, f := range v.filters {
		text = f.apply(text)
	}
	return text
}

func (v *value) reads(places ...place) bool {
	return slices.ContainsFunc(v.refs, func(r ref) bool { return slices.Contains(places, r.place) })
}

// lossy reports whether two texts that anyone can find give the same value.
func (v *value) lossy() bool {
	return slices.ContainsFunc(v.filters, func(f filter) bool { return f.lossy })
}
