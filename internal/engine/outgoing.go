package engine

import (
	"math"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/queue"
)

const (
	// DeliveryMemory is about what a delivery takes while it waits to be written, without its body.
	DeliveryMemory = 384
	// maxAdvance bounds the deliveries that are charged at once.
	maxAdvance = 64
)

// Throttled is a consumer's Link whose deliveries may be charged to its client as budget.Outgoing.
type Throttled interface {
	Transmitter
	// Charged reports whether they are. The link's owner then takes DeliveryMemory off the account for
	// each delivery that it has finished with, and calls ResumeConsumer after one that is Last.
	Charged() bool
}

// outflow is a consumer's part of outgoing.
type outflow struct {
	// advance counts the deliveries that are charged and not yet made, and charged all those of this Step.
	advance, charged int
	// halts says that the advance ends with a Last delivery, and halted that this has been made.
	halts, halted bool
	// short says that the halt is for want of memory.
	short bool
}

// outgoing charges deliveries as they are made, so a window that is granted and unused takes nothing.
//
// A consumer is halted when its link is obstructed, or its client holds more than the budget still has
// for it. It first gets one more delivery, whose writing resumes it. So a consumer that reads always goes
// on, and one that does not gets nothing further.
type outgoing struct {
	// advanced has the consumers that were charged in this Step.
	advanced []*Consumer
}

// charge counts a delivery, and reports whether it is the consumer's last until ResumeConsumer.
func (o *outgoing) charge(to *Consumer) (last bool) {
	flow := &to.outflow
	if flow.advance == 0 && !o.advance(to) {
		return false
	}
	flow.advance--
	if flow.advance == 0 && flow.halts {
		flow.halted = true
		to.at.CloseWindow()
	}
	return flow.halted
}

// advance charges for some deliveries ahead: the more, the more the consumer has had in this Step.
func (o *outgoing) advance(to *Consumer) (charged bool) {
	link := to.chargedLink()
	if link == nil {
		return false
	}
	flow, account := &to.outflow, to.client.Account
	if flow.charged == 0 {
		o.advanced = append(o.advanced, to)
	}
	fitting := int((account.Room(budget.Outgoing) - account.Held(budget.Outgoing)) / DeliveryMemory)
	flow.short = fitting < 1
	flow.halts = flow.short || link.Obstacle().Cause != queue.Nothing
	flow.advance = 1
	if !flow.halts {
		flow.advance = min(3*flow.charged+1, fitting, maxAdvance)
	}
	flow.charged += flow.advance
	account.Add(budget.Outgoing, int64(flow.advance)*DeliveryMemory)
	return true
}

// refundAdvances ends a Step.
func (o *outgoing) refundAdvances() {
	for _, each := range o.advanced {
		each.client.Account.Add(budget.Outgoing, -int64(each.outflow.advance)*DeliveryMemory)
		each.outflow.advance = 0
		each.outflow.charged = 0
	}
	clear(o.advanced)
	o.advanced = o.advanced[:0]
}

// chargedLink returns nil for a consumer whose deliveries are not charged.
func (c *Consumer) chargedLink() Throttled {
	if link, ok := c.link.(Throttled); ok && link.Charged() {
		return link
	}
	return nil
}

// refundDelivery is for a delivery that is taken back before it is posted.
func (c *Consumer) refundDelivery() {
	if c.chargedLink() != nil {
		c.client.Account.Add(budget.Outgoing, -DeliveryMemory)
	}
}

// obstacle says what keeps the consumer's deliveries from being written, or further ones from being made.
func (c *Consumer) obstacle() (found queue.Obstacle) {
	if link, ok := c.link.(Transmitter); ok {
		found = link.Obstacle()
	}
	if found.Cause == queue.Nothing && c.outflow.halted && c.outflow.short {
		return queue.Obstacle{Cause: queue.OutgoingMemory, WrittenTo: math.MaxUint64}
	}
	return found
}

// ResumeConsumer says that a consumer's Last delivery has been written or dropped. Its next Flow opens its window.
func (e *Engine) ResumeConsumer(consumer *Consumer) { consumer.outflow.halted = false }

// A client has a slice of events only from its first of a Step until the post, and a consumer only while
// it holds some.
var (
	eventPool pool.Slices[Event]
	heldPool  pool.Slices[heldEvent]
)
