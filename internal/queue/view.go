package queue

import (
	"slices"

	"github.com/towline-mq/towline/internal/filter"
)

// keptViews is how many selectors keep their results with no consumer, so that
// a client that attaches for each receive does not cause a pass each time.
const keptViews = 8

// view is the queue as the consumers with one selector see it. A new one lags:
// Scans take it over the backlog once, and then it joins the index, which sees
// each message as it arrives.
type view struct {
	selector *filter.Filter // nil for the view of everything
	ready    readySet
	users    int
	cursor   uint64 // while lagging, the last position that it has seen
	indexed  bool
	dropped  bool
	alone    match

	// The consumers that can take a message, in the order of their turns.
	front, back *Consumer
	awake       bool
}

// match is a list of the views that select a message. It is never changed, so
// the usual list of one is shared.
type match struct {
	view *view
	next *match
}

func (q *Queue) viewFor(selector *filter.Filter) *view {
	if selector == nil {
		return &q.everything
	}
	found := q.selectors[selector.String()]
	if found == nil {
		if q.selectors == nil {
			q.selectors = map[string]*view{}
		}
		found = &view{selector: selector}
		found.alone.view = found
		q.selectors[selector.String()] = found
		q.lagging = append(q.lagging, found)
		q.promote()
	}
	found.users++
	if found.users == 1 {
		q.unused = without(q.unused, found)
	}
	return found
}

func (q *Queue) releaseView(released *view) {
	released.users--
	if released.users > 0 || released.selector == nil {
		return
	}
	q.unused = append(q.unused, released)
	if len(q.unused) <= keptViews {
		return
	}
	oldest := q.unused[0]
	q.unused = without(q.unused, oldest)
	delete(q.selectors, oldest.selector.String())
	if oldest.indexed {
		q.index.Remove(oldest)
		q.indexed = without(q.indexed, oldest)
	} else {
		q.lagging = without(q.lagging, oldest)
	}
	// Lists of matches may name it for long, so it lets go of all that it can.
	oldest.dropped, oldest.selector, oldest.ready = true, nil, readySet{}
}

func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(items, func(each T) bool { return each == unwanted })
}

// seenBy returns the position up to which a view knows what it selects.
func (q *Queue) seenBy(each *view) uint64 {
	switch {
	case each == &q.everything:
		return q.last
	case each.indexed:
		return q.evaluated
	default:
		return each.cursor
	}
}

func (q *Queue) matchesOf(position uint64) (matches *match) {
	if q.matches.Len() > 0 {
		matches, _ = q.matches.Get(position)
	}
	return matches
}

func (q *Queue) selects(each *view, position uint64) bool {
	if each == &q.everything {
		return true
	}
	for link := q.matchesOf(position); link != nil; link = link.next {
		if link.view == each {
			return true
		}
	}
	return false
}

// noteResult records what a view's selector made of a message.
func (q *Queue) noteResult(selector *view, position uint64, result filter.Result) {
	if result == filter.Failed {
		q.failures++
	}
	each, found := q.entries.Get(position)
	if result != filter.Match || !found || selector.dropped {
		return
	}
	// Each new selector's pass sheds the dropped views, which keeps the list
	// short under a stream of short-lived selectors.
	others := q.matchesOf(position)
	if !selector.indexed {
		others = withoutDropped(others)
	}
	if others == nil {
		q.matches.Put(position, &selector.alone)
	} else {
		q.matches.Put(position, &match{selector, others})
	}
	if each.state() != ready {
		return
	}
	if extra := q.detailOf(position, each); extra.offeredTo != nil || (extra.rare != nil && len(extra.rare.barred) > 0) {
		q.reoffer(position)
		return
	}
	selector.ready.add(each.priority(), position)
	q.wakeView(selector)
}

func withoutDropped(list *match) *match {
	if list == nil {
		return nil
	}
	rest := withoutDropped(list.next)
	switch {
	case list.view.dropped:
		return rest
	case rest == list.next:
		return list
	default:
		return &match{list.view, rest}
	}
}

// enlist puts a consumer into the rotation: at the front if it has waited
// longer than the one there, else at the back.
func (v *view) enlist(consumer *Consumer) {
	consumer.listed = true
	switch {
	case v.front == nil:
		v.front, v.back = consumer, consumer
	case consumer.served < v.front.served:
		consumer.next, v.front.previous, v.front = v.front, consumer, consumer
	default:
		consumer.previous, v.back.next, v.back = v.back, consumer, consumer
	}
}

func (v *view) delist(consumer *Consumer) {
	if consumer.previous == nil {
		v.front = consumer.next
	} else {
		consumer.previous.next = consumer.next
	}
	if consumer.next == nil {
		v.back = consumer.previous
	} else {
		consumer.next.previous = consumer.previous
	}
	consumer.listed, consumer.previous, consumer.next = false, nil, nil
}

// rotate sends the front consumer, which has just been served, to the back.
func (v *view) rotate() {
	if served := v.front; served != v.back {
		v.delist(served)
		v.enlist(served)
	}
}
