// Package admin serves the broker's HTTP port: health, readiness, metrics and
// the operator's API.
//
// It sees the broker through core.Operator, as plain data. Bodies are read and
// filters are evaluated here, where they hold up no client.
package admin

import (
	"context"
	"log/slog"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/admin/api"
	"github.com/towline-mq/towline/internal/admin/console"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
)

// Server is the handler of the HTTP port. It answers while the broker recovers.
type Server struct {
	name    string
	logger  *slog.Logger
	started time.Time

	probes, api, pages *http.ServeMux
	recovery           atomic.Pointer[api.Recovery]
	gates              gates
	// cluster is nil in a single broker. A member has metrics even while no broker is attached.
	cluster       Cluster
	memberMetrics func() http.Handler

	mutex    sync.Mutex
	attached *attachment
	stopping bool
}

// Broker is the running parts that the API works on.
type Broker struct {
	Core    *core.Core
	Gateway *gateway.Gateway
}

// attachment is a Broker from Attach to Detach.
type attachment struct {
	Broker
	operator core.Operator
	sampler  *sampler
	metrics  func() http.Handler

	life  context.Context
	end   context.CancelFunc
	users sync.WaitGroup
}

// New returns a server that is not ready. All but its health checks need the
// user that auth.Authority.Protect finds.
func New(name string, logger *slog.Logger) *Server {
	s := &Server{name: name, logger: logger, started: time.Now(), gates: newGates()}
	s.probes = newMux(map[string]http.Handler{"GET /healthz": http.HandlerFunc(health), "GET /readyz": http.HandlerFunc(s.ready)})
	handlers := map[string]http.Handler{}
	for _, each := range routes() {
		handlers[each.pattern] = s.serve(each)
	}
	s.api = newMux(handlers)
	s.pages = newMux(nil)
	console.Register(s.pages)
	return s
}

// Join must be called before the server is used, if the broker is a member of a cluster.
func (s *Server) Join(cluster Cluster) {
	s.cluster = cluster
	s.memberMetrics = sync.OnceValue(func() http.Handler { return s.newMetrics(nil) })
}

// Attach makes the server ready.
func (s *Server) Attach(broker Broker) {
	operator := broker.Core.Operator()
	attached := &attachment{Broker: broker, operator: operator, sampler: newSampler(operator)}
	attached.life, attached.end = context.WithCancel(context.Background())
	// A broker that nobody scrapes spends nothing on metrics.
	attached.metrics = sync.OnceValue(func() http.Handler { return s.newMetrics(attached) })
	attached.users.Go(func() { attached.sampler.run(attached.life) })
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.attached, s.stopping = attached, false
}

// Detach ends the requests in progress, and returns once nothing uses the broker.
func (s *Server) Detach() {
	s.mutex.Lock()
	attached := s.attached
	s.attached, s.stopping = nil, true
	s.mutex.Unlock()
	if attached != nil {
		attached.end()
		attached.users.Wait()
	}
}

// enter returns the attached broker, on whose users the caller must call Done, or nil.
func (s *Server) enter() (attached *attachment, stopping bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.attached != nil {
		s.attached.users.Add(1)
	}
	return s.attached, s.stopping
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch requested := r.URL.EscapedPath(); {
	case requested == "/healthz" || requested == "/readyz":
		s.probes.ServeHTTP(w, r)
	case requested != "/metrics" && !strings.HasPrefix(requested+"/", "/api/"):
		s.pages.ServeHTTP(w, r)
	case requested != path.Clean(requested):
		// A redirect would turn a command with an empty name into another command.
		unknownRoute(w, r)
	default:
		s.api.ServeHTTP(w, r)
	}
}
