package amqp

import "iter"

// numbering gives out channels or handles, and reuses those that were freed.
type numbering[T any] struct {
	items []*T
	free  []uint32
}

// add gives item a number no higher than limit, or reports false.
func (n *numbering[T]) add(item *T, limit uint32) (uint32, bool) {
	if last := len(n.free) - 1; last >= 0 && n.free[last] <= limit {
		number := n.free[last]
		n.items[number], n.free = item, n.free[:last]
		return number, true
	}
	if uint64(len(n.items)) > uint64(limit) {
		return 0, false
	}
	n.items = append(n.items, item)
	return uint32(len(n.items) - 1), true
}

func (n *numbering[T]) get(number uint32) *T {
	if uint64(number) >= uint64(len(n.items)) {
		return nil
	}
	return n.items[number]
}

// remove frees number if item still has it, and reports whether it did.
func (n *numbering[T]) remove(number uint32, item *T) bool {
	if n.get(number) != item {
		return false
	}
	n.items[number], n.free = nil, append(n.free, number)
	return true
}

// all allows items to be added and removed meanwhile.
func (n *numbering[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for i := 0; i < len(n.items); i++ {
			if item := n.items[i]; item != nil && !yield(item) {
				return
			}
		}
	}
}

// linkList is a queue of links that wait for a turn or for a session's window. A link is in at most one.
type linkList struct{ first, last *Link }

func (list *linkList) push(l *Link) {
	l.unschedule()
	l.list, l.previous = list, list.last
	if list.last != nil {
		list.last.next = l
	} else {
		list.first = l
	}
	list.last = l
}

func (l *Link) unschedule() {
	if l.list == nil {
		return
	}
	if l.previous != nil {
		l.previous.next = l.next
	} else {
		l.list.first = l.next
	}
	if l.next != nil {
		l.next.previous = l.previous
	} else {
		l.list.last = l.previous
	}
	l.list, l.previous, l.next = nil, nil, nil
}
