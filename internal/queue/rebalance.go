package queue

// rebalancing gives a newcomer its share of the groups whose messages it would accept, and
// takes none from a higher priority. Each binding moves at once, and turnOf holds the group back
// until its last holder has settled. So deliveries can go on between the slices.
type rebalancing struct {
	*Queue
	newcomer *Consumer
	donors   []*Consumer
}

func (q *Queue) rebalance(newcomer *Consumer) {
	if q.exact == 0 && q.bucketOwners == 0 {
		return
	}
	r := &rebalancing{Queue: q, newcomer: newcomer}
	groups, places := 0, 0
	q.glance(len(q.consumers))
	for _, consumer := range q.consumers {
		if r.takesFrom(consumer) {
			r.donors = append(r.donors, consumer)
			groups += len(consumer.owned)
			places += consumer.bucketPlaces
		}
	}
	groups /= len(r.donors) + 1
	places /= len(r.donors) + 1
	work := inOrder(
		// Idle groups go first, since moving them pauses nothing.
		r.moveGroups(groups, groups+1, false), r.moveGroups(groups, groups, false),
		r.moveGroups(groups, groups+1, true), r.moveGroups(groups, groups, true),
		r.movePlaces(places, places+1), r.movePlaces(places, places),
	)
	// What has moved is offered afresh even if the newcomer has left by then.
	q.begin(inOrder(func() bool { return !newcomer.detached && q.holder == nil && work() }, r.reofferHashed(places)))
}

func (r *rebalancing) takesFrom(consumer *Consumer) bool {
	return consumer != r.newcomer && consumer.Priority <= r.newcomer.Priority && (r.newcomer.view == &r.everything || r.newcomer.view == consumer.view)
}

// moveGroups takes exact groups from the donors that have more than keep, until the newcomer has its share.
func (r *rebalancing) moveGroups(share, keep int, moveBusy bool) chore {
	donors, passed := r.donors, 0
	return func() bool {
		for len(donors) > 0 && len(r.newcomer.owned) < share {
			if !r.mayWork() {
				return true
			}
			r.spend(1)
			// The groups that were passed over gather at the end.
			owned := donors[0].owned
			index := len(owned) - 1 - passed
			switch {
			case index < 0 || len(owned) <= keep:
				donors, passed = donors[1:], 0
			case moveBusy || owned[index].active == 0:
				r.moveGroup(owned[index])
			default:
				passed++
			}
		}
		return false
	}
}

func (r *rebalancing) moveGroup(group *line) {
	r.spend(reofferWork)
	r.unbind(group)
	r.own(group, r.newcomer)
	r.advance(group)
}

// movePlaces is moveGroups for places in buckets.
func (r *rebalancing) movePlaces(share, keep int) chore {
	next := 0
	return func() bool {
		for ; next < len(r.buckets) && r.newcomer.bucketPlaces < share; next++ {
			if !r.mayWork() {
				return true
			}
			owners := r.buckets[next]
			r.spendOnBucket(next)
			for index, owner := range owners {
				if r.newcomer.bucketPlaces < share && owner.bucketPlaces > keep && r.takesFrom(owner) {
					owner.bucketPlaces--
					r.newcomer.bucketPlaces++
					owners[index] = r.newcomer
				}
			}
		}
		return false
	}
}

// reofferHashed passes on the heads of the hashed groups that have moved.
func (r *rebalancing) reofferHashed(places int) chore {
	donors := r.donors
	var work chore
	return func() bool {
		for ; places > 0 && len(donors) > 0; donors, work = donors[1:], nil {
			if work == nil {
				r.spend(1)
				work = r.reofferOffers(donors[0])
			}
			if !r.mayWork() || work() {
				return true
			}
		}
		return false
	}
}
