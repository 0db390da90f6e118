package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// consumers attaches consumers to backlogs, settles their deliveries, and closes them.
//
// Closing has two steps. detach stops the deliveries, and recall returns the
// unsettled messages. Between the two, a transaction can give back those that it holds.
type consumers struct {
	logger       *slog.Logger
	clock        *clock
	ids          *idSource
	memory       *memoryBudget
	notifier     *notifier
	placeholders placeholders
	// delete removes a subscription that ends with its last consumer.
	delete func(*destination)
}

func (c *consumers) attach(client *Client, source *backlog, options *ConsumerOptions) *Consumer {
	consumer := &Consumer{id: c.ids.next(), client: client, link: options.Link, session: options.Session, source: source, keptAtCrash: options.KeptAtCrash}
	wanted := queue.ConsumerOptions{Handle: consumer, Connection: &client.connection, Presettled: options.Presettled}
	// A subscriber's selector has chosen already, as the messages came in.
	if source.Kind == broker.Queue || options.Browse {
		wanted.Selector, wanted.Browse = options.Selector, options.Browse
	}
	source.refreshPolicy()
	consumer.at = source.queue.Attach(wanted)
	if !consumer.Browses() {
		source.consumers++
	}
	source.wake()
	client.consumers.Put(consumer.id, consumer)
	return consumer
}

// settle ends a delivery outside a transaction.
func (c *consumers) settle(consumer *Consumer, position uint64, settlement Settlement) {
	source := consumer.source
	if source.deleted {
		return
	}
	source.wake()
	var fault *broker.Error
	settlement.Remarks, fault = boundRemarks(settlement.Remarks, source, position, c.memory)
	consumer.settleInQueue(position, &settlement, c.clock.now)
	if fault != nil {
		c.interrupt(consumer, fault)
	}
}

// close ends a consumer at its client's wish.
func (c *consumers) close(consumer *Consumer) {
	if consumer.parting {
		c.finishParting(consumer)
	}
	if !consumer.closed {
		c.detach(consumer)
		c.recall(consumer, queue.Unseen)
	}
}

// detachAll detaches the consumers of a client that leaves, and returns them for recall.
func (c *consumers) detachAll(client *Client) []*Consumer {
	for _, consumer := range values(&client.parting) {
		c.finishParting(consumer)
	}
	detached := values(&client.consumers)
	for _, consumer := range detached {
		c.detach(consumer)
	}
	return detached
}

// detach stops a consumer, and takes back the deliveries that never left.
func (c *consumers) detach(consumer *Consumer) {
	source := consumer.source
	consumer.closed = true
	consumer.client.consumers.Delete(consumer.id)
	source.refreshPolicy()
	source.queue.Detach(consumer.at)
	if consumer.Browses() {
		c.placeholders.release(source)
	} else {
		source.consumers--
	}
	if lane := source.asLane(); lane != nil && !consumer.Browses() {
		lane.offered = false
	}
	if !consumer.parting {
		c.takeBackHeld(consumer)
	}
}

func (c *consumers) finishParting(consumer *Consumer) {
	consumer.parting = false
	consumer.client.parting.Delete(consumer.id)
	c.takeBackHeld(consumer)
	c.recall(consumer, queue.Unseen)
}

func (c *consumers) takeBackHeld(consumer *Consumer) {
	for index := range consumer.held {
		if event := &consumer.held[index].event; event.Kind == Delivered {
			event.Body.Release()
			c.settle(consumer, event.Delivery.Position, Settlement{Outcome: queue.Unseen})
		}
	}
	consumer.held = nil
}

// recall returns a detached consumer's unsettled messages.
func (c *consumers) recall(consumer *Consumer, outcome queue.Outcome) {
	source := consumer.source
	if source.Kind == broker.Subscription && !source.durable && source.consumers == 0 {
		c.delete(source.base())
	}
	if source.deleted {
		source.queue.Abandon(consumer.at)
		return
	}
	if !consumer.parting {
		source.queue.Recall(consumer.at, outcome, c.clock.now)
	}
	source.wake()
}

func (c *consumers) interrupt(consumer *Consumer, cause *broker.Error) {
	if !consumer.closed {
		c.evict(consumer, Interrupted, cause)
	}
}

// evict closes a consumer at the broker's wish, and tells its client why.
func (c *consumers) evict(consumer *Consumer, how Departure, cause *broker.Error) {
	if consumer.at.Presettled && consumer.at.Unsettled() > 0 {
		consumer.parting = true
		consumer.client.parting.Put(consumer.id, consumer)
	}
	c.detach(consumer)
	outcome := outcomeOf(how, consumer.client)
	if how == Lost {
		if consumer.at.Unsettled() == 1 {
			outcome = queue.LostAlone
		}
		consumer.failTransactions(cause)
	}
	c.recall(consumer, outcome)
	c.notifier.emitInOrder(consumer, Evicted, false).Err = cause
}

// evictAll closes a backlog's consumers and browsers, through no fault of theirs.
func (c *consumers) evictAll(source *backlog, cause *broker.Error) {
	for _, each := range source.queue.Consumers() {
		c.evict(consumerOf(each), Orderly, cause)
	}
}

// evictFor closes a consumer at its queue's wish.
func (c *consumers) evictFor(consumer *Consumer, cause queue.Eviction) {
	source := consumer.source
	switch {
	case consumer.closed:
	case cause == queue.HoldLimitPassed:
		c.logger.Warn("detached a consumer that passed the hold limit", "queue", source.Name, "client", consumer.client.ID)
		c.evict(consumer, Lost, broker.Refuse(broker.Forced,
			"the consumer had messages of %s and settled none for %s (hold_limit)", source, source.policy.HoldLimit))
	default:
		c.evict(consumer, Orderly, broker.Refuse(broker.NotAllowed,
			"%s has a message in an ordering group, which cannot be delivered pre-settled: the next one waits for its acknowledgement", source))
	}
}
