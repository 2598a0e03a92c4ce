package provider

import (
	"bytes"
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"hash/crc32"
	"net/url"
	"strconv"
	"strings"
)

// A filter transforms a value, as in "{body | sha256 | base64}".
type filter struct {
	apply func(string) string
	// lossy says that anyone can find another input with the same output.
	lossy bool
}

var filters = map[string]filter{
	"sha256":            {apply: hashWith(crypto.SHA256)},
	"sha512":            {apply: hashWith(crypto.SHA512)},
	"hex":               {apply: func(s string) string { return hex.EncodeToString(bytesOf(s)) }},
	"base64":            {apply: func(s string) string { return base64.StdEncoding.EncodeToString(bytesOf(s)) }},
	"crc32":             {apply: decimalCRC32, lossy: true},
	"minify":            {apply: minify, lossy: true},
	"lower":             {apply: strings.ToLower, lossy: true},
	"bearer":            {apply: func(s string) string { return strings.TrimPrefix(s, "Bearer ") }, lossy: true},
	"toggle_port":       {apply: togglePort},
	"unescape_reserved": {apply: reservedEscapes.Replace, lossy: true},
	"arn_region":        {apply: arnRegion, lossy: true},
}

var reservedEscapes = strings.NewReplacer(
	"%3A", ":", "%2F", "/", "%3F", "?", "%40", "@", "%21", "!", "%24", "$",
	"%27", "'", "%28", "(", "%29", ")", "%2A", "*", "%2C", ",", "%3B", ";",
)

func hashWith(h crypto.Hash) func(string) string {
	return func(s string) string { return string(sum(h.New(), []string{s})) }
}

func decimalCRC32(s string) string {
	return strconv.FormatUint(uint64(crc32.ChecksumIEEE(bytesOf(s))), 10)
}

// minify drops the white space between JSON tokens, and leaves other text alone.
func minify(s string) string {
	var compact bytes.Buffer
	if json.Compact(&compact, bytesOf(s)) != nil {
		return s
	}
	return textOf(compact.Bytes())
}

// togglePort removes a URL's port, or adds the default one if it has none.
func togglePort(s string) string {
	u, err := url.Parse(s)
	switch {
	case err != nil:
		return s
	case u.Port() != "":
		u.Host = strings.TrimSuffix(u.Host, ":"+u.Port())
	case u.Scheme == "https":
		u.Host += ":443"
	default:
		u.Host += ":80"
	}
	return u.String()
}

// arnRegion returns REGION from arn:PARTITION:SERVICE:REGION:REST.
func arnRegion(s string) string {
	if parts := strings.SplitN(s, ":", 5); len(parts) == 5 {
		return parts[3]
	}
	return ""
}
