package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// Producer is a link that sends.
type Producer struct {
	client  *Client
	link    any
	address broker.Address // with no name, each send has its own
	last    resolution
	// sent counts its sends.
	sent    uint64
	fences  fences
	blocked blockedList
	// precedence has the same sends as blocked, if the producer is anonymous.
	precedence precedence
	closed     bool
	// givenUpTo is the serial of its last send that may no longer wait for room.
	givenUpTo uint64
	// receipts is set by WantReceipts.
	receipts bool
	// identity is set if its sends may be audited.
	identity broker.ProducerID
	// inbound is set if the producer is another broker's lane.
	inbound *inboundLane
}

// resolution is what an address meant at one version of the catalog.
type resolution struct {
	address broker.Address
	to      *destination
	version uint64
	// used says that the producer has sent there.
	used bool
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
	// DropsLateReply confirms and counts a message for a temporary destination that is gone, as in a transaction.
	DropsLateReply bool
	// Sequence, unless it is 0, numbers a send of an identified producer, outside a transaction. One
	// that is stored already is confirmed, whatever its Fault, and not stored again.
	Sequence uint64
	// Route is the route header of a message from another broker, which
	// replaces Expires and Due. Other producers' are ignored.
	Route []byte

	Size         int64 // of the whole message
	Durable      bool
	Priority     uint8
	Partition    uint16 // as in message.View
	Expires      int64  // epoch milliseconds, or 0
	Due          int64
	Scheduled    bool // as in message.Timing
	Group        []byte
	ClosesGroup  bool
	Ordering     []byte
	DuplicateKey []byte
}

// submission is a Send on its way through the engine, which may change this copy of it.
type submission struct {
	Send
	producer *Producer
	// serial is its place among the producer's sends.
	serial uint64
	// yieldRounds counts those that had begun when it came.
	yieldRounds uint64
	// address is the name that a client sent it to.
	address string
	// orderedByPolicy says that the message names no ordering group itself.
	orderedByPolicy bool
	// keptLocal says that no-local has kept it out of a subscription.
	keptLocal bool
	// displacement is that of a fork's share.
	displacement uint64
	// hop is set on a message from another broker.
	hop record.Hop
}

// target returns the address that a client sent it to.
func (s *submission) target() broker.Address {
	if s.producer.isAnonymous() {
		return s.To
	}
	return s.producer.address
}

func (s *submission) isInbound() bool { return s.producer.inbound != nil }

// canWait is false of the sends that are tried again instead: other brokers', and schedules' copies, which have no account.
func (s *submission) canWait() bool { return !s.isInbound() && s.producer.client.Account != nil }

// OpenProducer attaches a producer, which is anonymous if the address has no name.
func (e *Engine) OpenProducer(client *Client, link any, address broker.Address) (*Producer, *broker.Error) {
	producer := &Producer{client: client, link: link, address: address}
	if address.Name == "" {
		return producer, nil
	}
	_, err := e.resolver.forProducer(producer, address)
	// A transacted responder attaches for each reply, which Send then drops.
	if err != nil && (!requesterGone(address, err) || client.transactions.Len() == 0) {
		return nil, err
	}
	return producer, nil
}

// CloseProducer refuses the producer's sends that a full destination blocks.
func (e *Engine) CloseProducer(producer *Producer) {
	producer.closed = true
	producer.fences.release(producer.client)
	e.blocked.dismiss(&producer.blocked, producer.client)
}

// RefuseBlocked refuses the producer's sends that wait for room.
func (e *Engine) RefuseBlocked(producer *Producer) {
	producer.givenUpTo = producer.sent
	e.blocked.dismiss(&producer.blocked, producer.client)
}

// Send stores a message, and answers with Confirmed or Refused. While its
// destination is full and blocks, it answers neither.
func (e *Engine) Send(producer *Producer, send *Send) {
	producer.sent++
	submitted := submission{producer: producer, serial: producer.sent, yieldRounds: e.yielder.begun}
	submitted.Send = *send
	submitted.Durable = send.Durable || e.Replicated
	if submitted.isInbound() {
		e.receiver.receive(&submitted)
	} else {
		e.publisher.send(&submitted)
	}
}
