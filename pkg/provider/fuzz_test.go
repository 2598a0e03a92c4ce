package provider_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/doorsill/doorsill/pkg/provider"
)

// FuzzVerify changes the query, one header and the body of every known answer.
func FuzzVerify(f *testing.F) {
	var (
		answers   []knownAnswer
		endpoints []*provider.Endpoint
	)
	for _, preset := range provider.Presets() {
		for _, k := range knownAnswers(f, preset.Name) {
			for i, name := range slices.Sorted(maps.Keys(k.First.Headers)) {
				f.Add(uint8(len(answers)), uint8(i), k.First.Headers[name], mustURL(f, k.First.URL).RawQuery, k.First.Body)
			}
			answers, endpoints = append(answers, k), append(endpoints, mustNew(f, k.config(k.First)))
		}
	}
	f.Fuzz(func(t *testing.T, answer, header uint8, text, query, body string) {
		k, e := answers[int(answer)%len(answers)], endpoints[int(answer)%len(answers)]
		r, names := k.First.request(t), slices.Sorted(maps.Keys(k.First.Headers))
		r.Header.Set(names[int(header)%len(names)], text)
		r.URL.RawQuery, r.Body = query, []byte(body)

		d, err := e.Verify(t.Context(), r, now)
		if refusal, refused := errors.AsType[*provider.Refusal](err); refused {
			require.NotContains(t, refusal.Detail, k.SignedParts[0])
			return
		}
		if err != nil {
			require.NotEmpty(t, k.Certificate, "only a download can fail: %v", err)
			return
		}
		require.True(t, len(d.Events) > 0 || d.Reply != nil)
		for _, event := range d.Events {
			require.NotEmpty(t, event.ID)
			require.True(t, bytes.Contains(r.Body, event.Body))
		}
		// SNAP signs a minified body, and PayPal a checksum that can be matched.
		if d.Signed == provider.SignedBody && !strings.HasPrefix(k.provider, "snap") && k.provider != "paypal" {
			// The answers share keys, so another's body and signature may fit.
			require.True(t, slices.ContainsFunc(answers, func(a knownAnswer) bool { return a.First.Body == body }),
				"a body that nobody signed was accepted")
		}
	})
}

// FuzzAuthenticBody checks that no signed body is refused for its shape, and
// that the ID is the one encoding/json reads.
func FuzzAuthenticBody(f *testing.F) {
	var endpoints []*provider.Endpoint
	for _, name := range []string{"stripe", "github", "xendit", "telegram", "whatsapp", "gocardless", "woocommerce", "docusign"} {
		endpoints = append(endpoints, source(f, "provider: "+name))
		f.Add(knownAnswers(f, name)[0].First.Body)
	}
	f.Add(`{"id":"a\u00e9\"","payload":[]}`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, e := range endpoints {
			for _, event := range accept(t, e, signBody(t, e, body)).Events {
				require.NotEmpty(t, event.ID)
			}
		}
		var fields map[string]string
		if json.Unmarshal([]byte(body), &fields) == nil && !repeatsKey(body) && fields["id"] != "" && !strings.ContainsRune(fields["id"], utf8.RuneError) {
			require.Equal(t, fields["id"], acceptOne(t, endpoints[0], signBody(t, endpoints[0], body)).ID)
		}
	})
}

// FuzzStrictJSON compares the search for repeated keys with a plain one.
func FuzzStrictJSON(f *testing.F) {
	e := source(f, "scheme: {signature: {from: header.S}, signed: json.signed-field}")
	for _, seed := range []string{`{"a":1,"A":2}`, `[{"a":{"a":"\":"}},{"a":1}]`, `{"k":1,"\u212a":2}`, `1,"x":2`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, rest string) {
		body := `{"signed-field":"1","x":` + rest + "}"
		_, err := e.Verify(t.Context(), post(body, "S: "+hexMAC("1")), now)
		if !json.Valid([]byte(body)) || repeatsKey(body) {
			require.ErrorIs(t, err, provider.ErrAmbiguousBody)
		} else {
			require.NoError(t, err)
		}
	})
}

// repeatsKey reports whether an object in valid JSON has a key twice.
func repeatsKey(document string) bool {
	decoder := json.NewDecoder(strings.NewReader(document))
	decoder.UseNumber()
	var walk func() bool
	walk = func() (repeats bool) {
		opening, _ := decoder.Token()
		if _, nested := opening.(json.Delim); !nested {
			return false
		}
		seen := map[string]bool{}
		for decoder.More() {
			if opening == json.Delim('{') {
				token, _ := decoder.Token()
				key := strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, token.(string))
				repeats, seen[key] = repeats || seen[key], true
			}
			repeats = walk() || repeats
		}
		_, _ = decoder.Token()
		return repeats
	}
	return walk()
}

// FuzzScheme checks that any text in a scheme gives an error or a working source.
func FuzzScheme(f *testing.F) {
	f.Add("header.S or query.s", "{id}.{timestamp}[;{json.a | lower}]{body}", "json.id", "json.a == b, c and no form.x", "json.a.*.b")
	f.Add("json.sig", `{json.a?}\n{secret}{timestamp}`, "{json.a}:{envelope.b?}", `body =~ ^\d`, "json")
	f.Fuzz(func(t *testing.T, from, signed, id, when, batch string) {
		e, err := provider.New(provider.Config{Secrets: secrets(testSecret), Settings: provider.Settings{Scheme: &provider.Scheme{
			Signing: provider.Signing{
				Signature: &provider.Signature{From: from}, Signed: signed,
				Timestamp: &provider.Timestamp{Location: provider.Location{From: "header.T"}},
			},
			Identity: provider.Identity{EventID: id, EventType: id},
			Cases:    []provider.Case{{When: when}},
			Batch:    &provider.Batch{Path: batch},
		}}})
		if err != nil {
			require.ErrorAs(t, err, new(*provider.ConfigError))
			return
		}
		require.NotEmpty(t, e.Protection().Covered)
		if r, err := e.Sign(provider.Outgoing{}, now); err == nil {
			d, _ := e.Verify(t.Context(), r, now)
			require.NotContains(t, strings.Join(ids(d), ""), testSecret)
		}
	})
}
