package provider

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
)

// A Diagnosis explains what became of a request. It holds no secret, and no
// signature, whether expected or received.
type Diagnosis struct {
	// Err is what Verify returned.
	Err error
	// Delivery is what the request holds. It is set whenever the request is
	// authentic, even if it is not fresh.
	Delivery *Delivery
	// Signature says where the signature is expected, and how it looks.
	Signature string
	// SignedText is the template of the signed text; "" if nothing is signed.
	SignedText string
	// Cause names the likely mistake and its fix, when Err is a [*Refusal].
	Cause string
	// Proven says that the signature matches once Cause is allowed for.
	Proven bool
}

// Diagnose verifies r and, if it is refused, tries the usual mistakes until one
// makes the signature match. others holds other sources' secrets by name.
//
// It is slow, and tells an attacker too much: never run it for a sender.
func (e *Endpoint) Diagnose(ctx context.Context, r Request, now time.Time, others map[string][]Secret) Diagnosis {
	v := e.likelyVerifier(ctx, r, now)
	d := Diagnosis{Signature: v.signature.source + ": " + v.signatureShape(), SignedText: v.source.Signed}
	delivery, err := e.Verify(ctx, r, now)
	d.Err = err
	if err == nil {
		d.Delivery = &delivery
	}
	refusal, refused := errors.AsType[*Refusal](err)
	if !refused {
		return d
	}
	if refusal.Reason == ErrStaleTimestamp || refusal.Reason == ErrFutureTimestamp {
		if delivery, err := e.Verify(ctx, r, now.Add(-refusal.Skew)); err == nil {
			delivery.Skew = refusal.Skew
			d.Delivery = &delivery
		}
		d.Cause, d.Proven = clockCause(refusal.Skew), true
		return d
	}
	// Where the signature already matches, every trial would seem to mend it.
	if _, signed := e.signedBy(ctx, r, now); !signed {
		for cause, t := range e.trials(r, others) {
			if e.passes(ctx, t, now) {
				d.Cause, d.Proven = cause, true
				return d
			}
		}
	}
	if refusal.Reason == ErrMissingSignature {
		d.Cause = foreignSignature(r)
	}
	d.Cause = cmp.Or(d.Cause, transitCause(r, refusal.Reason), advice[refusal.Reason])
	return d
}

// advice is what to say when no trial mends the request.
var advice = map[Reason]string{
	ErrMissingSignature:     "The sender did not sign, or a proxy dropped the signature. Check that a secret is set at the provider.",
	ErrMalformedSignature:   "The signature is not written as this scheme expects. Check that the source names the right provider.",
	ErrBadSignature:         "Most often the secret is wrong, so copy it again from the provider. Otherwise the body was changed on the way.",
	ErrMissingField:         "Check that the whole request was saved, and that no proxy drops headers.",
	ErrMissingTimestamp:     "Check that the sender includes the time, and that no proxy drops headers.",
	ErrMalformedTimestamp:   "The time is not written as this scheme expects. Check the sender, or the scheme's timestamp format.",
	ErrUnknownKey:           "Add the secret that has the request's key ID.",
	ErrSecretsExpired:       "Add the provider's current secret.",
	ErrAmbiguousBody:        "The signed fields match, but the body around them seems to have been edited.",
	ErrContradiction:        "The signature matches, but an unsigned part seems to have been edited.",
	ErrUntrustedCertificate: "The request names a certificate that the provider would not have used at that time.",
	ErrTopicNotAllowed:      "Add the topic to the source's `topics` if it is yours.",
	ErrBadHandshake:         "Check the method and the source's `verify_token`.",
}

func clockCause(skew time.Duration) string {
	const zoneStep, slack, widestZone = 30 * time.Minute, time.Minute, 14 * time.Hour
	cause := "The signature is right, but the request is old, or this machine's clock is ahead."
	if skew < 0 {
		cause = "The signature is right, but the sender's clock is ahead, or this machine's is behind."
	}
	if zone := skew.Round(zoneStep); zone != 0 && zone.Abs() <= widestZone && (skew-zone).Abs() < slack {
		cause += " A gap of that size may be local time taken for UTC."
	}
	return cause + " Check the clocks (NTP) before raising `tolerance`."
}

// signedBy returns the way of signing that matches r, whatever its age.
func (e *Endpoint) signedBy(ctx context.Context, r Request, now time.Time) (*verifier, bool) {
	m := e.newMessage(r)
	if e.topic != nil && !slices.Contains(e.settings.Topics, e.topic.read(m)) {
		return nil, false // the topic chooses the certificate's host, so it is checked first
	}
	var each *batch
	if e.batch != nil && e.batch.signedEach {
		each = e.batch
	}
	var by *verifier
	for range each.events(m) {
		p, _ := e.authenticate(ctx, m, now)
		if by = p.by; by == nil {
			break
		}
	}
	return by, by != nil
}

func (e *Endpoint) likelyVerifier(ctx context.Context, r Request, now time.Time) *verifier {
	if v, signed := e.signedBy(ctx, r, now); signed {
		return v
	}
	m := e.newMessage(r)
	return e.verifiers[max(0, slices.IndexFunc(e.verifiers, func(v *verifier) bool {
		return v.when.holds(m) && v.signatureLists(m) != nil
	}))]
}

// A trial is the source and the request with one thing changed.
type trial struct {
	signing   Signing
	secrets   []Secret
	publicURL string
	request   Request
}

// trials yields each usual mistake, with the trial that would undo it.
func (e *Endpoint) trials(r Request, others map[string][]Secret) iter.Seq2[string, trial] {
	var bases []trial
	for _, s := range append([]Signing{{When: e.scheme.When}}, e.scheme.Variants...) {
		bases = append(bases, trial{s.over(e.scheme.Signing), e.secrets, e.settings.PublicURL, r})
	}
	otherSources := func(t trial, try tryFunc) {
		for _, name := range slices.Sorted(maps.Keys(others)) {
			for _, secret := range others[name] {
				t.secrets = []Secret{secret}
				try(fmt.Sprintf("It was signed with the secret of the source %q. Send it to that source, or correct this one's secret.", name), t)
			}
		}
	}
	return func(yield func(string, trial) bool) {
		searching := true
		try := func(cause string, t trial) { searching = searching && yield(cause, t) }
		for _, kind := range []func(trial, tryFunc){
			trySignatureFormats, tryTimeFormats, trySecrets, otherSources, tryURLs, tryBodies, trySignedTexts, tryLegacyHeader, tryPresets,
		} {
			for _, base := range bases {
				if searching {
					kind(base, try)
				}
			}
		}
	}
}

type tryFunc func(cause string, t trial)

// passes reports whether the trial's signature matches. A trial that makes no
// valid source does not.
func (e *Endpoint) passes(ctx context.Context, t trial, now time.Time) bool {
	changed, err := (&Endpoint{
		settings: Settings{PublicURL: t.publicURL, Topics: e.settings.Topics, EventID: e.settings.EventID},
		scheme: Scheme{
			Signing: t.signing, Topic: e.scheme.Topic, Batch: e.scheme.Batch, JSONInForm: e.scheme.JSONInForm,
			Identity: Identity{EventID: e.scheme.EventID},
		},
		downloader: e.downloader,
	}).compile()
	if err != nil || changed.setSecrets(t.secrets) != nil {
		return false
	}
	_, signed := changed.signedBy(ctx, t.request, now)
	return signed
}
