package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// EventKind says what an Event is.
type EventKind uint8

// The kinds of event. Those of one consumer come in order.
const (
	// Confirmed says that the sends with the tokens from Token to
	// Token+Count-1 are stored, or that the Commit or Rollback with Token is done.
	Confirmed EventKind = iota
	// Refused says that the send or Commit with Token failed, for Err. It may
	// overtake the confirmations of earlier sends.
	Refused
	// Delivered carries Delivery and Body, which is located and not pinned. The receiver must release Body,
	// whatever has become of the link.
	Delivered
	// Drained ends the drain that Flow asked for with Token.
	Drained
	// Evicted says that the engine has closed the consumer, for Err.
	Evicted
	// Stored answers Barrier.
	Stored
	// Abandoned hands back the Blob of a send that stored none. The receiver
	// must abort it, which is I/O.
	Abandoned
	// Changed answers Watch.
	Changed
	// Pending says that the *Lane in Link has messages and no consumer.
	Pending
	// Ended says that the branch which Link joined has ended. Count is the BranchEnd.
	Ended
	// Pulled answers the *Pull in Link.
	Pulled
)

// Event is something that a client must be told.
type Event struct {
	Kind EventKind
	// Last says that the consumer gets no delivery after this one until ResumeConsumer.
	Last     bool
	Link     any // as given with the producer, the consumer or the command
	Token    uint64
	Count    int
	Err      *broker.Error
	Delivery queue.Delivery
	// Source is the queue, the topic or the pattern of a delivery to a consumer with Parts. It never changes.
	Source *broker.Address
	Body   store.Body
	Blob   *store.Blob
	// Receipt may come with Confirmed: see Producer.WantReceipts.
	Receipt *Receipt
	hop     record.Hop
}

// AppendRouteHeader appends what travels with a delivery from a Lane. The next
// broker passes it as Send.Route.
func (e *Event) AppendRouteHeader(header []byte) []byte { return e.hop.AppendHeader(header) }

// Sink takes a client's events.
type Sink interface {
	// Post is called by the engine's owner, so it must neither block nor call
	// the engine. It keeps events, and returns a cleared slice for the engine to
	// reuse, or nil. Events may follow Disconnect: the last is the answer
	// to a Barrier made after it.
	Post(events []Event) (spare []Event)
}

// Barrier posts a Stored event once all that any client has done so far is
// stored, with all of this client's recalls. The answers to attach, detach, end and close wait for one.
func (e *Engine) Barrier(client *Client, link any, token uint64) {
	barrier := answer{client: client, kind: Stored, link: link, token: token}
	if client.recalls > 0 {
		client.barriers = append(client.barriers, barrier)
		return
	}
	e.notifier.answerWhenApplied(barrier)
}
