package queue

import (
	"math"
	"slices"
	"time"
)

// Outcome is how a delivery ends.
type Outcome uint8

// The outcomes. The first six are a client's; the rest are the broker's.
const (
	Accept Outcome = iota
	Release
	Fail
	Reject
	// Replay counts a failure and ends nothing: the consumer tries the message again itself.
	Replay
	// Expire says that the message has expired by the consumer's clock.
	Expire
	// Unreadable is for a body that cannot be read back whole.
	Unreadable
	// Unseen is for a message that no application can have seen.
	Unseen
	// Interrupted counts as a delivery and against nothing.
	Interrupted
	// Lost is for a message that was one of several on a lost connection.
	Lost
	// LostAlone is for one that has no other to share the blame.
	LostAlone
	// throttled is Unseen, for a message that may be spinning.
	throttled
	// replayed is Fail, for a failure that Replay has counted.
	replayed
)

// Settle ends a delivery. With bar, this consumer never gets the message
// again. It does nothing if the consumer does not have the message, or if a
// transaction does.
func (q *Queue) Settle(consumer *Consumer, position uint64, outcome Outcome, bar bool, now int64) {
	current, found := consumer.flights.Get(position)
	if !found || current.has(flightEnlisted) {
		return
	}
	switch {
	case outcome == Replay:
		q.countReplay(consumer, position, now)
		return
	case outcome == Expire && q.isAboutToExpire(position, now):
		q.ground(consumer, position, now)
		q.retire(position, Expired)
		return
	case outcome == Expire:
		// The consumer's clock is ahead, so it would say the same again.
		outcome, bar = Unseen, true
	case outcome == Accept && !q.inTurn(position, 0):
		outcome = Interrupted
	case outcome == Release && current.has(flightRolledBack):
		outcome = Fail
	case outcome == Release && current.has(flightReplayed):
		outcome = replayed
	case outcome == Release && (consumer.stopped || current.number() <= consumer.excusedTo):
		// A client that rolls back or closes stops the flow, and then releases what it had only prefetched.
		outcome = Unseen
	case outcome == Release && consumer.mayBeClosing(position):
		outcome = Unseen
		counts := q.historyAt(position)
		counts.excused++
		q.setHistory(position, counts)
		if q.policy.MaxReleases > 0 && int(counts.excused) > q.policy.MaxReleases {
			outcome = throttled
		}
	}
	switch outcome {
	case Accept:
		consumer.acceptedTo = max(consumer.acceptedTo, current.number())
	case Fail:
		counts := q.historyAt(position)
		counts.failedAt = uint32(consumer.serial)
		q.setHistory(position, counts)
	default:
	}
	if bar {
		edited := q.editRare(position)
		edited.barred = append(slices.DeleteFunc(slices.Clone(edited.barred), func(c *Consumer) bool { return c.detached }), consumer)
	}
	q.end(consumer, position, outcome, now)
}

// Reject is Settle with the outcome Reject, and what the consumer said.
func (q *Queue) Reject(consumer *Consumer, position uint64, rejection Rejection, now int64) {
	if consumer.Holds(position) {
		q.ground(consumer, position, now)
		q.takeBack(position, Reject, rejection, now)
	}
}

// mayBeClosing reports whether a release looks like that of a client which had
// no credit to drain, and keeps only what its application has seen.
func (c *Consumer) mayBeClosing(position uint64) bool {
	oldest, _ := c.flights.First()
	return c.delivered >= c.grant.Messages && position != oldest
}

// inTurn reports whether accepting a message keeps its ordering group's order:
// all before it are finished, or accepted in the same transaction.
func (q *Queue) inTurn(position, transaction uint64) bool {
	if len(q.orderings) == 0 {
		return true
	}
	extra, _ := q.details.Get(position)
	ordering := extra.ordering
	if ordering == nil {
		return true
	}
	if head := q.head(ordering); (head != 0 && head < position) || (ordering.accepted > 0 && ordering.transaction != transaction) {
		return false
	}
	// A rollback can leave several with the consumer.
	return ordering.unaccepted.first >= position
}

