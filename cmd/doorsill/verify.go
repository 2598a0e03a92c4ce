package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/config"
	"github.com/doorsill/doorsill/internal/savedrequest"
	"github.com/doorsill/doorsill/internal/terminal"
	"github.com/doorsill/doorsill/pkg/event"
	"github.com/doorsill/doorsill/pkg/provider"
)

type verifyOptions struct {
	requestFile, certificateFile, at string
	asJSON                           bool
}

func (a *app) verifyCommand() *cobra.Command {
	var options verifyOptions
	cmd := &cobra.Command{
		Use:   "verify SOURCE --request FILE",
		Short: "Check a saved request offline, and explain a refusal",
		Long: `Check a saved raw HTTP request as the source would, and show the events that it
holds. If it is refused, try the usual mistakes and name the one that fits.
It succeeds only if the request is authentic and fresh. It stores nothing, uses
no network, and never prints a secret or a signature.`,
		Example: `  doorsill verify stripe --request saved.http
  doorsill verify stripe --request saved.http --at 1767225600
  doorsill verify paypal --request saved.http --certificate paypal.pem`,
		Args: oneArg,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := a.config()
			if err != nil {
				return err
			}
			v, err := options.verify(cmd, c, args[0])
			if err != nil {
				return err
			}
			if options.asJSON {
				err = terminal.JSON(a.stdout, v)
			} else {
				err = v.print(a.stdout)
			}
			if err == nil && !v.Accepted {
				return errReported
			}
			return err
		},
	}
	cmd.Flags().StringVar(&options.requestFile, "request", "", "the `file` that holds the raw HTTP request, or - for standard input")
	cmd.Flags().StringVar(&options.at, "at", "", "the `time` it arrived, in Unix seconds or RFC 3339 (default: now)")
	cmd.Flags().StringVar(&options.certificateFile, "certificate", "", "the PEM `file` that PayPal's or SNS's request points at")
	jsonFlag(cmd, &options.asJSON)
	return cmd
}

func (o verifyOptions) verify(cmd *cobra.Command, c *config.Config, source string) (verdict, error) {
	now, err := o.time()
	if err != nil {
		return verdict{}, err
	}
	endpoint, err := o.endpoint(c, source)
	if err != nil {
		return verdict{}, err
	}
	saved, err := o.request(cmd.InOrStdin())
	if err != nil {
		return verdict{}, fmt.Errorf("--request: %w", err)
	}
	diagnosis := endpoint.Diagnose(cmd.Context(), saved.Request, now, otherSecrets(c, source))
	v := verdict{
		Accepted: diagnosis.Err == nil, Provider: endpoint.Name(), Signature: diagnosis.Signature, SignedText: diagnosis.SignedText,
		Cause: diagnosis.Cause, Proven: diagnosis.Proven, Note: saved.Note,
	}
	if refusal, refused := errors.AsType[*provider.Refusal](diagnosis.Err); refused {
		v.Reason, v.Detail = string(refusal.Reason), refusal.Detail
	} else if diagnosis.Err != nil {
		return verdict{}, diagnosis.Err
	}
	if diagnosis.Delivery != nil {
		v.describe(*diagnosis.Delivery, source, c.Sources[source].Secrets)
	}
	return v, nil
}

func (o verifyOptions) time() (time.Time, error) {
	if o.at == "" {
		return time.Now(), nil
	}
	// A longer number is in milliseconds, and would be taken for a far future.
	const maxDigits = 10
	if seconds, err := strconv.ParseInt(o.at, 10, 64); err == nil && len(o.at) <= maxDigits {
		return time.Unix(seconds, 0), nil
	}
	at, err := time.Parse(time.RFC3339, o.at)
	if err != nil {
		return at, errors.New("--at: write Unix seconds, such as 1767225600, or a time such as 2026-01-01T00:00:00Z")
	}
	return at, nil
}

