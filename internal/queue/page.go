package queue

import (
	"math"
	"slices"
	"sort"
)

// pageSlots is how many messages a page has: one for each bit of a word.
const pageSlots = 64

// page holds what the selectors made of a run of messages, as a word of bits for each view that selects
// any of them. So a result costs a bit, and taking a message costs the same however many views select it.
//
// Every message of the queue between a page's first and last has a slot in it, and pages do not overlap.
// A page exists while it has a word, and a word while one of its messages is in the queue.
type page struct {
	first uint64
	// offsets has each slot's distance from first. A slot outlives its message.
	offsets []uint32
	// open has, for each priority, the slots whose messages are ready and offered to all.
	open [priorityCount]uint64
	// words is in the order of the views' ids.
	words []word
}

type word struct {
	view     *view
	selected uint64
}

// What results take, in bytes.
const (
	pageBytes   = 160 // with its place in the table
	offsetBytes = 4
	wordBytes   = 16
	// listingBytes is a word's places in its view's sets.
	listingBytes = 12
)

// wordsPerUnit is how many words of a page can be passed over or moved for one unit of work.
const wordsPerUnit = 128

func (p *page) memory() int64 {
	return int64(pageBytes + cap(p.offsets)*offsetBytes + cap(p.words)*wordBytes + len(p.words)*listingBytes)
}

func (p *page) positionAt(slot int) uint64 { return p.first + uint64(p.offsets[slot]) }

func (p *page) last() uint64 { return p.positionAt(len(p.offsets) - 1) }

// slotOf is for a position between first and last.
func (p *page) slotOf(position uint64) int {
	slot, _ := slices.BinarySearch(p.offsets, uint32(position-p.first))
	return slot
}

// search returns where a view's word is, or where it would go.
func (p *page) search(owner *view) (index int, found bool) {
	index = sort.Search(len(p.words), func(index int) bool { return p.words[index].view.id >= owner.id })
	return index, index < len(p.words) && p.words[index].view == owner
}

func (p *page) selectedBy(owner *view) uint64 {
	if index, found := p.search(owner); found {
		return p.words[index].selected
	}
	return 0
}

// pageOf returns the page that has a message of the queue, or nil, and the message's bit in it.
func (q *Queue) pageOf(position uint64) (holder *page, bit uint64) {
	if q.pages.Len() == 0 {
		return nil, 0
	}
	_, holder, found := q.pages.Floor(position)
	if !found || position > holder.last() {
		return nil, 0
	}
	return holder, 1 << holder.slotOf(position)
}

// slotFor gives a message of the queue a slot, unless it has one. The caller adds a word or calls trimPage.
func (q *Queue) slotFor(position uint64) (holder *page, slot int) {
	_, holder, found := q.pages.Floor(position)
	if found && (position <= holder.last() || q.extendPage(holder, position)) {
		return holder, holder.slotOf(position)
	}
	holder, q.sparePage = q.sparePage, nil
	if holder == nil {
		holder = new(page)
	}
	holder.first = position
	q.pages.Put(position, holder)
	q.resultBytes += holder.memory()
	q.addSlot(holder, position)
	return holder, 0
}

// extendPage adds slots for the messages up to a position, if they all fit.
func (q *Queue) extendPage(extended *page, to uint64) bool {
	if to-extended.first > math.MaxUint32 {
		return false
	}
	var positions [pageSlots]uint64
	count := 0
	for position := range q.entries.From(extended.last() + 1) {
		if position > to {
			break
		}
		if len(extended.offsets)+count == pageSlots {
			return false
		}
		positions[count] = position
		count++
	}
	q.glance(count)
	for _, position := range positions[:count] {
		q.addSlot(extended, position)
	}
	return true
}

func (q *Queue) addSlot(holder *page, position uint64) {
	each, _ := q.entries.Get(position)
	if q.everything.ready.has(each.priority(), position) {
		holder.open[each.priority()] |= 1 << len(holder.offsets)
	}
	q.resultBytes -= holder.memory()
	holder.offsets = append(holder.offsets, uint32(position-holder.first))
	q.resultBytes += holder.memory()
}

// trimPage frees the room that a page's words have left, and the page if it has none.
func (q *Queue) trimPage(trimmed *page) {
	const keptWords = 4
	q.resultBytes -= trimmed.memory()
	if cap(trimmed.words) > keptWords && len(trimmed.words) <= cap(trimmed.words)/4 {
		trimmed.words = append([]word(nil), trimmed.words...)
	}
	if len(trimmed.words) > 0 {
		q.resultBytes += trimmed.memory()
		return
	}
	q.pages.Delete(trimmed.first)
	*trimmed = page{offsets: trimmed.offsets[:0], words: trimmed.words}
	q.sparePage = trimmed
}
