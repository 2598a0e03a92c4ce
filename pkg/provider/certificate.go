package provider

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// downloadTimeout leaves time to answer 503 within two seconds.
	downloadTimeout = 1800 * time.Millisecond
	maxDownload     = 64 << 10
	maxURLLength    = 2048
	maxCertificates = 32

	// Anyone can name a certificate that is not cached, so downloads are rationed.
	downloadsPerSecond = 2
	downloadBurst      = 10
)

// certificates downloads a provider's public keys. They are trusted because
// they come over HTTPS from the provider's own hosts.
type certificates struct {
	from          *value
	hosts         []template
	path, subject *regexp.Regexp
	algorithm     algorithm
	*downloader
}

// A downloader is shared by an endpoint's ways of signing.
type downloader struct {
	client  http.Client
	limiter *rate.Limiter
	// turn admits one download at a time, so a burst of requests causes one.
	turn chan struct{}

	mu    sync.RWMutex
	cache map[string]*x509.Certificate
}

func newDownloader() *downloader {
	return &downloader{
		client:  http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		limiter: rate.NewLimiter(downloadsPerSecond, downloadBurst),
		turn:    make(chan struct{}, 1),
		cache:   map[string]*x509.Certificate{},
	}
}

func (c *certificates) publicKey(ctx context.Context, m *message, now time.Time) (crypto.PublicKey, error) {
	u := c.pinned(m, c.from.read(m))
	if u == nil || u.RawQuery != "" || !c.path.MatchString(u.EscapedPath()) {
		return nil, refuse(ErrUntrustedCertificate, c.from.source+" is not one of the provider's certificate addresses")
	}
	certificate, err := c.certificate(ctx, u.String())
	switch {
	case err != nil:
		return nil, fmt.Errorf("download the provider's certificate: %w", err)
	case !c.subject.MatchString(certificate.Subject.CommonName), c.algorithm.accepts(certificate.PublicKey) != nil:
		return nil, refuse(ErrUntrustedCertificate, "the certificate is not one that the provider signs with")
	case now.Before(certificate.NotBefore), now.After(certificate.NotAfter):
		return nil, refuse(ErrUntrustedCertificate, "the certificate has expired or is not yet valid")
	}
	return certificate.PublicKey, nil
}

// confirm visits an address that the provider signed, to accept a subscription.
func (c *certificates) confirm(ctx context.Context, m *message, address string) error {
	u := c.pinned(m, address)
	if u == nil {
		return refuse(ErrBadHandshake, "the address to confirm is not on the provider's host")
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	if _, err := c.get(ctx, u.String()); err != nil {
		return fmt.Errorf("confirm the subscription: %w", err)
	}
	return nil
}

// pinned parses an address, and returns nil unless it is HTTPS on a pinned host.
func (c *certificates) pinned(m *message, address string) *url.URL {
	if len(address) > maxURLLength {
		return nil
	}
	u, err := url.Parse(strings.Clone(address))
	if err != nil || u.Scheme != "https" || u.Host == "" || u.User != nil || u.Fragment != "" ||
		!slices.ContainsFunc(c.hosts, func(host template) bool { return host.text(m) == u.Host }) {
		return nil
	}
	return u
}

func (d *downloader) certificate(ctx context.Context, address string) (*x509.Certificate, error) {
	if certificate := d.cached(address); certificate != nil {
		return certificate, nil
	}
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	select {
	case d.turn <- struct{}{}:
		defer func() { <-d.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if certificate := d.cached(address); certificate != nil {
		return certificate, nil
	}
	body, err := d.get(ctx, address)
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode(body)
	if block == nil {
		return nil, errors.New("the answer is not PEM")
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	if err != nil {
		return nil, err
	}
	d.remember(address, certificate)
	return certificate, nil
}

func (d *downloader) cached(address string) *x509.Certificate {
	d.mu.RLock()
	defer d.mu.RUnlock()
	return d.cache[address]
}

func (d *downloader) remember(address string, certificate *x509.Certificate) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for victim := range d.cache { // any will do: a provider uses one or two at a time
		if len(d.cache) < maxCertificates {
			break
		}
		delete(d.cache, victim)
	}
	d.cache[address] = certificate
}

func (d *downloader) get(ctx context.Context, address string) ([]byte, error) {
	if !d.limiter.Allow() {
		return nil, errors.New("too many downloads in the last few seconds")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, http.NoBody)
	if err != nil {
		return nil, withoutURL(err)
	}
	response, err := d.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	return io.ReadAll(io.LimitReader(response.Body, maxDownload))
}

// withoutURL keeps an address out of the logs: it is the sender's text, and a
// confirmation's holds a token.
func withoutURL(err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return urlErr.Err
	}
	return err
}
