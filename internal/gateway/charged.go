package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

// What a client's state takes, in bytes. Tests compare these with the heap.
const (
	// sendSize is a send in a batch.
	sendSize = 400
	// finishingSize is the worker that syncs a large message's file.
	finishingSize = 8 << 10
	// assemblySize is an unfinished message without its bytes, and with its open file.
	assemblySize = 768
	// askSize is a request that waits for its answer.
	askSize = 256
	// addressSize is a checked address, without its text.
	addressSize = 128

	// These include their objects in the core and the engine, and leave out their names.
	producerSize    = 768
	consumerSize    = 1536
	transactionSize = 640

	// Go's maps do not shrink, so about this part of the most that a client has reserved stays in its tables.
	remnantDivisor = 8
	// ignoredPeak is the most that leaves no remnant worth counting.
	ignoredPeak = 64 << 10
	// maxOverdraft bounds what a client keeps of the sessions and links that it was refused.
	maxOverdraft = 256 << 10
)

// charged is what the gateway has put on a client's account for the state under its mutex. That state changes
// with each message, so it is counted in plain numbers, and charged once for each batch or round.
type charged struct {
	incoming, links, unsettled int

	// reserved is the part of links that was asked for, and peak the most that it has been.
	reserved, peak int
	overdraft      int
	closed         bool
}

// recount brings the account up to date.
func (c *Client) recount() {
	if c.charged.closed {
		return
	}
	in := &c.intake
	if in.gatheredCharge.Load() != int64(in.gathered) {
		in.gatheredCharge.Store(int64(in.gathered))
	}
	c.chargeIncoming(in.gathered + in.spool.size + in.deferredSize)
	c.recountLinks()
}

func (c *Client) recountLinks() {
	in, counted := &c.intake, &c.charged
	if counted.closed {
		return
	}
	remnant := max(counted.peak-ignoredPeak-counted.reserved, 0) / remnantDivisor
	frames, deliveries := c.conn.Kept()
	passing := len(in.receiving)*assemblySize + len(c.commands.asked)*askSize + in.addressesSize + frames
	c.chargeUnsettled(deliveries)
	c.chargeLinks(counted.reserved + counted.overdraft + remnant + passing)
}

func (c *Client) chargeIncoming(size int) {
	c.gateway.incoming.charge(c, size-c.charged.incoming)
	c.charged.incoming = size
}

func (c *Client) chargeLinks(size int) {
	c.account.Add(budget.Links, int64(size-c.charged.links))
	c.charged.links = size
}

func (c *Client) chargeUnsettled(size int) {
	c.account.Add(budget.Unsettled, int64(size-c.charged.unsettled))
	c.charged.unsettled = size
}

// closeAccount takes back the charges of a client that has finished.
func (c *Client) closeAccount() {
	c.chargeIncoming(0)
	c.chargeLinks(0)
	c.chargeUnsettled(0)
	c.charged.closed = true
}

var errNoRoomForLinks = broker.Refuse(broker.LimitExceeded,
	"the broker has no memory for more of this connection's sessions, producers, consumers or transactions (limits.memory)")

// Reserve counts what a front end keeps for a session, a link or the like, unless there is no room for it.
func (c *Client) Reserve(size int) *broker.Error {
	if !c.HasRoom(size) {
		return errNoRoomForLinks
	}
	c.reserve(size)
	return nil
}

// HasRoom reports whether Reserve would succeed.
func (c *Client) HasRoom(size int) bool {
	c.recountLinks()
	return c.account.Room(budget.Links) >= int64(size)
}

// reserve is for what is not refused.
func (c *Client) reserve(size int) {
	c.charged.reserved += size
	c.charged.peak = max(c.charged.peak, c.charged.reserved)
}

// Unreserve undoes Reserve. What is left when the client ends needs no call.
func (c *Client) Unreserve(size int) { c.charged.reserved -= size }

// Overdraw counts a change in what a front end keeps for the things that it has refused, until the peer
// answers. A client that goes on asking with no room left, and does not answer, is expelled.
func (c *Client) Overdraw(change int) {
	c.charged.overdraft += change
	if change > 0 && c.charged.overdraft > maxOverdraft && !c.life.leaving && !c.HasRoom(change) {
		c.LogFailure(errNoRoomForLinks, false)
		c.Expel(errNoRoomForLinks)
	}
}

// asksTooMuch reports whether the reader must wait for answers, since more requests have no room. Pulls do not
// count, since they may wait for long, and are refused instead.
func (c *Client) asksTooMuch() bool {
	return (len(c.commands.asked)-c.pulls.heldCount())*askSize > budget.Allowance && c.account.Room(budget.Links) == 0
}
