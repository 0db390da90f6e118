package ordered

import "math"

const (
	leafSize     = 512
	smallestLeaf = 2
	maxOffset    = math.MaxUint32
	// Up to this many branches, closing the gap at the front is cheaper than
	// giving up the slice's room.
	shortTable = 64
	// So many insertions, each just behind the last, are taken for a run that will go on.
	longRun = 16
)

// leaf is a sorted run of entries, each key stored as its distance from the
// branch's base. Entries before start are gone, so that taking the front
// moves nothing.
type leaf[V any] struct {
	offsets    []uint32
	values     []V
	start      int
	generation uint32
	// run counts the last insertions that each came just behind the one before, up to
	// longRun. The next of them would have runEnd entries before it.
	run, runEnd uint16
}

func newLeaf[V any](capacity int) *leaf[V] {
	return &leaf[V]{offsets: make([]uint32, 0, capacity), values: make([]V, 0, capacity)}
}

func (l *leaf[V]) count() int { return len(l.offsets) - l.start }

func (l *leaf[V]) lastOffset() uint64 { return uint64(l.offsets[len(l.offsets)-1]) }

func (l *leaf[V]) hasRoomAtEnd() bool {
	return len(l.offsets) < min(cap(l.offsets), cap(l.values)) && l.count() < leafSize
}

func (l *leaf[V]) takeFirst() (value V) {
	var zero V
	value = l.values[l.start]
	l.values[l.start] = zero
	l.start++
	return value
}

// search returns where an offset is, or where it would go.
func (l *leaf[V]) search(offset uint64) (index int, found bool) {
	offsets := l.offsets
	low, high := l.start, len(offsets)
	first, last := uint64(offsets[low]), uint64(offsets[high-1])
	if offset <= first {
		return low, offset == first
	}
	if offset > last {
		return high, false
	}
	// Offsets are distinct, which bounds the search from both ends and ends
	// it at once where they are consecutive.
	if ahead := offset - first; ahead < uint64(high-low) {
		high = low + int(ahead) + 1
	}
	if behind := last - offset; behind < uint64(len(offsets)-low) {
		low = len(offsets) - 1 - int(behind)
	}
	for high--; low < high; {
		if middle := int(uint(low+high) >> 1); uint64(offsets[middle]) < offset {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, uint64(offsets[low]) == offset
}

// continuesRun reports whether an insertion at index would be part of a long ascending run.
func (l *leaf[V]) continuesRun(index int) bool {
	return l.run == longRun && index-l.start == int(l.runEnd)
}

func (l *leaf[V]) noteInsertion(index int) {
	before := uint16(index - l.start)
	if before != l.runEnd {
		l.run = 0
	}
	l.run = min(l.run+1, longRun)
	l.runEnd = before + 1
}

func (l *leaf[V]) insert(index int, offset uint32, value V) {
	l.noteInsertion(index)
	switch {
	case index == l.start && l.start > 0:
		l.start--
		index--
	default:
		if len(l.offsets) == cap(l.offsets) || len(l.values) == cap(l.values) {
			index -= l.start
			l.resize(min(max(2*l.count(), cap(l.offsets)), leafSize))
		}
		end := len(l.offsets)
		l.offsets, l.values = l.offsets[:end+1], l.values[:end+1]
		if index < end {
			copy(l.offsets[index+1:], l.offsets[index:])
			copy(l.values[index+1:], l.values[index:])
		}
	}
	l.offsets[index], l.values[index] = offset, value
}

// remove closes the gap from whichever side is shorter.
func (l *leaf[V]) remove(index int) {
	var zero V
	last := len(l.offsets) - 1
	if index-l.start <= last-index {
		if index > l.start {
			copy(l.offsets[l.start+1:], l.offsets[l.start:index])
			copy(l.values[l.start+1:], l.values[l.start:index])
		}
		l.values[l.start] = zero
		l.start++
		return
	}
	copy(l.offsets[index:], l.offsets[index+1:])
	copy(l.values[index:], l.values[index+1:])
	l.values[last] = zero
	l.offsets, l.values = l.offsets[:last], l.values[:last]
}

// resize moves the entries to the front of storage with the given capacity.
func (l *leaf[V]) resize(capacity int) {
	offsets, values := l.offsets[l.start:], l.values[l.start:]
	if capacity == cap(l.offsets) && capacity <= cap(l.values) {
		count := copy(l.offsets, offsets)
		copy(l.values, values)
		clear(l.values[count:])
		l.offsets, l.values = l.offsets[:count], l.values[:count]
	} else {
		l.offsets = append(make([]uint32, 0, capacity), offsets...)
		l.values = append(make([]V, 0, capacity), values...)
	}
	l.start = 0
}

// shift adds distance, which may wrap, to every offset.
func (l *leaf[V]) shift(distance uint32) {
	for index := l.start; index < len(l.offsets); index++ {
		l.offsets[index] += distance
	}
}