// Enlist gives a delivery to a transaction, which must later Commit or
// Unenlist it. It reports false if the consumer does not have the message, or
// if accepting it would break its ordering group, in which case it returns.
func (q *Queue) Enlist(consumer *Consumer, position, transaction uint64, accept bool, now int64) bool {
	current, found := consumer.flights.Get(position)
	if !found || current.has(flightEnlisted) {
		return false
	}
	if accept && !q.inTurn(position, transaction) {
		q.end(consumer, position, Interrupted, now)
		return false
	}
	consumer.progressAt = now
	current.flags |= flightEnlisted
	if extra, _ := q.details.Get(position); accept && extra.ordering != nil {
		current.flags |= flightInWindow
		q.removeFrom(&extra.ordering.unaccepted, position)
		extra.ordering.accepted++
		extra.ordering.transaction = transaction
		q.advance(extra.ordering)
	}
	consumer.flights.Put(position, current)
	q.countEnlisted(consumer, 1)
	return true
}

// Commit ends an accepted delivery whose removal the caller logs.
func (q *Queue) Commit(consumer *Consumer, position uint64, now int64) (durable bool) {
	q.ground(consumer, position, now)
	return q.setState(position, settled).has(flagDurable)
}

// Unenlist takes a delivery back from its transaction, and leaves it with the
// consumer. After a rollback, releasing it counts as a failure.
func (q *Queue) Unenlist(consumer *Consumer, position uint64, rolledBack bool) {
	if current := consumer.flights.Ref(position); current != nil {
		q.leaveWindow(position, *current)
		if current.has(flightEnlisted) {
			q.countEnlisted(consumer, -1)
		}
		current.flags &^= flightEnlisted | flightInWindow | flightRolledBack
		current.flags |= flagIf(rolledBack, flightRolledBack)
	}
}

func (q *Queue) leaveWindow(position uint64, current flight) {
	if current.has(flightInWindow) {
		extra, _ := q.details.Get(position)
		q.addTo(&extra.ordering.unaccepted, position)
		extra.ordering.accepted--
		q.advance(extra.ordering)
	}
}

// ground takes a delivery from its consumer.
func (q *Queue) ground(consumer *Consumer, position uint64, now int64) {
	current, _ := consumer.flights.Delete(position)
	if len(q.orderings) > 0 {
		q.groundInOrdering(position, current)
	}
	consumer.count(current, -1)
	if current.has(flightEnlisted) {
		consumer.enlisted--
	}
	q.reviewPrefetch(consumer)
	q.noteChange(consumer)
	consumer.progressAt = now
	if consumer.flights.Len() == 0 {
		q.endIsolation(consumer)
		if q.handingOver && consumer == q.holder {
			q.succeed()
		}
	}
}

func (q *Queue) groundInOrdering(position uint64, current flight) {
	q.leaveWindow(position, current)
	if extra, _ := q.details.Get(position); extra.ordering != nil {
		q.removeFrom(&extra.ordering.unaccepted, position)
	}
}

func (q *Queue) end(consumer *Consumer, position uint64, outcome Outcome, now int64) {
	q.ground(consumer, position, now)
	if outcome == Accept {
		q.retire(position, Acknowledged)
	} else {
		q.takeBack(position, outcome, Rejection{}, now)
	}
}

// takeBack returns a message that was not accepted to its place, or starts its removal.
func (q *Queue) takeBack(position uint64, outcome Outcome, rejection Rejection, now int64) {
	each, _ := q.entries.Get(position)
	extra := q.detailOf(position, each)
	before := q.past.attemptsOf(position, each, extra)
	after := q.attemptsAfter(before, outcome, now)
	reason, final := q.verdict(after, outcome)
	if final && reason != Damaged && q.policy.HoldPoison && extra.ordering != nil {
		final, after.Held, after.Due = false, true, 0
		after.Remarks = NewRemarks(before.Annotations(), rejection)
	}
	if !final && !after.Held && extra.expires != 0 && extra.expires <= now {
		reason, final = Expired, true
	}
	if final && reason == Rejected {
		q.setState(position, settled)
		q.host.Reject(position, rejection, each.has(flagDurable))
		return
	}
	if final && each.state() == withheld {
		q.expel(position, reason)
		return
	}
	if final {
		q.retire(position, reason)
		return
	}
	if after != before {
		q.replaceAttempts(position, after)
		if outcome == LostAlone {
			q.noteBlamed(position, after.Failures-before.Failures)
		}
		if each.has(flagDurable) {
			q.host.Count(position, before, after)
		}
	}
	if each.has(flagDurable) && outcome != Release {
		q.unmark(position)
	}
	q.returnedTo = max(q.returnedTo, position)
	q.park(position, after, now)
	q.watchExpiry(position, extra.expires)
	if each.state() != withheld {
		q.rejoin(position, extra)
	}
	q.consider(position)
}

