package provider

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// A place is a kind of thing that a scheme can read.
type place uint8

const (
	inBody place = iota
	inMethod
	inURL
	inPath
	inRawQuery
	inSortedForm
	inFormat
	inTimestamp
	inKeyID
	inSecret
	inDigest
	inRandom
	inObjectKey

	// The places below hold many things, so a ref to one has a name.
	inHeader
	inQuery
	inForm
	inJSON
	inEnvelope
)

var (
	wholePlaces = map[string]place{
		"body": inBody, "method": inMethod, "url": inURL, "path": inPath, "query": inRawQuery,
		"sorted_form": inSortedForm, "format": inFormat, "timestamp": inTimestamp, "key_id": inKeyID,
		"secret": inSecret, "digest": inDigest, "random": inRandom, "object_key": inObjectKey,
	}
	namedPlaces = map[string]place{
		"header": inHeader, "query": inQuery, "form": inForm, "json": inJSON, "envelope": inEnvelope,
	}
)

// A ref points at one thing in a request. Equal refs read the same thing.
type ref struct {
	place place
	// name is a canonical header name, a field's name, or a gjson path with all
	// of gjson's own operators escaped.
	name string
}

func parseRef(text string) (ref, error) {
	kind, name, named := strings.Cut(text, ".")
	places := wholePlaces
	if named {
		places = namedPlaces
	}
	p, known := places[strings.ToLower(kind)]
	if !known || named && name == "" {
		return ref{}, fmt.Errorf("%q is not something to read; write header.NAME, json.PATH, form.NAME, query.NAME, "+
			"body, timestamp, method, path or url (docs/custom-schemes.md has the full list)", text)
	}
	if strings.ContainsAny(name, " \t\r\n") {
		return ref{}, fmt.Errorf("%q has a space in it; put \"or\" between alternatives", text)
	}
	switch p {
	case inHeader:
		if !isHeaderName(name) {
			return ref{}, fmt.Errorf("%q is not a header name; use letters, digits and hyphens", name)
		}
		name = http.CanonicalHeaderKey(name)
	case inJSON, inEnvelope:
		keys := splitPath(name)
		for i, key := range keys {
			if key == "" || strings.ContainsAny(key, "[]") {
				return ref{}, errors.New("write a JSON path with dots alone, such as json.items.0.id")
			}
			keys[i] = gjson.Escape(key)
		}
		name = strings.Join(keys, ".")
	default:
	}
	return ref{place: p, name: name}, nil
}

// splitPath splits a JSON path at the dots that no backslash protects.
func splitPath(path string) []string {
	var keys []string
	var key strings.Builder
	for i := 0; i < len(path); i++ {
		switch {
		case path[i] == '\\' && i+1 < len(path):
			i++
			key.WriteByte(path[i])
		case path[i] == '.':
			keys = append(keys, key.String())
			key.Reset()
		default:
			key.WriteByte(path[i])
		}
	}
	return append(keys, key.String())
}

func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune("-_.*", r)
	})
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

func isDigits(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

// writable reports whether Sign can put a value there.
func (r ref) writable() bool { return r.place >= inHeader }

// inBodyField reports whether r reads one field of the body.
func (r ref) inBodyField() bool {
	return r.place == inForm || r.place == inJSON || r.place == inEnvelope || r.place == inObjectKey
}

// mayBeEmpty reports whether an empty text is a value there, not an absence.
func (r ref) mayBeEmpty() bool {
	return r.place == inBody || r.place == inRawQuery || r.place == inSortedForm || r.place == inPath
}
