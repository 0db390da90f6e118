package queue

import (
	"math/bits"
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
)

// readySet orders messages for delivery: by priority, then by position.
type readySet struct {
	levels   [priorityCount]*ordered.Set
	occupied uint16 // a bit for each level that has messages
}

func (r *readySet) empty() bool { return r.occupied == 0 }

func (r *readySet) add(priority uint8, position uint64) {
	if r.levels[priority] == nil {
		r.levels[priority] = new(ordered.Set)
	}
	r.levels[priority].Put(position, struct{}{})
	r.occupied |= 1 << priority
}

func (r *readySet) remove(priority uint8, position uint64) {
	if level := r.levels[priority]; level != nil {
		level.Delete(position)
		if level.Len() == 0 {
			r.occupied &^= 1 << priority
		}
	}
}

func (r *readySet) has(priority uint8, position uint64) (found bool) {
	if level := r.levels[priority]; level != nil {
		_, found = level.Get(position)
	}
	return found
}

// first returns priority -1 when the set is empty.
func (r *readySet) first() (priority int, position uint64) {
	if priority = bits.Len16(r.occupied) - 1; priority >= 0 {
		position, _ = r.levels[priority].First()
	}
	return priority, position
}

func appendKeys[V any](keys []uint64, table *ordered.Table[V]) []uint64 {
	for key := range table.All() {
		keys = append(keys, key)
	}
	return keys
}

// consider makes a blocked message ready, if its groups let it go.
func (q *Queue) consider(position uint64) {
	each, _ := q.entries.Get(position)
	if each.state() != blocked {
		return
	}
	extra := q.detailOf(position, each)
	only, behind := q.turnOf(position, extra)
	if behind != nil {
		return
	}
	q.setState(position, ready)
	q.readyGroups += extra.grouped()
	if only == nil && extra.rare != nil && len(extra.rare.barred) > 0 {
		q.barred.Put(position, struct{}{})
		if only = q.unbarredConsumer(position, extra); only == nil {
			return
		}
		q.pinned.Put(position, struct{}{})
	}
	if only == nil {
		q.offerToAll(each.priority(), position)
		return
	}
	q.details.Ref(position).offeredTo = only
	if q.accepts(only, position, extra) {
		only.offers.add(each.priority(), position)
		q.wakeConsumer(only)
	} else {
		only.declined.Put(position, struct{}{})
	}
}

// withdraw makes a message blocked, if it is ready.
func (q *Queue) withdraw(position uint64) {
	if each, found := q.entries.Get(position); found && each.state() == ready {
		q.unlist(position, each, q.detailOf(position, each))
		q.setState(position, blocked)
	}
}

// unlist takes a ready message out of wherever it is offered.
func (q *Queue) unlist(position uint64, each entry, extra detail) {
	q.stopAwaiting(position)
	q.readyGroups -= extra.grouped()
	if only := extra.offeredTo; only != nil {
		only.offers.remove(each.priority(), position)
		only.declined.Delete(position)
		q.pinned.Delete(position)
		q.details.Ref(position).offeredTo = nil
		return
	}
	q.withdrawFromAll(each.priority(), position)
}

// reoffer parks ready messages afresh, after a change in who may take them.
func (q *Queue) reoffer(positions ...uint64) {
	for _, position := range positions {
		q.withdraw(position)
		q.consider(position)
	}
}

func (q *Queue) accepts(consumer *Consumer, position uint64, extra detail) bool {
	if extra.rare != nil && slices.Contains(extra.rare.barred, consumer) {
		return false
	}
	if ordering := extra.ordering; ordering != nil && ordering.active > 0 && ordering.holder != consumer {
		return false
	}
	return q.selects(consumer.view, position)
}

// reofferPinned gives a consumer that has got credit its chance at the first of
// the barred messages that wait for one without.
func (q *Queue) reofferPinned() {
	limit := min(q.workLeft/reofferWork+1, 256)
	var positions []uint64
	for position := range q.pinned.All() {
		if len(positions) == limit {
			break
		}
		positions = append(positions, position)
	}
	q.spend(len(positions) * reofferWork)
	q.reoffer(positions...)
	q.repin = len(positions) == limit && slices.ContainsFunc(positions, func(position uint64) bool {
		extra, _ := q.details.Get(position)
		return extra.offeredTo != nil && extra.offeredTo.listed
	})
}

// unbarredConsumer chooses who is offered a message that the views cannot
// hold, since some of their consumers must not get it.
func (q *Queue) unbarredConsumer(position uint64, extra detail) (chosen *Consumer) {
	q.glance(len(q.consumers))
	for _, consumer := range q.consumers {
		if q.isStandby(consumer) || !q.accepts(consumer, position, extra) {
			continue
		}
		if chosen == nil || (consumer.listed && (!chosen.listed || consumer.comesBefore(chosen))) {
			chosen = consumer
		}
	}
	return chosen
}

func (c *Consumer) comesBefore(other *Consumer) bool {
	return c.Priority > other.Priority || (c.Priority == other.Priority && c.served < other.served)
}
