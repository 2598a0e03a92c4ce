package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The functions here each try one kind of mistake in the way that a source, or
// a sender, was set up. Each changes its own copy of the trial.

func trySignatureFormats(t trial, try tryFunc) {
	expected := *t.signing.Signature
	expectedEncoding := normalize(cmp.Or(expected.Encoding, "hex"))
	prefixes := []string{expected.Prefix, "", "sha256=", "sha1=", "sha512=", "v0=", "v1=", "v1,"}
	encodings := []string{expectedEncoding, "hex", "base64", "base64url"}
	if normalize(t.signing.Algorithm) == tokenAlgorithm {
		prefixes, encodings, expectedEncoding = []string{expected.Prefix, "", "Bearer "}, []string{expected.Encoding}, expected.Encoding
	}
	for _, prefix := range prefixes {
		for _, encoding := range encodings {
			var faults []string
			switch {
			case prefix == expected.Prefix, expected.PrefixOptional && prefix == "":
			case prefix == "":
				faults = append(faults, fmt.Sprintf("lacks the prefix %q", expected.Prefix))
			default:
				faults = append(faults, fmt.Sprintf("has the prefix %q, where %q is expected", prefix, expected.Prefix))
			}
			if encoding != expectedEncoding {
				faults = append(faults, fmt.Sprintf("is written in %s, where %s is expected", encoding, expectedEncoding))
			}
			t.signing.Signature = &Signature{From: expected.From, Separator: expected.Separator, Prefix: prefix, Encoding: encoding}
			try("The signature "+strings.Join(faults, ", and ")+". Correct the sender, or the scheme's `signature`.", t)
		}
	}
}

func tryTimeFormats(t trial, try tryFunc) {
	if t.signing.Timestamp == nil {
		return
	}
	units := map[string]string{"unix": "seconds", "unix-ms": "milliseconds", "unix-any": "Unix time", "rfc3339": "RFC 3339"}
	timestamp := *t.signing.Timestamp
	expected := units[normalize(cmp.Or(timestamp.Format, "unix"))]
	t.signing.Timestamp = &timestamp
	for _, timestamp.Format = range []string{"unix", "unix-ms", "rfc3339"} {
		try(fmt.Sprintf("The time is in %s instead of %s. Correct the sender, or the scheme's timestamp format.",
			units[timestamp.Format], expected), t)
	}
}

var (
	assignment = regexp.MustCompile(`^(export +)?[A-Z][A-Z0-9_]*=`)
	keyPrefix  = regexp.MustCompile(`^[a-z_]+_`)
)

func trySecrets(base trial, try tryFunc) {
	for i, secret := range base.secrets {
		text, _ := cleanSecret(secret.Value)
		tryAs := func(cause string, changed Secret, rule *Key) {
			t := base
			t.secrets, t.signing.Key = []Secret{changed}, rule
			try(fmt.Sprintf("secrets[%d] %s", i, cause), t)
		}
		rule := base.signing.Key
		tryAs("signed it, but has expired. Move its `expires`, or give the provider the current secret.",
			Secret{Value: text, KeyID: secret.KeyID}, rule)
		tryAs("signed it, but has another key ID than the request names. Correct its `key_id`.", Secret{Value: text}, rule)
		tryAs("is in quotes, which count as part of it. Remove them.", Secret{Value: strings.Trim(text, "\"'`“”‘’")}, rule)
		tryAs("includes a variable's name. Keep only what follows the equals sign.",
			Secret{Value: strings.Trim(assignment.ReplaceAllString(text, ""), `"'`)}, rule)

		const fix = ". Correct the sender, or the scheme's `key`."
		bare := keyPrefix.ReplaceAllString(text, "")
		tryAs("is used by the sender as it is written, not decoded"+fix, Secret{Value: text}, &Key{})
		tryAs("is used by the sender without its prefix, and not decoded"+fix, Secret{Value: bare}, &Key{})
		tryAs("is decoded from hex by the sender"+fix, Secret{Value: bare}, &Key{Encoding: "hex"})
		tryAs("is decoded from base64 by the sender"+fix, Secret{Value: bare}, &Key{Encoding: "base64"})
		tryAs("lacks its prefix whsec_, which is part of the key. Copy it again whole.", Secret{Value: "whsec_" + text}, &Key{})
		tryAs("is in quotes at the sender. Remove them there.", Secret{Value: `"` + text + `"`}, &Key{})
		// A secret cannot end in white space, so the key is given in hex.
		for _, lineEnd := range []string{"\n", "\r\n"} {
			tryAs("has a line end after it at the sender, as `echo` leaves. Remove it there.",
				Secret{Value: hexEncoding.encode([]byte(text + lineEnd))}, &Key{Encoding: "hex"})
		}
	}
}

