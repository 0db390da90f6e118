package gateway

import (
	"context"
	"errors"
	"math"
	"net"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/transport"
)

// connection is one client. Its mutex guards every field, and its links', unless a comment says otherwise.
type connection struct {
	amqp.NopHandler

	gateway  *Gateway
	options  *Options
	id       uint64
	socket   net.Conn
	peer     auth.Peer
	accepted time.Time
	mailbox  mailbox
	writer   writer
	// workers finish and delete the files of large messages.
	workers   sync.WaitGroup
	finishing chan struct{}
	ended     chan struct{}
	// listening is set while the reader waits for the peer. Any other silence is the broker's doing.
	listening atomic.Bool
	// user is nil before the login. It is set under the mutex, and read under either lock.
	user atomic.Pointer[auth.User]

	mutex         sync.Mutex
	wire          *amqp.Conn
	containerID   string
	product       string // as the peer's open names it
	cancelLogin   context.CancelFunc
	loginFailed   bool
	authenticated bool
	seated        bool // it counts against the limit of connections
	opened        bool
	ticker        *time.Timer
	batch         *batch
	view          message.View
	now           time.Time // of the read that is being parsed
	addresses     map[string]relayAddress

	sessions        uint64
	openSessions    int
	permits         map[*amqp.Link]permit // of every link
	links           map[linkName]stealable
	faulty          []endpoint
	filterMemory    int
	transactions    map[uint64]*transaction
	lastTransaction uint64
	// forwarder is nil unless the peer is a broker.
	forwarder *forwarder

	arriving     map[*producer]struct{}
	arrivingSize int
	trickledAt   time.Time // of the last read that only added to an unfinished frame
	fileWork     []fileWork
	spool        spool
	deferred     []deferral
	deferredSize int
	unseenDrains int
	// resumed is signalled when a paused reader may go on.
	resumed sync.Cond

	// busy has the consumers with deliveries that are not yet in an Output.
	busy       []*consumer
	wakeWriter bool

	// Once it is leaving, input is discarded. The writer then disconnects it from the engine, and says
	// goodbye when that is stored.
	leaving      bool
	departure    engine.Departure
	closeError   *amqp.Error
	disconnected bool
	dismissed    bool
	killer       *time.Timer

	// Guarded by submitting.
	submitting sync.Mutex
	running    *batch
	runBatch   func(*engine.Engine)
	connect    func(*engine.Engine)

	// Guarded by the engine's lock.
	client *engine.Client
	claims map[subscriberName]struct{}
}

func newConnection(g *Gateway, socket net.Conn) *connection {
	c := &connection{
		id: g.lastID.Add(1), gateway: g, options: &g.options, socket: socket, accepted: time.Now(),
		finishing: make(chan struct{}, maxFinishing), ended: make(chan struct{}),
		links: map[linkName]stealable{}, transactions: map[uint64]*transaction{},
		arriving: map[*producer]struct{}{}, claims: map[subscriberName]struct{}{},
	}
	c.permits, c.peer = map[*amqp.Link]permit{}, peerOf(socket)
	var login context.Context
	login, c.cancelLogin = context.WithCancel(context.Background())
	c.mailbox.bell = make(chan struct{}, 1)
	c.writer.connection, c.resumed.L, c.runBatch = c, &c.mutex, c.run
	c.wire = amqp.NewServer(amqp.Config{
		ContainerID: g.options.Name, Mechanisms: c.mechanisms(login), MaxLinks: g.options.MaxLinks, MaxLinksKey: "limits.max_links",
		RequireSASL: g.options.Authority.Anonymous() == nil,
		// Spare channels let a session too many be refused without ending the connection.
		ChannelMax:  uint16(min(g.options.MaxSessions+256, math.MaxUint16)),
		IdleTimeout: g.options.IdleTimeout, OpenTimeout: openTimeout, MaxFrameSize: maxFrameSize,
	}, c)
	return c
}

func peerOf(socket net.Conn) auth.Peer {
	origin := transport.OriginOf(socket)
	return auth.Peer{Address: origin.Address, Transport: origin.Scheme, Certificate: origin.Certificate}
}

func (c *connection) locked(function func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	function()
}

