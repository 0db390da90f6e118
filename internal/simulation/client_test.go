package simulation

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// client is a connection with a producer, and at the hub a consumer and an open transaction.
type client struct {
	*world
	node  *node
	since int64
	gone  bool

	connection  *engine.Client
	producer    *engine.Producer
	consumer    *engine.Consumer
	transaction *engine.Transaction
	open        *transaction
	color       string
	granted     uint64
	credit      int
}

// Each command's link says what its answer means.
type (
	sendLink    struct{}
	barrierLink struct{ acknowledged []*message }
)

func (w *world) connect(at *node, consumes bool, color string) *client {
	c := &client{world: w, node: at, since: w.now, color: color}
	var err *engine.Error
	c.connection, err = at.engine.Connect(engine.ClientOptions{ID: "client", Outlet: c})
	w.allow(err)
	c.producer, err = at.engine.OpenProducer(c.connection, sendLink{}, w.target)
	if w.allow(err); consumes {
		options := engine.ConsumerOptions{Address: w.source}
		if color != "" {
			selector, err := filter.Compile(fmt.Sprintf("color = '%s'", color), "jms")
			w.must(err)
			options.Selector = selector
		}
		c.consumer, err = at.engine.OpenConsumer(c.connection, options)
		w.allow(err)
		c.begin()
	}
	w.clients = append(w.clients, c)
	return c
}

func (c *client) begin() {
	c.transaction, c.open = c.node.engine.Begin(c.connection, 0), new(transaction)
}

func (c *client) accepts(m *message) bool { return c.color == "" || c.color == m.color }

func (c *client) held() (messages []*message) {
	for _, each := range c.messages {
		if each.holder == c {
			messages = append(messages, each)
		}
	}
	return messages
}

// Post must not call the engine, so the events wait for the end of the action.
func (c *client) Post(events []engine.Event) []engine.Event {
	for _, event := range events {
		c.posted = append(c.posted, posting{c, event, c.node.alive()})
	}
	return events
}

type posting struct {
	to    *client
	event engine.Event
	// heard is false if the power went first.
	heard bool
}

func (c *client) hear(event *engine.Event, heard bool) {
	defer event.Body.Release()
	if event.Kind == engine.Abandoned {
		event.Blob.Abort()
	}
	if !heard {
		return
	}
	switch link := event.Link.(type) {
	case sendLink:
		for number := range event.Count {
			c.answered(c.byNumber[int(event.Token)+number], event)
		}
	case *transaction:
		c.count(map[bool]string{true: "commit", false: "refused commit"}[event.Kind == engine.Confirmed])
		if link.settled && len(link.sent) > 0 && (link.sent[0].stored == yes) != (event.Kind == engine.Confirmed) {
			c.violate("a commit's answer contradicts %v", link.sent[0])
		}
		link.decide(event.Kind == engine.Confirmed)
	case barrierLink:
		for _, m := range link.acknowledged {
			if m.acknowledged == maybe {
				m.acknowledged = yes
			}
		}
	default:
		if event.Kind == engine.Delivered && !c.gone && c.node.err == nil {
			c.receive(event)
		}
	}
}

func (c *client) answered(m *message, event *engine.Event) {
	switch {
	case m.sends == 0: // it is staged
	case event.Kind == engine.Confirmed:
		c.count("confirmed")
		m.stored = yes
	case event.Kind == engine.Refused && m.sends == 1:
		if c.count("refused"); m.stored == yes {
			c.violate("%v was refused, and is there", m)
		}
		m.stored = no
	}
}

func (c *client) receive(event *engine.Event) {
	c.credit--
	m, err := c.read(&event.Body)
	switch {
	case err == nil:
		c.count("delivered")
		c.trace("%s delivers %d, with the count %d", c.node.name, m.number, event.Delivery.Deliveries)
		c.judgeDelivery(c, m, &event.Delivery)
	case errors.Is(err, store.ErrDamaged) && c.node.flipped && !c.node.member && m != nil:
		c.count("damaged body")
		m.excused = true
		c.node.engine.Settle(c.consumer, event.Delivery.Position, engine.Settlement{Outcome: queue.Unreadable})
	default:
		c.node.fail(err)
	}
}

func contentOf(m *message) []byte {
	return bytes.Repeat([]byte(strconv.Itoa(m.number)+","), m.size/4+1)
}

// read checks every byte. It returns the message with the error if only its blob is unreadable.
func (w *world) read(body *store.Body) (*message, error) {
	wire, err := body.Bytes()
	if err != nil {
		return nil, err
	}
	var decoded amqp.Message
	w.must(decoded.UnmarshalBinary(wire))
	m, content := w.byNumber[int(decoded.ApplicationProperties["number"].(int64))], decoded.GetData()
	if m.large {
		if content, err = readAll(body.OpenBlob()); err != nil {
			return m, err
		}
	}
	if !bytes.Equal(content, contentOf(m)) {
		w.violate("%v came changed", m)
	}
	return m, nil
}

// prepare does the gateway's part of a send.
func (w *world) prepare(at *node, m *message) *engine.Send {
	encoded := &amqp.Message{ApplicationProperties: map[string]any{"number": int64(m.number), "color": m.color}}
	send := &engine.Send{
		Token: uint64(m.number), Durable: m.durable, Priority: uint8(m.priority), Due: m.due, Expires: m.expires, Group: []byte(m.group), Ordering: []byte(m.ordering),
	}
	if m.keyed {
		send.DuplicateKey = []byte(strconv.Itoa(m.number))
	}
	var err error
	if !m.large {
		encoded.Data = [][]byte{contentOf(m)}
	} else if send.Blob, err = at.store.CreateBlob(); err == nil {
		if _, err = send.Blob.Write(contentOf(m)); err == nil {
			err = send.Blob.Finish()
		}
		if send.Size = send.Blob.Size(); err != nil {
			send.Blob.Abort()
			send.Blob = nil
		}
	}
	if err != nil {
		send.Fault = &engine.Error{Code: engine.LimitExceeded, Text: err.Error()}
	}
	send.Wire, err = encoded.MarshalBinary()
	w.must(err)
	send.Size += int64(len(send.Wire))
	return send
}

