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
	// Failures counts those of them that a consumer reported as failed.
	Failures uint32
	Durable  bool
	Marked   bool
	// Returned says that a consumer may have had it before, whether or not that was counted.
	Returned bool
	// FirstOfGroup is set on the first message after a group's binding.
	FirstOfGroup bool
	Origin       *Origin
	// Remarks has the annotations that consumers have added. It may be nil.
	Remarks *Remarks
}

// Dispatch does what is due and delivers what it can, in about limit units of
// work, and reports whether work remains. It spends them through the Host.
func (q *Queue) Dispatch(now int64, limit int) (more bool) {
	q.workLeft = limit
	q.spend(1)
	q.nextPhase(limit)
	more = q.runTimers(now)
	if len(q.chores) > 0 {
		q.nextPhase(limit)
		more = q.runChores() || more
	}
	if q.Suspended() {
		return more
	}
	if q.rewound != nil {
		q.nextPhase(limit)
		if q.dropSuperseded() {
			return true
		}
	}
	if q.lastValues != nil {
		q.nextPhase(limit)
		// No message is delivered that is about to be replaced.
		if q.replaceStale(now) {
			return true
		}
	}
	if q.repin {
		q.nextPhase(limit)
		q.reofferPinned()
	}
	q.nextPhase(limit)
	more = q.maintainViews() || more
	if q.awaitsRecount() {
		return more
	}
	q.nextPhase(limit)
	var undelivered bool
	if q.precedence.users > 0 {
		undelivered = q.deliverByPriority(now)
	} else {
		undelivered = q.deliver(now)
	}
	q.nextPhase(limit)
	more = q.serveBrowsers(now) || more || q.repin
	if undelivered {
		return true
	}
	// Nothing is dropped while a consumer could take it.
	q.nextPhase(limit)
	more = q.dropOverflow() || more
	q.nextPhase(limit)
	more = more || q.finishDrains()
	q.nextPhase(limit)
	return q.markAhead() || more
}

// deliver serves the consumers in rounds. A round that the limit cuts short goes on at the next call.
func (q *Queue) deliver(now int64) (more bool) {
	for q.servedInRound < len(q.round) || q.gatherRound() {
		if !q.mayWork() {
			return true
		}
		consumer := q.round[q.servedInRound]
		q.round[q.servedInRound] = nil
		q.servedInRound++
		q.spend(deliveryWork)
		q.serve(consumer, now)
	}
	return false
}

// gatherRound chooses who is served next: for each view with messages the
// consumer whose turn it is, and each consumer with offers of its own.
func (q *Queue) gatherRound() bool {
	q.round, q.servedInRound = q.round[:0], 0
	if q.precedence.users > 0 {
		q.deferOutranked()
	}
	q.glance(len(q.awakeViews) + len(q.awakeConsumers))
	views := q.awakeViews[:0]
	for _, each := range q.awakeViews {
		each.awake = each.front != nil && !each.ready.empty()
		if each.awake {
			views = append(views, each)
			q.round = append(q.round, each.front)
		}
	}
	clear(q.awakeViews[len(views):])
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
	if q.precedence.users > 0 && q.isRoundStalled() {
		clear(q.round)
		q.round = q.round[:0]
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
	position, shared, found := q.nextFor(consumer)
	if !found || (shared && (consumer.view.front != consumer || q.precedence.outranks(consumer, position))) {
		return
	}
	if consumer.quota == 0 && !q.renewQuota(consumer) {
		return
	}
	each, _ := q.entries.Get(position)
	extra := q.detailOf(position, each)
	if (each.has(flagDetailed) || each.historyCode() != noHistory) && !q.admit(consumer, position, each, extra, now) {
		return
	}
	if shared {
		q.turn++
		consumer.served = q.turn
		consumer.view.rotate()
	}
	q.take(consumer, position, each, extra, now)
}

// nextFor returns the best message that a consumer may take, and whether that is offered to all.
func (q *Queue) nextFor(consumer *Consumer) (position uint64, shared, found bool) {
	priority, position := consumer.offers.first()
	sharedPriority, sharedPosition, known := q.firstReady(consumer.view)
	switch {
	case !known:
		return 0, false, false
	case sharedPriority > priority || (sharedPriority == priority && sharedPosition < position):
		return sharedPosition, true, true
	default:
		return position, false, priority >= 0
	}
}

// admit makes the checks that are left until a message is about to go. When it
// says no, either the message or the consumer has been parked elsewhere.
func (q *Queue) admit(consumer *Consumer, position uint64, each entry, extra detail, now int64) bool {
	counts := q.past.historyOf(position, each)
	switch {
	case extra.expires != 0 && extra.expires <= now:
		q.expel(position, Expired)
	case q.buckets != nil && extra.group != nil && q.boundElsewhere(extra.group, position, consumer):
		q.reoffer(position)
	case extra.ordering != nil && consumer.Presettled:
		q.evict(consumer, OrderedButPresettled)
	case q.mustIsolate(consumer, counts) && (consumer.flights.Len() > 0 || consumer.Connection.isolating != nil):
		q.await(consumer, position, counts, now)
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
	if each.has(flagDetailed) {
		delivery.FirstOfGroup = q.depart(consumer, position, each, extra)
	}
	counts := q.past.historyOf(position, each)
	isolated := counts.losses > 0 && q.mustIsolate(consumer, counts)
	q.credit--
	consumer.quota--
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
	current := newFlight(delivery.Number, now, flagIf(isolated, flightIsolated)|flagIf(counts.losses > 0, flightDoubtful))
	consumer.flights.Put(position, current)
	consumer.count(current, 1)
	if isolated {
		consumer.Connection.isolating = consumer
		q.pause(consumer, counts, now)
	}
	q.host.Deliver(consumer, delivery)
	if !consumer.hasRoom() {
		q.relist(consumer)
	}
}

func (q *Queue) deliveryOf(position uint64, each entry, extra detail) (delivery Delivery) {
	delivery.Position = position
	delivery.Size = sizeOf(each, extra)
	delivery.Expires = extra.expires
	delivery.Durable = each.has(flagDurable)
	delivery.Marked = each.has(flagMarked)
	delivery.Returned = position <= q.returnedTo
	delivery.Remarks = extra.remarks()
	if q.past != nil {
		counts := q.past.historyOf(position, each)
		delivery.Deliveries = counts.deliveries
		delivery.Failures = counts.failures - uint32(counts.blamed)
		delivery.Origin = q.past.originOf(position)
	}
	return delivery
}

// finishDrains is called when nothing can be delivered. A drain still waits if
// that is only because of the window, or of messages not yet evaluated.
func (q *Queue) finishDrains() (more bool) {
	q.glance(len(q.draining))
	waiting := q.draining[:0]
	for _, consumer := range q.draining {
		wantsMore := consumer.delivered < consumer.grant.Messages
		switch {
		case !consumer.grant.Drain:
			consumer.draining = false
		case wantsMore && (q.filling || consumer.cost >= consumer.grant.Window || q.isCatchingUp(consumer) || q.awaitsPrecedence(consumer)):
			waiting = append(waiting, consumer)
		case !q.mayWork():
			waiting, more = append(waiting, consumer), true
		default:
			q.spend(deliveryWork)
			consumer.draining = false
			q.Allow(consumer, Grant{Messages: consumer.delivered, Window: consumer.grant.Window})
			q.host.Drained(consumer)
		}
	}
	clear(q.draining[len(waiting):])
	q.draining = waiting
	return more
}
