package auth

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"time"
)

// Protect serves only requests that come from no foreign web page and that have a user, whom UserOf gives.
func (a *Authority) Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := a.directory.Load()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		if err := now.checkOrigin(r); err != nil {
			writeError(w, http.StatusForbidden, err)
			return
		}
		if now.shareWithOrigin(w, r) {
			return
		}
		user, err := a.userOf(now, w, r)
		switch {
		case errors.Is(err, errBusy):
			w.Header().Set("Retry-After", "5")
			writeError(w, http.StatusTooManyRequests, err)
			return
		case errors.Is(err, errChallenged):
			writeError(w, http.StatusUnauthorized, err)
			return
		case err != nil:
			askForLogin(w)
			writeError(w, http.StatusUnauthorized, err)
			return
		case user == now.Anonymous:
			if err := now.checkHost(r); err != nil {
				writeError(w, http.StatusForbidden, err)
				return
			}
			if len(now.Accounts) > 0 {
				w = loginOffer{w}
			}
		}
		next.ServeHTTP(w, r.WithContext(WithUser(r.Context(), user)))
	})
}

// ProtectWebSocket turns away foreign web pages. The login comes later, by SASL.
func (a *Authority) ProtectWebSocket(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		now := a.directory.Load()
		err := now.checkOrigin(r)
		// A browser always sends Origin with a WebSocket handshake.
		if err == nil && now.Anonymous != nil && r.Header.Get("Origin") != "" {
			err = now.checkHost(r)
		}
		if err != nil {
			a.logger.Warn("refused a WebSocket", "peer", r.RemoteAddr, "reason", err)
			writeError(w, http.StatusForbidden, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (a *Authority) userOf(now *directory, w http.ResponseWriter, r *http.Request) (*User, error) {
	peer := Peer{Address: r.RemoteAddr, Transport: "http"}
	if r.TLS != nil {
		peer.Transport = "https"
		if len(r.TLS.VerifiedChains) > 0 {
			peer.Certificate = r.TLS.VerifiedChains[0][0]
		}
	}
	owner, mechanism, err := a.accountOf(now, w, r, peer)
	switch {
	case err != nil:
		return nil, err
	case owner != nil:
		if owner.isNewLogin(peer) {
			a.logLogin(peer, mechanism, owner.User)
		}
		return owner.User, nil
	case now.Anonymous != nil:
		return now.Anonymous, nil
	default:
		return nil, errors.New("this broker needs a user name and password, or a client certificate")
	}
}

// accountOf returns nil for a request that has no credentials, or that comes to a broker without users.
func (a *Authority) accountOf(now *directory, w http.ResponseWriter, r *http.Request, peer Peer) (owner *account, mechanism string, err error) {
	if len(now.Accounts) == 0 {
		return nil, "", nil
	}
	if name, password, isBasic := r.BasicAuth(); isBasic {
		owner, err = a.checkPassword(r.Context(), peer, "Basic", name, password)
		return owner, "Basic", err
	}
	if parameters, isSCRAM := parseSCRAMHeader(r.Header.Get("Authorization")); isSCRAM {
		owner, err = a.checkSCRAM(w, r, peer, parameters)
		return owner, scramName, err
	}
	return now.ownerOf(peer.Certificate), "certificate", nil
}

// loggedLogins has the networks from which a user's requests are not logged again for now.
type loggedLogins struct {
	networks map[netip.Prefix]bool
	until    time.Time
}

// isNewLogin keeps a client that polls from filling the log, since every request is a login.
func (a *account) isNewLogin(peer Peer) bool {
	const maxNetworks = 1024
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if now := time.Now(); now.After(a.logged.until) || len(a.logged.networks) >= maxNetworks {
		a.logged = loggedLogins{networks: map[netip.Prefix]bool{}, until: now.Add(time.Hour)}
	}
	network := networkOf(peer.Address)
	seen := a.logged.networks[network]
	a.logged.networks[network] = true
	return !seen
}

// loginOffer turns the refusal of an anonymous request into a request to log in, without which a browser
// would never ask for a password.
type loginOffer struct{ http.ResponseWriter }

func (w loginOffer) WriteHeader(status int) {
	if status == http.StatusForbidden {
		askForLogin(w)
		status = http.StatusUnauthorized
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w loginOffer) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func askForLogin(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Towline", charset="UTF-8"`)
}

func writeError(w http.ResponseWriter, status int, err error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"error": err.Error()})
}
