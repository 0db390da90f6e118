package client

import (
	"cmp"
	"context"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

// Connection is a connection to a broker, which its senders, receivers and transactions share.
type Connection struct {
	options Options
	socket  net.Conn
	wake    chan struct{} // tells the writer that there is output
	stopped chan struct{} // closed with the socket
	running sync.WaitGroup
	blocks  sync.Pool

	coordinating turn
	coordinator  *Sender

	// The mutex guards the protocol's state, and that of every link and delivery.
	mutex    sync.Mutex
	protocol *amqp.Conn
	changed  signal
	links    map[*link]struct{}
	opened   bool
	closing  bool
	ended    bool
	failure  error // why it ended, unless the broker answered Close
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
	c.protocol.Close(nil)
	return cmp.Or(c.await(ctx, &c.changed, func() bool { return c.ended }), c.failure)
}

func (c *Connection) shutDown() {
	_ = c.socket.Close()
	c.running.Wait()
}

// unlock releases the mutex, and wakes the writer if the holder left it work.
func (c *Connection) unlock() {
	if c.protocol.Pending() || c.protocol.Done() {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
	c.mutex.Unlock()
}

// read never waits for the application, so that a slow receiver holds up no other link.
func (c *Connection) read() {
	var input amqp.ReadBuffer
	defer input.Free()
	for {
		count, err := c.socket.Read(input.Space())
		c.mutex.Lock()
		input.Feed(c.protocol, count)
		if err != nil {
			c.protocol.Abort(err)
		}
		c.unlock()
		if err != nil {
			return
		}
	}
}

func (c *Connection) write() {
	var output amqp.Output
	var unwritten net.Buffers
	for {
		c.mutex.Lock()
		c.protocol.Output(&output)
		more, done := c.protocol.Pending(), c.protocol.Done()
		c.mutex.Unlock()
		unwritten = output.Vectors()
		_, err := transport.WriteBuffers(c.socket, &unwritten)
		output.Release()
		if err != nil || done {
			break
		}
		if !more {
			<-c.wake
		}
	}
	// After a failed write the broker's reason may still be unread, so the reader gets a moment to find it.
	_ = c.socket.SetReadDeadline(time.Now().Add(lingering))
	c.mutex.Lock()
	_ = c.await(context.Background(), &c.changed, func() bool { return c.ended })
	c.mutex.Unlock()
	_ = c.socket.Close()
	close(c.stopped)
}

// lingering is how long a connection that is ending waits for its socket.
const lingering = time.Second

func (c *Connection) tick() {
	c.mutex.Lock()
	ticker := time.NewTicker(c.protocol.TickInterval())
	c.mutex.Unlock()
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			c.mutex.Lock()
			c.protocol.Tick(now)
			c.unlock()
		case <-c.stopped:
			return
		}
	}
}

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
