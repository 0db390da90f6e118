package queue

import "github.com/towline-mq/towline/internal/ordered"

// chore is work that follows from a change in who is at the queue, and is as long as
// its groups or its messages. It goes on while the queue mayWork, and reports whether more remains.
type chore func() (more bool)

// choreAtOnce is the work that a chore may do before it is left to Dispatch. Most need less.
const choreAtOnce = 512

// begin starts a chore.
func (q *Queue) begin(work chore) {
	outer := q.workLeft
	q.workLeft = choreAtOnce
	left := work()
	q.workLeft += outer - choreAtOnce
	if left {
		q.chores = append(q.chores, work)
		q.host.Wake()
	}
}

// beginAtomic is begin for a chore of which no consumer may see a part.
func (q *Queue) beginAtomic(work chore) {
	q.Suspend()
	q.begin(inOrder(work, func() bool {
		q.Proceed()
		return false
	}))
}

func (q *Queue) runChores() (more bool) {
	for len(q.chores) > 0 {
		if q.chores[0]() {
			return true
		}
		q.chores[0] = nil
		q.chores = q.chores[1:]
	}
	q.chores = nil
	return false
}

// inOrder joins chores into one.
func inOrder(parts ...chore) chore {
	return func() bool {
		for ; len(parts) > 0; parts = parts[1:] {
			if parts[0]() {
				return true
			}
		}
		return false
	}
}

// reofferEach parks afresh the messages of a set, which changes as it does so.
func (q *Queue) reofferEach(set *ordered.Set) chore {
	var from uint64
	return func() bool {
		for {
			position, _, found := set.Seek(from)
			if !found || !q.mayWork() {
				return found
			}
			from = position + 1
			q.spend(reofferWork)
			q.reoffer(position)
		}
	}
}

// reofferOffers parks afresh all that is offered to one consumer alone.
func (q *Queue) reofferOffers(consumer *Consumer) chore {
	var work chore
	return func() bool {
		if work == nil {
			var parts []chore
			for _, level := range consumer.offers.levels {
				if level != nil {
					parts = append(parts, q.reofferEach(level))
				}
			}
			work = inOrder(append(parts, q.reofferEach(&consumer.declined))...)
		}
		return work()
	}
}

// reofferBarred follows a change in the consumers that barred messages can go to.
func (q *Queue) reofferBarred() {
	if q.barred.Len() > 0 {
		q.begin(q.reofferEach(&q.barred))
	}
}

// Suspend stops deliveries, drains and drops until as many calls of Proceed. Messages that
// return in slices meanwhile then go out in the order that they would have had at once.
func (q *Queue) Suspend() { q.suspensions++ }

// Proceed ends one Suspend.
func (q *Queue) Proceed() {
	q.suspensions--
	q.host.Wake()
}

// Suspended reports whether any Suspend is in force.
func (q *Queue) Suspended() bool { return q.suspensions > 0 }