// serve is the writer's goroutine, and outlives all others of the connection.
func (c *connection) serve() {
	defer close(c.ended)
	c.locked(func() {
		c.wire.Tick(c.accepted)
		c.ticker = time.AfterFunc(c.tickInterval(), func() { c.guard(c.tick) })
	})
	var reader sync.WaitGroup
	reader.Go(func() { c.guard(c.read) })
	// After a panic the connection is aborted, and a second run only takes it out of the engine.
	if !c.guard(c.writer.run) {
		c.guard(c.writer.run)
	}

	// Closing a socket with unread input resets it, which can cost the peer the last frames.
	if socket, ok := c.socket.(interface{ CloseWrite() error }); !ok || socket.CloseWrite() != nil {
		_ = c.socket.Close()
	}
	c.locked(c.closeSoon)
	reader.Wait()
	_ = c.socket.Close()
	c.workers.Wait()
	c.guard(c.writer.finish)
	c.workers.Wait()
	c.locked(func() {
		c.ticker.Stop()
		c.killer.Stop()
	})
}

var errPanic = errors.New("the broker failed")

// guard runs a part of the connection, and ends the connection if that panics.
func (c *connection) guard(part func()) (returned bool) {
	defer func() {
		cause := recover()
		if _, fatal := cause.(enginePanic); fatal {
			panic(cause)
		} else if cause == nil {
			return
		}
		c.options.Logger.Error("dropped a connection for a fault in the broker",
			"peer", c.socket.RemoteAddr(), "panic", cause, "stack", string(debug.Stack()))
		_ = c.socket.Close()
		// The protocol's state may be too broken even to abort.
		defer func() { _ = recover() }()
		c.locked(func() {
			c.leave(engine.Interrupted, nil)
			c.wire.Abort(errPanic)
		})
	}()
	part()
	return true
}

// leave starts the end of the connection. The first call decides how it ends.
func (c *connection) leave(how engine.Departure, cause *amqp.Error) {
	if c.leaving {
		return
	}
	if c.forwarder != nil {
		how = engine.Orderly // no application has seen a lane's messages, so none is to blame
	}
	c.leaving, c.departure, c.closeError = true, how, cause
	c.cancelLogin()
	c.giveUpSeat()
	c.resumed.Signal()
	c.mailbox.wake()
}

// closeSoon frees the reader and the writer from a peer that neither reads nor hangs up.
func (c *connection) closeSoon() {
	if c.killer == nil {
		c.killer = time.AfterFunc(closeGrace, func() { _ = c.socket.Close() })
	}
}

func (c *connection) shutDown() {
	reason := "the broker is stopping"
	if c.options.Alternatives != nil {
		reason = "the cluster's leader is changing"
	}
	c.locked(func() { c.expel(amqp.Errorf(amqp.ConditionConnectionForced, "%s", reason)) })
}

// expel ends the connection at the broker's wish.
func (c *connection) expel(cause *amqp.Error) {
	c.leave(engine.Interrupted, cause)
	c.closeSoon()
}

// disconnect gives back the deliveries that are still in the mailbox, so that they are not taken for lost.
func (c *connection) disconnect(e *engine.Engine, how engine.Departure) {
	c.mailbox.peek(func(event *engine.Event) {
		if to, ok := event.Link.(*consumer); ok && event.Kind == engine.Delivered {
			e.Settle(to.at, event.Delivery.Position, unseen())
		}
	})
	for name := range c.claims {
		delete(c.gateway.subscribers, name)
	}
	clear(c.claims)
	e.Disconnect(c.client, how)
}

func (c *connection) dismiss() {
	c.dismissed = true
	c.wire.Close(c.closeError)
}

func (c *connection) tickInterval() time.Duration {
	interval := c.wire.TickInterval()
	if !c.opened && !c.seated {
		interval = min(interval, handshakeTimeout/4)
	}
	if timeout := c.options.UploadTimeout; timeout > 0 {
		interval = min(interval, max(timeout/4, 10*time.Millisecond))
	}
	return interval
}

func (c *connection) tick() {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.leaving {
		return
	}
	now, listening := time.Now(), c.listening.Load()
	if !listening {
		c.wire.Touch()
	}
	c.wire.Tick(now)
	limit := handshakeTimeout
	if c.options.IdleTimeout > 0 {
		limit = min(limit, c.options.IdleTimeout)
	}
	if !c.opened && !c.seated && now.Sub(c.accepted) >= limit {
		c.leave(engine.Lost, amqp.Errorf(amqp.ConditionResourceLimitExceeded, "the peer neither authenticated nor opened within %v", limit))
		c.closeSoon()
	}
	for each := range c.arriving {
		each.checkProgress(now, listening)
	}
	_ = c.view.Reset(nil) // it points into a read buffer
	c.mailbox.trim()
	c.mailbox.wake()
	c.ticker.Reset(c.tickInterval())
}
