package provider

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net/http"
	"strings"
)

const (
	challengeMark     = "$CHALLENGE"
	challengeHMACMark = "$CHALLENGE_HMAC"

	// maxUnsignedHandshake keeps large bodies from being parsed before they are
	// authenticated. Real handshakes are a line long.
	maxUnsignedHandshake = 4 << 10
	maxChallenge         = 512
)

// A handshake is a compiled [Handshake].
type handshake struct {
	when                              condition
	method                            string
	signed                            bool
	token, challenge, confirm, offers *value
	reply                             Response
}

func (e *Endpoint) findHandshake(m *message, signed bool) *handshake {
	if !signed && len(m.body) > maxUnsignedHandshake {
		return nil
	}
	for i := range e.handshakes {
		if h := &e.handshakes[i]; h.signed == signed && h.method == m.method && h.when.holds(m) {
			return h
		}
	}
	return nil
}

// answer completes a handshake. p is zero for an unsigned one.
func (e *Endpoint) answer(ctx context.Context, h *handshake, m *message, p proof) (Delivery, error) {
	d := Delivery{Signed: SignedNone, Secret: -1}
	if h.signed {
		d = e.newDelivery(m, p)
	}
	if h.token != nil {
		if e.settings.VerifyToken == "" {
			return Delivery{}, refuse(ErrBadHandshake, "the source has no verify_token; set it to the one given to the provider")
		}
		if subtle.ConstantTimeCompare([]byte(digest(h.token.read(m))), []byte(digest(e.settings.VerifyToken))) != 1 {
			return Delivery{}, refuse(ErrBadHandshake, h.token.source+" is not the source's verify_token")
		}
	}
	reply := h.reply
	if h.challenge != nil {
		challenge := h.challenge.read(m)
		if !isPlainToken(challenge) {
			return Delivery{}, refuse(ErrBadHandshake, h.challenge.source+" is absent, or is not a plain token")
		}
		if strings.Contains(reply.Body, challengeHMACMark) {
			mac := hexEncoding.encode(p.by.algorithm.prepare(p.key, []string{challenge}))
			reply.Body = strings.ReplaceAll(reply.Body, challengeHMACMark, mac)
		}
		reply.Body = strings.ReplaceAll(reply.Body, challengeMark, challenge)
	}
	if h.confirm != nil {
		if err := p.by.certificates.confirm(ctx, m, h.confirm.read(m)); err != nil {
			return Delivery{}, err
		}
	}
	if h.offers != nil {
		if offered := h.offers.read(m); isPlainToken(offered) {
			d.Offered = &Secret{Value: strings.Clone(offered)}
		}
	}
	d.Reply = reply.orOK()
	return d, nil
}

// isPlainToken reports whether text can be echoed and signed without harm: it
// cannot be markup, break out of a JSON string, or be a JSON or "v0:" payload.
func isPlainToken(text string) bool {
	return text != "" && len(text) <= maxChallenge && !strings.ContainsFunc(text, func(r rune) bool {
		return !isAlphanumeric(r) && !strings.ContainsRune("-_.~+/=", r)
	})
}

// orOK makes the reply, which for a nil Response is an empty 200.
func (r *Response) orOK() *Reply {
	r = cmp.Or(r, &Response{})
	return &Reply{
		Status:      cmp.Or(r.Status, http.StatusOK),
		ContentType: cmp.Or(r.ContentType, "text/plain; charset=utf-8"),
		Body:        []byte(r.Body),
		Header:      http.Header{"X-Content-Type-Options": {"nosniff"}},
	}
}
