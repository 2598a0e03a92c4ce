package provider

import "slices"

// What a signature covers, as [Delivery.Signed] reports it.
const (
	SignedBody   = "body"
	SignedFields = "fields"
	SignedNone   = "none"
)

// coverage is what a verifier's signature protects, worked out from its
// signed text when the scheme is compiled.
type coverage struct {
	extent string // SignedBody, SignedFields or SignedNone
	// exact says that every byte of the body is fixed, not just its meaning.
	exact bool
	// covered are the values in the signed text, and those bound to them.
	covered []*value
	// strictJSON and strictForm say that named fields are signed, so the body
	// around them must be unambiguous.
	strictJSON, strictForm bool
	// forgeableID says that a captured request could be given another event ID.
	forgeableID bool
}

func (v *verifier) measureCoverage() {
	v.covered = v.signed.values()
	for p, l := range map[place]*locator{inTimestamp: v.timestamp, inKeyID: v.keyID} {
		if l != nil && l.from != nil && v.signed.reads(p) {
			v.covered = append(v.covered, l.from)
		}
	}
	if v.binding != nil && v.bindingSigned() {
		v.covered = append(v.covered, v.binding.equals.values()...)
	}
	v.extent = SignedNone
	for _, c := range v.covered {
		if len(c.refs) == 1 && c.reads(inBody, inDigest) {
			v.extent, v.exact = SignedBody, v.exact || !c.lossy()
		}
	}
	if v.extent == SignedBody {
		return
	}
	v.strictJSON, v.strictForm = v.signs(inJSON, inEnvelope), v.signs(inForm)
	if v.strictJSON || v.strictForm || v.signs(inSortedForm) {
		v.extent = SignedFields
	}
}

// bindingSigned allows for a lossy filter that both sides share: a binding
// compares without regard to letter case.
func (v *verifier) bindingSigned() bool {
	from := v.binding.from
	return v.covers(from) || slices.ContainsFunc(v.covered, func(s *value) bool { return s.source == from.source })
}

func (c *coverage) signs(places ...place) bool {
	return slices.ContainsFunc(c.covered, func(v *value) bool { return v.reads(places...) })
}

// covers reports whether changing v would break the signature.
func (c *coverage) covers(v *value) bool {
	// Signing "a or b" fixes the result, though neither a nor b alone.
	if slices.ContainsFunc(c.covered, func(s *value) bool { return slices.Equal(s.refs, v.refs) && !s.lossy() }) {
		return true
	}
	return !slices.ContainsFunc(v.refs, func(r ref) bool { return !c.coversRef(r) })
}

func (c *coverage) coversAll(values []*value) bool {
	return !slices.ContainsFunc(values, func(v *value) bool { return !c.covers(v) })
}

func (c *coverage) coversRef(r ref) bool {
	switch {
	case r.place == inMethod: // events come by POST alone
		return true
	case r.place == inBody, r.place == inDigest:
		return c.exact
	case c.extent == SignedBody && (r.inBodyField() || r.place == inFormat):
		return true
	case r.place == inQuery && c.signs(inURL, inRawQuery):
		return true
	}
	return slices.ContainsFunc(c.covered, func(s *value) bool { return len(s.refs) == 1 && s.refs[0] == r && !s.lossy() })
}
