package provider_test

import (
	"bytes"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-github/v93/github"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/doorsill/doorsill/pkg/provider"
)

// awkwardBodies are those that break receivers which parse before they verify.
var awkwardBodies = []string{
	`{"id":"evt_1","type":"invoice.paid"}`,
	"{\"a\":\"\\u001B é 😀 <&>\", \"n\":1.0}\n",
	"\xff\xfe not UTF-8 \x00",
	"",
}

// checkAgainstSDK checks that a request which the provider's own SDK signed at
// the given time is accepted as it is and while fresh, and at no other time.
func checkAgainstSDK(t *testing.T, e *provider.Endpoint, signedAt func(time.Time) provider.Request) {
	t.Helper()
	r := signedAt(now)
	assert.Equal(t, string(r.Body), string(acceptOne(t, e, r).Body))
	r.Body = append(r.Body, ' ')
	requireRefused(t, e, r, provider.ErrBadSignature)
	accept(t, e, signedAt(now.Add(-300*time.Second)))
	accept(t, e, signedAt(now.Add(300*time.Second)))
	requireRefused(t, e, signedAt(now.Add(-301*time.Second)), provider.ErrStaleTimestamp)
	requireRefused(t, e, signedAt(now.Add(301*time.Second)), provider.ErrFutureTimestamp)
}

func TestStripeSDK(t *testing.T) {
	const secret = "whsec_oracle"
	e := source(t, "provider: stripe", secret)
	for _, body := range awkwardBodies {
		checkAgainstSDK(t, e, func(at time.Time) provider.Request {
			signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: []byte(body), Secret: secret, Timestamp: at})
			return post(body, "Stripe-Signature: "+signed.Header)
		})
		ours, err := e.Sign(provider.Outgoing{Body: []byte(body)}, time.Now())
		require.NoError(t, err)
		assert.NoError(t, webhook.ValidatePayload(ours.Body, ours.Header.Get("Stripe-Signature"), secret))
	}
}

func TestStandardWebhooksSDK(t *testing.T) {
	preset, _ := provider.Lookup("standard-webhooks")
	secret := preset.NewSecret()
	sdk, err := standardwebhooks.NewWebhook(secret)
	require.NoError(t, err)
	e := source(t, "provider: standard-webhooks", secret)
	for _, body := range awkwardBodies {
		checkAgainstSDK(t, e, func(at time.Time) provider.Request {
			signature, err := sdk.Sign("msg_1", at, []byte(body))
			require.NoError(t, err)
			return post(body, "webhook-id: msg_1", "webhook-timestamp: "+strconv.FormatInt(at.Unix(), 10), "webhook-signature: "+signature)
		})
		ours, err := e.Sign(provider.Outgoing{Body: []byte(body)}, time.Now())
		require.NoError(t, err)
		assert.NoError(t, sdk.Verify(ours.Body, ours.Header))
	}
}

func TestGitHubSDK(t *testing.T) {
	e := source(t, "provider: github")
	for _, body := range awkwardBodies {
		ours := signBody(t, e, body)
		assert.NoError(t, github.ValidateSignature(ours.Header.Get(github.SHA256SignatureHeader), []byte(body), []byte(testSecret)))
	}

	ours := sign(t, e, provider.Outgoing{ID: "guid-1", Type: "pull_request.opened"})
	payload, err := github.ValidatePayloadFromBody(
		ours.Header.Get("Content-Type"), bytes.NewReader(ours.Body), ours.Header.Get(github.SHA256SignatureHeader), []byte(testSecret))
	require.NoError(t, err)
	parsed, err := github.ParseWebHook(ours.Header.Get(github.EventTypeHeader), payload)
	require.NoError(t, err)
	require.IsType(t, &github.PullRequestEvent{}, parsed)
	assert.Equal(t, "opened", parsed.(*github.PullRequestEvent).GetAction())
	assert.Equal(t, "guid-1", ours.Header.Get(github.DeliveryIDHeader))
}
