package provider

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

type replayPolicy uint8

const (
	replayHold replayPolicy = iota
	replayHoldAnyType
	replayPass
)

var replayPolicies = map[string]replayPolicy{"hold": replayHold, "hold-any-type": replayHoldAnyType, "pass": replayPass}

// An identity is a compiled [Case], or the scheme's own [Identity].
type identity struct {
	when      condition
	id        template
	eventType template
	// escaper keeps the parts of a composed ID from running together. It is nil
	// for an ID of one part.
	escaper *strings.Replacer
	replay  replayPolicy
	reply   *Response
}

func (e *Endpoint) identityOf(m *message) *identity {
	last := len(e.identities) - 1
	for i := range e.identities[:last] {
		if e.identities[i].when.holds(m) {
			return &e.identities[i]
		}
	}
	return &e.identities[last]
}

// event names the event that m is on. An authentic request is never refused
// for its shape: when a part of the ID is missing, the event's digest serves.
func (id *identity) event(m *message) (event Event, byDigest bool) {
	event = Event{ID: id.eventID(m), Type: id.eventType.text(m), Body: bytesOf(m.event)}
	if event.ID == "" {
		event.ID, byDigest = digest(m.event), true
	}
	return event, byDigest
}

func (id *identity) eventID(m *message) string {
	if id.escaper == nil {
		return id.id.text(m)
	}
	var room [16]string
	pieces, missing := id.id.expand(room[:0], m)
	if missing != nil {
		return ""
	}
	present := false
	for i, s := range id.id { // an ID has no groups, so pieces and segments align
		if s.value != nil && pieces[i] != "" {
			pieces[i], present = id.escaper.Replace(pieces[i]), true
		}
	}
	if !present {
		return ""
	}
	return join(pieces)
}

// newIDEscaper percent-encodes the punctuation that separates t's values.
func newIDEscaper(t template) (*strings.Replacer, error) {
	pairs := []string{"%", "%25"}
	parts, separated := 0, true
	for _, s := range t {
		switch {
		case s.group != nil:
			return nil, errors.New("has a [group], which would let parts change places; mark an optional part as {json.name?}")
		case s.value != nil && !separated:
			return nil, errors.New(`has parts that could run together; put punctuation between them, as in "{json.a}:{json.b}"`)
		case s.value != nil:
			parts, separated = parts+1, false
		}
		for _, r := range s.literal {
			if r < utf8.RuneSelf && r != '%' && !isAlphanumeric(r) {
				pairs, separated = append(pairs, string(r), fmt.Sprintf("%%%02X", r)), true
			}
		}
	}
	if parts == 1 && len(t) == 1 {
		return nil, nil
	}
	return strings.NewReplacer(pairs...), nil
}

// needsFingerprint reports whether a captured request could come back under
// another ID. Under a token it could, but whoever captured it has the secret.
func (v *verifier) needsFingerprint(idIsDigest bool) bool {
	return v.algorithm.family != familyToken && (v.forgeableID || idIsDigest && !v.exact)
}

// sum costs a second pass over the body. The verified MAC would be free, but it
// changes with the secret, and a fingerprint must outlive a rotation.
func (p *proof) sum() []byte {
	if p.textSum == nil {
		p.textSum = sum(sha256.New(), p.text)
	}
	return p.textSum
}

// fingerprint identifies the signed text apart from the ID that came with it.
// Only the type's letters and digits count, so that respelling an unsigned type
// does not make a replay look new.
func (id *identity) fingerprint(signedSum []byte, eventType string, position int) []byte {
	var room [128]byte
	input := binary.AppendVarint(append(room[:0], signedSum...), int64(position))
	if id.replay != replayHoldAnyType {
		for _, r := range eventType {
			if isAlphanumeric(r) {
				input = utf8.AppendRune(input, unicode.ToLower(r))
			}
		}
	}
	hash := sha256.Sum256(input)
	return hash[:]
}
