package queue

import (
	"math"
	"math/bits"
	"slices"
)

// selects reports whether a view is known to select a message of the queue.
func (q *Queue) selects(each *view, position uint64) bool {
	if each == &q.everything {
		return true
	}
	holder, bit := q.pageOf(position)
	return holder != nil && holder.selectedBy(each)&bit != 0
}

// noteSelected records that a view selects some of a page's messages.
func (q *Queue) noteSelected(owner *view, holder *page, selected uint64) {
	index, found := holder.search(owner)
	if !found {
		q.spend(1 + (len(holder.words)-index)/wordsPerUnit)
		q.resultBytes -= holder.memory()
		holder.words = slices.Insert(holder.words, index, word{view: owner})
		q.resultBytes += holder.memory()
		owner.pages.Put(holder.first, struct{}{})
	}
	holder.words[index].selected |= selected
	for priority, open := range holder.open {
		if open&selected != 0 {
			owner.ready.add(uint8(priority), holder.first)
			q.wakeView(owner)
		}
	}
}

// reofferSelected parks afresh a message that a view has come to select, if it is
// ready and yet in no view: a consumer may have declined it for want of that result.
func (q *Queue) reofferSelected(position uint64) {
	each, _ := q.entries.Get(position)
	if each.state() == ready && each.has(flagDetailed) && !q.everything.ready.has(each.priority(), position) {
		q.spend(1)
		q.reoffer(position)
	}
}

// offerToAll puts a ready message into the view of everything, and into each that selects it.
func (q *Queue) offerToAll(priority uint8, position uint64) {
	q.everything.ready.add(priority, position)
	q.wakeView(&q.everything)
	holder, bit := q.pageOf(position)
	if holder == nil {
		return
	}
	q.glance(len(holder.words))
	holder.open[priority] |= bit
	for _, each := range holder.words {
		if each.selected&bit != 0 {
			each.view.ready.add(priority, holder.first)
			q.wakeView(each.view)
		}
	}
}

// withdrawFromAll undoes offerToAll. The views find out when they next look at the page.
func (q *Queue) withdrawFromAll(priority uint8, position uint64) {
	q.everything.ready.remove(priority, position)
	if holder, bit := q.pageOf(position); holder != nil {
		holder.open[priority] &^= bit
	}
}

// firstReady returns the best message that a view offers to all, or the priority -1. It passes
// over only a few pages that others have emptied, and reports false if it has to be asked again.
func (q *Queue) firstReady(each *view) (priority int, position uint64, known bool) {
	const maxEmptied = 16
	if each == &q.everything {
		priority, position = each.ready.first()
		return priority, position, true
	}
	for range maxEmptied {
		priority, first := each.ready.first()
		if priority < 0 {
			return priority, 0, true
		}
		holder, _ := q.pages.Get(first)
		if offered := holder.selectedBy(each) & holder.open[priority]; offered != 0 {
			return priority, holder.positionAt(bits.TrailingZeros64(offered)), true
		}
		q.spend(1)
		each.ready.remove(uint8(priority), first)
	}
	return 0, 0, false
}

// forgetResults clears all the results for a message, or only those that depend on its count.
func (q *Queue) forgetResults(position uint64, onlyCounting bool) {
	holder, bit := q.pageOf(position)
	if holder == nil {
		return
	}
	q.spend(len(holder.words) / wordsPerUnit)
	emptied := false
	for index := range holder.words {
		each := &holder.words[index]
		if onlyCounting && !each.view.selector.ReadsCount() {
			continue
		}
		each.selected &^= bit
		if each.selected == 0 {
			emptied = true
			q.unlistPage(each.view, holder)
			q.schedule(each.view)
		}
	}
	if emptied {
		holder.words = slices.DeleteFunc(holder.words, func(each word) bool { return each.selected == 0 })
		q.trimPage(holder)
	}
}

// forgetLastPage takes a view's last word away, and sets the view back to before it.
// What the view still knows is then all that it selects up to some position, so order holds.
func (q *Queue) forgetLastPage(owner *view) {
	first, _, _ := owner.pages.Floor(math.MaxUint64)
	holder, _ := q.pages.Get(first)
	q.setBack(owner, first-1)
	index, _ := holder.search(owner)
	selected := holder.words[index].selected
	q.spend((len(holder.words) - index) / wordsPerUnit)
	holder.words = slices.Delete(holder.words, index, index+1)
	q.unlistPage(owner, holder)
	if !owner.dropped && q.details.Len() > 0 {
		q.retractOffers(owner, holder, selected)
	}
	q.trimPage(holder)
}

// retractOffers keeps a view's consumers from getting their groups' messages ahead of those that it has forgotten.
func (q *Queue) retractOffers(owner *view, holder *page, selected uint64) {
	q.glance(bits.OnesCount64(selected))
	for ; selected != 0; selected &= selected - 1 {
		position := holder.positionAt(bits.TrailingZeros64(selected))
		extra, _ := q.details.Get(position)
		if extra.offeredTo != nil && extra.offeredTo.view == owner {
			q.spend(1)
			q.reoffer(position)
		}
	}
}

// unlistPage is the view's part of a word's removal.
func (q *Queue) unlistPage(owner *view, holder *page) {
	q.spend(1)
	q.resultBytes -= listingBytes
	owner.pages.Delete(holder.first)
	for levels := owner.ready.occupied; levels != 0; levels &= levels - 1 {
		owner.ready.remove(uint8(bits.TrailingZeros16(levels)), holder.first)
	}
}
