package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Producer is a link that sends.
type Producer struct {
	client  *Client
	link    any
	address broker.Address // with no name, each send has its own
	target  *destination
	sent    uint64
	fences  fences
	// target is what this address meant at this version of the names.
	resolved   broker.Address
	resolvedAt uint64
	// published says that it has sent to target.
	published bool
	arrivals  *arrivals
}

// Send is one message from a producer. The engine keeps none of its slices.
type Send struct {
	// Token names the send in its Confirmed or Refused event. Consecutive
	// tokens are confirmed together.
	Token uint64
	// To is where an anonymous producer's message goes.
	To          broker.Address
	Transaction *Transaction
	// Wire is the message, already validated, or the sections before its body if
	// the rest is in Blob, which must be finished and now belongs to the engine.
	Wire []byte
	Blob *store.Blob
	// Fault makes this a send that the caller has refused, with as much of the
	// rest as is known. It still fails its transaction, or fences its ordering group.
	Fault *broker.Error
	// Denied, with a Fault, says that the sender has no right to To, so nothing is made for that address.
	Denied bool
	// Route is the route header of a message from another broker, which
	// replaces Expires and Due. Other producers' are ignored.
	Route []byte

	Size         int64 // of the whole message
	Durable      bool
	Priority     uint8
	Expires      int64 // epoch milliseconds, or 0
	Due          int64
	Group        []byte
	ClosesGroup  bool
	Ordering     []byte
	DuplicateKey []byte

	serial  uint64 // its place among the producer's sends
	address string
	hop     hop
}

// OpenProducer attaches a producer, which is anonymous if the address has no name.
func (e *Engine) OpenProducer(client *Client, link any, address broker.Address) (*Producer, *broker.Error) {
	producer := &Producer{client: client, link: link, address: address}
	if address.Name == "" {
		return producer, nil
	}
	_, err := e.targetOf(producer, address)
	// A transacted responder attaches for each reply, which Send then drops.
	if err != nil && (!requesterGone(address, err) || client.transactions.Len() == 0) {
		return nil, err
	}
	return producer, nil
}

// CloseProducer refuses the producer's sends that a full destination blocks.
func (e *Engine) CloseProducer(producer *Producer) {
	e.dropBlocked(func(send *blockedSend) bool { return send.producer == producer }, errProducerClosed())
}

func errProducerClosed() *broker.Error {
	return broker.Refuse(broker.LimitExceeded, "the producer closed while its destination was full")
}

func (e *Engine) targetOf(producer *Producer, address broker.Address) (*destination, *broker.Error) {
	if address.Group != "" {
		return nil, broker.Refuse(broker.NotAllowed, "messages are sent to the topic %q, not to its consumer group %q", address.Name, address.Group)
	}
	if producer.target != nil && producer.resolvedAt == e.namesVersion && producer.resolved == address {
		return producer.target, nil
	}
	if producer.feedsSubscribers(e) {
		producer.resolvedAt = e.namesVersion
		return producer.target, nil
	}
	found, err := e.resolve(producer.client, address, true)
	if requesterGone(address, err) {
		if relay, refusal := e.replyRelay(address.Name); relay != nil || refusal != nil {
			found, err = relay, refusal
		}
	}
	producer.published = producer.published && found == producer.target
	producer.target, producer.resolved, producer.resolvedAt = found, address, e.namesVersion
	return found, err
}

// feedsSubscribers reports whether a producer with an address of its own has sent
// to a topic that still has subscriptions. No queue that is made since takes it from them.
func (p *Producer) feedsSubscribers(e *Engine) bool {
	return p.published && p.address.Name != "" && p.target != nil && p.target.kind == broker.Topic && !p.target.deleted &&
		p.target.id != 0 && e.feeds.exact[p.address.Name] != nil
}

