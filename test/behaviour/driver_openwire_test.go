package behaviour

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

var openWireProtocol = protocol{
	name: "openwire",
	lacks: map[feature]string{
		failingRollbacks: "the client replays what it rolls back, and gives up by its own policy",
		contentTypes:     "a message has a class instead",
	},
	dial: dialOpenWire,
}

func dialOpenWire(t testing.TB, broker *Broker, as login, _ []feature) (connection, error) {
	c := &openWireConnection{peer: DialOpenWire(t, broker.Address), producers: map[destination]WireProducer{}}
	if err := c.peer.TryNegotiate(nil); err != nil {
		return c, err
	}
	return c, c.peer.TryLogIn(openwire.ConnectionInfo{User: as.user, Password: as.password, ClientID: as.clientID})
}

// nativePrefixes spell the destinations that the driver has received or made.
var nativePrefixes = map[openwire.Type]string{
	openwire.TypeQueue: "queue://", openwire.TypeTopic: "topic://", openwire.TypeTemporaryQueue: "temp-queue://", openwire.TypeTemporaryTopic: "temp-topic://",
}

func toWireDestination(d destination) openwire.Destination {
	spelt := d.spell("queue://", "topic://")
	for kind, prefix := range nativePrefixes {
		if name, found := strings.CutPrefix(spelt, prefix); found {
			return openwire.Destination{Kind: kind, Name: name}
		}
	}
	return openwire.Destination{}
}

func fromWireDestination(d openwire.Destination) destination {
	return destination{name: nativePrefixes[d.Kind] + d.Name}
}

// openWireConnection acknowledges each message by itself, as the individual mode does, and waits for every response.
type openWireConnection struct {
	peer        *OpenWirePeer
	producers   map[destination]WireProducer
	transaction openwire.TransactionID
}

func (c *openWireConnection) send(to destination, m message) error {
	producer, known := c.producers[to]
	if !known {
		var err error
		producer, err = c.peer.TryProducer(openwire.ProducerInfo{Destination: toWireDestination(to)})
		if err != nil {
			return err
		}
		c.producers[to] = producer
	}
	sent := producer.Stamp(toOpenWire(m))
	sent.Transaction = c.transaction
	return c.peer.TryDo(sent)
}

func (c *openWireConnection) subscribe(from destination, options subscribeOptions) (subscription, error) {
	s := &openWireSubscription{owner: c}
	return s, s.open(openwire.ConsumerInfo{
		Destination: toWireDestination(from), Selector: options.selector, Prefetch: int32(options.prefetch),
		SubscriptionName: options.durable, Browser: options.browse, Priority: int8(options.priority),
	})
}

func (c *openWireConnection) temporaryQueue() (destination, subscription, error) {
	made := openwire.Destination{Kind: openwire.TypeTemporaryQueue, Name: fmt.Sprintf("%s:%d", c.peer.ID, c.peer.NextNumber())}
	if err := c.peer.TryDo(&openwire.DestinationInfo{Connection: c.peer.ID, Destination: made}); err != nil {
		return destination{}, nil, err
	}
	address := fromWireDestination(made)
	s, err := c.subscribe(address, subscribeOptions{prefetch: 1000})
	return address, s, err
}

func (c *openWireConnection) begin() error {
	c.transaction = openwire.TransactionID{Kind: openwire.TypeLocalTransactionID, Connection: c.peer.ID, Value: c.peer.NextNumber()}
	return c.peer.TryDo(&openwire.TransactionInfo{Transaction: c.transaction, Operation: openwire.Begin})
}

func (c *openWireConnection) commit() error   { return c.finish(openwire.CommitOnePhase) }
func (c *openWireConnection) rollback() error { return c.finish(openwire.Rollback) }

func (c *openWireConnection) finish(operation openwire.TransactionOperation) error {
	ended := c.transaction
	c.transaction = openwire.TransactionID{}
	return c.peer.TryDo(&openwire.TransactionInfo{Transaction: ended, Operation: operation})
}

// close does not say what the application has seen, as the other protocols cannot.
func (c *openWireConnection) close() error { return c.peer.TryClose(-2) }

func (c *openWireConnection) drop() { c.peer.Crash() }

type openWireSubscription struct {
	owner    *openWireConnection
	consumer WireConsumer
}

