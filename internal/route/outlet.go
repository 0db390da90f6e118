package route

import (
	"fmt"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// outlet is the sending end of a lane, for the life of one link. Its consumer is like any other, so it
// shares their batching, their fairness and their streaming.
type outlet struct {
	amqpfront.Outlet
	lane     *lane
	turn     *turn
	reserved int
	// maxMessageSize is the target's limit, or 0. oversized counts the messages over it, which use no credit.
	maxMessageSize int64
	oversized      uint64
	// A cautious link starts with one message on its way, and each that is settled adds two.
	cautious bool
	settled  uint64
	// halted says that the link is ending, and failed that this is for a refusal or a fault.
	halted, failed bool
	// delivered says that the core has given it a message, and finishing that it takes no more.
	delivered, finishing bool
	head                 []byte // room for an envelope and a head
}

// Answered implements amqpfront.Initiator.
func (o *outlet) Answered(answer *amqp.Attach) {
	if answer.Refused() {
		return // the detach behind it has the reason
	}
	o.maxMessageSize, _ = answer.Properties[maxSizeProperty].(int64)
	var broken gateway.ResumePoint
	digest, _ := answer.Properties[resumeProperty].([]byte)
	copy(broken.Digest[:], digest)
	broken.Offset, _ = answer.Properties[offsetProperty].(int64)
	o.open(broken, o)
	o.turn.accepted()
}

func (o *outlet) open(broken gateway.ResumePoint, receiver gateway.Receiver) {
	o.lane.pending = false
	o.Consumer = o.lane.client.OpenLane(o.lane.address, broken, receiver)
	o.Consumer.Flow()
}

func (o *outlet) isIdle() bool {
	return !o.halted && o.Consumer != nil && o.Consumer.Idle() && o.Unsettled() == 0
}

// giveWay implements holder. What is on its way goes on, so that no large message is cut off.
func (o *outlet) giveWay(asked int) {
	switch {
	case o.halted, !o.delivered && asked < patientTurns:
	case o.isIdle():
		o.halt("")
	case o.Consumer != nil && !o.finishing:
		o.finishing = true
		o.Consumer.Flow()
	}
}

// Limit implements gateway.Receiver, as do Send, Stored and Evicted.
func (o *outlet) Limit() uint64 {
	if o.finishing {
		return 0
	}
	limit := o.Link.Limit()
	if o.cautious {
		limit = min(limit, 1+2*o.settled)
	}
	return limit + o.oversized
}

func (o *outlet) Send(d *gateway.Delivery) gateway.Verdict {
	o.lane.used = true
	o.delivered = true
	o.turn.setIdle(false)
	if o.maxMessageSize > 0 && d.Size > o.maxMessageSize {
		// The target has said that it will not take this, so it is not sent.
		o.refuse(d.Position, fmt.Sprintf("the message is larger than the limit of %d bytes (limits.max_message_size)", o.maxMessageSize))
		o.oversized++
		o.Consumer.Flow()
		return gateway.Settled
	}
	o.head = envelope{d.Route, d.Offset}.append(o.head[:0])
	o.head = append(o.head, d.Head...)
	return o.Transmit(d, o.head, routeFormat)
}

func (o *outlet) Stored(uint64) {}

func (o *outlet) Evicted(cause *broker.Error) {
	if cause.Code == broker.Internal {
		o.halt(cause.Text)
	} else {
		o.halt("")
	}
}

// Disposition implements amqpfront.Outbound.
func (o *outlet) Disposition(update *amqp.Update) {
	state := &update.State
	if !update.Settled && !state.Outcome.Terminal() {
		return
	}
	if !update.Settled {
		o.Settle(update.ID, amqp.State{Outcome: state.Outcome})
	}
	switch {
	case state.Outcome == amqp.Accepted:
		o.Consumer.Settle(update.Token, &gateway.Settlement{Outcome: gateway.Accept})
	case !mayPass(state.Error):
		o.refuse(update.Token, reasonOf(state.Error))
	default:
		o.halt(reasonOf(state.Error))
		return
	}
	o.settled++
	if !o.failed {
		o.lane.unstall()
	}
	if o.cautious {
		o.cautious = o.settled < laneCredit
		o.Consumer.Flow()
	}
	o.turn.setIdle(o.isIdle())
}

func (o *outlet) refuse(position uint64, cause string) {
	o.lane.warn("a target refused a message for good", cause)
	o.Consumer.RefuseForwarded(position, cause)
}

// halt stops sending and detaches, for a cause that may pass or for none. The consumer stays until the
// target answers, which it does behind the outcomes of all that it has had.
func (o *outlet) halt(cause string) {
	if cause != "" && !o.failed {
		o.failed = true
		o.lane.stall(cause)
	}
	o.halted = true
	o.turn.beginEnding()
	if o.Consumer != nil {
		o.Consumer.Stop()
	}
	o.Detach(true, nil)
}

// Detached implements amqpfront.Endpoint.
func (o *outlet) Detached(ending amqp.Ending) {
	cause := ending.Error
	o.Detach(false, nil)
	if o.Consumer == nil && forbidsLane(cause) {
		o.halted = true
		o.open(gateway.ResumePoint{}, &forbidden{outlet: o, cause: reasonOf(cause)})
		return
	}
	if o.Consumer == nil && isAboutRoom(cause) && o.turn.refused(o.lane) {
		o.lane.queued = true
		o.lane.current = nil
		o.release()
		return
	}
	if !o.halted || cause != nil {
		o.halt(reasonOf(cause))
	}
	o.close()
}

// close gives the unconfirmed messages back, in order. The core then offers the lane again.
func (o *outlet) close() {
	l := o.lane
	if l.current != o {
		return
	}
	l.current = nil
	if o.Consumer != nil {
		o.Consumer.Close(false, func(*broker.Error) {})
	}
	if o.failed {
		l.retry(o.settled > 0)
	} else {
		l.moveOn()
	}
	o.release()
}

// release lets another lane have a link in place of this one.
func (o *outlet) release() {
	o.lane.wire.ExemptLinks(-1)
	o.lane.client.Unreserve(o.reserved)
	o.turn.end()
}
