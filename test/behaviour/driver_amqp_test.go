package behaviour

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

var amqpProtocol = protocol{name: "amqp", dial: dialAMQP}

// dialAMQP prefers go-amqp, which others wrote. That has no transactions, cannot tell where a browser ends,
// and may reuse the handle of a link that the broker has just ended before it has answered.
func dialAMQP(t testing.TB, broker *Broker, as login, needs []feature) (connection, error) {
	if slices.Contains(needs, transactions) || slices.Contains(needs, browsers) || slices.Contains(needs, earlyDetaches) {
		return dialGoClient(t, broker, as)
	}
	options := &amqp.ConnOptions{ContainerID: as.clientID, SASLType: amqp.SASLTypeAnonymous()}
	if as.user != "" {
		options.SASLType = amqp.SASLTypePlain(as.user, as.password)
	}
	connected, err := TryConnect(t, broker.Address, options)
	return &amqpConnection{t: t, peer: connected, senders: map[destination]*Sender{}}, err
}

func amqpAddress(d destination) string { return d.spell("queue://", "topic://") }

type amqpConnection struct {
	t       testing.TB
	peer    *Peer
	senders map[destination]*Sender
}

func (c *amqpConnection) send(to destination, m message) error {
	if c.senders[to] == nil {
		sender, err := c.peer.TrySender(amqpAddress(to), nil)
		if err != nil {
			return err
		}
		c.senders[to] = sender
	}
	return c.senders[to].TrySend(toAMQP(m))
}

func (c *amqpConnection) subscribe(from destination, options subscribeOptions) (subscription, error) {
	settings := []ReceiverOption{Prefetch(int32(options.prefetch))}
	if options.selector != "" {
		settings = append(settings, Selector(options.selector))
	}
	if options.priority != 0 {
		settings = append(settings, func(o *amqp.ReceiverOptions) { o.Properties = map[string]any{"priority": options.priority} })
	}
	if options.durable != "" {
		settings = append(settings, func(o *amqp.ReceiverOptions) {
			o.Name = options.durable
			o.SourceDurability = amqp.DurabilityUnsettledState
			o.SourceExpiryPolicy = amqp.ExpiryPolicyNever
		})
	}
	receiver, err := c.peer.TryReceiver(amqpAddress(from), settings...)
	return amqpSubscription{c.t, receiver.Link}, err
}

func (c *amqpConnection) temporaryQueue() (destination, subscription, error) {
	receiver, err := c.peer.TryReceiver("", func(o *amqp.ReceiverOptions) { o.DynamicAddress = true })
	if err != nil {
		return destination{}, nil, err
	}
	return destination{name: receiver.Link.Address()}, amqpSubscription{c.t, receiver.Link}, nil
}

var errUndeclared = errors.New("the scenario does not say that it needs transactions")

func (c *amqpConnection) begin() error    { return errUndeclared }
func (c *amqpConnection) commit() error   { return errUndeclared }
func (c *amqpConnection) rollback() error { return errUndeclared }

func (c *amqpConnection) close() error {
	return errors.Join(c.peer.Session.Close(Context(c.t)), c.peer.Conn.Close())
}

func (c *amqpConnection) drop() { c.peer.Crash() }

type amqpSubscription struct {
	t    testing.TB
	link *amqp.Receiver
}

func (s amqpSubscription) receive() (delivery, error) {
	received, err := s.link.Receive(Context(s.t), nil)
	if err != nil {
		return delivery{}, err
	}
	return delivery{
		message:     fromAMQP(received),
		redelivered: received.Header != nil && received.Header.DeliveryCount > 0,
		acknowledge: func() error { return s.link.AcceptMessage(context.Background(), received) },
		fail: func() error {
			return s.link.ModifyMessage(context.Background(), received, &amqp.ModifyMessageOptions{DeliveryFailed: true})
		},
	}, nil
}

func (s amqpSubscription) unsubscribe() error { return s.link.Close(Context(s.t)) }

func toAMQP(m message) *amqp.Message {
	converted := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: m.persistent, Priority: uint8(m.priority)},
		Properties: &amqp.MessageProperties{
			Subject:            optional(m.label),
			AbsoluteExpiryTime: optional(m.expires),
			ReplyTo:            optional(amqpAddress(m.replyTo)),
			ContentType:        optional(m.contentType),
			GroupID:            optional(m.group),
		},
		ApplicationProperties: m.properties,
	}
	if data, isBytes := m.body.([]byte); isBytes {
		converted.Data = [][]byte{data}
	} else {
		converted.Value = m.body
	}
	if m.correlationID != "" {
		converted.Properties.CorrelationID = m.correlationID
	}
	if m.delay > 0 {
		Delay(m.delay)(converted)
	}
	if m.closesGroup {
		ClosesGroup(converted)
	}
	return converted
}

func fromAMQP(received *amqp.Message) message {
	properties := valueOf(received.Properties)
	m := message{
		label:       valueOf(properties.Subject),
		body:        received.Value,
		priority:    defaultPriority,
		expires:     valueOf(properties.AbsoluteExpiryTime),
		replyTo:     destination{name: valueOf(properties.ReplyTo)},
		contentType: valueOf(properties.ContentType),
		group:       valueOf(properties.GroupID),
	}
	m.correlationID, _ = properties.CorrelationID.(string)
	if received.Data != nil {
		m.body = slices.Concat(received.Data...)
	}
	if len(received.ApplicationProperties) > 0 {
		m.properties = received.ApplicationProperties
	}
	if received.Header != nil {
		m.persistent = received.Header.Durable
		m.priority = int(received.Header.Priority)
	}
	return m
}

// optional and valueOf convert between zero values and go-amqp's absent fields.
func optional[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}

func valueOf[T any](field *T) (value T) {
	if field != nil {
		value = *field
	}
	return value
}