func (s *openWireSubscription) open(info openwire.ConsumerInfo) (err error) {
	info.Consumer = openwire.ConsumerID{}
	s.consumer, err = s.owner.peer.TryConsumer(info)
	return err
}

func (s *openWireSubscription) receive() (delivery, error) {
	peer, consumer := s.owner.peer, s.consumer
	dispatch, err := peer.TryDispatch(consumer.Info.Consumer)
	switch {
	case err != nil:
		return delivery{}, err
	case dispatch.Message == nil:
		return delivery{}, io.EOF
	case dispatch.Message.Expiration == 1: // a probe, which a client never shows
		if err := peer.TryPost(consumer.Ack(openwire.AckExpired, dispatch.Message)); err != nil {
			return delivery{}, err
		}
		return s.receive()
	}
	acknowledge := func() error {
		ack := consumer.Ack(openwire.AckIndividual, dispatch.Message)
		ack.Transaction = s.owner.transaction
		return peer.TryDo(ack)
	}
	m, err := fromOpenWire(dispatch.Message)
	if consumer.Info.Browser {
		err = cmp.Or(err, acknowledge())
	}
	return delivery{message: m, redelivered: dispatch.RedeliveryCounter > 0, acknowledge: acknowledge, fail: func() error { return s.fail(dispatch.Message) }}, err
}

// fail reports a replay and opens the consumer anew, since a client has no other way to give a message back.
func (s *openWireSubscription) fail(failed *openwire.Message) error {
	err := s.owner.peer.TryPost(s.consumer.Ack(openwire.AckRedelivered, failed))
	return errors.Join(err, s.consumer.TryClose(-1), s.open(s.consumer.Info))
}

func (s *openWireSubscription) unsubscribe() error {
	err := s.consumer.TryClose(-2)
	if name := s.consumer.Info.SubscriptionName; name != "" && err == nil {
		err = s.owner.peer.TryDo(&openwire.RemoveSubscriptionInfo{SubscriptionName: name})
	}
	return err
}

func optionalText(text string) openwire.Text {
	if text == "" {
		return nil
	}
	return openwire.AppendModified(nil, text)
}

func toOpenWire(m message) *openwire.Message {
	text, isText := m.body.(string)
	converted := WireText(text)
	if !isText {
		converted = &openwire.Message{Kind: openwire.TypeBytesMessage, Content: m.body.([]byte)}
	}
	converted.Persistent = m.persistent
	converted.Priority = int8(m.priority)
	converted.JMSType = optionalText(m.label)
	converted.CorrelationID = optionalText(m.correlationID)
	converted.GroupID = optionalText(m.group)
	converted.ReplyTo = toWireDestination(m.replyTo)
	if !m.expires.IsZero() {
		converted.Expiration = m.expires.UnixMilli()
	}
	if m.closesGroup {
		converted.GroupSequence = -1
	}
	properties := map[string]any{}
	maps.Copy(properties, m.properties)
	if m.delay > 0 {
		properties["AMQ_SCHEDULED_DELAY"] = m.delay.Milliseconds()
	}
	converted.Properties = openwire.AppendMap(nil, properties)
	return converted
}

func fromOpenWire(received *openwire.Message) (m message, err error) {
	read := func(text openwire.Text) string {
		standard, unreadable := openwire.AppendUTF8(nil, text)
		err = errors.Join(err, unreadable)
		return string(standard)
	}
	m = message{
		label: read(received.JMSType), correlationID: read(received.CorrelationID), group: read(received.GroupID),
		persistent: received.Persistent, priority: int(received.Priority), replyTo: fromWireDestination(received.ReplyTo),
		body: slices.Concat([]byte{}, received.Content),
	}
	if received.Kind == openwire.TypeTextMessage {
		m.body = read(received.Content[min(4, len(received.Content)):])
	}
	if received.Expiration != 0 {
		m.expires = time.UnixMilli(received.Expiration)
	}
	if received.GroupFirstForConsumer {
		property("JMSXGroupFirstForConsumer", true)(&m)
	}
	if received.Properties == nil {
		return m, err
	}
	properties, unreadable := openwire.DecodeMap(received.Properties)
	for name, value := range properties {
		property(name, value)(&m)
	}
	return m, errors.Join(err, unreadable)
}
