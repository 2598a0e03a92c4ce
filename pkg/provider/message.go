package provider

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

const byteOrderMark = "\uFEFF"

// A message is a request as a scheme reads it. Its texts share memory with the
// caller's body, so whatever outlives Verify must be cloned.
type message struct {
	method string
	url    url.URL
	header http.Header
	body   string

	// event is the body, or the item of a batch that is being read.
	event string
	// envelope is the object whose array holds that item.
	envelope *envelope
	// jsonField names the form field that may hold the JSON; formJSON caches it.
	jsonField, formJSON string

	// These are set by the verifier that is at work.
	timestamp, keyID, secret string
	// pieces is room for the signed text, which saves an allocation.
	pieces [8]string
}

func (e *Endpoint) newMessage(r Request) *message {
	m := &message{method: r.Method, header: r.Header, jsonField: e.scheme.JSONInForm}
	if m.method == "" {
		m.method = http.MethodPost
	}
	m.setBody(textOf(r.Body))
	if r.URL != nil {
		m.url = *r.URL
	}
	// Proxies change the scheme, host and path, but pass the query on, and
	// some providers add to it.
	if e.publicURL != nil {
		query := m.url.RawQuery
		m.url = *e.publicURL
		if query != "" {
			m.url.RawQuery = query
		}
	}
	return m
}

func (m *message) setBody(body string) {
	m.body, m.event, m.formJSON = body, body, ""
}

// read returns what r points at, or "" if it is absent.
func (m *message) read(r ref, scalar bool) string {
	switch r.place {
	case inBody:
		return m.body
	case inMethod:
		return m.method
	case inURL:
		return m.url.String()
	case inPath:
		return m.url.EscapedPath()
	case inRawQuery:
		return m.url.RawQuery
	case inSortedForm:
		return sortedForm(m.body)
	case inFormat:
		if isJSON(m.body) {
			return "json"
		}
		return "form"
	case inTimestamp:
		return m.timestamp
	case inKeyID:
		return m.keyID
	case inSecret:
		return m.secret
	case inDigest:
		return digest(m.event)
	case inRandom:
		return rand.Text()
	case inObjectKey:
		return firstObjectKey(m.json())
	case inHeader:
		if values := m.header[r.name]; len(values) > 0 {
			return strings.TrimSpace(values[0])
		}
	case inQuery:
		return formValue(m.url.RawQuery, r.name)
	case inForm:
		return m.formValue(r.name)
	case inJSON:
		return jsonText(gjson.Get(m.json(), r.name), scalar)
	case inEnvelope:
		return jsonText(m.envelope.get(r.name), scalar)
	}
	return ""
}

// json returns the event's JSON, or "" if it has none. The bytes decide, not
// Content-Type, which no provider signs.
func (m *message) json() string {
	if isJSON(m.event) {
		return m.event
	}
	if m.jsonField != "" && m.formJSON == "" {
		m.formJSON = m.formValue(m.jsonField)
	}
	return m.formJSON
}

// formValue never looks in JSON, whose strings may spell out "&name=value".
func (m *message) formValue(name string) string {
	if isJSON(m.body) {
		return ""
	}
	return formValue(m.body, name)
}

// isJSON reports whether text begins as a JSON object or array does.
func isJSON(text string) bool {
	text = trimToJSON(text)
	return text != "" && (text[0] == '{' || text[0] == '[')
}

func trimToJSON(text string) string {
	return strings.TrimLeft(strings.TrimPrefix(text, byteOrderMark), " \t\r\n")
}

// jsonText gives a number as it was written, never by way of a float.
func jsonText(r gjson.Result, scalar bool) string {
	switch {
	case r.Type == gjson.String:
		return r.Str
	case r.Type == gjson.Null, r.Type == gjson.JSON && scalar:
		return ""
	default:
		return r.Raw
	}
}

func firstObjectKey(document string) string {
	for key, member := range gjson.Parse(document).All() {
		if member.IsObject() {
			return key.Str
		}
	}
	return ""
}

func digest(text string) string {
	hash := sha256.Sum256(bytesOf(text))
	return hex.EncodeToString(hash[:])
}

// textOf and bytesOf convert without copying, which keeps a 25 MiB body from
// being held twice. Nothing in this package writes to the result.

func textOf(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

func bytesOf(s string) []byte {
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