// retire starts the removal of a message that was in flight.
func (q *Queue) retire(position uint64, reason Reason) {
	each := q.setState(position, settled)
	awaited := reason != Acknowledged
	if each.has(flagDetailed) {
		extra := q.detailOf(position, each)
		awaited = awaited || extra.ordering != nil || (extra.group != nil && each.has(flagCloses))
	}
	q.host.Expel(position, reason, each.has(flagDurable), awaited)
}

func (q *Queue) attemptsAfter(attempts Attempts, outcome Outcome, now int64) Attempts {
	if outcome == Release {
		if q.policy.MaxReleases == 0 {
			return attempts
		}
		if int(attempts.Releases) < q.policy.MaxReleases {
			attempts.Releases++
			return attempts
		}
		outcome = Fail
	}
	if outcome == throttled {
		attempts.Due = now + time.Second.Milliseconds()
	}
	if outcome == Unseen || outcome == throttled {
		return attempts
	}
	if outcome == replayed {
		return q.withRetryDelay(attempts, outcome, now)
	}
	attempts.Deliveries++
	switch outcome {
	case Interrupted:
		return attempts
	case Lost:
		attempts.Losses++
		return attempts
	case LostAlone:
		// It has shown itself the culprit, so the shared losses were its doing.
		attempts.Failures += attempts.Losses
		attempts.Losses = 0
	default:
	}
	attempts.Failures++
	return q.withRetryDelay(attempts, outcome, now)
}

// withRetryDelay takes attempts that include the last failure.
func (q *Queue) withRetryDelay(attempts Attempts, outcome Outcome, now int64) Attempts {
	delay := q.retryDelay(attempts.Failures)
	if _, final := q.verdict(attempts, outcome); !final && (outcome == Reject || q.exhausted(attempts)) {
		// It has nowhere to go, and must not spin.
		delay = max(delay, time.Second)
	}
	attempts.Due = 0
	if delay > 0 {
		attempts.Due = now + delay.Milliseconds()
	}
	return attempts
}

func (q *Queue) exhausted(attempts Attempts) bool {
	return q.policy.MaxDeliveries > 0 && int(attempts.Failures) >= q.policy.MaxDeliveries
}

// verdict reports whether a delivery was a message's last, and why.
func (q *Queue) verdict(attempts Attempts, outcome Outcome) (reason Reason, final bool) {
	switch {
	case outcome == Unreadable:
		return Damaged, true
	case q.LastResort || outcome == Unseen || outcome == throttled || outcome == Interrupted || outcome == Lost:
		return 0, false
	case outcome == Reject:
		return Rejected, true
	default:
		return Exhausted, q.exhausted(attempts)
	}
}

func (q *Queue) retryDelay(failures uint32) time.Duration {
	if q.policy.RetryDelay == 0 {
		return 0
	}
	limit := q.policy.MaxRetryDelay
	if limit == 0 {
		limit = max(time.Hour, q.policy.RetryDelay)
	}
	delay := float64(q.policy.RetryDelay) * math.Pow(q.policy.RetryMultiplier, float64(failures-1))
	return time.Duration(min(delay, float64(limit)))
}

// park gives a message that is in no ready set the state that its attempts call for.
func (q *Queue) park(position uint64, attempts Attempts, now int64) {
	q.lastValues.noteWaiting(position)
	q.rewound.noteWaiting(position)
	if attempts.Deliveries > 0 {
		q.noteRecounted(position)
	}
	switch {
	case attempts.Held:
		q.setState(position, held)
	case attempts.Due > now:
		q.setState(position, delayed)
		q.delays.add(timeKey(attempts.Due), position)
	default:
		q.setState(position, blocked)
	}
}

// SetAttempts replaces a waiting message's attempts, as logged by Host.Count.
func (q *Queue) SetAttempts(position uint64, attempts Attempts) {
	each, found := q.entries.Get(position)
	if !found || !each.state().waiting() {
		return
	}
	q.withdraw(position)
	q.setState(position, blocked)
	q.replaceAttempts(position, attempts)
	q.park(position, attempts, 0)
	q.watchExpiry(position, q.detailOf(position, each).expires)
	q.consider(position)
}
