package provider

import (
	"crypto/x509"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestCertificateCacheIsBounded(t *testing.T) {
	d := newDownloader()
	for i := range 10 * maxCertificates {
		d.remember(strconv.Itoa(i), &x509.Certificate{})
		assert.NotNil(t, d.cached(strconv.Itoa(i)))
	}
	assert.Len(t, d.cache, maxCertificates)
}
