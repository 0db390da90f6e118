// Package gateway does what any client needs, whatever its protocol: logins, permissions, limits, uploads,
// deliveries and transactions. It knows no wire format but the stored one, and no socket.
//
// A Client stands between three parts. Its Carrier moves bytes, on a reader and a writer. Its Conn is a
// protocol's front end, which turns those bytes into calls of the Client and back. The core takes the
// Client's commands in batches, and posts events to its mailbox.
//
// The reader turns each read into one batch, and submits it on its own goroutine. The writer works in
// rounds: it takes the events, reads the bodies, and makes one write.
//
// Locks are taken in the order: a client's submitting, then either its mutex or the core's lock but never
// both. The mutex guards the front end too, so that needs no lock of its own. No I/O happens under it.
package gateway

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// Options configures a Gateway. A zero size takes its default, and a zero timeout is none.
type Options struct {
	Core   *core.Core
	Logger *slog.Logger
	// Authority checks logins; without one, everyone may do everything.
	Authority *auth.Authority
	// Member says that the core leads a cluster, so that clients may go on elsewhere after Close.
	Member         bool
	MaxConnections int

	MaxMessageSize, LargeMessageSize, MaxHeaderSize int64
	IdleTimeout, UploadTimeout                      time.Duration
}

// Gateway is the clients of one core.
type Gateway struct {
	options Options
	tag     broker.Tag

	mutex   sync.Mutex
	clients map[*Client]struct{}
	closed  chan struct{}
	running sync.WaitGroup

	// seats counts the clients that have logged in, and lobby those that may put that off.
	seats, lobby atomic.Int64
	// frameRoom sums the clients' claims for long frames before their logins.
	frameRoom  atomic.Int64
	instances  instances
	roster     roster
	locks      locks
	lastID     atomic.Uint64
	checkers   checkers
	requesters requesters
	partials   partials
	// compiling is the memory of the selectors that are on their way to the core.
	compiling atomic.Int64
	incoming  *incoming
	// busyWriters orders the writers that have much to do.
	busyWriters turnstile
	longHeads   longHeads
	// syncing has a token for each large message's file that is being synced.
	syncing chan struct{}
	// converting has one for each that is being converted.
	converting chan struct{}
}

// New returns a gateway with no client.
func New(options Options) *Gateway {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	options.MaxMessageSize = cmp.Or(options.MaxMessageSize, 64<<30)
	options.LargeMessageSize = cmp.Or(options.LargeMessageSize, 100<<10)
	options.MaxHeaderSize = cmp.Or(options.MaxHeaderSize, 256<<10)
	options.MaxConnections = cmp.Or(options.MaxConnections, 10_000)
	if options.Authority == nil {
		options.Authority = auth.NewAuthority(auth.Rules{Anonymous: auth.Everyone()}, options.Logger)
	}
	g := &Gateway{options: options, tag: options.Core.Tag(), clients: map[*Client]struct{}{}, closed: make(chan struct{})}
	g.incoming = newIncoming(options.Core.Memory())
	g.busyWriters = newTurnstile()
	g.longHeads.limit = options.Core.Memory().Limit / longHeadsDivisor
	g.syncing = make(chan struct{}, maxSyncing)
	g.converting = make(chan struct{}, maxConverting)
	g.locks.memory = options.Core.Memory()
	if options.Member {
		g.locks.unknownUntil = time.Now().Add(lockTrust)
	}
	g.lastID.Store(firstClientID())
	return g
}

// MaxConnections returns how many clients may be logged in.
func (g *Gateway) MaxConnections() int { return g.options.MaxConnections }

// IdleTimeout returns how long a peer may be silent, or read nothing. 0 is for ever.
func (g *Gateway) IdleTimeout() time.Duration { return g.options.IdleTimeout }

// HandshakeTimeout returns how long a new peer has to log in or to connect.
func (g *Gateway) HandshakeTimeout() time.Duration {
	return min(cmp.Or(g.options.IdleTimeout, HandshakeTimeout), HandshakeTimeout)
}

// Admit adds a client with the front end that accept makes, and returns nil once the gateway is closed.
// The carrier must call Run and then Finish.
func (g *Gateway) Admit(peer Peer, carrier Carrier, accept func(*Client) Conn) *Client {
	c := newClient(g, peer, carrier)
	c.Locked(func() { c.conn = accept(c) })
	if !g.enter(func() { g.clients[c] = struct{}{} }) {
		c.login.cancel()
		return nil
	}
	return c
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

func (g *Gateway) snapshot() []*Client {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Collect(maps.Keys(g.clients))
}

// Close ends the clients, and returns when each has finished. Sends that the core already has are
// confirmed first, to peers that read.
func (g *Gateway) Close() {
	g.mutex.Lock()
	if !g.isClosed() {
		close(g.closed)
		for c := range g.clients {
			c.Locked(func() { c.Expel(g.options.errStopping()) })
		}
	}
	g.mutex.Unlock()
	g.running.Wait()
	g.locks.close()
}

func (o *Options) errStopping() *broker.Error {
	if o.Member {
		return broker.Refuse(broker.Forced, "the cluster's leader is changing")
	}
	return broker.Refuse(broker.Forced, "the broker is stopping")
}
