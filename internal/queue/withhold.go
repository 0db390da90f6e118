package queue

// A prepared transaction outlives its consumers, so the messages that it consumed are withheld: they are
// with no consumer, and nothing that acts on waiting messages touches them. Each has its place in its
// lines again, where it holds back all behind it. Remove ends that at a commit, and Reinstate or Restore
// at a rollback.
//
// A message group's earlier messages wait too. One of them could take the group to another consumer, and
// nothing stops the first from trying its own copy again after a rollback. An ordering group has no earlier ones.

// Receipt is what Reinstate needs of a delivery that was withheld.
type Receipt struct{ flight flight }

// Withhold takes an enlisted delivery from its consumer.
func (q *Queue) Withhold(consumer *Consumer, position uint64, now int64) Receipt {
	current, _ := consumer.flights.Get(position)
	q.ground(consumer, position, now)
	extra := q.detailOf(position, q.setState(position, withheld))
	extra.group.countWithheld(1)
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
	extra := q.detailOf(position, q.setState(position, withheld))
	extra.group.countWithheld(1)
	q.advance(extra.group)
	return true
}

// Reinstate gives a withheld message back to the consumer that had it, as after Unenlist.
func (q *Queue) Reinstate(consumer *Consumer, position uint64, receipt Receipt, now int64) {
	each, _ := q.entries.Get(position)
	extra := q.detailOf(position, each)
	extra.group.countWithheld(-1)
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
}

// countWithheld does nothing for a nil line. Any other must then be advanced.
func (l *line) countWithheld(change int32) {
	if l != nil {
		l.withheld += change
	}
}

// firstWithheld takes a message group that has such messages.
func (q *Queue) firstWithheld(group *line) uint64 {
	for position := range group.places.all {
		q.spend(1)
		if each, _ := q.entries.Get(position); each.state() == withheld {
			return position
		}
	}
	return 0
}

// Restore has a withheld message wait again, after one failure.
func (q *Queue) Restore(position uint64, now int64) {
	extra, _ := q.details.Get(position)
	extra.group.unannounce(position)
	extra.group.countWithheld(-1)
	q.takeBack(position, Fail, Rejection{}, now)
	q.advance(extra.group)
}
