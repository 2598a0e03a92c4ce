package provider

import "time"

// A Reason says why a request was refused. The set is closed, so a Reason can
// label a metric, and each is a sentinel for [errors.Is].
type Reason string

// The reasons for a [Refusal].
const (
	ErrMissingSignature     Reason = "missing_signature"     // there is none where the scheme expects it
	ErrMalformedSignature   Reason = "malformed_signature"   // wrong prefix, encoding or length, or too many
	ErrBadSignature         Reason = "bad_signature"         // no active secret made it
	ErrMissingField         Reason = "missing_field"         // a part of the signed text is absent
	ErrMissingTimestamp     Reason = "missing_timestamp"     // there is none where the scheme expects it
	ErrMalformedTimestamp   Reason = "malformed_timestamp"   // it is not in the scheme's format
	ErrStaleTimestamp       Reason = "stale_timestamp"       // authentic, but older than the tolerance
	ErrFutureTimestamp      Reason = "future_timestamp"      // authentic, but too far ahead of the clock
	ErrUnknownKey           Reason = "unknown_key"           // no secret has the request's key ID
	ErrSecretsExpired       Reason = "secrets_expired"       // every secret is past its expiry
	ErrAmbiguousBody        Reason = "ambiguous_body"        // a worker could read other fields than were verified
	ErrContradiction        Reason = "contradiction"         // an unsigned part contradicts a signed one
	ErrUntrustedCertificate Reason = "untrusted_certificate" // not the provider's, or out of date
	ErrTopicNotAllowed      Reason = "topic_not_allowed"     // not among the source's topics
	ErrBadHandshake         Reason = "bad_handshake"         // wrong token, or a challenge unsafe to echo
)

func (r Reason) Error() string { return string(r) }

// A Refusal says that a request is not authentic or not fresh. Answer it with
// 401, and tell the sender nothing of the reason.
type Refusal struct {
	Reason Reason
	// Skew is now minus the signed time, for a stale or future timestamp.
	Skew time.Duration
	// Detail is safe to log: it holds nothing that the sender wrote.
	Detail string
}

func (r *Refusal) Error() string { return string(r.Reason) + ": " + r.Detail }

// Unwrap returns the Reason.
func (r *Refusal) Unwrap() error { return r.Reason }

func refuse(reason Reason, detail string) error {
	return &Refusal{Reason: reason, Detail: detail}
}
