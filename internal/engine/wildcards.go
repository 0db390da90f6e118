package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/policy"
)

// wildcard is how far a bundle has looked for the queues that its patterns choose. Ids only grow, so one
// cursor over the catalog finds both those that were there and those that are made later.
type wildcard struct {
	patterns []string
	// nextID is the least that it has yet to look at. finder is nil in a bundle with no pattern.
	nextID uint64
	finder *wildcards
}

func (w *wildcard) addPattern(pattern string) { w.patterns = append(w.patterns, policy.Widen(pattern)) }

func (w *wildcard) isUpToDate() bool { return w.finder == nil || w.nextID > w.finder.lastQueue }

func (w *wildcard) chooses(name string) bool {
	return slices.ContainsFunc(w.patterns, func(pattern string) bool { return policy.Match(pattern, name) })
}

// wildcards is the job that brings the bundles with patterns up to date.
type wildcards struct {
	meter   *meter
	jobs    *jobs
	catalog *catalog
	// join adds a queue to a bundle.
	join func(*bundle, *plainQueue)

	// all is by the id of the front.
	all ordered.Table[*bundle]
	// lastQueue is the id of the newest queue.
	lastQueue uint64
	// A pass goes on at the key next. Another follows if again is set.
	passing, again bool
	next           uint64
}

func (w *wildcards) add(opened *bundle) {
	if len(opened.patterns) > 0 {
		opened.finder = w
		w.all.Put(opened.front.id, opened)
		w.startPass()
	}
}

func (w *wildcards) remove(closed *bundle) { w.all.Delete(closed.front.id) }

// noteQueue takes a queue that has just been registered.
func (w *wildcards) noteQueue(id uint64) {
	w.lastQueue = max(w.lastQueue, id)
	if w.all.Len() > 0 {
		w.startPass()
	}
}

func (w *wildcards) startPass() {
	w.again = w.passing
	if !w.passing {
		w.passing = true
		w.jobs.add(w)
	}
}

func (w *wildcards) advance(limit int) (more bool) {
	for end := w.meter.total + uint64(limit); w.meter.total < end; {
		w.meter.spend(1)
		key, each, found := w.all.Seek(w.next)
		switch {
		case !found:
			w.passing, w.again, w.next = w.again, false, 0
			return w.passing
		case each.isUpToDate():
			w.next = key + 1
			each.shareOut()
		default:
			w.next = key
			w.lookAtNext(each)
		}
	}
	return true
}

func (w *wildcards) lookAtNext(b *bundle) {
	id, next, found := w.catalog.byID.Seek(b.nextID)
	if !found {
		b.nextID = w.lastQueue + 1
		return
	}
	b.nextID = id + 1
	candidate := next.asBacklog().asPlain()
	if candidate == nil || !candidate.durable || candidate.deleted || b.reads[candidate.backlog] != nil {
		return
	}
	w.meter.spend(len(b.patterns))
	if b.chooses(candidate.Name) && b.options.MayRead(candidate.Name) {
		w.join(b, candidate)
	}
}

// ReviewWildcards follows a change in what a consumer's MayRead answers. It leaves the queues that it may no
// longer read, and joins those that it now may. One that has messages of such a queue is evicted.
func (e *Engine) ReviewWildcards(consumer *Consumer) {
	b := consumer.bundle
	if b == nil || b.finder == nil || consumer.closed {
		return
	}
	e.meter.spend(b.parts.Len())
	for _, each := range values(&b.parts) {
		name := each.consumer.source.Name
		switch {
		case each.named || b.options.MayRead(name):
		case each.consumer.at.Unsettled() > 0:
			e.consumers.interrupt(consumer, broker.Refuse(broker.Unauthorized, "the user has lost the permission for the queue %q, and had messages of it", name))
			return
		default:
			e.consumers.close(each.consumer)
		}
	}
	b.nextID = 0
	b.finder.startPass()
}
