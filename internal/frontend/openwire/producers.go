package openwirefront

import (
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// producers is a connection's table of them.
type producers struct {
	conn *conn
	byID map[linkID]*producer
	// unanswered counts the sends of all, closed ones too.
	unanswered int
	// progress is noted unless a full destination blocks the sends, and whenever one is answered.
	progress serial.Activity
}

func (all *producers) find(id openwire.ProducerID) *producer {
	return all.byID[linkID{id.Session, id.Value}]
}

// open checks a named destination, unless nobody would hear of a refusal, or the destination is temporary: a
// responder must not fail because its requester has gone. Each send is checked anyway.
func (all *producers) open(info *openwire.ProducerInfo) {
	c, header := all.conn, info.Header
	added, refusal := all.add(info)
	if refusal != nil || info.Destination.IsZero() || info.Destination.IsTemporary() {
		c.answer(header, refusal)
		return
	}
	replayed := c.failover.replaying
	all.probe(info.Destination, func(refusal *broker.Error) {
		if refusal != nil && !replayed && !added.closed {
			added.close()
		}
		c.answerAs(header, refusal, destinationClass)
	})
}

// add may be repeated, as it is when a failover interrupts it.
func (all *producers) add(info *openwire.ProducerInfo) (*producer, *broker.Error) {
	c, id := all.conn, info.Producer
	if found := all.find(id); found != nil {
		return found, nil
	}
	within, refusal := c.sessions.admitLink(id.SessionID(), producerSize)
	if refusal != nil {
		return nil, refusal
	}
	added := &producer{all: all, id: id, session: within, hasWindow: info.WindowSize > 0}
	var options gateway.ProducerOptions
	if c.failover.enabled {
		options.Identity = fmt.Sprintf("%s:%d:%d", id.Connection, id.Session, id.Value)
	}
	added.inGateway, refusal = c.client.OpenProducer(options, added, func(string, *broker.Error) {})
	if refusal != nil {
		c.client.Unreserve(producerSize)
		return nil, refusal
	}
	if all.byID == nil {
		all.byID = map[linkID]*producer{}
	}
	all.byID[linkID{id.Session, id.Value}] = added
	within.producers[id.Value] = added
	return added, nil
}

// probe makes a destination as a send to it would, or says why there can be none.
func (all *producers) probe(named openwire.Destination, then func(refusal *broker.Error)) {
	c := all.conn
	address, refusal := c.addressOf(named)
	if refusal != nil {
		then(refusal)
		return
	}
	opened, refusal := c.client.OpenProducer(gateway.ProducerOptions{Address: address}, unused{}, func(_ string, refusal *broker.Error) { then(refusal) })
	if refusal != nil {
		then(refusal)
		return
	}
	opened.Close(func() {})
}

// unused is the gateway.Sender of a producer that sends nothing.
type unused struct{}

func (unused) Answered(gateway.Answer)   {}
func (unused) Interrupted(*broker.Error) {}

// senderOf returns a message's producer. If there is none, it refuses the message and returns nil.
func (all *producers) senderOf(message *openwire.Message) *producer {
	c := all.conn
	if !c.isOpen(message) {
		return nil
	}
	found := all.find(message.Producer)
	if found == nil {
		refusal := broker.Refuse(broker.OutOfOrder, "the message's producer is not open")
		c.transactions.fail(message.Transaction, refusal)
		c.answer(message.Header, refusal)
	}
	return found
}

// awaitAnswers reports whether no more may be read until earlier sends are answered.
func (all *producers) awaitAnswers() bool { return all.unanswered >= gateway.MaxUnanswered }

// checkStall watches a connection whose blocked sends have no producer window to slow them: see serial.StallLimit.
func (all *producers) checkStall(now time.Time) {
	c := all.conn
	if !all.awaitAnswers() {
		all.progress.Note()
	}
	switch {
	case all.progress.Tick(now) < serial.StallLimit(c.client):
	case c.consumers.dispatches > 0:
		serial.ExpelStalled(c.client, "set jms.producerWindowSize")
	default:
		c.beat() // writing to a socket that the client has closed fails
	}
}
