package core

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// EventKind says what an Event is.
type EventKind uint8

// The kinds of event. Those of one consumer come in order.
const (
	// Confirmed says that a producer's sends from Token to Token+Count-1 are stored, or that a transaction has ended as asked.
	Confirmed EventKind = iota
	// Refused says that the send with Token, or a commit, failed for Err. It may overtake the confirmations of earlier sends.
	Refused
	// Delivered carries Delivery and Body. The receiver must release Body, whatever has become of the consumer.
	Delivered
	// Drained ends the drain that Flow asked for with Token.
	Drained
	// Evicted says that the broker has closed the consumer, for Err.
	Evicted
	// Stored answers Barrier.
	Stored
	// Abandoned hands back the Blob of a send that stored none. The receiver must abort it, which is I/O.
	Abandoned
	// Answered carries the Answer to the Connect or Ask with Token.
	Answered
	// NetworkChanged follows WatchNetwork.
	NetworkChanged
	// LanePending says that the lane to the address in Lane has messages and no consumer.
	LanePending
	// Ended says that the branch which Link joined has ended. Count is the BranchEnd.
	Ended
)

// Event is something that a client must be told.
type Event struct {
	Kind EventKind
	// Last says that the consumer gets no delivery after this one until ResumeConsumer.
	Last bool
	// Link is the producer, the consumer or the transaction.
	Link     ID
	Token    uint64
	Count    int
	Err      *broker.Error
	Delivery queue.Delivery
	// Source is set, and never changes, for a delivery to a consumer of a composite or a queue pattern.
	Source *broker.Address
	Body   store.Body
	// Route is the route header of a lane's delivery. It lasts as long as the event.
	Route  []byte
	Blob   *store.Blob
	Answer *Answer
	// Receipt may come with Confirmed, for a producer that wants Receipts.
	Receipt *Receipt
	Lane    *broker.Address
}

// eventKinds translates the engine's events for producers, consumers and transactions.
var eventKinds = [...]EventKind{
	engine.Confirmed: Confirmed, engine.Refused: Refused, engine.Delivered: Delivered, engine.Drained: Drained,
	engine.Evicted: Evicted, engine.Stored: Stored, engine.Abandoned: Abandoned, engine.Changed: NetworkChanged,
	engine.Pending: LanePending, engine.Ended: Ended, engine.Pulled: Answered,
}

// NoteChanges says, in changes that are empty, how a delivery differs from the message that is stored.
func NoteChanges(changes *message.Changes, delivery *queue.Delivery) {
	engine.NoteChanges(changes, delivery)
}
