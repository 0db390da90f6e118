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
	// Selector is compiled by the caller, with its policy's dialect, since
	// a long one takes time.
	Selector *filter.Filter
	NoLocal  bool
	// Browse asks to see the messages without taking them.
	Browse bool
	// Presettled deliveries come at most once. The caller still settles each:
	// with Accept as it writes it, or with Unseen if it does not.
	Presettled bool
	// Subscription is ignored on a queue, and with a consumer group.
	Subscription SubscriptionOptions
}

// Consumer is a link that receives.
type Consumer struct {
	id      uint64
	client  *Client
	link    any
	session uint64
	source  *destination
	at      *queue.Consumer
	closed  bool
	// parting is set while a pre-settled consumer that the broker has closed keeps
	// its deliveries, since only its link knows which it will still write.
	parting bool

	// Events that wait for a record, and those behind them.
	held       []heldEvent
	drainToken uint64
	// A drain that starts once drainAfter is applied.
	drain      queue.Grant
	drainAfter uint64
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
func (c *Consumer) Kind() broker.Kind { return c.source.kind }

// Browses reports whether the consumer's deliveries need no settling because
// it takes nothing.
func (c *Consumer) Browses() bool { return c.at.Browse }

func (e *Engine) attach(client *Client, source *destination, options *ConsumerOptions) *Consumer {
	consumer := &Consumer{id: e.newID(), client: client, link: options.Link, session: options.Session, source: source}
	attach := queue.ConsumerOptions{Handle: consumer, Connection: &client.connection, Presettled: options.Presettled}
	attach.Selector, attach.Browse = source.viewFor(options)
	consumer.at = source.queue.Attach(attach)
	e.joined(consumer)
	source.Wake()
	client.consumers.Put(consumer.id, consumer)
	return consumer
}

// CloseConsumer detaches a consumer in an orderly way, and returns its
// unsettled messages, apart from those that a transaction holds. Deliveries may
// still be on their way to the Outlet; they need no Settle.
//
// With unsubscribe, a durable subscription is deleted too, which fails if it
// has other consumers. A consumer group never is.
func (e *Engine) CloseConsumer(consumer *Consumer, unsubscribe bool) *broker.Error {
	if consumer.parting {
		e.finishParting(consumer)
	}
	if consumer.closed {
		return nil
	}
	e.detach(consumer)
	e.recall(consumer, queue.Unseen)
	if source := consumer.source; unsubscribe && source.subscriptionKey() != "" && source.durable {
		return e.unsubscribe(source)
	}
	return nil
}

// Reached comes before CloseConsumer or Disconnect, and says that the unsettled
// deliveries up to a Number may have reached the application. An orderly end
// then marks them redelivered, and any end removes them if they are pre-settled.
func (e *Engine) Reached(consumer *Consumer, number uint64) { consumer.at.Reached(number) }

// Interrupt closes a consumer at the gateway's wish, and posts Evicted. Its
// unsettled messages are marked redelivered.
func (e *Engine) Interrupt(consumer *Consumer, cause *broker.Error) {
	if !consumer.closed {
		e.expelConsumer(consumer, Interrupted, cause)
	}
}

// detach stops a consumer, and takes back the deliveries that never left.
func (e *Engine) detach(consumer *Consumer) {
	source := consumer.source
	consumer.closed = true
	consumer.client.consumers.Delete(consumer.id)
	source.queue.Detach(consumer.at)
	e.left(consumer)
	if !consumer.parting {
		e.takeBackHeld(consumer)
	}
}

func (e *Engine) finishParting(consumer *Consumer) {
	consumer.parting = false
	consumer.client.parting.Delete(consumer.id)
	e.takeBackHeld(consumer)
	e.recall(consumer, queue.Unseen)
}

func (e *Engine) takeBackHeld(consumer *Consumer) {
	for index := range consumer.held {
		if event := &consumer.held[index].event; event.Kind == Delivered {
			event.Body.Release()
			e.Settle(consumer, event.Delivery.Position, Settlement{Outcome: queue.Unseen})
		}
	}
	consumer.held = nil
}

func (e *Engine) recall(consumer *Consumer, outcome queue.Outcome) {
	source := consumer.source
	switch {
	case source.deleted:
		source.queue.Abandon(consumer.at)
	case source.kind == broker.Subscription && !source.durable && source.consumers == 0:
		e.delete(source)
		source.queue.Abandon(consumer.at)
	case consumer.parting:
		source.Wake()
	default:
		source.queue.Recall(consumer.at, outcome, e.now)
		source.Wake()
	}
}

// expelConsumer closes a consumer at the broker's wish.
func (e *Engine) expelConsumer(consumer *Consumer, how Departure, cause *broker.Error) {
	if consumer.at.Presettled && consumer.at.Unsettled() > 0 {
		consumer.parting = true
		consumer.client.parting.Put(consumer.id, consumer)
	}
	e.detach(consumer)
	outcome := outcomeOf(how, consumer.client)
	if how == Lost {
		if consumer.at.Unsettled() == 1 {
			outcome = queue.LostAlone
		}
		e.failTransactionsOf(consumer, cause)
	}
	e.recall(consumer, outcome)
	event := e.eventFor(consumer, false)
	event.Kind, event.Err = Evicted, cause
}

func (e *Engine) evict() {
	for _, each := range e.evictions {
		switch source := each.consumer.source; {
		case each.consumer.closed:
		case each.cause == queue.HoldLimitPassed:
			e.Logger.Warn("detached a consumer that passed the hold limit", "queue", source.name, "client", each.consumer.client.ID)
			e.expelConsumer(each.consumer, Lost, broker.Refuse(broker.Forced,
				"the consumer had messages of %s and settled none for %s (hold_limit)", source, source.policy.HoldLimit))
		default:
			e.expelConsumer(each.consumer, Orderly, broker.Refuse(broker.NotAllowed,
				"%s has a message in an ordering group, which cannot be delivered pre-settled: the next one waits for its acknowledgement", source))
		}
	}
	e.evictions = nil
}

// Flow replaces a consumer's grant; Delivered events count against it from the
// moment that they are made. A drain is answered by Drained with this token,
// unless a later Flow replaces it first. It sees all that was sent or settled
// before it.
func (e *Engine) Flow(consumer *Consumer, grant queue.Grant, token uint64) {
	if consumer.closed {
		return
	}
	again := grant.Drain && consumer.drain.Drain && token == consumer.drainToken
	consumer.drain, consumer.drainToken = grant, token
	if grant.Drain && !again {
		if consumer.drainAfter = e.horizon(); consumer.drainAfter > e.log.applied {
			e.wait(waiter{consumer: consumer})
		}
	}
	grant.Drain = grant.Drain && consumer.drainAfter <= e.log.applied
	if grant.Drain {
		consumer.drainAfter = 0
	}
	consumer.source.queue.Allow(consumer.at, grant)
	consumer.source.Wake()
}

// Touch says that a delivery's bytes are moving, which the hold limit counts as progress.
func (e *Engine) Touch(consumer *Consumer) { consumer.at.Touch(e.now) }

// Settlement is what a client says of a delivery.
type Settlement struct {
	// Outcome is Accept, Release, Fail or Reject from the client; Unseen for a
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
	source := consumer.source
	if source.deleted {
		return
	}
	source.Wake()
	var fault *broker.Error
	settlement.Remarks, fault = e.boundRemarks(source, position, settlement.Remarks)
	if transaction := settlement.Transaction; transaction != nil {
		transaction.Fail(fault)
		e.enlist(consumer, position, settlement)
		return
	}
	e.settleWithRemarks(consumer, position, settlement)
	if fault != nil {
		e.Interrupt(consumer, fault)
	}
}

// eventFor adds an event for a consumer, behind any that are held. With
// needsRecord it is held until all that is appended has been applied.
func (e *Engine) eventFor(consumer *Consumer, needsRecord bool) *Event {
	count := len(consumer.held)
	if count == 0 && !needsRecord {
		return e.emit(consumer.client, consumer.link)
	}
	var after uint64
	if needsRecord {
		if after = e.horizon(); count == 0 || consumer.held[count-1].after != after {
			e.wait(waiter{consumer: consumer})
		}
	}
	consumer.held = append(consumer.held, heldEvent{after, Event{Link: consumer.link}})
	return &consumer.held[count].event
}

// resume does what a consumer had waiting for the records now applied.
func (e *Engine) resume(consumer *Consumer) {
	released := 0
	for ; released < len(consumer.held) && consumer.held[released].after <= e.log.applied; released++ {
		*e.emit(consumer.client, nil) = consumer.held[released].event
	}
	if released > 0 {
		kept := copy(consumer.held, consumer.held[released:])
		clear(consumer.held[kept:])
		consumer.held = consumer.held[:kept]
	}
	if consumer.drain.Drain && consumer.drainAfter != 0 && consumer.drainAfter <= e.log.applied {
		e.Flow(consumer, consumer.drain, consumer.drainToken)
	}
}
