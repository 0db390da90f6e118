package gateway

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/core"
)

// Client is one connection, as its front end and its carrier see it.
//
// The carrier calls Start, Read, Tick, Run and Finish, which take the mutex, and anyone may call
// Guard and Locked. All other methods, and those of its producers, consumers and transactions, are for the
// front end, and need the mutex held.
type Client struct {
	gateway *Gateway
	options *Options
	id      uint64
	peer    Peer
	carrier Carrier
	conn    Conn
	mailbox *core.Mailbox
	account *budget.Account
	// workers finish and delete the files of large messages.
	workers  sync.WaitGroup
	finished chan struct{}

	mutex    sync.Mutex
	login    login
	life     life
	commands commands
	links    links
	retired  retired
	compiler compiler
	reader   reader
	intake   intake
	outbox   outbox
	network  network
	charged  charged
	// pulls and memberships are nil until the client reads by offset.
	pulls       *pulls
	memberships map[*Membership]struct{}

	input  input
	writer writer
}

func newClient(g *Gateway, peer Peer, carrier Carrier) *Client {
	c := &Client{
		gateway: g, options: &g.options, id: g.lastID.Add(1), peer: peer, carrier: carrier,
		mailbox: core.NewMailbox(), account: g.options.Core.Memory().Open(), finished: make(chan struct{}), links: newLinks(),
	}
	c.login.context, c.login.cancel = context.WithCancel(context.Background())
	c.commands.client = core.ClientID(c.id)
	c.reader.resumed.L = &c.mutex
	c.intake.client = c
	c.intake.finishing = make(chan struct{}, maxFinishing)
	c.outbox.client = c
	c.compiler = compiler{memory: g.options.Core.Memory(), account: c.account, all: &g.compiling}
	c.outbox.holdings.account = c.account
	return c
}

// ID is not reused, by this gateway or another.
func (c *Client) ID() uint64 { return c.id }

// Peer describes the other end.
func (c *Client) Peer() Peer { return c.peer }

// Logger returns the broker's log.
func (c *Client) Logger() *slog.Logger { return c.options.Logger }

// MaxMessageSize returns the size of the largest message that the broker takes.
func (c *Client) MaxMessageSize() int64 { return c.options.MaxMessageSize }

// MaxHeaderSize returns how much of a message may be headers and properties.
func (c *Client) MaxHeaderSize() int64 { return c.options.MaxHeaderSize }

// RefuseMessageSize and RefuseHeaderSize return the refusals for those two limits.
func (c *Client) RefuseMessageSize() *broker.Error { return c.options.errMessageSize() }

func (c *Client) RefuseHeaderSize() *broker.Error { return c.options.errHeaderSize() }

// LargeMessageSize returns the size above which a message is not held in memory.
func (c *Client) LargeMessageSize() int64 { return c.options.LargeMessageSize }

// IdleTimeout returns how long a peer may be silent, or read nothing. 0 is for ever.
func (c *Client) IdleTimeout() time.Duration { return c.options.IdleTimeout }

// Locked runs a function under the mutex, for a caller that does not hold it.
func (c *Client) Locked(function func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	function()
}

func (c *Client) unlocked(function func()) {
	c.mutex.Unlock()
	defer c.mutex.Lock()
	function()
}

// After runs a function under the mutex after a delay, unless the client is leaving by then.
func (c *Client) After(delay time.Duration, function func()) *time.Timer {
	due := func() {
		if !c.life.leaving {
			function()
			c.mailbox.Ring()
		}
	}
	return time.AfterFunc(delay, func() { c.Guard(func() { c.Locked(due) }) })
}

var errPanic = errors.New("the broker failed")

// Guard runs a part of the client without the mutex, and ends the client if that panics.
func (c *Client) Guard(part func()) (returned bool) {
	defer func() {
		if cause := recover(); cause != nil {
			c.survive(cause)
		}
	}()
	part()
	return true
}

func (c *Client) survive(cause any) {
	if _, fatal := cause.(corePanic); fatal {
		panic(cause)
	}
	c.options.Logger.Error("dropped a connection for a fault in the broker", "peer", c.peer.Address, "panic", cause, "stack", string(debug.Stack()))
	c.carrier.Drop()
	// The front end's state may be too broken even to abort.
	defer func() { _ = recover() }()
	c.Locked(func() {
		c.leave(core.Interrupted, nil)
		c.conn.Abort(errPanic)
	})
}
