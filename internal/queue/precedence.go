package queue

import (
	"math"
	"slices"
)

// precedence keeps what is offered to all from a consumer while one of a higher priority could take it.
// A view's rotations see to that among its own consumers, and this among the views. It is used only
// while some consumer has a priority.
type precedence struct {
	// users counts the consumers whose priority is not 0.
	users int
	// top is the highest priority among the views that have both a consumer and a message.
	top int32
	// deferred has the awake views that are below it, so that a round does not pass over them. The
	// highest of their priorities is deferredTop. It is empty outside deliver.
	deferred    []*view
	deferredTop int32
	// Below the priority undecided, consumers take nothing after the position horizon, which some
	// selector has yet to pass.
	undecided int32
	horizon   uint64
}

func (p *precedence) outranks(consumer *Consumer, position uint64) bool {
	return p.users > 0 && (consumer.Priority < p.top || (consumer.Priority < p.undecided && position > p.horizon))
}

// deliverByPriority is deliver, for a queue whose consumers have priorities.
func (q *Queue) deliverByPriority(now int64) (more bool) {
	q.findHorizon()
	// A round that was cut short goes on, and consumers have come and gone since.
	q.precedence.top = q.topPriority()
	more = q.deliver(now)
	q.recallDeferred()
	return more
}

// findHorizon leaves out the selectors that have stopped, since those may stay so for long.
func (q *Queue) findHorizon() {
	p := &q.precedence
	p.undecided, p.horizon = math.MinInt32, q.last
	if q.scansResumeAt != 0 || (!q.scanning && !q.NeedsScan()) {
		return
	}
	q.glance(len(q.views))
	for _, each := range q.views {
		if seen := q.seenBy(each); each.front != nil && seen < q.last && !each.isPaused() {
			p.undecided = max(p.undecided, each.front.Priority)
			p.horizon = min(p.horizon, seen)
		}
	}
}

func (q *Queue) topPriority() int32 {
	q.glance(len(q.awakeViews))
	top := int32(math.MinInt32)
	for _, each := range q.awakeViews {
		if each.front != nil && !each.ready.empty() {
			top = max(top, each.front.Priority)
		}
	}
	return top
}

// deferOutranked comes before a round, and leaves only the views of the top priority in it.
func (q *Queue) deferOutranked() {
	p := &q.precedence
	p.top = q.topPriority()
	if len(p.deferred) > 0 && p.top <= p.deferredTop {
		q.recallDeferred()
		p.top = q.topPriority()
	}
	q.awakeViews = slices.DeleteFunc(q.awakeViews, func(each *view) bool {
		if each.front == nil || each.front.Priority >= p.top {
			return false
		}
		if len(p.deferred) == 0 || each.front.Priority > p.deferredTop {
			p.deferredTop = each.front.Priority
		}
		p.deferred = append(p.deferred, each)
		return true
	})
}

func (q *Queue) recallDeferred() {
	p := &q.precedence
	q.awakeViews = append(q.awakeViews, p.deferred...)
	clear(p.deferred)
	p.deferred = p.deferred[:0]
}

// isRoundStalled reports whether all of the round wait for a selector. The end of its Scan wakes the queue.
func (q *Queue) isRoundStalled() bool {
	if q.precedence.horizon == q.last {
		return false
	}
	for _, consumer := range q.round {
		position, shared, _ := q.nextFor(consumer)
		if !shared || !q.precedence.outranks(consumer, position) {
			return false
		}
	}
	return true
}

// awaitsPrecedence reports whether a drain must wait until a higher consumer's selector has seen what it covers.
func (q *Queue) awaitsPrecedence(consumer *Consumer) bool {
	p := &q.precedence
	return p.users > 0 && !consumer.Browse && consumer.Priority < p.undecided && p.horizon < consumer.drainTo && !consumer.view.ready.empty()
}
