package queue

import (
	"slices"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/ordered"
)

// keptViews is how many selectors keep their results with no consumer, so that
// a client that attaches for each receive does not cause a pass each time.
const keptViews = 8

// viewBytes is the memory of a view with few results, besides its selector.
const viewBytes = 864

// view is the queue as the consumers with one selector see it. A new one lags:
// Scans take it over the backlog, and then it joins the index, which sees each
// message as it arrives. When memory is short it may pause, or be set back to lag again.
type view struct {
	selector *filter.Filter // nil for the view of everything; never changed, since a Scan reads it
	id       uint64
	// ready has the positions of the messages in the view of everything. In any other it
	// has those of pages: all that have an open message which it selects, and some that had.
	ready readySet
	// pages has the positions of those in which it has a word.
	pages ordered.Set
	users int

	cursor uint64 // while lagging, the last position that it has seen
	// setbacks lets a Scan tell that its results no longer follow on from the view's.
	setbacks uint64
	// countedTo is how far its failures had been counted before its setbacks.
	countedTo uint64
	// Its places in selection.views and selection.indexed.
	place, indexPlace int
	// scheduled is set while it is in selection.lagging, or in the Scan under way as a lagging view.
	indexed, scheduled, dropped bool

	// Of the consumers that can take a message, rotation has those of the highest priority. lower has the others, lowest first.
	rotation
	lower []rotation
	awake bool
}

func (v *view) isPaused() bool { return v.selector != nil && !v.indexed && !v.scheduled && !v.dropped }

// selection is a queue's views that have selectors, and their results.
type selection struct {
	// views has all that are not dropped, and shared those of them that a consumer can join.
	views  []*view
	shared map[string]*view
	lastID uint64
	index  filter.Index[*view]
	// lagging is in the order of their turns, and may have dropped views.
	indexed, lagging, unused []*view
	// dropping still have results to free.
	dropping []*view

	recounting

	pages     ordered.Table[*page]
	sparePage *page

	// The indexed views have seen every message up to evaluated.
	evaluated uint64
	// scanning is set from NextScan until intake, the finished Scan, is all taken in.
	scanning    bool
	intake      *Scan
	scannedTail bool
	// scansResumeAt is 0 unless scans are postponed.
	scansResumeAt int64
	// While a lagging view takes its last slice the index stands still, or
	// steady arrivals would keep the view behind it for ever.
	closingIn bool
	// matched is a buffer for the views that select an arriving message.
	matched  []*view
	failures uint64

	pressure   Pressure
	somePaused bool
	// trimmed is how many views TrimResults has dealt with.
	trimmed                  int
	resultBytes, filterBytes int64
}

// SelectorMemory returns about what a consumer with a selector would add to FilterMemory. The queue may be nil.
func (q *Queue) SelectorMemory(selector *filter.Filter) int64 {
	if selector == nil || (q != nil && q.shared[selector.String()] != nil) {
		return 0
	}
	return viewBytes + selector.Memory() + selector.IndexMemory()
}

func (q *Queue) viewFor(selector *filter.Filter) *view {
	if selector == nil {
		return &q.everything
	}
	q.spend(1 + len(selector.String())/1024)
	found := q.shared[selector.String()]
	if found == nil {
		if q.shared == nil {
			q.shared = map[string]*view{}
		}
		found = q.addView(selector, 0)
		q.shared[selector.String()] = found
	}
	found.users++
	if found.users == 1 {
		q.unused = without(q.unused, found)
	}
	return found
}

func (q *Queue) addView(selector *filter.Filter, cursor uint64) *view {
	q.lastID++
	added := &view{selector: selector, id: q.lastID, cursor: cursor, place: len(q.views)}
	q.views = append(q.views, added)
	if selector.ReadsCount() {
		q.countingViews++
	}
	q.filterBytes += viewBytes + selector.Memory()
	if q.scanning {
		q.schedule(added)
	} else {
		q.promoteOrSchedule(added)
	}
	return added
}

