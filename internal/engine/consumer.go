package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
)

// ConsumerOptions describes a link that receives.
type ConsumerOptions struct {
	Link    any
	Session uint64 // tells the client's sessions apart
	Address broker.Address
	// Parts, unless it is nil, has the destinations and the queue patterns that it reads in place of Address.
	// Browse then holds for all. MayRead says which queues a pattern may choose, and must not call the engine.
	Parts   []broker.Address
	MayRead func(queue string) bool
	// Prefetch bounds the deliveries that have no outcome, whatever the credit, unless it is 0.
	Prefetch int
	// Selector is compiled by the caller, with its policy's dialect, since
	// a long one takes time.
	Selector *filter.Filter
	NoLocal  bool
	// FromEarliest has a subscription that is made for the consumer start with the retained messages.
	FromEarliest bool
	// Exclusive and Priority rank the consumer among its queue's.
	Exclusive bool
	Priority  int32
	// Browse asks to see the messages without taking them.
	Browse bool
	// Presettled deliveries come at most once. The caller still settles each:
	// with Accept as it writes it, or with Unseen if it does not.
	Presettled bool
	// Replays says that no single message can be taken back from the client.
	Replays bool
	// KeptAtCrash has a pre-settled delivery come again if the broker crashes before it is accepted.
	KeptAtCrash bool
	// DeliveryMemory is the bytes that the caller keeps for each unsettled delivery, if that is more than an AMQP session does.
	DeliveryMemory int64
	// Subscription is ignored on a queue, and with a consumer group.
	Subscription SubscriptionOptions

	// frontID is set for a bundle's part, which is as old as its link however late it joins a queue.
	frontID uint64
}

// Consumer is a link that receives.
type Consumer struct {
	id          uint64
	client      *Client
	link        any
	session     uint64
	source      *backlog
	at          *queue.Consumer
	closed      bool
	keptAtCrash bool
	// parting is set while a pre-settled consumer that the broker has closed keeps
	// its deliveries, since only its link knows which it will still write.
	parting bool

	// bundle is set in a bundle's front, and part in each of its other consumers.
	bundle *bundle
	part   *part

	// held has the events that wait for a record, and those behind them.
	held    []heldEvent
	outflow outflow
	charge  unsettledCharge
	spare   spare
	// recalled is set while its messages are on their way back.
	recalled *recalled
	// enlistedIn is the id of the transaction that last took one of its messages.
	enlistedIn uint64

	// grant is the last Flow's. If it asks for a drain, that starts once the record
	// drainAfter is applied; drainAfter is 0 from then on.
	grant      queue.Grant
	drainToken uint64
	drainAfter uint64
}

// Transmitter is a consumer's Link that can say why its deliveries are not being written.
type Transmitter interface {
	// Obstacle is called by the engine's owner, so it must neither block nor call the engine.
	Obstacle() queue.Obstacle
}

type heldEvent struct {
	after uint64
	event Event
}

func consumerOf(at *queue.Consumer) *Consumer {
	consumer, _ := at.Handle.(*Consumer)
	return consumer
}

// Kind returns Queue or Subscription.
func (c *Consumer) Kind() broker.Kind {
	if c.bundle != nil && c.bundle.subscribes {
		return broker.Subscription
	}
	return c.source.Kind
}

// Browses reports whether the consumer's deliveries need no settling because
// it takes nothing.
func (c *Consumer) Browses() bool { return c.at.Browse }

// CloseConsumer detaches a consumer in an orderly way, and returns its
// unsettled messages, apart from those that a transaction holds. Deliveries may
// still be on their way to the Sink; they need no Settle.
//
// With unsubscribe, a durable subscription is deleted too, which fails if it
// has other consumers. A consumer group never is.
func (e *Engine) CloseConsumer(consumer *Consumer, unsubscribe bool) *broker.Error {
	wasOpen := !consumer.closed
	e.consumers.close(consumer)
	if source := consumer.source; wasOpen && unsubscribe && source.subscriptionKey() != "" && source.durable {
		return e.subscriptions.unsubscribe(source)
	}
	return nil
}

// Reached comes before CloseConsumer or Disconnect, and says that the unsettled
// deliveries up to a Number may have reached the application. An orderly end
// then marks them redelivered, and any end removes them if they are pre-settled.
func (e *Engine) Reached(consumer *Consumer, number uint64) {
	consumer.eachAt(func(at *queue.Consumer) { at.Reached(number) })
}

// Interrupt closes a consumer at the gateway's wish, and posts Evicted. Its
// unsettled messages are marked redelivered.
func (e *Engine) Interrupt(consumer *Consumer, cause *broker.Error) {
	e.consumers.interrupt(consumer, cause)
}

// Flow replaces a consumer's grant; Delivered events count against it from the
// moment that they are made. A drain is answered by Drained with this token,
// unless a later Flow replaces it first. It sees all that was sent or settled
// before it.
func (e *Engine) Flow(consumer *Consumer, grant queue.Grant, token uint64) {
	consumer.flow(grant, token, e.notifier)
}

func (c *Consumer) flow(grant queue.Grant, token uint64, notifier *notifier) {
	if c.closed {
		return
	}
	journal := notifier.journal
	sameDrain := c.grant.Drain && token == c.drainToken
	c.grant = grant
	c.drainToken = token
	if grant.Drain && !sameDrain {
		c.drainAfter = journal.horizon()
		if !journal.isApplied(c.drainAfter) {
			notifier.resumeWhenApplied(c)
		}
	}
	grant.Drain = grant.Drain && journal.isApplied(c.drainAfter)
	if grant.Drain {
		c.drainAfter = 0
	}
	if c.outflow.halted {
		grant.Window = 0
	}
	if c.bundle != nil {
		c.bundle.allow(grant, token)
		return
	}
	c.source.queue.Allow(c.at, grant)
	c.source.wake()
}

// Touch says that a delivery's bytes are moving, which the hold limit counts as progress.
func (e *Engine) Touch(consumer *Consumer) {
	consumer.eachAt(func(at *queue.Consumer) { at.Touch(e.clock.now) })
}

// Settlement is what a client says of a delivery.
type Settlement struct {
	// Outcome is Accept, Release, Fail, Reject, Replay or Expire from the client; Unseen for a
	// delivery that never started; or Unreadable.
	Outcome queue.Outcome
	// Bar is undeliverable-here.
	Bar bool
	// Remarks has the error of a Reject, or the annotations of a Release or a
	// Fail. It may be nil, and is copied as far as its limits allow.
	Remarks *queue.Remarks
	// With a Transaction, the outcome takes effect at its commit.
	Transaction *Transaction
	// Kept says that the client has not settled the delivery, and so still has
	// it after a rollback.
	Kept bool
}

// Settle ends a delivery. One that the consumer does not have is ignored.
// Annotations that cannot be kept fail the transaction, or else close the
// consumer once the outcome is applied without them.
func (e *Engine) Settle(consumer *Consumer, position uint64, settlement Settlement) {
	switch {
	case consumer.bundle != nil:
		consumer.bundle.settle(e, position, settlement)
	case settlement.Transaction != nil:
		e.transactions.enlist(consumer, position, settlement)
	case consumer.maySettle():
		e.consumers.settle(consumer, position, settlement)
	}
}

// maySettle is false from the moment that a consumer's messages are recalled, though they return in slices.
func (c *Consumer) maySettle() bool { return !c.closed || c.parting }
