package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/transport"
)

// relayedRequest is a connection that brings the leader one request from another member.
type relayedRequest struct {
	net.Conn
	origin transport.Origin
}

type originKey struct{}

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
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origin, relayed := r.Context().Value(originKey{}).(transport.Origin); relayed {
			local.ServeHTTP(w, asFrom(r, origin))
		} else if now, leader := m.reach(r.Context(), forRequest, originOf(r)); leader != nil {
			m.forward(w, r, now, leader)
		} else {
			local.ServeHTTP(w, r)
		}
	})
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
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadGateway)
			_ = json.NewEncoder(w).Encode(api.Error{Error: "the leader did not answer, so a command may or may not have been carried out: " + transport.CauseOf(err)})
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
