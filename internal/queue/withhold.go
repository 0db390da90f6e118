package queue

// A prepared transaction outlives its consumers, so the messages that it consumed are withheld: they are
// with no consumer, and nothing that acts on waiting messages touches them. Each has its place in its
// lines again, where it holds back all behind it. Remove ends that at a commit, and Reinstate or Restore
// at a rollback.

// Receipt is what Reinstate needs of a delivery that was withheld.
type Receipt struct{ flight flight }

// Withhold takes an enlisted delivery from its consumer.
func (q *Queue) Withhold(consumer *Consumer, position uint64, now int64) Receipt {
	current, _ := consumer.flights.Get(position)
	q.ground(consumer, position, now)
	extra := q.detailOf(position, q.setState(position, withheld))
	q.retakePlace(extra.group, position)
	q.retakePlace(extra.ordering, position)
	q.advance(extra.group)
	q.advance(extra.ordering)
	return Receipt{current}
}

// WithholdWaiting withholds a message that an earlier run's transaction consumed, and reports whether it is there.
func (q *Queue) WithholdWaiting(position uint64) bool {
	if !q.IsWaiting(position) {
		return false
	}
	q.withdraw(position)
	q.setState(position, withheld)
	return true
}

// Reinstate gives a withheld message back to the consumer that had it, as after Unenlist. It reports
// false, and changes nothing, if one of the message's groups has gone to another consumer since.
func (q *Queue) Reinstate(consumer *Consumer, position uint64, receipt Receipt, now int64) bool {
	each, _ := q.entries.Get(position)
	extra := q.detailOf(position, each)
	if extra.group.isWithAnother(consumer) || extra.ordering.isWithAnother(consumer) {
		return false
	}
	q.setState(position, inFlight)
	q.depart(consumer, position, each, extra)
	q.advance(extra.ordering)

	current := receipt.flight
	current.flags = current.flags&^(flightEnlisted|flightInWindow) | flightRolledBack
	consumer.flights.Put(position, current)
	consumer.count(current, 1)
	q.reviewPrefetch(consumer)
	q.noteChange(consumer)
	consumer.progressAt = now
	if q.policy.HoldLimit > 0 {
		q.watch(now + q.policy.HoldLimit.Milliseconds())
	}
	return true
}

// isWithAnother is false for a nil line.
func (l *line) isWithAnother(consumer *Consumer) bool {
	return l != nil && l.active > 0 && l.holder != consumer
}

// Restore has a withheld message wait again, after one failure.
func (q *Queue) Restore(position uint64, now int64) {
	extra, _ := q.details.Get(position)
	extra.group.unannounce(position)
	q.takeBack(position, Fail, Rejection{}, now)
}