func (c *client) invent() *message {
	r := c.random
	m := &message{
		number: len(c.byNumber) + 1, priority: pick(r, 4, 4, 4, 0, 9), color: pick(r, "red", "blue"), fromEdge: c.node == c.edge,
		size: pick(r, 10, 10, 10, 3000, 20_000), large: r.IntN(10) == 0, durable: r.IntN(6) > 0,
		group: pick(r, "", "", "", "a", "b", "c"), ordering: pick(r, "", "", "", "x", "y", "z"),
	}
	if r.IntN(8) == 0 {
		m.due = c.now + r.Int64N(500)
	}
	if r.IntN(10) == 0 {
		m.expires = c.now + 1 + r.Int64N(1500)
	}
	if m.large {
		m.size = pick(r, 10, 70_000)
	}
	m.excused = !m.durable && !c.node.member
	c.byNumber[m.number] = m
	return m
}

func (c *client) send() *message {
	m := c.invent()
	m.keyed = m.durable && m.group+m.ordering == "" && c.random.IntN(2) == 0
	c.messages = append(c.messages, m)
	c.resend(m)
	return m
}

func (c *client) resend(m *message) {
	c.trace("%s takes %v", c.node.name, m)
	m.sends++
	m.stored = max(m.stored, maybe)
	c.node.engine.Send(c.producer, c.prepare(c.node, m))
}

// repeat sends a message with a duplicate key again, whatever became of it.
func (c *client) repeat() {
	keyed := slices.DeleteFunc(slices.Clone(c.messages), func(m *message) bool { return !m.keyed || m.fromEdge != (c.node == c.edge) })
	if len(keyed) > 0 {
		c.count("repeated send")
		c.resend(pick(c.random, keyed...))
	}
}

func (c *client) stage() {
	m := c.invent()
	send := c.prepare(c.node, m)
	send.Transaction, c.open.sent = c.transaction, append(c.open.sent, m)
	c.node.engine.Send(c.producer, send)
}

func (c *client) grant(credit int) {
	c.granted, c.credit = c.granted+uint64(credit), c.credit+credit
	c.node.engine.Flow(c.consumer, queue.Grant{Messages: c.granted, Window: 1 << 60}, 0)
}

// giveBack counts each return as a failure, since the model need only know when a dead letter is allowed.
func (c *client) giveBack(m *message) {
	m.holder = nil
	m.failures++
	m.doomed = m.doomed || m.failures >= c.rules.MaxDeliveries
}

func (c *client) settle(m *message, outcome queue.Outcome) {
	c.trace("%s settles %d as %v", c.node.name, m.number, outcome)
	c.node.engine.Settle(c.consumer, m.position, engine.Settlement{Outcome: outcome})
	if outcome == queue.Release {
		m.count--
	}
	if m.doomed = m.doomed || outcome == queue.Reject; outcome != queue.Accept {
		c.giveBack(m)
		return
	}
	if m.holder, m.acknowledged = nil, maybe; c.random.IntN(2) == 0 {
		c.node.engine.Barrier(c.connection, barrierLink{[]*message{m}}, 0)
	}
}

func (c *client) enlist(m *message) {
	c.open.taken = append(c.open.taken, m)
	c.node.engine.Settle(c.consumer, m.position, engine.Settlement{Transaction: c.transaction})
}

func (c *client) discharge(commit bool) {
	t := c.open
	for _, m := range t.taken {
		if c.giveBack(m); commit {
			m.takenIn = t
		}
	}
	if commit {
		for _, m := range t.sent {
			m.stored, m.sentIn, c.messages = maybe, t, append(c.messages, m)
		}
		c.trace("%s commits %d sends and %d acknowledgements", c.node.name, len(t.sent), len(t.taken))
		c.node.engine.Commit(c.transaction, t, 0)
	} else {
		c.node.engine.Rollback(c.transaction, nil, 0)
	}
	c.begin()
}

func (c *client) leave(how engine.Departure) {
	c.trace("a client leaves %s as %v", c.node.name, how)
	if c.node.alive() {
		c.node.engine.Disconnect(c.connection, how)
	}
	for _, m := range c.held() {
		if c.giveBack(m); how == engine.Orderly {
			m.count--
		}
	}
	c.gone = true
	c.clients = slices.DeleteFunc(c.clients, func(each *client) bool { return each == c })
}

func (c *client) act() {
	unsettled := c.held()
	if c.open != nil {
		unsettled = slices.DeleteFunc(unsettled, func(m *message) bool { return slices.Contains(c.open.taken, m) })
	}
	switch roll := c.random.IntN(100); {
	case roll < 2:
		c.leave(pick(c.random, c.departures...))
	case roll < 6:
		c.repeat()
	case roll < 20 || (c.consumer == nil && roll < 50):
		c.send()
	case c.consumer == nil:
	case roll < 34:
		c.grant(pick(c.random, 1, 2, 10))
	case roll < 40:
		c.stage()
	case roll < 50:
		c.discharge(c.random.IntN(4) > 0)
	case len(unsettled) == 0:
	case roll < 65:
		c.enlist(unsettled[0])
	default:
		c.settle(pick(c.random, unsettled...), pick(c.random, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Release, queue.Fail, queue.Reject))
	}
	c.node.step()
}
