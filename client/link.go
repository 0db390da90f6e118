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
	answer     *amqp.Attach // the broker's, once it has accepted the link
	changed    signal
	closing    bool
	ended      bool
	failure    error // why it ended, unless the broker answered Close
}

// role is a sender's or a receiver's part in a link's events.
type role interface {
	onFlow()
	onTransfer(piece *amqp.Incoming)
	onDisposition(update *amqp.Update)
	onEnd()
	// unfinished reports whether closing now would lose work that the application has handed over.
	unfinished() bool
}

func (l *link) attach(ctx context.Context, attach amqp.Attach, durable bool) error {
	c := l.connection
	c.mutex.Lock()
	defer c.unlock()
	if c.closing || c.ended {
		return cmp.Or(c.failure, ErrClosed)
	}
	session, err := c.protocol.Begin()
	if err != nil {
		return fmt.Errorf("cannot begin a session: %s", err.Error())
	}
	attach.Name = cmp.Or(attach.Name, rand.Text())
	if l.wire, err = session.Attach(attach); err != nil {
		session.End(nil)
		return fmt.Errorf("cannot attach: %s", err.Error())
	}
	l.wire.Context, c.links[l] = l, struct{}{}
	if err := l.await(ctx, func() bool { return l.answer != nil }); err != nil {
		l.closing = true
		l.wire.Detach(!durable, nil)
		return err
	}
	return nil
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
	err := l.connection.await(ctx, &l.changed, func() bool { return l.err() != nil || ready() })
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
	err := l.flush(ctx)
	l.wire.Detach(permanent, nil)
	return cmp.Or(err, c.await(ctx, &l.changed, func() bool { return l.ended }), l.failure)
}