// Send stores a message, and answers with Confirmed or Refused. While its
// destination is full and blocks, it answers neither.
func (e *Engine) Send(producer *Producer, send *Send) {
	producer.sent++
	send.Durable = send.Durable || e.Replicated
	send.serial, send.hop = producer.sent, hop{}
	if producer.arrivals != nil {
		e.arrive(producer, send)
		return
	}
	address, fault := producer.address, send.Fault
	if address.Name == "" {
		address = send.To
	}
	var to *destination
	if send.Denied {
		to = cmp.Or(e.existing(address), e.queues[relayName(cmp.Or(address.Kind, broker.Queue), address.Name)])
	} else if address.Name != "" {
		var err *broker.Error
		if to, err = e.targetOf(producer, address); fault == nil {
			fault = err
		}
		producer.published = true
	} else if fault == nil {
		fault = broker.Refuse(broker.Invalid, "the producer has no address, and neither has the message")
	}
	send.address = address.Name
	if fault == nil && to.isReplyCarrier() {
		fault = e.addressReply(send)
	}
	e.stampOrdering(to, send)
	switch {
	case send.Transaction != nil && requesterGone(address, fault):
		e.dropReply(producer, send)
	case fault != nil:
		e.refuseSend(producer, to, send, fault)
	case to.holdsBack(send) || !e.offer(producer, to, send):
		e.block(producer, to, send)
	}
}

func (e *Engine) stampOrdering(to *destination, send *Send) {
	if len(send.Ordering) > 0 {
		return
	}
	if to == nil {
		send.Ordering = []byte(e.Policy(send.address).OrderingGroup)
	} else if to.policy.OrderingGroup != "" {
		e.defaultOrdering = append(e.defaultOrdering[:0], to.policy.OrderingGroup...)
		send.Ordering = e.defaultOrdering
	}
}

// offer deals with a send, unless it must wait for room.
func (e *Engine) offer(producer *Producer, to *destination, send *Send) (done bool) {
	p := &e.proposal
	if p.keyOwner = 0; len(send.DuplicateKey) > 0 && to.policy.DuplicateWindow > 0 {
		p.keyOwner, p.keyWindow, p.key = to.id, e.keyWindow(to), keyOf(send.DuplicateKey)
		if to.keys.has(p.key) {
			to.counters.Duplicates++
			e.pass(producer, send)
			return true
		}
	}
	e.route(to, producer.client, send)
	wait, err := e.check(producer, send)
	switch {
	case wait:
		return false
	case err != nil:
		e.refuseSend(producer, to, send, err)
	case len(e.targets) == 0:
		producer.fences.lift(send)
		to.counters.Unrouted++
		e.pass(producer, send)
	default:
		producer.fences.lift(send)
		e.publish(producer, to, send)
	}
	return true
}

// check says whether e.targets can take a send now, later or not at all.
func (e *Engine) check(producer *Producer, send *Send) (wait bool, err *broker.Error) {
	if transaction := send.Transaction; transaction != nil {
		if err := transaction.checkSend(e.MaxTransactionMessages); err != nil {
			return false, err
		}
	} else if err := producer.fences.check(send, &e.view); err != nil {
		return false, err
	}
	if len(e.targets) == 0 {
		return false, nil
	}
	if err := e.memoryRoom(); err != nil {
		return false, err
	}
	room := e.Store.VolatileRoom
	if send.Durable {
		room = e.Store.Room
	}
	if err := room(int64(len(send.Wire))); err != nil {
		return false, &broker.Error{Code: broker.LimitExceeded, Text: err.Error()}
	}
	for _, target := range e.targets {
		var full bool
		if target.relay != nil {
			err = e.checkRoutes(target, send.hop.trail)
		} else if target.policy.Limited() {
			// Another broker keeps what it cannot hand over, and shows the reason.
			full, err = target.checkLimit(send, producer.arrivals == nil)
		}
		if err != nil {
			return false, err
		}
		wait = wait || full
	}
	return wait, nil
}

