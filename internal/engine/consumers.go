package engine

import (
	"cmp"
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

// consumers attaches consumers to backlogs, settles their deliveries, and closes them.
//
// Closing has three steps. stop ends the deliveries, detach takes the consumer from
// its queue, and a recall returns the unsettled messages.
type consumers struct {
	logger       *slog.Logger
	clock        *clock
	ids          *idSource
	memory       *memoryBudget
	notifier     *notifier
	placeholders placeholders
	unsettled    *unsettledLimit
	jobs         *jobs
	turnSize     int
	// delete removes a subscription that ends with its last consumer.
	delete  func(*destination)
	bundles *bundles

	// recalls has the unfinished ones, oldest first.
	recalls    ordered.Table[*steps]
	lastRecall uint64
}

func (c *consumers) attach(client *Client, source *backlog, options *ConsumerOptions) *Consumer {
	consumer := &Consumer{id: c.ids.next(), client: client, link: options.Link, session: options.Session, source: source, keptAtCrash: options.KeptAtCrash}
	consumer.charge.perDelivery = max(options.DeliveryMemory, deliveryBytes)
	wanted := queue.ConsumerOptions{Handle: consumer, Connection: &client.connection, Presettled: options.Presettled}
	wanted.Exclusive, wanted.Priority, wanted.Replays = options.Exclusive, options.Priority, options.Replays
	wanted.Prefetch = options.Prefetch
	wanted.Since = cmp.Or(options.frontID, consumer.id)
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
	if consumer.bundle != nil {
		defer c.bundles.endParts(consumer.bundle, c.close)
	}
	switch {
	case consumer.parting:
		consumer.endParting()
	case consumer.closed:
		return
	default:
		c.stop(consumer)
		c.detach(consumer)
	}
	c.recallFrom(consumer, Orderly, nil)
}

// stop takes constant time, so that all of a client's consumers can stop at once.
func (c *consumers) stop(consumer *Consumer) {
	consumer.closed = true
	consumer.source.queue.Allow(consumer.at, queue.Grant{})
	if !consumer.Browses() {
		consumer.source.consumers--
	}
	if consumer.bundle != nil || consumer.part != nil {
		c.bundles.stopped(consumer)
	}
}

// detach follows stop.
func (c *consumers) detach(consumer *Consumer) {
	source := consumer.source
	c.jobs.meter.spend(detachWork)
	consumer.client.consumers.Delete(consumer.id)
	source.refreshPolicy()
	source.queue.Detach(consumer.at)
	source.wake()
	c.unsettled.note(consumer)
	if consumer.Browses() {
		c.placeholders.release(source)
	} else if lane := source.asLane(); lane != nil {
		lane.offered = false
	}
}

func (c *Consumer) endParting() {
	c.parting = false
	c.client.parting.Delete(c.id)
}

func (c *consumers) interrupt(consumer *Consumer, cause *broker.Error) {
	if !consumer.closed {
		c.evict(consumer, Interrupted, cause)
	}
}

// evict closes a consumer at the broker's wish, and tells its client why.
func (c *consumers) evict(consumer *Consumer, how Departure, cause *broker.Error) {
	if consumer.part != nil {
		c.bundles.lose(consumer.part, how, cause)
		return
	}
	c.expel(consumer, how, cause)
	c.finishEviction(consumer, cause)
}

// finishEviction ends the parts of a consumer that has been expelled, if it has any, and tells its client.
func (c *consumers) finishEviction(consumer *Consumer, cause *broker.Error) {
	if consumer.bundle != nil {
		c.bundles.endParts(consumer.bundle, func(each *Consumer) { c.expel(each, Interrupted, cause) })
	}
	c.notifier.emitInOrder(consumer, Evicted, false).Err = cause
}

// expel is evict without the telling.
func (c *consumers) expel(consumer *Consumer, how Departure, cause *broker.Error) {
	if consumer.closed {
		return
	}
	if consumer.at.Presettled && consumer.at.Unsettled() > 0 {
		consumer.parting = true
		consumer.client.parting.Put(consumer.id, consumer)
	}
	c.stop(consumer)
	c.detach(consumer)
	var taken [][]takenMessage
	if how == Lost {
		taken = c.failTransactions(consumer, cause)
	}
	c.recallFrom(consumer, how, taken)
}

// evictAll closes a backlog's consumers and browsers, through no fault of theirs.
func (c *consumers) evictAll(source *backlog, cause *broker.Error) {
	attached := source.queue.Consumers()
	c.run(eachOf(c.jobs.meter, &attached, func(each *queue.Consumer, _ uint64) bool {
		if consumer := consumerOf(each); !consumer.closed {
			c.evict(consumer, Orderly, cause)
		}
		return false
	}))
}

// evictEach closes the consumers that their queues have given up.
func (c *consumers) evictEach(evictions []eviction) {
	c.run(eachOf(c.jobs.meter, &evictions, func(each eviction, _ uint64) bool {
		c.evictFor(each.consumer, each.cause)
		return false
	}))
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
