package core

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// ClientID names a client. The caller chooses it, and never uses it twice.
type ClientID uint64

// ID names one of a client's producers, consumers or transactions. The caller chooses it, from 1 up,
// and never uses it twice for one client.
type ID uint64

// Batch is one client's commands, which Submit runs in order. It is plain data: a command names things
// by id, and all that follows from it comes to the client's Mailbox as events.
type Batch struct {
	Client ClientID

	commands []command
	sends    []Send
}

type commandKind uint8

const (
	requestCommand commandKind = iota
	askCommand
	connectCommand
	sendCommand
	settleCommand
	flowCommand
	barrierCommand
)

// command has fields for the kinds that come with every message, so that those allocate nothing.
type command struct {
	kind       commandKind
	link       ID
	number     uint64 // the index of a send, a position or a token
	grant      queue.Grant
	settlement Settlement
	request    Request
	client     *ClientOptions
}

// Send is one message from a producer. The core keeps none of its slices.
type Send struct {
	// Token names the send in its Confirmed or Refused event. Consecutive tokens are confirmed together.
	Token       uint64
	Transaction ID // or 0
	// To is where an anonymous producer's message goes.
	To broker.Address
	// Wire is the message, already validated, or its head if the rest is in Blob. That must be finished,
	// and comes back in an Abandoned event unless it is stored.
	Wire []byte
	Blob *store.Blob
	// Fault makes this a send that the caller has refused. It still fails its transaction, or fences its
	// ordering group.
	Fault *broker.Error
	// Denied, with a Fault, says that the sender has no right to To, so nothing is made for that address.
	Denied bool
	// DropsLateReply confirms and counts a message for a temporary destination that is gone.
	DropsLateReply bool
	// Sequence, unless it is 0, numbers a send of a producer that has an Identity, outside a transaction.
	Sequence uint64
	// Route is the route header of a message from another broker.
	Route []byte

	// What the message's head says. Times are epoch milliseconds, or 0.
	Size                            int64
	Durable, ClosesGroup, Scheduled bool
	Priority                        uint8
	Partition                       uint16
	Expires, Due                    int64
	Group, Ordering, DuplicateKey   []byte
}

// Settlement is the end of a delivery.
type Settlement struct {
	Outcome queue.Outcome
	// Bar keeps the message from this consumer in future.
	Bar bool
	// Kept says that the client still has the delivery after a rollback.
	Kept bool
	// With a Transaction, the outcome takes effect at its commit.
	Transaction ID
	Remarks     *queue.Remarks // or nil
}

func (b *Batch) add(kind commandKind, link ID, number uint64) *command {
	added := extend(&b.commands)
	added.kind = kind
	added.link = link
	added.number = number
	return added
}

// extend adds an element to a list whose spare room is zeroed, and returns it to be filled in place.
// That saves clearing it again, and copying it.
func extend[T any](list *[]T) *T {
	count := len(*list)
	if count < cap(*list) {
		*list = (*list)[:count+1]
	} else {
		*list = append(*list, *new(T))
	}
	return &(*list)[count]
}

// Connect adds the client, and is answered at once. Until it succeeds, and after a Disconnect, the
// client's commands are dropped.
func (b *Batch) Connect(options ClientOptions, token uint64) {
	b.add(connectCommand, 0, token).client = &options
}

// Send adds a send, and returns it for the caller to fill in before the next command.
func (b *Batch) Send(producer ID) *Send {
	index := len(b.sends)
	b.add(sendCommand, producer, uint64(index))
	return extend(&b.sends)
}

// Settle ends a delivery. One that the consumer does not have is ignored.
func (b *Batch) Settle(consumer ID, position uint64, settlement Settlement) {
	b.add(settleCommand, consumer, position).settlement = settlement
}

// Flow replaces a consumer's grant. A drain is answered by Drained with the token.
func (b *Batch) Flow(consumer ID, grant queue.Grant, token uint64) {
	b.add(flowCommand, consumer, token).grant = grant
}

// Barrier asks for a consumer's Stored event, once all that came before is stored.
func (b *Batch) Barrier(consumer ID, token uint64) {
	b.add(barrierCommand, consumer, token)
}

// Tell adds a request whose answer nobody needs.
func (b *Batch) Tell(request Request) {
	b.add(requestCommand, 0, 0).request = request
}

// Ask adds a request that is Answered with the token, once it and all before it are stored. With a nil
// request, that is all that it does.
func (b *Batch) Ask(request Request, token uint64) {
	b.add(askCommand, 0, token).request = request
}

// sendOf returns nil for a command that is no send.
func (b *Batch) sendOf(next *command) *Send {
	if next.kind != sendCommand {
		return nil
	}
	return &b.sends[next.number]
}

// endsClient reports whether the last command is a Disconnect. That is never a light load, since thousands can come at once.
func (b *Batch) endsClient() bool {
	if len(b.commands) == 0 {
		return false
	}
	_, ends := b.commands[len(b.commands)-1].request.(Disconnect)
	return ends
}

// Reset empties the batch, and keeps its room.
func (b *Batch) Reset() {
	clear(b.commands)
	clear(b.sends)
	b.commands = b.commands[:0]
	b.sends = b.sends[:0]
}
