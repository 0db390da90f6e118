package load

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

// role is a producer or a consumer. Its methods run under the connection's mutex.
type role interface {
	amqp.Handler
	attach(session *amqp.Session) error
	// advance accounts for what the last read brought, and queues what can go out now.
	advance()
}

// connection drives one role. It has no writer of its own: whoever changes the state writes, which spares a small
// batch the hand-over to another goroutine.
type connection struct {
	amqp.NopHandler
	run    *run
	name   string
	socket net.Conn
	role   role

	mutex   sync.Mutex
	conn    *amqp.Conn
	output  amqp.Output
	writing bool
	closing bool
	readAt  time.Duration // when the bytes being handled came
}

// open connects, and serves the role until the connection or the run ends.
func (c *connection) open(ctx context.Context, to endpoint, r role) (err error) {
	dialer := net.Dialer{Timeout: c.run.Stall}
	c.socket, err = dialer.DialContext(ctx, "tcp", to.address)
	if err != nil {
		return fmt.Errorf("cannot connect to the broker: %w", err)
	}
	c.role = r
	c.conn = amqp.NewClient(amqp.Config{
		ContainerID: fmt.Sprintf("towline-bench-%08x %s", c.run.id, c.name),
		Mechanisms:  to.mechanisms(),
		HandleMax:   maxSubscriptions,
		MaxLinks:    maxSubscriptions,
		// All attaches are queued at once.
		MaxControlSize: amqp.DefaultMaxControlSize + c.run.Subscriptions*(len(c.run.source())+512),
	}, r)
	if err := c.conn.Open(amqp.Open{}); err != nil {
		return errors.Join(err, c.socket.Close())
	}
	c.run.workers.Go(c.read)
	c.run.workers.Go(func() { c.tick(ctx) })
	return nil
}

func (c *connection) read() {
	var input transport.ReadBuffer
	defer input.Free()
	c.do(func() {})
	for {
		count, err := c.socket.Read(input.Space())
		c.mutex.Lock()
		c.readAt = c.run.clock()
		input.Feed(c.conn, count)
		if err != nil {
			c.conn.Abort(err)
		}
		c.flush()
		c.mutex.Unlock()
		if err != nil {
			return
		}
	}
}

// tick keeps up the heartbeats, and closes the socket when the run ends.
func (c *connection) tick(ctx context.Context) {
	context.AfterFunc(ctx, func() { _ = c.socket.Close() }) // also frees a write that blocks below
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			c.do(func() { c.conn.Tick(now) })
		case <-ctx.Done():
			return
		}
	}
}

// do makes a change under the mutex, and sends what follows from it.
func (c *connection) do(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
	c.flush()
}

// flush writes until nothing is pending, unless another goroutine is doing so. The reader reads nothing while it is
// here, which is safe because the broker can only owe it the confirmations of one window.
func (c *connection) flush() {
	c.role.advance()
	if c.writing {
		return
	}
	c.writing = true
	for c.conn.Pending() {
		c.conn.Output(&c.output)
		c.mutex.Unlock()
		_, err := c.output.WriteTo(c.socket)
		c.output.Release()
		c.mutex.Lock()
		if err != nil {
			return // for good: the reader finds the broker's reason, if it gave one, and then the end
		}
		c.role.advance()
	}
	c.writing = false
}

func (c *connection) close() {
	c.do(func() {
		c.closing = true
		c.conn.Close(nil)
	})
}

func (c *connection) OnOpen(*amqp.Open) {
	if _, err := c.conn.Begin(); err != nil {
		c.run.fail(fmt.Errorf("%s: %w", c.name, err))
	}
}

func (c *connection) OnBegin(session *amqp.Session, _ *amqp.Begin) {
	if err := c.role.attach(session); err != nil {
		c.run.fail(fmt.Errorf("%s: %w", c.name, err))
	}
}

func (c *connection) OnAttach(_ *amqp.Link, attach *amqp.Attach) {
	if !attach.Refused() {
		c.run.update(func(t *tally) { t.attached++ })
	}
}

func (c *connection) OnDetach(_ *amqp.Link, ending amqp.Ending) { c.ended(ending) }

func (c *connection) OnEnd(_ *amqp.Session, ending amqp.Ending) { c.ended(ending) }

func (c *connection) OnClose(ending amqp.Ending) {
	c.ended(ending)
	c.run.update(func(t *tally) { t.closed++ })
}

func (c *connection) ended(ending amqp.Ending) {
	switch {
	case ending.Error != nil:
		c.run.fail(fmt.Errorf("%s: %w", c.name, ending.Error))
	case !c.closing:
		c.run.fail(fmt.Errorf("%s: the broker ended the link and gave no reason", c.name))
	}
}