func (q *Queue) releaseView(released *view) {
	released.users--
	if released.users > 0 || released.selector == nil {
		return
	}
	if q.shared[released.selector.String()] != released {
		q.dropView(released)
		return
	}
	q.unused = append(q.unused, released)
	if len(q.unused) > keptViews {
		oldest := q.unused[0]
		q.unused = without(q.unused, oldest)
		q.dropShared(oldest)
	}
}

// HasIdleSelectors reports whether the queue keeps a selector that has no consumer.
func (q *Queue) HasIdleSelectors() bool { return len(q.unused) > 0 }

// DropIdleSelectors forgets the selectors that have no consumer. Dispatch frees their results.
func (q *Queue) DropIdleSelectors() {
	for _, each := range q.unused {
		q.dropShared(each)
	}
	q.unused = nil
}

func (q *Queue) dropShared(dropped *view) {
	delete(q.shared, dropped.selector.String())
	q.dropView(dropped)
}

func (q *Queue) dropView(dropped *view) {
	q.spend(1)
	dropped.dropped = true
	if dropped.selector.ReadsCount() {
		q.countingViews--
	}
	q.setBack(dropped, 0)
	q.views = removeAt(q.views, dropped.place, func(moved *view) { moved.place = dropped.place })
	if len(q.views) == 0 {
		q.shared, q.matched, q.somePaused = nil, nil, false
	}
	if dropped.pages.Len() > 0 {
		q.dropping = append(q.dropping, dropped)
	} else {
		q.filterBytes -= viewBytes + dropped.selector.Memory()
	}
}

// dismantleViews frees the results of dropped views.
func (q *Queue) dismantleViews() (more bool) {
	for len(q.dropping) > 0 && q.mayWork() {
		last := len(q.dropping) - 1
		if dropped := q.dropping[last]; dropped.pages.Len() > 0 {
			q.forgetLastPage(dropped)
		} else {
			q.filterBytes -= viewBytes + dropped.selector.Memory()
			q.dropping = removeAt(q.dropping, last, func(*view) {})
		}
	}
	return len(q.dropping) > 0
}

// promoteOrSchedule moves a lagging view into the index if it has seen all that the index has.
func (q *Queue) promoteOrSchedule(each *view) {
	next, _, found := q.entries.Seek(each.cursor + 1)
	if found && next <= q.evaluated {
		q.schedule(each)
		return
	}
	each.indexed, each.indexPlace = true, len(q.indexed)
	q.indexed = append(q.indexed, each)
	q.spend(q.index.Add(each, each.selector))
}

// setBack makes a view lag, with no knowledge of what follows a position.
func (q *Queue) setBack(each *view, to uint64) {
	seen := q.seenBy(each)
	each.cursor = min(seen, to)
	each.countedTo = max(each.countedTo, seen)
	each.setbacks++
	if each.indexed {
		each.indexed = false
		q.indexed = removeAt(q.indexed, each.indexPlace, func(moved *view) { moved.indexPlace = each.indexPlace })
		q.spend(q.index.Remove(each))
	}
	q.schedule(each)
}

// removeAt puts the last view in the place of another, and gives back the room of a list that has shrunk.
func removeAt(views []*view, place int, moved func(*view)) []*view {
	last := len(views) - 1
	views[place] = views[last]
	moved(views[place])
	views[last] = nil
	if last < cap(views)/8 {
		return append([]*view(nil), views[:last]...)
	}
	return views[:last]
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

// isCatchingUp reports whether a drain must wait for its consumer's selector. A paused view may
// stay so for long, and then has nothing for now. A browser's is renewed, and must show all.
func (q *Queue) isCatchingUp(consumer *Consumer) bool {
	return q.seenBy(consumer.view) < consumer.drainTo && (consumer.Browse || !consumer.view.isPaused())
}
