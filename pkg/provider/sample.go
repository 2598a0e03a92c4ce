package provider

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

const (
	idMark            = "$ID"
	defaultSampleBody = `{"id":"$ID","data":{"sample":true}}`
	defaultSampleType = "sample.created"
)

// fillSample gives d an example body, and returns the ID and type to label it
// with. The body depends on those two alone, so the same ID makes a true retry
// and another ID makes other bytes.
func (e *Endpoint) fillSample(d *draft, id, eventType string) (sampleID, sampleType string) {
	var sample Sample
	if samples := e.scheme.Samples; len(samples) > 0 {
		sample = samples[max(0, slices.IndexFunc(samples, func(s Sample) bool { return s.Type == eventType }))]
	}
	if id == "" {
		id = newSampleID(sample.NumericID)
	}
	body := cmp.Or(sample.Body, defaultSampleBody)
	escaped := url.QueryEscape(id)
	if isJSON(body) {
		quoted := gjson.AppendJSONString(nil, id)
		escaped = string(quoted[1 : len(quoted)-1])
		if sample.NumericID && isDigits(id) && id[0] != '0' {
			body = strings.ReplaceAll(body, `"`+idMark+`"`, id)
		}
	}
	d.setBody(strings.ReplaceAll(body, idMark, escaped))
	for name, text := range sample.Headers {
		if d.header.Get(name) == "" {
			d.header.Set(name, text)
		}
	}
	return id, cmp.Or(eventType, sample.Type, defaultSampleType)
}

// SampleIDPrefix begins the ID of a sample, unless the provider's IDs are numbers.
const SampleIDPrefix = "sample_"

func newSampleID(numeric bool) string {
	if !numeric {
		return SampleIDPrefix + strings.ToLower(rand.Text()[:16])
	}
	// 48 bits, which any JSON parser reads exactly.
	return strconv.FormatUint(1+binary.BigEndian.Uint64(randomBytes(8))>>16, 10)
}

func randomBytes(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.Read(b) // never fails
	return b
}
