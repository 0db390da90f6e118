package towline

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/cluster"
	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	// maxHTTPConnections leaves out WebSockets, which count as clients.
	maxHTTPConnections = 4096
	// lastRequests is how long a member that stops waits for the requests in progress.
	lastRequests = time.Second
	clusterKey   = "cluster"
)

// ports has the TCP listeners. Those for TLS and the cluster are nil when they are off.
type ports struct{ amqp, http, amqps, https, cluster net.Listener }

// port is one key of the [listen] table.
type port struct {
	key, address string
	listener     *net.Listener
}

// each returns the ports that settings turn on.
func (p *ports) each(settings *config.Config) (wanted []port) {
	addresses := &settings.Listen
	for _, each := range []port{
		{"amqp", addresses.AMQP, &p.amqp}, {"http", addresses.HTTP, &p.http},
		{"amqps", addresses.AMQPS, &p.amqps}, {"https", addresses.HTTPS, &p.https},
		{clusterKey, cmp.Or(addresses.Cluster, settings.Cluster.Members[settings.Name]), &p.cluster},
	} {
		if each.address != "" {
			wanted = append(wanted, each)
		}
	}
	return wanted
}

// resolve returns the address to listen on, unless that would let other machines in without a login.
func (p port) resolve(settings *config.Config) (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", p.address)
	if err != nil {
		return nil, p.failure(err)
	}
	if p.key != clusterKey && !address.IP.IsLoopback() && len(settings.Users) == 0 && !settings.AllowAnonymous {
		return nil, fmt.Errorf("the %s address %s is open to other machines, and the broker has no users: "+
			"add one to the configuration file with 'towline user', or let anyone in with allow_anonymous = true, "+
			"--allow-anonymous or TOWLINE_ALLOW_ANONYMOUS=true", strings.ToUpper(p.key), p.address)
	}
	return address, nil
}

func (p port) failure(err error) error {
	if operation, wrapped := errors.AsType[*net.OpError](err); wrapped {
		err = operation.Err
	}
	if p.key == clusterKey {
		return fmt.Errorf("cannot listen for the other members on %s: %w; listen.cluster can name another address", p.address, err)
	}
	return fmt.Errorf("cannot listen for %s on %s: %w", strings.ToUpper(p.key), p.address, err)
}

func (p *ports) open(settings *config.Config) error {
	for _, each := range p.each(settings) {
		address, err := each.resolve(settings)
		if err != nil {
			return err
		}
		listener, err := net.ListenTCP("tcp", address)
		if err != nil {
			return each.failure(err)
		}
		*each.listener = listener
	}
	return nil
}

func (p *ports) close() {
	for _, listener := range []net.Listener{p.amqp, p.http, p.amqps, p.https, p.cluster} {
		if listener != nil {
			_ = listener.Close()
		}
	}
}

func addressOf(listener net.Listener) string {
	if listener == nil {
		return ""
	}
	return listener.Addr().String()
}

// liveTLS gives each handshake the certificates of the latest reload.
func (b *Broker) liveTLS() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return b.settings.Load().tls, nil }}
}

// serveHTTP starts before the data is recovered, so that the health checks answer meanwhile.
func (b *Broker) serveHTTP() {
	protected := b.authority.Protect(b.admin)
	commands, pages := protected, protected
	if b.member != nil {
		commands = b.member.Proxy(protected)
		pages = b.member.Guard(protected, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			b.admin.ServeHTTP(w, r.WithContext(auth.WithUser(r.Context(), auth.Everyone())))
		}))
	}
	webSockets := b.authority.ProtectWebSocket(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if listener := b.webSockets.Load(); listener != nil {
			listener.ServeHTTP(w, r)
		} else {
			http.Error(w, "the broker is starting", http.StatusServiceUnavailable)
		}
	}))
	var connections atomic.Int64
	b.web = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case transport.IsWebSocket(r):
				webSockets.ServeHTTP(w, r)
			case r.URL.Path == "/healthz" || r.URL.Path == "/readyz":
				b.admin.ServeHTTP(w, r)
			case strings.HasPrefix(r.URL.Path, "/api/"):
				commands.ServeHTTP(w, r)
			default:
				pages.ServeHTTP(w, r)
			}
		}),
		ConnContext: cluster.MarkRelayed,
		ConnState: func(socket net.Conn, state http.ConnState) {
			if state == http.StateNew && connections.Add(1) > maxHTTPConnections {
				_ = socket.Close()
			} else if state == http.StateClosed || state == http.StateHijacked {
				connections.Add(-1)
			}
		},
		ErrorLog:          slog.NewLogLogger(b.logger.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	b.serving.Go(func() { _ = b.web.Serve(b.ports.http) })
	if b.member != nil {
		b.serving.Go(func() { _ = b.web.Serve(b.member.Requests()) })
	}
	if b.ports.https != nil {
		b.serving.Go(func() { _ = b.web.Serve(tls.NewListener(b.ports.https, b.liveTLS())) })
	}
}

func (b *Broker) serveClients(admit func(net.Conn)) {
	b.webSockets.Store(transport.ListenWebSocket(b.ports.http.Addr(), b.protocols.Subprotocols()))
	b.doors = []net.Listener{b.ports.amqp, b.webSockets.Load()}
	if b.ports.amqps != nil {
		b.doors = append(b.doors, transport.ListenTLS(b.ports.amqps, b.liveTLS(), b.logger))
	}
	for _, listener := range b.doors {
		b.admitting.Go(func() { transport.Serve(listener, b.logger, admit) })
	}
}

func (b *Broker) closeClientPorts() {
	for _, listener := range b.doors {
		_ = listener.Close()
	}
	b.admitting.Wait()
}

func (b *Broker) closeListeners() {
	_ = b.web.Close()
	b.ports.close()
	b.serving.Wait()
}
