package queue

import (
	"math"

	"github.com/towline-mq/towline/internal/ordered"
)

// Never is the time of a timer that is not set.
const Never = math.MaxInt64

// Expiry is indexed in ticks, so that a removal costs no heap entry. Delivery
// checks the exact time.
const expiryTickMillis = 128

// NextTimer returns when Dispatch next has something to do unprompted.
func (q *Queue) NextTimer() int64 {
	next := int64(Never)
	if len(q.delays) > 0 {
		next = q.delays[0].time
	}
	if tick, found := q.expiries.First(); found && tick < Never/expiryTickMillis {
		next = min(next, int64(tick)*expiryTickMillis)
	}
	if q.watchAt != 0 {
		next = min(next, q.watchAt)
	}
	if q.scansResumeAt != 0 {
		next = min(next, q.scansResumeAt)
	}
	return next
}

// Tidy frees what removed messages have left behind. Dispatch does it too.
func (q *Queue) Tidy() {
	if len(q.delays) > 2*int(q.counts[delayed])+1024 {
		q.spend(len(q.delays))
		q.delays.sweep(q.staleDelay)
	}
}

func (q *Queue) runTimers(now int64) (more bool) {
	q.Tidy()
	if q.NextTimer() > now {
		return false
	}
	if q.scansResumeAt <= now {
		q.scansResumeAt = 0
	}
	if q.watchAt != 0 && q.watchAt <= now {
		q.checkConsumers(now)
	}
	for q.mayWork() && len(q.delays) > 0 && q.delays[0].time <= now {
		q.spend(2)
		due := q.delays[0]
		q.delays.pop()
		if !q.staleDelay(due) {
			q.setState(due.position, blocked)
			q.consider(due.position)
		}
	}
	for q.mayWork() {
		tick, positions, found := q.expiries.Seek(0)
		if !found || tick > uint64(now/expiryTickMillis) {
			break
		}
		q.spend(1)
		position, _ := positions.First()
		each, _ := q.entries.Get(position)
		q.forgetExpiry(position, q.detailOf(position, each).expires)
		// One that is in flight or held is indexed again when it returns.
		if each.state.waiting() && each.state != held {
			q.expel(position, Expired)
		}
	}
	return !q.mayWork()
}

func (q *Queue) staleDelay(due timed) bool {
	each, found := q.entries.Get(due.position)
	return !found || each.state != delayed || q.detailOf(due.position, each).attempts().Due != due.time
}

func expiryTick(expires int64) uint64 { return uint64(max(expires, 0))/expiryTickMillis + 1 }

func (q *Queue) watchExpiry(position uint64, expires int64) {
	if expires == 0 {
		return
	}
	positions, found := q.expiries.Get(expiryTick(expires))
	if !found {
		positions = new(ordered.Set)
		q.expiries.Put(expiryTick(expires), positions)
	}
	positions.Put(position, struct{}{})
}

func (q *Queue) forgetExpiry(position uint64, expires int64) {
	if expires == 0 {
		return
	}
	if positions, found := q.expiries.Get(expiryTick(expires)); found {
		positions.Delete(position)
		if positions.Len() == 0 {
			q.expiries.Delete(expiryTick(expires))
		}
	}
}

func (q *Queue) watch(at int64) {
	if q.watchAt == 0 || at < q.watchAt {
		q.watchAt = at
	}
}

// checkConsumers enforces the hold limit and the patience of isolation.
func (q *Queue) checkConsumers(now int64) {
	q.watchAt = 0
	q.glance(len(q.consumers))
	for _, consumer := range q.consumers {
		if consumer.pausedUntil > now {
			q.watch(consumer.pausedUntil)
		} else if consumer.pausedUntil != 0 {
			consumer.lenient = true
			q.unpause(consumer)
		}
		if q.policy.HoldLimit == 0 || consumer.Presettled || consumer.flights.Len() == 0 || consumer.evicted {
			continue
		}
		if deadline := consumer.progressAt + q.policy.HoldLimit.Milliseconds(); deadline > now {
			q.watch(deadline)
		} else {
			q.evict(consumer, HoldLimitPassed)
		}
	}
}
