package provider_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/doorsill/doorsill/pkg/provider"
)

func get(query string) provider.Request {
	return provider.Request{Method: http.MethodGet, URL: &url.URL{RawQuery: query}}
}

func TestHandshakes(t *testing.T) {
	for _, c := range []struct {
		source, signed string
		unsigned       provider.Request
		status         int
		reply          string
	}{
		{source: "provider: slack", signed: `{"type":"url_verification","challenge":"3eZ"}`, reply: `{"challenge":"3eZ"}`},
		{source: "provider: slack", unsigned: post("ssl_check=1&command=/x")},
		{source: "provider: twitch", signed: `{"challenge":"pog-champ","subscription":{}}`, reply: "pog-champ"},
		{
			source: "provider: zoom", signed: `{"event":"endpoint.url_validation","payload":{"plainToken":"qgg8_-"}}`,
			reply: fmt.Sprintf(`{"plainToken":"qgg8_-","encryptedToken":%q}`, hexMAC("qgg8_-")),
		},
		{source: "provider: discord", signed: `{"type":0}`, status: http.StatusNoContent},
		{source: "provider: discord-interactions", signed: `{"type":1}`, reply: `{"type":1}`},
		{source: "{provider: meta, verify_token: mine}", unsigned: get("hub.mode=subscribe&hub.verify_token=mine&hub.challenge=115"), reply: "115"},
		{source: "{provider: whatsapp, verify_token: mine}", unsigned: get("hub.mode=subscribe&hub.verify_token=mine&hub.challenge=7"), reply: "7"},
		{source: "provider: dropbox", unsigned: get("challenge=abc123"), reply: "abc123"},
		{source: "provider: woocommerce", unsigned: post("webhook_id=12")},
	} {
		t.Run(c.source, func(t *testing.T) {
			secret := testSecret
			if strings.Contains(c.source, "discord") {
				secret = strings.Repeat(testSecret, 4) // a private key
			}
			e, r := source(t, c.source, secret), c.unsigned
			if c.signed != "" {
				requireRefused(t, e, post(c.signed), provider.ErrMissingSignature)
				r = signBody(t, e, c.signed)
			}
			assert.Contains(t, e.Methods(), r.Method)
			d := accept(t, e, r)
			clear(r.Body)
			assert.Empty(t, d.Events)
			assert.Equal(t, c.signed == "", d.Secret == -1)
			assert.Equal(t, max(c.status, http.StatusOK), d.Reply.Status)
			assert.Equal(t, c.reply, string(d.Reply.Body))
			assert.Regexp(t, "^(text/plain|application/json)", d.Reply.ContentType)
			assert.Equal(t, "nosniff", d.Reply.Header.Get("X-Content-Type-Options"))
		})
	}
}

func TestHandshakesReflectAndSignNothingHarmful(t *testing.T) {
	zoom, dropbox, meta := source(t, "provider: zoom"), source(t, "provider: dropbox"), source(t, "{provider: meta, verify_token: mine}")
	for _, text := range []string{"<script>alert(1)</script>", `","x":"`, "v0:1767225600:{}", "a\r\nb", "$CHALLENGE_HMAC", strings.Repeat("a", 513)} {
		// Even a correctly signed request cannot have the text signed.
		validation := fmt.Sprintf(`{"event":"endpoint.url_validation","payload":{"plainToken":%q}}`, text)
		requireRefused(t, zoom, signBody(t, zoom, validation), provider.ErrBadHandshake)
		requireRefused(t, dropbox, get("challenge="+url.QueryEscape(text)), provider.ErrBadHandshake)
		requireRefused(t, meta, get("hub.mode=subscribe&hub.verify_token=mine&hub.challenge="+url.QueryEscape(text)), provider.ErrBadHandshake)
	}
	requireRefused(t, meta, get("hub.mode=subscribe&hub.verify_token=guess&hub.challenge=1"), provider.ErrBadHandshake)
	requireRefused(t, source(t, "provider: meta"), get("hub.mode=subscribe&hub.verify_token=&hub.challenge=1"), provider.ErrBadHandshake)
}

func TestEventsAreNotMistakenForHandshakes(t *testing.T) {
	slack := source(t, "provider: slack")
	for _, body := range []string{`{"event":{"text":"a&ssl_check=1&b"}}`, "command=%2Fx&text=ssl_check%3D1"} {
		acceptOne(t, slack, signBody(t, slack, body))
	}

	dropbox := source(t, "provider: dropbox")
	r := sign(t, dropbox, provider.Outgoing{URL: mustURL(t, "/?challenge=a")})
	acceptOne(t, dropbox, r)
	r.Method, r.URL = http.MethodGet, mustURL(t, "/")
	requireRefused(t, dropbox, r, provider.ErrBadHandshake)
}

func TestNotionTokenIsNeverAnEvent(t *testing.T) {
	const token, body = "secret_tMrlL1qK5vuQ", `{"verification_token":"secret_tMrlL1qK5vuQ"}`
	e := source(t, "provider: notion", token)
	for _, r := range []provider.Request{post(body), signBody(t, e, body)} {
		d := accept(t, e, r)
		clear(r.Body)
		assert.Empty(t, d.Events)
		assert.NotContains(t, fmt.Sprintf("%+v %+v", d, d.Reply), token)
		require.NotNil(t, d.Offered)
		assert.Equal(t, token, d.Offered.Value)
	}
}
