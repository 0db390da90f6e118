package queue

import "container/heap"

// exclusivity says who has the whole queue, under an exclusive policy or while any consumer is exclusive.
//
// The queue passes from its holder only once that has nothing unsettled, so that what it gives back keeps
// its place. Consumers that shared the queue had no order among them, so nobody waits for those.
type exclusivity struct {
	// holder is nil while the queue is shared.
	holder *Consumer
	// handingOver says that the holder has left or is outranked, and that nobody gets messages for now.
	handingOver bool
	claimants   claimants
}

// claimants is a heap of all the consumers, with the best claim to the queue first.
type claimants []*Consumer

func (c *claimants) Len() int { return len(*c) }

func (c *claimants) Less(i, j int) bool {
	switch a, b := (*c)[i], (*c)[j]; {
	case a.Exclusive != b.Exclusive:
		return a.Exclusive
	case a.Priority != b.Priority:
		return a.Priority > b.Priority
	case a.Since != b.Since:
		return a.Since < b.Since
	default:
		return a.serial < b.serial
	}
}

func (c *claimants) Swap(i, j int) {
	all := *c
	all[i], all[j] = all[j], all[i]
	all[i].claim, all[j].claim = i, j
}

func (c *claimants) Push(added any) {
	consumer, _ := added.(*Consumer)
	consumer.claim = len(*c)
	*c = append(*c, consumer)
}

// Pop returns nothing, since its callers know whom they remove.
func (c *claimants) Pop() any {
	last := len(*c) - 1
	(*c)[last] = nil
	*c = (*c)[:last]
	if last == 0 {
		*c = nil
	}
	return nil
}

// rank enters a new consumer among the queue's, and unrank takes one out.
func (q *Queue) rank(consumer *Consumer) {
	heap.Push(&q.claimants, consumer)
	if consumer.Priority != 0 {
		q.precedence.users++
	}
}

func (q *Queue) unrank(consumer *Consumer) {
	heap.Remove(&q.claimants, consumer.claim)
	if consumer.Priority != 0 {
		q.precedence.users--
	}
}

// isStandby reports whether a consumer gets nothing because of who has the queue.
func (e *exclusivity) isStandby(consumer *Consumer) bool {
	return e.holder != nil && (consumer != e.holder || e.handingOver)
}

// heir returns who should have the queue, or nil if it should be shared.
func (q *Queue) heir() *Consumer {
	if len(q.claimants) == 0 || (!q.policy.Exclusive && !q.claimants[0].Exclusive) {
		return nil
	}
	return q.claimants[0]
}

// succeed follows a change in the consumers or the policy, and the end of a hand-over.
func (q *Queue) succeed() {
	former, heir := q.holder, q.heir()
	switch {
	case former == heir && !q.handingOver:
	case former == nil:
		q.holder = heir
		q.relistAll()
		q.disownStandbys()
		q.reofferBarred()
	case former != heir && (heir != nil || former.detached):
		if !q.handingOver {
			q.handingOver = true
			q.relist(former)
			q.disown(former)
		}
		if former.flights.Len() == 0 {
			q.passTo(heir)
		}
	default:
		q.passTo(heir)
	}
}

// passTo ends a holder's time. With nil the queue is shared again.
func (q *Queue) passTo(heir *Consumer) {
	q.holder, q.handingOver = heir, false
	if heir == nil {
		q.relistAll()
	} else {
		q.relist(heir)
	}
	q.reofferBarred()
}

// disownStandbys frees their groups, each of which moves once its messages in flight are settled.
func (q *Queue) disownStandbys() {
	q.glance(len(q.consumers))
	var parts []chore
	for _, consumer := range q.consumers {
		if consumer != q.holder && consumer.hasGroups() {
			parts = append(parts, q.disowning(consumer))
		}
	}
	if len(parts) > 0 {
		q.beginAtomic(inOrder(parts...))
	}
}
