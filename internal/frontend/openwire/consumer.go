package openwirefront

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// unknownDelivery is what a client says of the last message that it gave its application, if it does not know.
const unknownDelivery = -2

// consumer implements gateway.Receiver, with Send and Feed in outgoing.go.
type consumer struct {
	serial.Unqueued
	all         *consumers
	id          openwire.ConsumerID
	session     *session
	destination openwire.Destination
	inGateway   *gateway.Consumer
	browses     bool

	// active is set from its response until it ends, or its browsing does.
	active, closed bool
	recovery
	prefetch int
	sent     uint64
	ledger   ledger
	pull     pull
	lateAcks lateAcks
	carried  carriedCopies
	// lastExpired is the number of the last dispatch that the client has found expired.
	lastExpired int64
	// flows counts the changes of its credit, and flowDue says that the gateway has yet to hear of one.
	flows   uint32
	flowDue bool
	// streaming is set while a large message's frame is open.
	streaming bool
	// afterFrame is what waits for that frame's end, or nil.
	afterFrame func()
}

func (k *consumer) size() int { return consumerSize + len(k.destination.Name) }

// Credit implements gateway.Receiver, as do the exported methods below.
func (k *consumer) Credit() uint32 {
	switch {
	case !k.active || k.resting:
		return 0
	case k.prefetch > 0:
		return uint32(max(k.prefetch-k.ledger.unread, 0))
	case k.pull.waits:
		return 1
	default:
		return 0
	}
}

func (k *consumer) Limit() uint64 { return k.sent + uint64(k.Credit()) }

func (k *consumer) Draining() bool { return k.Credit() > 0 && (k.browses || k.pull.isDue) }

func (k *consumer) DrainTicket() uint32 { return k.flows }

// Drained ends a pull or a browse with a null message, unless the drain has ended only for want of credit.
func (k *consumer) Drained(ticket uint32) {
	if ticket != k.flows || !k.Draining() {
		return
	}
	k.pull.end()
	k.active = !k.browses
	k.flow()
	k.dispatchNothing()
}

func (k *consumer) dispatchNothing() {
	k.all.conn.write(&openwire.MessageDispatch{Consumer: k.id, Destination: k.destination})
}

func (k *consumer) flow() {
	k.flows++
	k.flowDue = false
	k.inGateway.Flow()
}

// flowSoon lets all the acknowledgements of one read share a flow.
func (k *consumer) flowSoon() {
	if !k.flowDue {
		k.flowDue = true
		k.all.due = append(k.all.due, k)
	}
}

// Evicted has the client close the consumer, and tells its listener why. The ledger stays until then, so that
// a transaction which acknowledges its messages fails.
func (k *consumer) Evicted(cause *broker.Error) {
	c := k.all.conn
	if k.streaming {
		// A frame cannot be broken off.
		c.client.LogFailure(cause, false)
		c.client.Expel(cause)
		return
	}
	if !k.closed {
		k.active = false
		k.pull.end()
		k.all.dismiss(k.id, k.destination, cause)
	}
}

// close takes the number of the last dispatch that reached the application. isOwn says that this consumer gave
// it that one; if another did, its earlier messages may or may not have been seen.
func (k *consumer) close(lastDelivered int64, isOwn bool) {
	all := k.all
	k.active = false
	k.closed = true
	k.pull.end()
	k.lateAcks.stop()
	delete(all.byID, linkID{k.id.Session, k.id.Value})
	delete(k.session.consumers, k.id.Value)
	if k.streaming {
		resume := all.conn.hold()
		k.afterFrame = func() {
			k.close(lastDelivered, isOwn)
			resume()
			all.conn.leaveIfDone()
		}
		return
	}
	k.inGateway.Stop()
	if !k.browses {
		// The client names an expired message too, which may have passed others that nobody has seen.
		wasShown := lastDelivered != k.lastExpired && !k.lateAcks.isProbe(lastDelivered)
		k.countSeen(lastDelivered, isOwn && wasShown)
	}
	all.dispatches -= k.ledger.unfinished
	k.ledger = ledger{}
	all.conn.client.Unreserve(k.size())
	k.inGateway.Close(false, func(*broker.Error) {})
}

// countSeen fails the messages that the application has had and left. What was only prefetched returns uncounted.
func (k *consumer) countSeen(lastDelivered int64, isOwn bool) {
	var mayHaveSeen uint64
	for _, each := range k.ledger.all {
		switch {
		case each.finished || each.in != nil || each.replayed:
		case each.read || (isOwn && each.number <= lastDelivered):
			k.inGateway.Settle(each.position, &gateway.Settlement{Outcome: gateway.Fail})
		case each.number <= lastDelivered || lastDelivered == unknownDelivery:
			mayHaveSeen = each.delivery
		}
	}
	if mayHaveSeen > 0 {
		k.inGateway.ReachedUpTo(mayHaveSeen)
	}
}

// endFrame follows the last byte of a large message.
func (k *consumer) endFrame() {
	k.streaming = false
	if then := k.afterFrame; then != nil {
		k.afterFrame = nil
		then()
	}
}
