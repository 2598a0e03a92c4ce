package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	customName       = "custom"
	defaultEventID   = "digest"
	defaultEventType = "json.type or json.event"
)

// credentialHeaders are never kept or read into an event, whatever the scheme.
var credentialHeaders = []string{"Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key"}

// A compiler turns settings into an Endpoint. It remembers the first mistake
// and carries on with harmless stand-ins, so that each step reads straight.
type compiler struct {
	*Endpoint
	err error
}

// compile returns an Endpoint that lacks only its keys.
func compile(s Settings) (*Endpoint, error) {
	e := &Endpoint{settings: s}
	if name := normalize(s.Provider); name != "" && name != customName {
		var known bool
		if e.preset, known = Lookup(name); !known {
			return nil, &ConfigError{"provider", unknownPreset(s.Provider)}
		}
	} else if s.Scheme == nil {
		return nil, &ConfigError{"provider", "is missing; name a preset (`doorsill providers` lists them) or describe a `scheme`"}
	}
	e.scheme = e.preset.scheme
	if e.replacesSigning() && s.Scheme.Signature == nil {
		return nil, &ConfigError{"scheme", "sets a part of the signing, which replaces all of the preset's; describe the whole of it, or remove these keys. " +
			"To change only how old a request may be, set `tolerance` beside `provider`"}
	}
	if s.Scheme != nil {
		e.scheme = s.Scheme.over(e.preset.scheme)
	}
	return e.compile()
}

func (e *Endpoint) compile() (*Endpoint, error) {
	c := &compiler{Endpoint: e}
	for _, step := range []func(){
		c.compileVerifiers, c.compilePublicURL, c.compileTopic, c.compileBatch,
		c.compileIdentities, c.compileRules, c.compileHandshakes, c.compileHeaders,
	} {
		step()
		if c.err != nil {
			return nil, c.err
		}
	}
	return e, nil
}

func (c *compiler) fail(field, format string, args ...any) {
	if c.err == nil {
		c.err = &ConfigError{Field: field, Problem: fmt.Sprintf(format, args...)}
	}
}

func (c *compiler) check(field string, err error) {
	if err != nil {
		c.fail(field, "%v", err)
	}
}

func (c *compiler) value(field, text string) *value {
	v, err := parseValue(text)
	if err != nil {
		c.check(field, err)
		return &value{refs: []ref{{place: inMethod}}}
	}
	c.noteFields(v)
	return v
}

func (c *compiler) template(field, text string) template {
	t, err := parseTemplate(text)
	if err != nil {
		c.check(field, err)
		return nil
	}
	c.noteFields(t.values()...)
	return t
}

func (c *compiler) condition(field, text string) condition {
	when, err := parseCondition(text)
	c.check(field, err)
	c.noteFields(when.values()...)
	return when
}

func (c *compiler) requiredCondition(field, text string) condition {
	when := c.condition(field, text)
	if when == nil {
		c.fail(field, "is missing; give a condition, such as `json.type == ping`")
	}
	return when
}

func (c *compiler) noteFields(values ...*value) {
	for _, v := range values {
		for _, r := range v.refs {
			if (r.place == inJSON || r.place == inForm) && !slices.Contains(c.fields, r) {
				c.fields = append(c.fields, r)
			}
		}
	}
}

// public checks that values which reach the stream or a reply hold no credential.
func (c *compiler) public(field string, values ...*value) {
	for _, v := range values {
		v.scalar = true
		if slices.ContainsFunc(v.refs, c.isCredential) {
			c.fail(field, "%s holds a secret or a signature, which is never passed on; read something else", v.source)
		}
	}
}

func (c *compiler) isCredential(r ref) bool {
	if r.place == inSecret || r.place == inHeader && slices.Contains(credentialHeaders, r.name) {
		return true
	}
	for _, v := range c.verifiers {
		for _, s := range v.signature.refs {
			stem, numbered := strings.CutSuffix(s.name, "*")
			if s == r || numbered && r.place == s.place && strings.HasPrefix(r.name, stem) ||
				s.place == inQuery && (r.place == inURL || r.place == inRawQuery) {
				return true
			}
		}
	}
	return false
}

func (c *compiler) compilePublicURL() {
	text := strings.TrimSpace(c.settings.PublicURL)
	if text == "" {
		if c.signsURL() {
			c.fail("public_url", "is missing, and the provider signs it; set it to the exact address given to the provider")
		}
		return
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		c.fail("public_url", "must be a whole address with no user name, such as https://example.com/webhooks/name")
		return
	}
	u.Fragment, u.RawFragment = "", "" // never sent, so never signed
	c.publicURL = u
}

func (e *Endpoint) signsURL() bool {
	return slices.ContainsFunc(e.verifiers, func(v *verifier) bool { return v.signs(inURL) })
}

