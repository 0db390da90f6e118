package queue

// ownerOf returns the consumer that a message group is bound to, or nil. An
// owned bucket speaks for every group in it that has no exact owner, because
// any of them may have been bound through it.
func (q *Queue) ownerOf(group *line) *Consumer {
	if group.owner != nil || q.buckets == nil {
		return group.owner
	}
	return q.buckets[q.bucketOf(group)]
}

// bucketOf is FNV-1a, since a seeded hash would not replay.
func (q *Queue) bucketOf(group *line) int {
	hash := uint64(14695981039346656037)
	for index := range len(group.name) {
		hash = (hash ^ uint64(group.name[index])) * 1099511628211
	}
	return int((hash ^ hash>>32) % uint64(len(q.buckets)))
}

func (q *Queue) bind(group *line, consumer *Consumer) {
	if q.exact < q.policy.MaxExactGroups && !q.Frugal {
		q.own(group, consumer)
		return
	}
	if q.buckets == nil {
		q.buckets = make([]*Consumer, q.policy.GroupBuckets)
	}
	q.buckets[q.bucketOf(group)] = consumer
}

func (q *Queue) own(group *line, consumer *Consumer) {
	q.exact++
	q.exactBytes += group.memory()
	group.owner, group.ownedAt = consumer, len(consumer.owned)
	consumer.owned = append(consumer.owned, group)
}

// unbind ends an exact binding. A hashed group shares its own with others.
func (q *Queue) unbind(group *line) {
	owner := group.owner
	if owner == nil {
		return
	}
	last := len(owner.owned) - 1
	moved := owner.owned[last]
	owner.owned[group.ownedAt], moved.ownedAt = moved, group.ownedAt
	owner.owned[last] = nil
	owner.owned = owner.owned[:last]
	group.owner = nil
	q.exact--
	q.exactBytes -= group.memory()
}

// disown frees all the groups of a consumer that has left.
func (q *Queue) disown(consumer *Consumer) {
	for index, owner := range q.buckets {
		if owner == consumer {
			q.buckets[index] = nil
		}
	}
	for len(consumer.owned) > 0 {
		group := consumer.owned[len(consumer.owned)-1]
		q.unbind(group)
		q.dropIfIdle(q.groups, group)
	}
	q.reofferFrom(consumer)
}

// rebalance gives a newcomer its share of the groups whose messages it would
// accept. The binding moves at once; turnOf holds each moved group back until
// its last holder has settled.
func (q *Queue) rebalance(newcomer *Consumer) {
	var donors []*Consumer
	groups := 0
	for _, consumer := range q.consumers {
		if consumer != newcomer && (newcomer.view == &q.everything || newcomer.view == consumer.view) {
			donors = append(donors, consumer)
			groups += len(consumer.owned)
		}
	}
	share := groups / (len(donors) + 1)
	// Idle groups go first, since moving them pauses nothing.
	for _, moveBusy := range [...]bool{false, true} {
		for _, keep := range [...]int{share + 1, share} {
			for _, donor := range donors {
				for index := len(donor.owned) - 1; index >= 0 && len(donor.owned) > keep && len(newcomer.owned) < share; index-- {
					if group := donor.owned[index]; moveBusy || group.active == 0 {
						q.unbind(group)
						q.own(group, newcomer)
					}
				}
			}
		}
	}
	q.rebalanceBuckets(newcomer, donors)
	for _, donor := range donors {
		q.reofferFrom(donor)
	}
	for _, group := range newcomer.owned {
		q.advance(group)
	}
}

func (q *Queue) rebalanceBuckets(newcomer *Consumer, donors []*Consumer) {
	owned := map[*Consumer]int{}
	for _, donor := range donors {
		owned[donor] = 0
	}
	total := 0
	for _, owner := range q.buckets {
		if _, gives := owned[owner]; gives {
			owned[owner]++
			total++
		}
	}
	share, taken := total/(len(donors)+1), 0
	for _, keep := range [...]int{share + 1, share} {
		for index, owner := range q.buckets {
			if taken < share && owned[owner] > keep {
				owned[owner]--
				q.buckets[index] = newcomer
				taken++
			}
		}
	}
}

// succeed gives an exclusive queue to the longest-waiting standby, once its
// last holder has left and has nothing unsettled.
func (q *Queue) succeed() {
	if !q.policy.Exclusive || (q.active != nil && (!q.active.detached || q.active.flights.Len() > 0)) {
		return
	}
	q.active = nil
	if len(q.consumers) > 0 {
		q.active = q.consumers[0]
		q.relist(q.active)
		q.reoffer(appendKeys(nil, &q.barred)...)
	}
}
