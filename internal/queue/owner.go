package queue

// ownerOf returns the consumer that a message group is bound to, or nil. head
// is the group's next message. A bucket's owners speak for every group in it
// that has no exact owner, because any of them may have been bound through it.
func (q *Queue) ownerOf(group *line, head uint64) *Consumer {
	if group.owner != nil || q.buckets == nil {
		return group.owner
	}
	return q.hashedOwner(group, head)
}

// bind ties a group to the consumer that takes its head. A standby, which only Reinstate gives one, would stall it.
func (q *Queue) bind(group *line, head uint64, consumer *Consumer) {
	switch {
	case group.owner != nil || q.isStandby(consumer):
	case q.ownerOf(group, head) != nil:
		group.hashedTo = consumer
	case q.exact < q.policy.MaxExactGroups && !q.Frugal:
		q.own(group, consumer)
	default:
		q.addBucketOwner(group, consumer)
		group.hashedTo = consumer
	}
}

func (q *Queue) own(group *line, consumer *Consumer) {
	q.exact++
	q.exactBytes += group.memory()
	group.owner, group.ownedAt = consumer, int32(len(consumer.owned))
	consumer.owned = append(consumer.owned, group)
}

// unbind ends a group's own binding. Its bucket keeps its owners, since other groups share them.
func (q *Queue) unbind(group *line) {
	group.hashedTo = nil
	owner := group.owner
	if owner == nil {
		return
	}
	last := len(owner.owned) - 1
	moved := owner.owned[last]
	owner.owned[group.ownedAt], moved.ownedAt = moved, group.ownedAt
	owner.owned[last] = nil
	owner.owned = owner.owned[:last]
	if last < cap(owner.owned)/4 && cap(owner.owned) > 32 {
		owner.owned = append(make([]*line, 0, 2*last), owner.owned...)
	}
	group.owner = nil
	q.exact--
	q.exactBytes -= group.memory()
}

// hasGroups reports whether anything is bound or offered to the consumer alone.
func (c *Consumer) hasGroups() bool {
	return c.bucketPlaces > 0 || len(c.owned) > 0 || !c.offers.empty() || c.declined.Len() > 0
}

// disown frees all the groups of a consumer that has left, or has lost the queue.
func (q *Queue) disown(consumer *Consumer) {
	if consumer.hasGroups() {
		q.beginAtomic(q.disowning(consumer))
	}
}

func (q *Queue) disowning(consumer *Consumer) chore {
	unbindAll := func() bool {
		for len(consumer.owned) > 0 && q.mayWork() {
			group := consumer.owned[len(consumer.owned)-1]
			q.spend(2)
			q.unbind(group)
			q.dropIfIdle(q.groups, group)
		}
		return len(consumer.owned) > 0
	}
	return inOrder(q.leaveBuckets(consumer), unbindAll, q.reofferOffers(consumer))
}
