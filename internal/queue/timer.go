package queue

import (
	"iter"
	"math"
)

// Never is the time of a timer that is not set.
const Never = math.MaxInt64

// Expiry is indexed in ticks, so that messages share the entries. Delivery
// checks the exact time.
const expiryTickMillis = 128

// NextTimer returns when Dispatch next has something to do unprompted.
func (q *Queue) NextTimer() int64 {
	next := int64(Never)
	if due, found := q.delays.byTime.First(); found {
		next = int64(due)
	}
	if tick, found := q.expiries.byTime.First(); found && tick < Never/expiryTickMillis && !q.frozen {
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

// Delayed yields the delayed messages that are due by a time, earliest first. The loop must not change the queue.
func (q *Queue) Delayed(by int64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for time, due := range q.delays.byTime.All() {
			if time > timeKey(by) {
				return
			}
			for position := range due.all {
				if !yield(position) {
					return
				}
			}
		}
	}
}

func (q *Queue) runTimers(now int64) (more bool) {
	if q.NextTimer() > now {
		return false
	}
	if q.scansResumeAt <= now {
		q.scansResumeAt = 0
	}
	if q.watchAt != 0 && q.watchAt <= now {
		q.checkConsumers(now)
	}
	for q.mayWork() {
		position := q.delays.firstBy(timeKey(now))
		if position == 0 {
			break
		}
		q.spend(2)
		q.setState(position, blocked)
		q.lastValues.noteWaiting(position)
		q.consider(position)
	}
	for q.mayWork() && !q.frozen {
		position := q.expiries.firstBy(timeKey(now) / expiryTickMillis)
		if position == 0 {
			break
		}
		q.spend(1)
		each, _ := q.entries.Get(position)
		q.forgetExpiry(position, q.detailOf(position, each).expires)
		// One that is in flight or held is indexed again when it returns.
		if each.state().waiting() && each.state() != held {
			q.expel(position, Expired)
		}
	}
	return !q.mayWork()
}

func timeKey(time int64) uint64 { return uint64(max(time, 0)) }

// endDelay comes as a message ceases to be delayed.
func (q *Queue) endDelay(position uint64) { q.delays.remove(timeKey(q.past.dueOf(position)), position) }

func expiryTick(expires int64) uint64 { return timeKey(expires)/expiryTickMillis + 1 }

func (q *Queue) watchExpiry(position uint64, expires int64) {
	if expires != 0 {
		q.expiries.add(expiryTick(expires), position)
	}
}

func (q *Queue) forgetExpiry(position uint64, expires int64) {
	if expires != 0 {
		q.expiries.remove(expiryTick(expires), position)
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
