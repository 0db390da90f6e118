package client

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"sync"

	"github.com/towline-mq/towline/internal/amqp"
)

// Connection is a connection to a broker, which its senders, receivers and transactions share.
type Connection struct {
	options Options
	given   []*url.URL
	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	blocks  sync.Pool
	// credentials belong to whoever connects: Dial, and then one failover at a time.
	credentials map[login]*amqp.Credentials

	coordinating turn
	coordinator  *Sender

	// The mutex guards the protocol's state, and that of every link and delivery.
	mutex      sync.Mutex
	carrier    *carrier
	advertised []*url.URL
	changed    signal
	links      map[*link]struct{}
	// established is set once Dial has a broker, and away while the connection fails over.
	established, away  bool
	closing, closeSent bool
	ended              bool
	failure            error // why it ended, unless the broker answered Close
}

// Close waits for the outcomes of pending sends, and then for the broker's
// answer, which means that every acknowledgement is stored. Unsettled messages
// return to their queues, and open transactions roll back. If ctx ends first,
// the connection is dropped.
func (c *Connection) Close(ctx context.Context) error {
	defer c.shutDown()
	c.mutex.Lock()
	defer c.unlock()
	c.closing = true
	links := slices.Collect(maps.Keys(c.links))
	for _, link := range links {
		link.beginClosing()
	}
	for _, link := range links {
		if err := link.flush(ctx); err != nil {
			return err
		}
	}
	if c.closeSent = true; c.away {
		return ErrFailedOver
	}
	c.carrier.protocol.Close(nil)
	return cmp.Or(c.await(ctx, &c.changed, func() bool { return c.ended }), c.failure)
}

func (c *Connection) shutDown() {
	c.end()
	c.mutex.Lock()
	last := c.carrier
	c.mutex.Unlock()
	if last != nil {
		_ = last.socket.Close()
	}
	c.running.Wait()
}

func (c *Connection) unlock() { c.carrier.unlock() }

// signal wakes those who await a change. It costs nothing while there are none.
type signal struct{ waiters chan struct{} }

func (s *signal) notify() {
	if s.waiters != nil {
		close(s.waiters)
		s.waiters = nil
	}
}

// await returns once ready is true or ctx ends. The caller holds the mutex,
// which is released meanwhile.
func (c *Connection) await(ctx context.Context, changed *signal, ready func() bool) error {
	for !ready() {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if changed.waiters == nil {
			changed.waiters = make(chan struct{})
		}
		waiters := changed.waiters
		c.unlock()
		select {
		case <-waiters:
		case <-ctx.Done():
		}
		c.mutex.Lock()
	}
	return nil
}

// turn is a lock whose wait a context can end.
type turn chan struct{}

func (t turn) take(ctx context.Context) error {
	if ctx.Err() == nil {
		select {
		case t <- struct{}{}:
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (t turn) give() { <-t }