func tryURLs(t trial, try tryFunc) {
	received := *cmp.Or(t.request.URL, &url.URL{})
	received.Host = cmp.Or(t.request.Header.Get("X-Forwarded-Host"), received.Host, t.request.Header.Get("Host"), "localhost")
	starts := []url.URL{received}
	if configured, err := url.Parse(strings.TrimSpace(t.publicURL)); err == nil && configured.Host != "" {
		otherHost, otherPath, www := *configured, *configured, *configured
		otherHost.Host, otherPath.Path, otherPath.RawPath = received.Host, received.Path, received.RawPath
		www.Host = togglePrefix(www.Host, "www.")
		starts = []url.URL{*configured, www, otherHost, otherPath, received}
	}
	for _, u := range starts {
		paths := []string{u.Path, strings.TrimSuffix(u.Path, "/"), u.Path + "/"}
		for _, u.Scheme = range []string{cmp.Or(u.Scheme, "https"), "https", "http"} {
			for _, u.Path = range paths {
				for _, t.publicURL = range []string{u.String(), togglePort(u.String())} {
					shown, _, _ := strings.Cut(t.publicURL, "?") // a query may hold a token
					try(fmt.Sprintf("The provider signed the URL %q. Set `public_url` to it.", shown), t)
				}
			}
		}
	}
}

func togglePrefix(text, prefix string) string {
	if without, had := strings.CutPrefix(text, prefix); had {
		return without
	}
	return prefix + text
}

func trySignedTexts(base trial, try tryFunc) {
	for _, name := range slices.Sorted(maps.Keys(algorithms)) {
		if t := base; algorithms[name].family == familyHMAC {
			t.signing.Algorithm = name
			try(fmt.Sprintf("The sender uses %s. Correct it, or the scheme's `algorithm`.", name), t)
		}
	}
	for _, text := range []string{"{body}", "{timestamp}.{body}", "{timestamp}:{body}", "{timestamp}{body}", "{body}{timestamp}"} {
		t := base
		if t.signing.Signed = text; text == "{body}" {
			t.signing.Timestamp = nil
		}
		try(fmt.Sprintf("The sender signs %q. Correct it, or the scheme's `signed`.", text), t)
	}
}

// tryLegacyHeader comes before tryPresets, which would name a provider that
// still signs this way.
func tryLegacyHeader(t trial, try tryFunc) {
	if strings.EqualFold(t.signing.Signature.From, "header.X-Hub-Signature-256") {
		t.signing.Algorithm, t.signing.Signature = "hmac-sha1", &Signature{From: "header.X-Hub-Signature", Prefix: "sha1="}
		try("Only the legacy SHA-1 header X-Hub-Signature came. Have the sender, and any proxy, pass X-Hub-Signature-256.", t)
	}
}

func tryPresets(t trial, try tryFunc) {
	for _, p := range Presets() {
		if t.signing = p.scheme.Signing; t.signing.Certificate == nil {
			try(fmt.Sprintf("It is signed with this secret, but in the way of %s. Check the source's `provider`.", p.Name), t)
		}
	}
}

// foreignSignature says whose signature header a request has, if any.
func foreignSignature(r Request) string {
	var names []string
	for _, p := range Presets() {
		place, _, _ := strings.Cut(p.scheme.Signature.From, " or ")
		if header, ok := strings.CutPrefix(place, "header."); ok && header != "Authorization" && r.Header.Get(header) != "" {
			names = append(names, p.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "It has the signature header of " + strings.Join(names, " or ") + ". Check that it was sent to the right source."
}
