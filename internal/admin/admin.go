// Package admin serves the broker's HTTP port: health, readiness and the
// operator's API.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
)

// Server is the handler of the HTTP port. It answers while the broker recovers.
type Server struct {
	name    string
	logger  *slog.Logger
	core    atomic.Pointer[core.Core]
	routes  *http.ServeMux
	origins http.CrossOriginProtection
}

// New returns a server that is not ready.
func New(name string, logger *slog.Logger) *Server {
	s := &Server{name: name, logger: logger, routes: http.NewServeMux()}
	s.routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	s.routes.HandleFunc("GET /readyz", s.ready)
	for pattern, handler := range map[string]endpoint{
		"GET /api/v1/status":                              s.status,
		"GET /api/v1/queues":                              list(engine.Queue),
		"GET /api/v1/queues/{name}":                       show(engine.Queue),
		"DELETE /api/v1/queues/{name}":                    remove(engine.Queue),
		"POST /api/v1/queues/{name}/purge":                purge,
		"POST /api/v1/queues/{name}/groups/{group}/retry": resume(false),
		"POST /api/v1/queues/{name}/groups/{group}/skip":  resume(true),
		"GET /api/v1/topics":                              list(engine.Topic),
		"GET /api/v1/topics/{name}":                       show(engine.Topic),
		"DELETE /api/v1/topics/{name}":                    remove(engine.Topic),
	} {
		s.routes.Handle(pattern, s.serve(handler))
	}
	return s
}

// SetCore makes the server ready, or with nil no longer so.
func (s *Server) SetCore(running *core.Core) { s.core.Store(running) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.routes.ServeHTTP(w, r)
}

func (s *Server) ready(w http.ResponseWriter, _ *http.Request) {
	if s.core.Load() == nil {
		http.Error(w, "not serving clients", http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ready")
}

// endpoint answers one API request with a value for JSON.
type endpoint func(*core.Core, *http.Request) (any, error)

func (s *Server) serve(handler endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkOrigin(r); err != nil {
			writeJSON(w, http.StatusForbidden, failure{err.Error()})
			return
		}
		running := s.core.Load()
		if running == nil {
			writeJSON(w, http.StatusServiceUnavailable, failure{"the broker is starting or stopping"})
			return
		}
		result, err := handler(running, r)
		if err != nil {
			writeJSON(w, statusOf(err), failure{err.Error()})
			return
		}
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			s.logger.Info("operator's command", "method", r.Method, "path", r.URL.EscapedPath(), "from", r.RemoteAddr)
		}
		writeJSON(w, http.StatusOK, result)
	})
}

// checkOrigin keeps web pages from using the API: directly, or, on loopback, by
// a DNS name of theirs that they point here.
func (s *Server) checkOrigin(r *http.Request) error {
	if err := s.origins.Check(r); err != nil {
		return err
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	if _, err := netip.ParseAddr(host); err != nil && local != nil && local.IP.IsLoopback() && !strings.EqualFold(host, "localhost") {
		return fmt.Errorf("on loopback the API answers to an IP address or to localhost, not to %q", host)
	}
	return nil
}

type failure struct {
	Error string `json:"error"`
}

func statusOf(err error) int {
	refusal, refused := errors.AsType[*engine.Error](err)
	switch {
	case !refused:
		return http.StatusServiceUnavailable
	case refusal.Code == engine.NotFound:
		return http.StatusNotFound
	default:
		return http.StatusBadRequest
	}
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value)
}
