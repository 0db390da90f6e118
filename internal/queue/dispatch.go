package queue

import (
	"cmp"
	"slices"
)

// Delivery is one message going to one consumer.
type Delivery struct {
	// Number counts the consumer's deliveries, from 1.
	Number     uint64
	Position   uint64
	Size       int64
	Expires    int64  // 0 is never
	Deliveries uint32 // earlier ones
	Durable    bool
	Marked     bool
	// Returned says that a consumer may have had it before, whether or not that was counted.
	Returned bool
	// FirstOfGroup is set on the first message after a group's binding.
	FirstOfGroup bool
	Origin       *Origin
	// Remarks has the annotations that consumers have added. It may be nil.
	Remarks *Remarks
}

// Dispatch does what is due and delivers what it can, in at most about budget
// steps, and reports whether work remains.
func (q *Queue) Dispatch(now int64, budget int) (more bool) {
	more = q.runTimers(now, budget)
	if q.repin {
		q.reofferPinned()
	}
	for remaining := budget; q.gatherRound(); {
		if remaining <= 0 {
			return true
		}
		for _, consumer := range q.round {
			q.serve(consumer, now)
		}
		remaining -= len(q.round)
	}
	q.markAhead(2 * budget)
	more = q.dropOverflow(budget) || more || q.repin
	for _, browser := range q.browsers {
		more = q.browse(browser, now, budget) || more
	}
	if !more {
		q.finishDrains()
	}
	return more
}

// gatherRound chooses who is served next: for each view with messages the
// consumer whose turn it is, and each consumer with offers of its own.
func (q *Queue) gatherRound() bool {
	q.round = q.round[:0]
	views := q.awakeViews[:0]
	for _, each := range q.awakeViews {
		each.awake = each.front != nil && !each.ready.empty()
		if each.awake {
			views = append(views, each)
			q.round = append(q.round, each.front)
		}
	}
	q.awakeViews = views
	consumers := q.awakeConsumers[:0]
	for _, each := range q.awakeConsumers {
		each.awake = each.listed && !each.offers.empty()
		if each.awake {
			consumers = append(consumers, each)
			q.round = append(q.round, each)
		}
	}
	q.awakeConsumers = consumers
	if len(views) > 1 {
		slices.SortStableFunc(q.round[:len(views)], func(a, b *Consumer) int { return cmp.Compare(a.served, b.served) })
	}
	return len(q.round) > 0
}

func (q *Queue) wakeView(each *view) {
	if !each.awake && each.front != nil {
		each.awake = true
		q.awakeViews = append(q.awakeViews, each)
	}
}

func (q *Queue) wakeConsumer(consumer *Consumer) {
	if !consumer.awake && consumer.listed && !consumer.offers.empty() {
		consumer.awake = true
		q.awakeConsumers = append(q.awakeConsumers, consumer)
	}
}

// serve deals with the best message that a consumer may take. What is offered
// to all is its to take only on its turn.
func (q *Queue) serve(consumer *Consumer, now int64) {
	if !consumer.listed {
		return
	}
	priority, position := consumer.offers.first()
	sharedPriority, sharedPosition := consumer.view.ready.first()
	shared := sharedPriority > priority || (sharedPriority == priority && sharedPosition < position)
	if shared {
		if consumer.view.front != consumer {
			return
		}
		position = sharedPosition
	} else if priority < 0 {
		return
	}
	each, _ := q.entries.Get(position)
	extra := q.detailOf(position, each)
	if each.has(flagDetailed) && !q.admit(consumer, position, extra, now) {
		return
	}
	if shared {
		q.turn++
		consumer.served = q.turn
		consumer.view.rotate()
	}
	q.take(consumer, position, each, extra, now)
}

// admit makes the checks that are left until a message is about to go. When it
// says no, either the message or the consumer has been parked elsewhere.
func (q *Queue) admit(consumer *Consumer, position uint64, extra detail, now int64) bool {
	switch {
	case extra.expires != 0 && extra.expires <= now:
		q.expel(position, Expired)
	case q.buckets != nil && extra.group != nil && q.boundElsewhere(extra.group, position, consumer):
		q.reoffer(position)
	case extra.ordering != nil && consumer.Presettled:
		q.evict(consumer, OrderedButPresettled)
	case q.mustIsolate(consumer, extra) && (consumer.flights.Len() > 0 || consumer.Connection.isolating != nil):
		q.await(consumer, position, extra, now)
	default:
		return true
	}
	return false
}

