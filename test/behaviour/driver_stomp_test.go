package behaviour

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

var stompProtocol = protocol{
	name: "stomp",
	lacks: map[feature]string{
		typedProperties:  "a header is text",
		failingRollbacks: "after ABORT, a message stays with its subscriber",
	},
	dial: dialStomp,
}

func dialStomp(t testing.TB, broker *Broker, as login, _ []feature) (connection, error) {
	var headers []string
	if as.user != "" {
		headers = append(headers, "login:"+as.user, "passcode:"+as.password)
	}
	if as.clientID != "" {
		headers = append(headers, "client-id:"+as.clientID)
	}
	c := &stompConnection{peer: DialStomp(t, broker.Address)}
	return c, c.peer.TryConnect(headers...)
}

func stompAddress(d destination) string { return d.spell("/queue/", "/topic/") }

// withOptional leaves out a header that has no value.
func withOptional(frame Frame, name, value string) Frame {
	if value == "" {
		return frame
	}
	return frame.With(name, value)
}

// stompConnection speaks version 1.2, and asks for a receipt for every frame.
type stompConnection struct {
	peer        *StompPeer
	names       int
	transaction string
}

// newName returns a name for a subscription, a temporary queue or a transaction.
func (c *stompConnection) newName() string {
	c.names++
	return strconv.Itoa(c.names)
}

// transact sends a frame in the open transaction, if there is one.
func (c *stompConnection) transact(frame Frame) error {
	return c.peer.TryDo(withOptional(frame, "transaction", c.transaction))
}

func (c *stompConnection) send(to destination, m message) error {
	return c.transact(toStomp(m).With("destination", stompAddress(to)))
}

func (c *stompConnection) subscribe(from destination, options subscribeOptions) (subscription, error) {
	s := stompSubscription{owner: c, id: c.newName(), durable: options.durable}
	frame := NewFrame("SUBSCRIBE", "id:"+s.id, "destination:"+stompAddress(from), "activemq.prefetchSize:"+strconv.Itoa(options.prefetch))
	frame = withOptional(frame, "selector", options.selector)
	frame = withOptional(frame, "activemq.subscriptionName", options.durable)
	if options.priority != 0 {
		frame = frame.With("consumer-priority", strconv.Itoa(options.priority))
	}
	if options.browse {
		frame = frame.With("browser", "true")
	} else {
		frame = frame.With("ack", "client-individual")
	}
	return s, c.peer.TryDo(frame)
}

func (c *stompConnection) temporaryQueue() (destination, subscription, error) {
	address := destination{name: "/temp-queue/" + c.newName()}
	s, err := c.subscribe(address, subscribeOptions{prefetch: 1000})
	return address, s, err
}

func (c *stompConnection) begin() error {
	c.transaction = c.newName()
	return c.transact(NewFrame("BEGIN"))
}

func (c *stompConnection) commit() error   { return c.finish("COMMIT") }
func (c *stompConnection) rollback() error { return c.finish("ABORT") }

func (c *stompConnection) finish(command string) error {
	err := c.transact(NewFrame(command))
	c.transaction = ""
	return err
}

func (c *stompConnection) close() error {
	defer c.peer.Crash()
	return c.peer.TryDo(NewFrame("DISCONNECT"))
}

func (c *stompConnection) drop() { c.peer.Crash() }

type stompSubscription struct {
	owner       *stompConnection
	id, durable string
}

func (s stompSubscription) receive() (delivery, error) {
	peer := s.owner.peer
	frame, err := peer.TryMessage(s.id)
	if errors.Is(err, io.EOF) { // which would pass for the end of a browser
		return delivery{}, errors.New("the broker hung up without an ERROR")
	}
	if err != nil {
		return delivery{}, err
	}
	if frame.Header("browser") == "end" {
		return delivery{}, io.EOF
	}
	m, err := fromStomp(frame)
	return delivery{
		message:     m,
		redelivered: frame.Header("redelivered") == "true",
		acknowledge: func() error { return s.owner.transact(peer.Settlement("ACK", frame)) },
		fail:        func() error { return s.owner.transact(peer.Settlement("NACK", frame)) },
	}, err
}

func (s stompSubscription) unsubscribe() error {
	return s.owner.peer.TryDo(withOptional(NewFrame("UNSUBSCRIBE", "id:"+s.id), "activemq.subscriptionName", s.durable))
}

func toStomp(m message) Frame {
	frame := NewFrame("SEND", "persistent:"+strconv.FormatBool(m.persistent), "priority:"+strconv.Itoa(m.priority))
	frame = withOptional(frame, "type", m.label)
	frame = withOptional(frame, "correlation-id", m.correlationID)
	frame = withOptional(frame, "reply-to", stompAddress(m.replyTo))
	frame = withOptional(frame, "content-type", m.contentType)
	frame = withOptional(frame, "JMSXGroupID", m.group)
	if !m.expires.IsZero() {
		frame = frame.With("expires", strconv.FormatInt(m.expires.UnixMilli(), 10))
	}
	if m.delay > 0 {
		frame = frame.With("AMQ_SCHEDULED_DELAY", strconv.FormatInt(m.delay.Milliseconds(), 10))
	}
	if m.closesGroup {
		frame = frame.With("JMSXGroupSeq", "-1")
	}
	for name, value := range m.properties {
		frame = frame.With(name, value.(string))
	}
	text, isText := m.body.(string)
	switch {
	case !isText:
		return frame.WithBytes(m.body.([]byte))
	case strings.Contains(text, "\x00"):
		return frame.With("amq-msg-type", "text").WithBytes([]byte(text))
	default:
		return frame.WithText(text)
	}
}

// stompHeaders are those of a MESSAGE that are not properties.
var stompHeaders = []string{
	"destination", "message-id", "subscription", "ack", "expires", "priority", "timestamp", "persistent", "redelivered",
	"correlation-id", "reply-to", "type", "content-type", "content-length", "amq-msg-type", "JMSXGroupID", "JMSXGroupSeq",
}

func fromStomp(frame Frame) (message, error) {
	m := message{
		label:         frame.Header("type"),
		body:          frame.Body,
		persistent:    frame.Header("persistent") == "true",
		correlationID: frame.Header("correlation-id"),
		replyTo:       destination{name: frame.Header("reply-to")},
		contentType:   frame.Header("content-type"),
		group:         frame.Header("JMSXGroupID"),
	}
	if !frame.Has("content-length") || frame.Header("amq-msg-type") == "text" {
		m.body = string(frame.Body)
	}
	for _, header := range frame.Headers {
		if !slices.Contains(stompHeaders, header[0]) {
			property(header[0], header[1])(&m)
		}
	}
	var expires int64
	_, err := fmt.Sscan(frame.Header("priority")+" "+frame.Header("expires"), &m.priority, &expires)
	if err != nil {
		return m, fmt.Errorf("no priority or expires in %v", frame)
	}
	if expires != 0 {
		m.expires = time.UnixMilli(expires)
	}
	return m, nil
}
