package gateway

import "github.com/towline-mq/towline/internal/broker"

// Receiver is a front end's side of a Consumer: the peer's credit, and the deliveries that wait to go out.
// A delivery has started once any of it is in an Output.
type Receiver interface {
	// Limit returns how many deliveries the peer has allowed over the consumer's whole life, not counting
	// recalled ones, and Credit how many more Sends that leaves room for. After a change, the front end calls Flow.
	Limit() uint64
	Credit() uint32
	// Draining reports whether the peer wants to hear when nothing more is available. Drained tells it,
	// with the DrainTicket of that request.
	Draining() bool
	DrainTicket() uint32
	Drained(ticket uint32)

	// Send takes a delivery. Unless it is Streamed, a receiver that says Sent must Release it.
	Send(*Delivery) Verdict
	// Feed takes the next piece of the streamed delivery, and reports whether that still goes on. If so
	// it must release the piece.
	Feed(data []byte, last bool, piece Releaser) bool
	// Queued and QueuedSize count the deliveries that are not yet wholly in an Output, and their bytes.
	Queued() int
	QueuedSize() int
	// WaitsForWindow reports whether the peer holds those back by other means than credit.
	WaitsForWindow() bool
	// Recall takes back the deliveries that have not started, and RecallUncovered those of them that the
	// peer has withdrawn its credit for. Each passes on their positions in order.
	Recall(recalled func(position uint64))
	RecallUncovered(recalled func(position uint64))

	// Stored answers Consumer.Barrier.
	Stored(token uint64)
	// Evicted says that the broker has ended the consumer, which must still be closed.
	Evicted(cause *broker.Error)
}

// Releaser is told that bytes are no longer needed. Only the writer may tell it: from Send, Feed, Output
// or Release of the front end. The number means nothing.
type Releaser interface{ Release(uint64) }

// Verdict is what a Receiver does with a delivery.
type Verdict uint8

// The verdicts.
const (
	// Sent says that the delivery is on its way.
	Sent Verdict = iota
	// Ended says that the receiver takes nothing more, so the delivery returns.
	Ended
	// Unfit says that the peer cannot take this message, which is left to other consumers.
	Unfit
	// Settled says that the receiver has settled the delivery itself. That uses credit.
	Settled
)