func (o verifyOptions) request(stdin io.Reader) (savedrequest.Saved, error) {
	var (
		raw []byte
		err error
	)
	switch o.requestFile {
	case "":
		err = errors.New("name the file that holds the raw HTTP request; docs/verify.md says how to save one")
	case "-":
		raw, err = io.ReadAll(stdin)
	default:
		raw, err = os.ReadFile(o.requestFile)
	}
	if err != nil {
		return savedrequest.Saved{}, err
	}
	return savedrequest.Parse(raw)
}

// endpoint is the source's, cut off from the network.
func (o verifyOptions) endpoint(c *config.Config, source string) (*provider.Endpoint, error) {
	offline, err := c.ProviderConfig(source)
	if err != nil {
		return nil, err
	}
	var certificate savedCertificate
	if o.certificateFile != "" {
		if certificate, err = os.ReadFile(o.certificateFile); err != nil {
			return nil, fmt.Errorf("--certificate: %w", err)
		}
	}
	offline.Transport = certificate
	return c.NewEndpoint(source, offline)
}

// savedCertificate answers every download, so that none is made.
type savedCertificate []byte

func (c savedCertificate) RoundTrip(r *http.Request) (*http.Response, error) {
	if c == nil {
		return nil, fmt.Errorf("verify works offline; save %s and name the file with --certificate", r.URL)
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewReader(c))}, nil
}

// otherSecrets returns those of the other sources' secrets that are set here.
func otherSecrets(c *config.Config, source string) map[string][]provider.Secret {
	others := map[string][]provider.Secret{}
	for _, name := range c.SourceNames() {
		if other, err := c.ProviderConfig(name); err == nil && name != source {
			others[name] = other.Secrets
		}
	}
	return others
}

// A verdict is what verify prints.
type verdict struct {
	Accepted   bool   `json:"accepted"`
	Reason     string `json:"reason,omitempty"`
	Detail     string `json:"detail,omitempty"`
	Cause      string `json:"cause,omitempty"`
	Proven     bool   `json:"proven,omitempty"`
	Note       string `json:"note,omitempty"`
	Provider   string `json:"provider"`
	Signature  string `json:"signature"`
	SignedText string `json:"signed_text,omitempty"`

	// The rest is known once the request is found authentic.
	Signed      string         `json:"signed,omitempty"`
	Secret      string         `json:"secret,omitempty"`
	SkewSeconds *float64       `json:"skew_seconds,omitempty"`
	Events      []verdictEvent `json:"events,omitempty"`
}

type verdictEvent struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Subject string `json:"subject"`
}

func (v *verdict) describe(d provider.Delivery, source string, secrets []config.Secret) {
	v.Signed = d.Signed
	if d.Secret >= 0 {
		v.Secret = fmt.Sprintf("secrets[%d], %s", d.Secret, secrets[d.Secret])
	}
	if d.Timed {
		v.SkewSeconds = new(d.Skew.Round(time.Second).Seconds())
	}
	for _, e := range d.Events {
		stored := event.Event{Source: source, ID: event.SafeID(e.ID), Type: event.SafeType(e.Type)}
		v.Events = append(v.Events, verdictEvent{stored.ID, stored.Type, stored.Subject()})
	}
}

func (v *verdict) print(w io.Writer) error {
	result, causeLabel, skew := "accepted", "Likely cause", ""
	switch {
	case !v.Accepted:
		result = "refused (" + v.Reason + "): " + v.Detail
	case len(v.Events) == 0:
		result = "accepted as a handshake or an empty batch; nothing would be stored"
	}
	if v.Proven {
		causeLabel = "Cause"
	}
	if v.SkewSeconds != nil {
		skew = fmt.Sprintf("%+.0f s (now minus the signed time; --at sets now)", *v.SkewSeconds)
	}
	fields := [][2]string{
		{"Result", result}, {causeLabel, v.Cause}, {"Note", v.Note}, {"Provider", v.Provider},
		{"Signature", v.Signature}, {"Signed text", v.SignedText}, {"Covers", v.Signed}, {"Secret", v.Secret}, {"Clock skew", skew},
	}
	for _, e := range v.Events {
		fields = append(fields, [][2]string{{"Event ID", e.ID}, {"Type", e.Type}, {"Subject", e.Subject}}...)
	}
	return terminal.Fields(w, fields...)
}
