// Package gateway serves AMQP 1.0 connections, and maps their sessions and links onto the engine.
//
// A connection has a reader and a writer. The reader turns each socket read into one batch of commands,
// and runs it as the engine's owner. The engine posts events to the connection's mailbox; the writer
// takes them, reads the bodies and makes one write a round.
//
// Locks are taken in the order: a connection's submitting, then either its mutex or the engine's lock
// but never both, then its mailbox. No I/O happens under a connection's mutex.
package gateway

import (
	"cmp"
	"log/slog"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/transport"
)

// Options configures a Gateway. A zero size takes its default, and a zero timeout is none.
type Options struct {
	Core   *core.Core
	Logger *slog.Logger
	// Name is the broker's container id.
	Name string
	// Authority checks logins; without one, everyone may do everything.
	Authority *auth.Authority
	// Alternatives gives the URLs at which a cluster's other members take such a client. It may be nil.
	Alternatives func(transport.Origin) []*url.URL
	// MaxSessions and MaxLinks are for each connection.
	MaxConnections, MaxSessions, MaxLinks int

	MaxMessageSize, LargeMessageSize, MaxHeaderSize int64
	IdleTimeout, UploadTimeout                      time.Duration
}

// Gateway serves the sockets that it is given.
type Gateway struct {
	options Options

	mutex       sync.Mutex
	connections map[*connection]struct{}
	// warnedAt is when the log last said that sockets are turned away.
	warnedAt time.Time
	closed   chan struct{}
	running  sync.WaitGroup

	// seats counts the connections that have logged in.
	seats  atomic.Int64
	lastID atomic.Uint64

	// subscribers has the links to unshared durable subscriptions. The engine's lock guards it.
	subscribers map[subscriberName]*consumer
	partials    partials
}

// New returns a gateway with no connection.
func New(options Options) *Gateway {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.Name = cmp.Or(options.Name, "towline")
	options.MaxMessageSize = cmp.Or(options.MaxMessageSize, 64<<30)
	options.LargeMessageSize = cmp.Or(options.LargeMessageSize, 100<<10)
	options.MaxHeaderSize = cmp.Or(options.MaxHeaderSize, 256<<10)
	options.MaxConnections = cmp.Or(options.MaxConnections, 10_000)
	options.MaxSessions = cmp.Or(options.MaxSessions, amqp.DefaultChannelMax+1)
	options.MaxLinks = cmp.Or(options.MaxLinks, amqp.DefaultMaxLinks)
	if options.Authority == nil {
		options.Authority = auth.NewAuthority(auth.Rules{Anonymous: auth.Everyone()}, options.Logger)
	}
	g := &Gateway{
		options:     options,
		connections: map[*connection]struct{}{},
		closed:      make(chan struct{}),
		subscribers: map[subscriberName]*consumer{},
	}
	g.lastID.Store(firstConnectionID())
	return g
}

// Admit serves a socket, or a transport.Stream, in the background.
func (g *Gateway) Admit(socket net.Conn) {
	if g.isCrowded() {
		_ = socket.Close()
		return
	}
	c := newConnection(g, socket)
	if !g.enter(func() { g.connections[c] = struct{}{} }) {
		_ = socket.Close()
		return
	}
	go func() {
		defer g.exit(func() { delete(g.connections, c) })
		c.serve()
	}()
}

// isCrowded reports whether there is no room even to tell another peer that there is none.
func (g *Gateway) isCrowded() bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	crowded := len(g.connections)-maxStrangers >= g.options.MaxConnections
	if crowded && time.Since(g.warnedAt) > time.Minute {
		g.warnedAt = time.Now()
		g.options.Logger.Warn("closing new sockets at once, since too many wait to log in (limits.max_connections)", "sockets", len(g.connections))
	}
	return crowded
}

// enter registers something that Close must stop and wait for, unless it is too late.
func (g *Gateway) enter(register func()) bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.isClosed() {
		return false
	}
	register()
	g.running.Add(1)
	return true
}

func (g *Gateway) exit(unregister func()) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	unregister()
	g.running.Done()
}

func (g *Gateway) isClosed() bool {
	select {
	case <-g.closed:
		return true
	default:
		return false
	}
}

// Close closes the connections, and returns when all their goroutines have ended.
// Sends that the engine already has are confirmed first, to peers that read.
func (g *Gateway) Close() {
	g.mutex.Lock()
	if !g.isClosed() {
		close(g.closed)
		for c := range g.connections {
			c.shutDown()
		}
	}
	g.mutex.Unlock()
	g.running.Wait()
}
