package provider

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

// A draft is a message being prepared for sending. It keeps the first error of
// its edits.
type draft struct {
	*message
	// editable says that the body is a sample, which may be changed to carry
	// the ID and type. A real body changes only to carry its signature.
	editable bool
	err      error
}

// put writes text at r and leaves every other byte alone.
func (d *draft) put(r ref, text string) {
	if d.read(r, false) == text {
		return
	}
	switch r.place {
	case inHeader:
		if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			d.fail(fmt.Errorf("the %s header cannot carry a control character", r.name))
		}
		d.header[strings.Replace(r.name, "*", "1", 1)] = []string{text}
	case inQuery:
		d.url.RawQuery = withFormValue(d.url.RawQuery, r.name, text)
	case inForm:
		if d.isJSON {
			d.fail(fmt.Errorf("the body is JSON, but this provider sends a form with the field %s", r.name))
		}
		d.setBody(withFormValue(d.body, r.name, text))
	case inJSON, inEnvelope:
		d.putJSON(r.name, text)
	case inObjectKey:
		d.setBody(strings.Replace(d.body, `"`+d.read(r, false)+`"`, string(gjson.AppendJSONString(nil, text)), 1))
	default:
	}
}

// putJSON keeps a number a number.
func (d *draft) putJSON(path, text string) {
	if !d.isJSON {
		d.fail(fmt.Errorf("the body is not JSON, but this provider sends JSON with the field %s", path))
		return
	}
	raw := string(gjson.AppendJSONString(nil, text))
	if gjson.Get(d.json(), path).Type == gjson.Number && isDigits(text) && text[0] != '0' {
		raw = text
	}
	d.putRaw(path, raw)
}

// putRaw keeps whatever comes before the JSON, such as a byte order mark.
func (d *draft) putRaw(path, raw string) {
	document := asJSON(d.body)
	edited, err := sjson.SetRaw(document, path, raw)
	d.fail(err)
	d.setBody(strings.TrimSuffix(d.body, document) + edited)
}

func (d *draft) fail(err error) { d.err = cmp.Or(d.err, err) }

// label makes t give text, as far as the draft may be changed.
func (d *draft) label(t template, text string) {
	if text == "" || t.text(d.message) == text {
		return
	}
	values := t.values()
	for i, part := range t.split(text) {
		d.assign(values[i], part)
	}
}

// assign writes text to the alternative of v that is in use, or else to the
// first that may be written.
func (d *draft) assign(v *value, text string) {
	if text == "" {
		if r := v.refs[0]; d.editable && r.place == inJSON {
			body, err := sjson.Delete(d.body, r.name)
			d.fail(err)
			d.setBody(body)
		}
		return
	}
	var target *ref
	for i, r := range v.refs {
		inUse := d.read(r, true) != ""
		if d.mayWrite(r) && (target == nil || inUse && target.place != inHeader) {
			target = &v.refs[i]
		}
		if inUse {
			break
		}
	}
	if target != nil {
		d.put(*target, text)
	}
}

func (d *draft) mayWrite(r ref) bool {
	switch r.place {
	case inHeader, inQuery:
		return true
	case inJSON, inObjectKey:
		return d.editable && d.isJSON
	case inForm:
		return d.editable && !d.isJSON
	default:
		return false
	}
}
