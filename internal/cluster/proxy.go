package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/transport"
)

// relayedRequest is a connection that brings the leader one request from another member.
type relayedRequest struct {
	net.Conn
	origin transport.Origin
}

type originKey struct{}

var errWithheld = errors.New("the answer is not for the client")

// Requests is the listener on which the HTTP server must take relayed requests, with MarkRelayed as its ConnContext.
func (m *Member) Requests() net.Listener { return m.requests }

// MarkRelayed lets Proxy tell a relayed request from a client's own.
func MarkRelayed(ctx context.Context, socket net.Conn) context.Context {
	if relayed, is := socket.(relayedRequest); is {
		return context.WithValue(ctx, originKey{}, relayed.origin)
	}
	return ctx
}

// Proxy returns a handler that has the leader answer, which also checks the login.
// While there is none, or this member leads, local answers.
func (m *Member) Proxy(local http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { m.relayRequest(w, r, local, m.forward) })
}

// Guard returns a handler for what each member answers itself. If its configuration is not the
// one in force, neither are its users: the leader then serves the console's pages, and says
// whether the user may have this member's metrics, which unchecked gives without a login.
func (m *Member) Guard(local, unchecked http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, relayed := r.Context().Value(originKey{}).(transport.Origin)
		switch standing := m.standing(); {
		case !relayed && (standing == replica.InForce || standing == replica.Unknown):
			local.ServeHTTP(w, r)
		case r.URL.Path != "/metrics":
			m.relayRequest(w, r, local, m.forward)
		default:
			m.relayRequest(w, r, local, func(w http.ResponseWriter, r *http.Request, now *view, leader *wire) {
				if m.vouch(w, r, now, leader) {
					unchecked.ServeHTTP(w, r)
				}
			})
		}
	})
}

// relayRequest calls forward if another member leads.
func (m *Member) relayRequest(w http.ResponseWriter, r *http.Request, local http.Handler, forward func(http.ResponseWriter, *http.Request, *view, *wire)) {
	if origin, relayed := r.Context().Value(originKey{}).(transport.Origin); relayed {
		local.ServeHTTP(w, asFrom(r, origin))
		return
	}
	switch now, leader := m.reach(r.Context(), forRequest, originOf(r)); {
	case leader != nil:
		forward(w, r, now, leader)
	case now == nil && m.standing() == replica.Stale:
		api.Write(w, http.StatusServiceUnavailable, api.Error{Error: "this member's configuration is stale, and it reaches no leader to check your login; ask another member, or read its log"})
	default:
		local.ServeHTTP(w, r)
	}
}

// vouch asks the leader, with a request's login, for something that needs the same right as the metrics. A refusal is the request's answer.
func (m *Member) vouch(w http.ResponseWriter, r *http.Request, now *view, leader *wire) (allowed bool) {
	question := r.Clone(r.Context())
	question.URL = &url.URL{Path: "/api/v1/cluster"}
	m.exchangeRequest(w, question, now, leader, func(answer *http.Response) bool {
		allowed = answer.StatusCode == http.StatusOK
		return allowed
	})
	return allowed
}

func originOf(r *http.Request) transport.Origin {
	origin := transport.Origin{Address: r.RemoteAddr, Scheme: "http"}
	if r.TLS != nil {
		if origin.Scheme = "https"; len(r.TLS.VerifiedChains) > 0 {
			origin.Certificate = r.TLS.VerifiedChains[0][0]
		}
	}
	return origin
}

func asFrom(r *http.Request, origin transport.Origin) *http.Request {
	r = r.WithContext(r.Context())
	if r.RemoteAddr, r.TLS = origin.Address, nil; origin.Scheme == "https" {
		if r.TLS = new(tls.ConnectionState); origin.Certificate != nil {
			r.TLS.VerifiedChains = [][]*x509.Certificate{{origin.Certificate}}
		}
	}
	return r
}

func (m *Member) forward(w http.ResponseWriter, r *http.Request, now *view, leader *wire) {
	m.exchangeRequest(w, r, now, leader, func(*http.Response) bool { return false })
}

// exchangeRequest passes on the leader's answer, unless withhold returns true.
func (m *Member) exchangeRequest(w http.ResponseWriter, r *http.Request, now *view, leader *wire, withhold func(*http.Response) bool) {
	defer leader.drop()
	// The request may be what changes the leader, so its answer has a while longer.
	defer context.AfterFunc(now.life, func() { _ = leader.SetDeadline(time.Now().Add(m.patience())) })()
	if r.ContentLength == 0 {
		// A download outlasts the time that the server allows for reading a request.
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	}
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			request.Out.URL.Scheme, request.Out.URL.Host, request.Out.URL.RawQuery = "http", "leader", request.In.URL.RawQuery
		},
		Transport: &http.Transport{
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return leader, nil },
			DisableKeepAlives: true, DisableCompression: true,
		},
		ErrorLog: slog.NewLogLogger(m.logger.Handler(), slog.LevelDebug),
		ModifyResponse: func(answer *http.Response) error {
			if withhold(answer) {
				return errWithheld
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if errors.Is(err, errWithheld) {
				return
			}
			// The cause can hold the leader's address, and nobody has checked the login.
			m.logger.Info("the leader did not answer a request", "leader", now.leader.Name, "cause", transport.CauseOf(err))
			api.Write(w, http.StatusBadGateway, api.Error{Error: "the leader did not answer, so a command may or may not have been carried out"})
		},
	}
	proxy.ServeHTTP(pacedResponse{w}, r)
}

// pacedResponse gives up on a client that reads nothing.
type pacedResponse struct{ http.ResponseWriter }

func (w pacedResponse) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(clientStall))
	return w.ResponseWriter.Write(data)
}

func (w pacedResponse) Unwrap() http.ResponseWriter { return w.ResponseWriter }
