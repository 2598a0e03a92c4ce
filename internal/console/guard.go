package console

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

const (
	contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxFormBytes = 64 << 10
)

// guard keeps other sites, and other names for this host, away from next.
func (c *console) guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	// For an old browser behind a proxy that rewrites Host. It fails only for a
	// URL that the config has refused.
	_ = origins.AddTrustedOrigin(c.admin.URL().String())
	next = http.MaxBytesHandler(origins.Handler(next), maxFormBytes)

	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentSecurityPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !c.answersTo(r.Host) {
			http.Error(w, "The console does not answer to this name. If it is yours, set admin.public_url to it.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// answersTo stops DNS rebinding, in which a stranger's name is pointed at this
// host. An address cannot be rebound, so any will do.
func (c *console) answersTo(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	_, err := netip.ParseAddr(host)
	return err == nil || strings.EqualFold(host, "localhost") || strings.EqualFold(host, c.admin.URL().Hostname())
}

// localPath returns path if it is a page of the console, and else the overview,
// so that no redirect leads to another site.
func localPath(path string) *url.URL {
	u, err := url.ParseRequestURI(path)
	if err != nil || u.Scheme != "" || !strings.HasPrefix(u.Path, "/") || strings.Contains(u.Path, "//") || strings.Contains(u.Path, `\`) {
		return &url.URL{Path: "/"}
	}
	return &url.URL{Path: u.Path, RawQuery: u.Query().Encode()}
}