func (c *compiler) compileTopic() {
	topics := slices.Clone(c.settings.Topics)
	switch {
	case c.scheme.Topic == "" && len(topics) > 0:
		c.fail("topics", "means nothing to this provider; remove it")
	case c.scheme.Topic != "" && len(topics) == 0:
		c.fail("topics", "is missing; any customer of the provider can get a valid signature, so list the topics to accept")
	case c.scheme.Topic != "":
		c.topic = c.value("scheme.topic", c.scheme.Topic)
	}
	for i, topic := range topics {
		if topics[i] = strings.TrimSpace(topic); topics[i] == "" || strings.Contains(topic, "*") {
			c.fail(fmt.Sprintf("topics[%d]", i), "must be one topic's whole name, with no wildcard")
		}
	}
	c.settings.Topics = topics
}

func (c *compiler) compileBatch() {
	b := c.scheme.Batch
	if b == nil {
		return
	}
	paths, err := parseBatchPath(b.Path)
	c.check("scheme.batch.path", err)
	c.batch = &batch{paths: paths, signedEach: b.SignedEach, envelope: cmp.Or(b.Envelope, "{}")}
	outsideEvent := func(v *verifier) bool { return !v.signature.reads(inJSON) }
	if b.SignedEach && (len(paths) > 1 || slices.ContainsFunc(c.verifiers, outsideEvent)) {
		c.fail("scheme.batch.signed_each", "needs a single array, and the signature in a json field of each event")
	}
}

func (c *compiler) compileIdentities() {
	own := Identity{EventID: c.settings.EventID, EventType: c.settings.EventType}
	if own.EventID != "" {
		c.scheme.StableBody = false // the source's ID may span several bodies
	}
	base := c.scheme.Identity.over(Identity{EventID: defaultEventID, EventType: defaultEventType, Replay: "hold"})
	// The default comes first so that its mistakes are not blamed on a case.
	fallback := c.compileIdentity("scheme.", own.over(base))
	deciders := fallback.id.values()
	for i, k := range c.scheme.Cases {
		field := fmt.Sprintf("scheme.cases[%d].", i)
		id := c.compileIdentity(field, own.over(k.over(base)))
		id.when = c.requiredCondition(field+"when", k.When)
		if k.EventID != "" && own.EventID == "" {
			deciders = slices.Concat(deciders, id.id.values(), id.when.values())
		}
		c.identities = append(c.identities, id)
	}
	c.identities = append(c.identities, fallback)
	// If any unsigned value could decide the ID, every request needs a
	// fingerprint: the original may lack the header that its replay adds.
	for _, v := range c.verifiers {
		v.forgeableID = !v.coversAll(deciders)
	}
}

func (c *compiler) compileIdentity(prefix string, source Identity) identity {
	idField, typeField := prefix+"event_id", prefix+"event_type"
	if c.settings.EventID != "" {
		idField = "event_id"
	}
	if c.settings.EventType != "" {
		typeField = "event_type"
	}
	id := identity{id: c.template(idField, source.EventID), eventType: c.template(typeField, source.EventType), reply: source.Reply}
	c.public(idField, id.id.values()...)
	c.public(typeField, id.eventType.values()...)
	var err error
	id.escaper, err = newIDEscaper(id.id)
	c.check(idField, err)
	if len(id.id.values()) == 0 || c.batch != nil && !id.id.reads(inJSON, inDigest, inRandom) {
		c.fail(idField, "would give different events the same ID; read a field of the event, such as json.id")
	}
	id.replay, err = choose(replayPolicies, source.Replay, "policy")
	c.check(prefix+"replay", err)
	if source.Reply != nil {
		c.checkReply(prefix+"reply", *source.Reply)
	}
	return id
}

func (c *compiler) checkReply(field string, r Response) {
	if r.Status != 0 && r.Status/100 != 2 {
		c.fail(field+".status", "must be from 200 to 299, or the provider would send the event again")
	}
}

func (c *compiler) compileRules() {
	for i, r := range c.scheme.Refuse {
		field := fmt.Sprintf("scheme.refuse[%d]", i)
		c.rules = append(c.rules, rule{c.requiredCondition(field+".when", r.When), cmp.Or(r.Because, field+" holds")})
	}
}

func (c *compiler) compileHeaders() {
	add := func(field string, names []string) {
		for i, name := range names {
			item := fmt.Sprintf("%s[%d]", field, i)
			header := c.value(item, "header."+strings.TrimSpace(name))
			c.public(item, header)
			if strings.Contains(name, "*") {
				c.fail(item, "has a wildcard; name each header")
			}
			if name := http.CanonicalHeaderKey(strings.TrimSpace(name)); !slices.Contains(c.headers, name) {
				c.headers = append(c.headers, name)
			}
		}
	}
	add("scheme.headers", c.scheme.Headers)
	add("headers", c.settings.Headers)
}

// normalize forgives letter case and stray spaces in a keyword.
func normalize(keyword string) string { return strings.ToLower(strings.TrimSpace(keyword)) }

// choose looks up a keyword, and lists the choices if it is not one of them.
func choose[T any](choices map[string]T, keyword, noun string) (T, error) {
	choice, known := choices[normalize(keyword)]
	if !known {
		return choice, fmt.Errorf("%q is not a known %s; use one of %s",
			strings.TrimSpace(keyword), noun, strings.Join(slices.Sorted(maps.Keys(choices)), ", "))
	}
	return choice, nil
}
