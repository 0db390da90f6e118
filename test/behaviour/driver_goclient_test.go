package behaviour

import (
	"context"
	"testing"
	"time"

	"github.com/towline-mq/towline/client"
	. "github.com/towline-mq/towline/test/harness"
)

// goConnection is AMQP through Towline's own client. Its prefetch bounds only what has not been received yet.
type goConnection struct {
	t           testing.TB
	connection  *client.Connection
	proxy       *Proxy // the client has no way to drop its socket unannounced
	senders     map[destination]*client.Sender
	transaction *client.Transaction
}

func dialGoClient(t testing.TB, broker *Broker, as login) (connection, error) {
	c := &goConnection{t: t, proxy: broker.Proxy(), senders: map[destination]*client.Sender{}}
	options := &client.Options{User: as.user, Password: as.password, ClientID: as.clientID, FailoverTimeout: -1}
	var err error
	c.connection, err = client.Dial(Context(t), c.proxy.Address, options)
	return c, err
}

func (c *goConnection) send(to destination, m message) error {
	ctx := Context(c.t)
	if c.senders[to] == nil {
		sender, err := c.connection.NewSender(ctx, amqpAddress(to))
		if err != nil {
			return err
		}
		c.senders[to] = sender
	}
	sender := c.senders[to]
	if c.transaction == nil {
		return sender.Send(ctx, toGoClient(m))
	}
	if err := c.transaction.Send(ctx, sender, toGoClient(m)); err != nil {
		return err
	}
	// Only closing the sender waits for the answer to a transacted send.
	delete(c.senders, to)
	return sender.Close(ctx)
}

func (c *goConnection) subscribe(from destination, options subscribeOptions) (subscription, error) {
	receiver, err := c.connection.NewReceiver(Context(c.t), amqpAddress(from), &client.ReceiverOptions{
		Selector: options.selector, Prefetch: options.prefetch, Subscription: options.durable, Browse: options.browse,
	})
	return goSubscription{c, receiver}, err
}

func (c *goConnection) temporaryQueue() (destination, subscription, error) {
	receiver, err := c.connection.NewTemporaryQueue(Context(c.t), nil)
	if err != nil {
		return destination{}, nil, err
	}
	return destination{name: receiver.Address()}, goSubscription{c, receiver}, nil
}

func (c *goConnection) begin() (err error) {
	c.transaction, err = c.connection.Begin(Context(c.t))
	return err
}

func (c *goConnection) commit() error   { return c.finish((*client.Transaction).Commit) }
func (c *goConnection) rollback() error { return c.finish((*client.Transaction).Rollback) }

func (c *goConnection) finish(end func(*client.Transaction, context.Context) error) error {
	transaction := c.transaction
	c.transaction = nil
	return end(transaction, Context(c.t))
}

func (c *goConnection) close() error { return c.connection.Close(Context(c.t)) }
func (c *goConnection) drop()        { c.proxy.Cut() }

type goSubscription struct {
	owner    *goConnection
	receiver *client.Receiver
}

func (s goSubscription) receive() (delivery, error) {
	received, err := s.receiver.Receive(Context(s.owner.t))
	if err != nil {
		return delivery{}, err
	}
	return delivery{
		message:     fromGoClient(received),
		redelivered: received.Count > 1,
		acknowledge: func() error {
			if s.owner.transaction != nil {
				return s.owner.transaction.Accept(received)
			}
			return received.Accept()
		},
		fail: func() error { return received.Modify(client.Modification{Failed: true}) },
	}, nil
}

func (s goSubscription) unsubscribe() error { return s.receiver.Unsubscribe(Context(s.owner.t)) }

func toGoClient(m message) *client.Message {
	converted := &client.Message{
		Subject: m.label, Body: m.body, Properties: m.properties, NonPersistent: !m.persistent, Priority: &m.priority,
		ReplyTo: amqpAddress(m.replyTo), ContentType: m.contentType, Group: m.group, Delay: m.delay,
	}
	if !m.expires.IsZero() {
		converted.TimeToLive = max(time.Until(m.expires), time.Millisecond)
	}
	if m.correlationID != "" {
		converted.CorrelationID = m.correlationID
	}
	if m.closesGroup {
		converted.GroupSequence = -1
	}
	return converted
}

func fromGoClient(received *client.Delivery) message {
	m := message{
		label: received.Subject, body: received.Body, persistent: !received.NonPersistent, priority: defaultPriority,
		expires: received.Expires, replyTo: destination{name: received.ReplyTo}, contentType: received.ContentType, group: received.Group,
	}
	m.correlationID, _ = received.CorrelationID.(string)
	if len(received.Properties) > 0 {
		m.properties = received.Properties
	}
	if received.Priority != nil {
		m.priority = *received.Priority
	}
	return m
}