// boundElsewhere catches a message that was offered before another group
// bound its bucket.
func (q *Queue) boundElsewhere(group *line, head uint64, consumer *Consumer) bool {
	owner := q.ownerOf(group, head)
	return owner != nil && owner != consumer
}

func (q *Queue) take(consumer *Consumer, position uint64, each entry, extra detail, now int64) {
	q.unlist(position, each, extra)
	q.setState(position, inFlight)
	delivery := q.deliveryOf(position, each, extra)
	isolated := false
	if each.has(flagDetailed) {
		delivery.FirstOfGroup = q.depart(consumer, position, each, extra)
		isolated = q.mustIsolate(consumer, extra)
	}
	q.credit--
	consumer.delivered++
	consumer.cost += Cost(delivery.Size)
	q.lead.noteDelivery(consumer, position)
	if consumer.flights.Len() == 0 {
		consumer.progressAt = now
		if q.policy.HoldLimit > 0 && !consumer.Presettled {
			q.watch(now + q.policy.HoldLimit.Milliseconds())
		}
	}
	delivery.Number = consumer.delivered
	current := flight{number: delivery.Number, since: now, isolated: isolated, doubtful: extra.attempts().Losses > 0}
	consumer.flights.Put(position, current)
	consumer.count(current, 1)
	if isolated {
		consumer.Connection.isolating = consumer
		q.pause(consumer, extra, now)
	}
	if !consumer.hasRoom() {
		q.relist(consumer)
	}
	q.host.Deliver(consumer, delivery)
}

func (q *Queue) deliveryOf(position uint64, each entry, extra detail) Delivery {
	delivery := Delivery{
		Position: position, Size: sizeOf(each, extra), Expires: extra.expires,
		Durable: each.has(flagDurable), Marked: each.has(flagMarked), Returned: position <= q.returnedTo,
	}
	if extra.rare != nil {
		delivery.Deliveries, delivery.Origin = extra.rare.attempts.Deliveries, extra.rare.origin
		delivery.Remarks = extra.rare.attempts.Remarks
	}
	return delivery
}

// finishDrains is called when nothing can be delivered. A drain still waits if
// that is only because of the window, or of messages not yet evaluated.
func (q *Queue) finishDrains() {
	for index := 0; index < len(q.draining); {
		consumer := q.draining[index]
		wantsMore := consumer.delivered < consumer.grant.Messages
		if wantsMore && (consumer.cost >= consumer.grant.Window || q.seenBy(consumer.view) < consumer.drainTo) {
			index++
			continue
		}
		q.Allow(consumer, Grant{Messages: consumer.delivered, Window: consumer.grant.Window})
		q.host.Drained(consumer)
	}
}

// browse shows a browser the waiting messages by priority and position. It
// leaves out those that are in flight, delayed or expired.
func (q *Queue) browse(browser *Consumer, now int64, budget int) (more bool) {
	seen := q.seenBy(browser.view)
	for priority := priorityCount - 1; priority >= 0 && browser.hasRoom(); priority-- {
		if q.priorities[priority] == 0 {
			continue
		}
		cursor := &browser.cursors[priority]
		for position, each := range q.entries.From(*cursor) {
			if position > seen || !browser.hasRoom() {
				break
			}
			budget--
			if budget < 0 {
				return true
			}
			*cursor = position + 1
			if int(each.priority()) != priority || !each.state.waiting() || each.state == delayed || !q.selects(browser.view, position) {
				continue
			}
			if extra := q.detailOf(position, each); extra.expires == 0 || extra.expires > now {
				delivery := q.deliveryOf(position, each, extra)
				browser.delivered++
				browser.cost += Cost(delivery.Size)
				q.host.Deliver(browser, delivery)
			}
		}
	}
	return false
}