func (d *destination) checkLimit(send *Send, mayWait bool) (wait bool, err *broker.Error) {
	limits := &d.policy
	messages, bytes := d.queue.Depth()
	if send.Transaction != nil {
		// What it has consumed goes at the same commit.
		freed := send.Transaction.freed[d]
		messages, bytes = messages-freed.messages, bytes-freed.bytes
	}
	switch {
	case limits.Exceeded(1, send.Size):
		return false, broker.Refuse(broker.TooLarge, "the message has %d bytes, and the %s holds %d in all (max_bytes)", send.Size, d, limits.MaxBytes)
	case limits.OnFull == policy.DropOldest || !limits.Exceeded(messages+d.coming.messages+1, bytes+d.coming.bytes+send.Size):
		return false, nil
	case limits.OnFull == policy.Reject || !mayWait:
	case send.Transaction == nil || !limits.Exceeded(d.staging.messages+1, d.staging.bytes+send.Size):
		// Otherwise no consumer could make room, and the wait would never end.
		return true, nil
	}
	if limits.Exceeded(messages+d.coming.messages+1, 0) {
		return false, broker.Refuse(broker.LimitExceeded, "the %s is full: it has its limit of %d messages (max_messages)", d, limits.MaxMessages)
	}
	return false, broker.Refuse(broker.LimitExceeded, "the %s is full: the message would take it over %d bytes (max_bytes)", d, limits.MaxBytes)
}

// publish appends a send, whose key is in e.proposal, for e.targets.
func (e *Engine) publish(producer *Producer, to *destination, send *Send) {
	p, transaction := &e.proposal, send.Transaction
	p.message = queue.Message{
		Position: e.newID(), Size: send.Size, Arrived: e.now, Expires: send.Expires, Priority: min(send.Priority, 9),
		Group: send.Group, Ordering: send.Ordering, ClosesGroup: send.ClosesGroup && len(send.Group) > 0,
	}
	if send.Due > e.now {
		p.message.Attempts.Due = send.Due
	}
	p.targets = p.targets[:0]
	for _, each := range e.targets {
		p.message.Durable = p.message.Durable || (send.Durable && each.durable)
		each.coming.add(1, send.Size)
		p.targets = append(p.targets, target{each.id, transaction == nil && send.Due <= e.now && each.expectsDelivery()})
	}
	p.streamKind = broker.AnyKind
	if producer.arrivals != nil {
		e.noteArrival(producer, send, p)
	}
	var record encoder
	if transaction == nil {
		if record = e.begin(recordPublish); p.keyOwner != 0 {
			to.keys.claim(p.key)
		}
		to.counters.Published++
	} else {
		record = e.begin(recordStage).number(transaction.id).number(transaction.sends)
		e.noteStaged(transaction, to, p)
	}
	record = record.publication(p)
	e.appended(record, e.Store.AppendBody(record, p.message.Position, send.Wire, send.Blob, p.message.Durable), p.message.Durable)
	e.confirm(producer.client, producer.link, send.Token)
}

// expectsDelivery reports whether what is coming will probably go out at once.
// Marking it in its own record then saves its delivery a second sync.
func (d *destination) expectsDelivery() bool {
	return d.queue.SpareCredit() >= d.coming.messages-d.staging.messages
}

// pass confirms a send that enters no queue. One from another broker is noted,
// or its copy on another path could enter a subscription made meanwhile.
func (e *Engine) pass(producer *Producer, send *Send) {
	if producer.arrivals != nil {
		e.appendSeen(producer, send, send.Durable)
	}
	e.dismiss(producer, send)
}

// dismiss confirms a send that needs no storing.
func (e *Engine) dismiss(producer *Producer, send *Send) {
	e.abandonBlob(producer, send)
	e.confirm(producer.client, producer.link, send.Token)
}

func (e *Engine) abandonBlob(producer *Producer, send *Send) {
	if send.Blob != nil {
		event := e.emit(producer.client, producer.link)
		event.Kind, event.Blob = Abandoned, send.Blob
	}
}

// refuseSend takes a nil destination if there is none.
func (e *Engine) refuseSend(producer *Producer, to *destination, send *Send, cause *broker.Error) {
	if to != nil {
		to.counters.Refused++
	}
	switch {
	case producer.arrivals != nil:
		if cause.Passing() {
			producer.arrivals.stall = cause
		}
	case send.Transaction != nil:
		send.Transaction.Fail(cause)
	default:
		producer.fences.raise(send, cause, &e.view)
	}
	e.abandonBlob(producer, send)
	e.emitRefusal(producer.client, producer.link, send.Token, cause)
}
