package auth

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// NormalOrigin returns SCHEME://HOST[:PORT] as a browser writes it, or "" if text is not that.
func NormalOrigin(text string) string {
	origin, err := url.Parse(strings.ToLower(text))
	if err != nil || origin.Scheme == "" || origin.Hostname() == "" || origin.User != nil ||
		strings.Trim(origin.Path, "/")+origin.RawQuery+origin.Fragment != "" {
		return ""
	}
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[origin.Scheme]
	return origin.Scheme + "://" + strings.TrimSuffix(origin.Host, defaultPort)
}

// checkOrigin refuses what a page of another site makes a browser ask, apart from following a link.
func (d *directory) checkOrigin(r *http.Request) error {
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	normal := NormalOrigin(origin)
	scheme, _, _ := strings.Cut(normal, ":")
	switch {
	case site == "same-origin" || site == "none" || slices.Contains(d.Origins, normal):
		return nil
	case site == "" && (origin == "" || (normal != "" && normal == NormalOrigin(scheme+"://"+r.Host))):
		return nil
	case r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document":
		return nil
	}
	return fmt.Errorf("a web page of another origin (%.100q) may not use this broker, unless listen.allowed_origins names it", origin)
}

// checkHost stops DNS rebinding, by which a page points its own site's name at the broker and so seems to
// be of the same origin. That gains it no password, and no certificate for the name, so only anonymous
// requests without TLS need the check.
func (d *directory) checkHost(r *http.Request) error {
	host := hostOf("//" + r.Host)
	if _, err := netip.ParseAddr(host); err == nil || r.TLS != nil || r.Host == "" || host == "localhost" ||
		slices.ContainsFunc(d.Hosts, func(known string) bool { return host != "" && strings.EqualFold(known, host) }) ||
		slices.ContainsFunc(d.Origins, func(origin string) bool { return hostOf(origin) == host }) {
		return nil
	}
	return fmt.Errorf("without a login this broker answers to an IP address, localhost or a name in listen.allowed_hosts, not to %.100q", host)
}

func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.TrimSuffix(strings.ToLower(parsed.Hostname()), ".")
}

// shareWithOrigin lets an allowed origin's page read the answer, and reports whether the request was a
// preflight, which it has answered.
func (d *directory) shareWithOrigin(w http.ResponseWriter, r *http.Request) (answered bool) {
	if len(d.Origins) == 0 {
		return false
	}
	header, origin := w.Header(), NormalOrigin(r.Header.Get("Origin"))
	header.Add("Vary", "Origin")
	if !slices.Contains(d.Origins, origin) {
		return false
	}
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", "GET, POST, PUT, PATCH, DELETE")
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
	w.WriteHeader(http.StatusNoContent)
	return true
}
