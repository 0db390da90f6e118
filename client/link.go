package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"

	"github.com/towline-mq/towline/internal/amqp"
)

// link is what senders and receivers have in common. Each has a session to
// itself, so that a closed window stops that link alone.
type link struct {
	connection *Connection
	role       role
	wire       *amqp.Link
	asked      amqp.Attach
	answer     *amqp.Attach // the first broker's, once it has accepted the link
	changed    signal
	// A resumable link is suspended from the loss of one broker until the next has
	// accepted it. Each loss starts a new epoch.
	resumable, suspended bool
	epoch                int

	closing bool
	ended   bool
	failure error // why it ended, unless the broker answered Close
}

// role is a sender's or a receiver's part in a link's events.
type role interface {
	onFlow()
	onTransfer(piece *amqp.Incoming)
	onDisposition(update *amqp.Update)
	onSuspend()
	onEnd()
	// unfinished reports whether closing now would lose work that the application has handed over.
	unfinished() bool
}

func (l *link) attach(ctx context.Context, attach amqp.Attach, durable bool) error {
	c := l.connection
	c.mutex.Lock()
	defer c.unlock()
	if err := c.await(ctx, &c.changed, func() bool { return !c.away }); err != nil {
		return err
	}
	if c.closing || c.ended {
		return cmp.Or(c.failure, ErrClosed)
	}
	l.asked, l.asked.Name = attach, cmp.Or(attach.Name, rand.Text())
	if err := l.request(); err != nil {
		return err
	}
	if err := l.await(ctx, func() bool { return l.answer != nil }); err != nil {
		l.closing = true
		l.detach(!durable)
		return err
	}
	return nil
}

func (l *link) request() error {
	session, err := l.connection.carrier.protocol.Begin()
	if err != nil {
		return fmt.Errorf("cannot begin a session: %s", err.Error())
	}
	wire, err := session.Attach(l.asked)
	if err != nil {
		session.End(nil)
		return fmt.Errorf("cannot attach: %s", err.Error())
	}
	l.wire, wire.Context, l.connection.links[l] = wire, l, struct{}{}
	return nil
}

func (l *link) detach(permanent bool) {
	if l.resumable = false; l.connection.away && !l.ended {
		l.end(ErrFailedOver)
	}
	l.wire.Detach(permanent, nil)
}

func (l *link) suspend() {
	l.suspended = true
	l.epoch++
	l.role.onSuspend()
	l.changed.notify()
}

func (l *link) end(failure error) {
	l.ended, l.suspended, l.failure = true, false, failure
	delete(l.connection.links, l)
	l.role.onEnd()
	l.changed.notify()
}

// err returns why the link takes no more work, if it does not.
func (l *link) err() error {
	if l.closing || l.ended {
		return cmp.Or(l.failure, ErrClosed)
	}
	return nil
}

// await returns nil once ready is true, or an error if the link or ctx ends first.
func (l *link) await(ctx context.Context, ready func() bool) error {
	err := l.connection.await(ctx, &l.changed, func() bool { return l.err() != nil || (!l.suspended && ready()) })
	return cmp.Or(err, l.err())
}

func (l *link) beginClosing() {
	l.closing = true
	l.changed.notify()
}

func (l *link) flush(ctx context.Context) error {
	return l.connection.await(ctx, &l.changed, func() bool { return l.ended || !l.role.unfinished() })
}

// close detaches and waits for the broker's answer. Only a permanent detach
// ends a durable subscription.
func (l *link) close(ctx context.Context, permanent bool) error {
	c := l.connection
	c.mutex.Lock()
	defer c.unlock()
	l.beginClosing()
	err := c.await(ctx, &l.changed, func() bool { return l.ended || (!l.suspended && !l.role.unfinished()) })
	l.detach(permanent)
	return cmp.Or(err, c.await(ctx, &l.changed, func() bool { return l.ended }), l.failure)
}
