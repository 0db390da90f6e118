package queue

import "slices"

// heap is a min-heap. Unlike container/heap it does not box its elements.
type heap[E interface{ Before(E) bool }] []E

// place is a position in a group's line.
type place uint64

func (p place) Before(other place) bool { return p < other }

// timed is a message with the time that it is due.
type timed struct {
	time     int64
	position uint64
}

func (t timed) Before(other timed) bool {
	return t.time < other.time || (t.time == other.time && t.position < other.position)
}

func (h *heap[E]) push(item E) {
	*h = append(*h, item)
	items := *h
	for child := len(items) - 1; child > 0 && items[child].Before(items[(child-1)/2]); child = (child - 1) / 2 {
		items[child], items[(child-1)/2] = items[(child-1)/2], items[child]
	}
}

func (h *heap[E]) pop() {
	items := *h
	last := len(items) - 1
	items[0] = items[last]
	items = items[:last]
	items.sink(0)
	if cap(items) > 64 && last < cap(items)/4 {
		items = append(make(heap[E], 0, 2*last), items...)
	}
	*h = items
}

// sweep drops the items that are stale.
func (h *heap[E]) sweep(stale func(E) bool) {
	items := slices.Clone(slices.DeleteFunc(*h, stale))
	for parent := len(items)/2 - 1; parent >= 0; parent-- {
		items.sink(parent)
	}
	*h = items
}

func (h *heap[E]) sink(parent int) {
	items := *h
	for child := 2*parent + 1; child < len(items); parent, child = child, 2*child+1 {
		if child+1 < len(items) && items[child+1].Before(items[child]) {
			child++
		}
		if !items[child].Before(items[parent]) {
			return
		}
		items[parent], items[child] = items[child], items[parent]
	}
}
