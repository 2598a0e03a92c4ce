package event_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/pkg/event"
)

func sample() *event.Event {
	return &event.Event{
		ID: "evt_1", Source: "shop", Provider: "shopify", Type: "orders/create", Body: []byte(`{"id":1}`),
		ContentType: "application/json", Signed: event.SignedBody,
		Header:     http.Header{"X-Shopify-Shop-Domain": {"a.example"}},
		ReceivedAt: time.Date(2027, 1, 2, 3, 4, 5, 6, time.UTC),
	}
}

func TestMessageIsFormat1(t *testing.T) {
	message := sample().Message()

	assert.Equal(t, "webhooks.shop.orders.create", message.Subject)
	assert.Equal(t, `{"id":1}`, string(message.Data))
	assert.Equal(t, map[string][]string{
		"Nats-Msg-Id":                         {"shop:evt_1"},
		"Doorsill-Source":                     {"shop"},
		"Doorsill-Provider":                   {"shopify"},
		"Doorsill-Event-Id":                   {"evt_1"},
		"Doorsill-Event-Type":                 {"orders/create"},
		"Doorsill-Received-At":                {"2027-01-02T03:04:05.000000006Z"},
		"Doorsill-Signed":                     {"body"},
		"Content-Type":                        {"application/json"},
		"Doorsill-Http-X-Shopify-Shop-Domain": {"a.example"},
	}, map[string][]string(message.Header))

	parsed, err := event.Parse(message.Header, message.Data)
	require.NoError(t, err)
	assert.Equal(t, sample(), parsed)
}

func TestMessageLeavesOutHeadersThatDoNotFit(t *testing.T) {
	e := sample()
	e.Header = http.Header{"A": {strings.Repeat("a", 10_000)}, "B": {strings.Repeat("b", 10_000)}, "C": {"c"}}
	e.ContentType = strings.Repeat("t", 50_000)

	parsed, err := event.Parse(e.Message().Header, nil)
	require.NoError(t, err)
	assert.Equal(t, http.Header{"A": e.Header["A"], "C": {"c"}}, parsed.Header)
	assert.Empty(t, parsed.ContentType)
}

func TestParseNamesTheBrokenHeader(t *testing.T) {
	for header, value := range map[string]string{
		event.HeaderSource: "a.b", event.HeaderID: "", event.HeaderType: "", event.HeaderReceivedAt: "yesterday",
	} {
		message := sample().Message()
		message.Header.Set(header, value)
		_, err := event.Parse(message.Header, nil)
		require.ErrorIs(t, err, event.ErrMalformed)
		assert.ErrorContains(t, err, header)
	}
}

func TestDecode(t *testing.T) {
	const form = "application/x-www-form-urlencoded"
	for name, c := range map[string]struct{ contentType, body string }{
		"JSON":                {"application/json", `{"id":9007199254740993}`},
		"JSON in a form":      {form + "; charset=utf-8", "payload=" + url.QueryEscape(`{"id":9007199254740993}`)},
		"JSON labelled wrong": {form, `{"id":9007199254740993,"note":"&payload=%7B%22id%22:1%7D&"}`},
	} {
		var got struct{ ID int64 }
		require.NoError(t, (&event.Event{ContentType: c.contentType, Body: []byte(c.body)}).Decode(&got), name)
		assert.Equal(t, int64(9007199254740993), got.ID, name)
	}

	var decodeErr *event.DecodeError
	assert.ErrorAs(t, (&event.Event{Body: []byte("<xml/>")}).Decode(new(struct{})), &decodeErr)
}

func TestSafeID(t *testing.T) {
	for id, want := range map[string]string{
		"evt_1Nv":                "evt_1Nv",
		"a:b/c=":                 "a:b/c=",
		"a \r\nb":                "a%20%0D%0Ab",
		"100%~é":                 "100%25%7E%C3%A9",
		strings.Repeat("a", 201): "~sha256-a92efd82109373e58f9a2056dee01e807e216ce6075f7051207c0a9f7d666e50",
	} {
		assert.Equal(t, want, event.SafeID(id))
	}
}

func TestDifferentIDsStayDifferent(t *testing.T) {
	tricky := rapid.SliceOfN(rapid.SampledFrom([]string{" ", "\n", "\r", "%", "%20", "~", "a", "\xff", strings.Repeat("x", 99)}), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		a, b := strings.Join(tricky.Draw(t, "a"), ""), strings.Join(tricky.Draw(t, "b"), "")
		assert.Equal(t, a == b, event.SafeID(a) == event.SafeID(b))
		if safe := event.SafeID(a); safe != a {
			assert.NotEqual(t, safe, event.SafeID(safe), "a sender could imitate the encoded form")
		}
	})
}

func TestTypeTokens(t *testing.T) {
	for eventType, want := range map[string]string{
		"invoice.paid":            "invoice.paid",
		"orders/create":           "orders.create",
		"repo:push":               "repo.push",
		"Push Hook":               "Push_Hook",
		"..a..*.>.":               "a._._",
		"":                        "unknown",
		"./":                      "unknown",
		strings.Repeat("a.", 500): strings.Repeat("a.", 11) + "a",
	} {
		assert.Equal(t, want, event.TypeTokens(eventType))
	}
}

func FuzzNames(f *testing.F) {
	for _, seed := range []string{"invoice.paid", "\x1b[2J\r\nNats-Rollup: all", "\xff\xfe", strings.Repeat("é", 150), " . "} {
		f.Add(seed)
	}
	subject := regexp.MustCompile(`^[\w-]+(\.[\w-]+){0,11}$`)
	visible := regexp.MustCompile(`^[!-~]{0,200}$`)
	f.Fuzz(func(t *testing.T, text string) {
		assert.Regexp(t, visible, event.SafeID(text))

		safe := event.SafeType(text)
		assert.True(t, utf8.ValidString(safe) && safe != "" && len(safe) <= 200)
		assert.False(t, strings.ContainsFunc(safe, unicode.IsControl))
		assert.Equal(t, strings.TrimSpace(safe), safe, "NATS would trim it")
		assert.Regexp(t, subject, event.TypeTokens(text))
	})
}
