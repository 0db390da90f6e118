// Package ordered is the index behind every deep structure of the broker: a
// sorted table with uint64 keys that costs four bytes an entry plus its value,
// however the keys are spread, and that can be frozen for a checkpoint without
// being copied.
//
// It is a tree of two levels, tuned for keys that arrive at the back and leave
// at the front. A table is not safe for concurrent use, not even for reading;
// a snapshot is a table of its own.
package ordered

import (
	"iter"
	"slices"
)

// Table maps keys to values in key order. The zero value is empty and ready.
type Table[V any] struct {
	// branches holds no empty leaf, and every key of a leaf is at least its
	// base and below the next one's.
	branches []branch[V]
	length   int
	// slots sums the capacities of the branches' leaves.
	slots int
	// A leaf of an earlier generation is shared with a snapshot.
	generation uint32
	recent     int32 // the branch last used, which is usually the next one wanted
	spare      *leaf[V]
	// copied counts the entries of the shared leaves that it has replaced.
	copied uint32
}

// Set is a table of keys alone.
type Set = Table[struct{}]

type branch[V any] struct {
	base uint64
	leaf *leaf[V]
}

// Len returns the number of entries.
func (t *Table[V]) Len() int { return t.length }

// Get returns the value of key.
func (t *Table[V]) Get(key uint64) (value V, found bool) {
	at, index, found := t.find(key)
	if !found {
		return value, false
	}
	return t.branches[at].leaf.values[index], true
}

// Ref returns the value of key for update, or nil. The pointer is valid until
// the next Put, Delete or Snapshot.
func (t *Table[V]) Ref(key uint64) *V {
	at, index, found := t.find(key)
	if !found {
		return nil
	}
	return &t.own(at).values[index]
}

// Put sets the value of key.
func (t *Table[V]) Put(key uint64, value V) {
	// Most keys arrive at the back, where there is nothing to search for or to move.
	if count := len(t.branches); count > 0 {
		base, last := t.branches[count-1].base, t.branches[count-1].leaf
		if key > base+last.lastOffset() && key-base <= maxOffset && last.generation == t.generation && last.hasRoomAtEnd() {
			last.offsets = append(last.offsets, uint32(key-base))
			last.values = append(last.values, value)
			t.length++
			return
		}
	}
	at, index, found := t.find(key)
	if found {
		t.own(at).values[index] = value
		return
	}
	t.length++
	if at >= 0 && key-t.branches[at].base <= maxOffset {
		current := t.branches[at].leaf
		if current.count() < leafSize {
			t.insert(t.own(at), index, uint32(key-t.branches[at].base), value)
			return
		}
		if index < len(current.offsets) {
			t.split(at, index)
			at, index, _ = t.find(key)
			t.insert(t.own(at), index, uint32(key-t.branches[at].base), value)
			return
		}
	}
	t.insertAfter(at, key, value)
}

// Delete removes key and returns the value that it had.
func (t *Table[V]) Delete(key uint64) (value V, found bool) {
	// Most keys leave at the front.
	if len(t.branches) > 0 {
		base, first := t.branches[0].base, t.branches[0].leaf
		if key == base+uint64(first.offsets[first.start]) && first.count() > 1 && first.generation == t.generation {
			t.length--
			return first.takeFirst(), true
		}
	}
	at, index, found := t.find(key)
	if !found {
		return value, false
	}
	t.length--
	current := t.own(at)
	value = current.values[index]
	current.remove(index)
	switch {
	case current.count() == 0:
		t.drop(at)
	case at > 0 && at < len(t.branches)-1 && current.count() <= cap(current.offsets)/8:
		t.tighten(at)
	}
	return value, true
}

// First returns the least key.
func (t *Table[V]) First() (key uint64, found bool) {
	if t.length == 0 {
		return 0, false
	}
	first := t.branches[0]
	return first.base + uint64(first.leaf.offsets[first.leaf.start]), true
}

// Seek returns the entry with the least key that is at least from.
func (t *Table[V]) Seek(from uint64) (key uint64, value V, found bool) {
	at, index := t.position(from)
	if at == len(t.branches) {
		return 0, value, false
	}
	current := t.branches[at]
	return current.base + uint64(current.leaf.offsets[index]), current.leaf.values[index], true
}

// All yields every entry in key order. The loop must not Put or Delete.
func (t *Table[V]) All() iter.Seq2[uint64, V] { return t.From(0) }

// From yields the entries whose keys are at least from, in key order. The
// loop must not Put or Delete.
func (t *Table[V]) From(from uint64) iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		at, index := t.position(from)
		for ; at < len(t.branches); at, index = at+1, 0 {
			current := t.branches[at]
			for index = max(index, current.leaf.start); index < len(current.leaf.offsets); index++ {
				if !yield(current.base+uint64(current.leaf.offsets[index]), current.leaf.values[index]) {
					return
				}
			}
		}
	}
}

// Snapshot returns the table as it is now, in time proportional to its leaves.
// Another goroutine may read the result while the table changes; nothing may
// change the result.
func (t *Table[V]) Snapshot() *Table[V] {
	t.generation++
	return &Table[V]{branches: slices.Clone(t.branches), length: t.length, generation: t.generation, copied: t.copied}
}

// find returns the branch whose range holds key, or -1 before the first, and
// where in its leaf the key is or would go.
func (t *Table[V]) find(key uint64) (at, index int, found bool) {
	at = int(t.recent)
	branches := t.branches
	if at >= len(branches) || key < branches[at].base || (at+1 < len(branches) && key >= branches[at+1].base) {
		if at = t.search(key); at < 0 {
			return -1, 0, false
		}
		t.recent = int32(at)
	}
	offset, current := key-branches[at].base, branches[at].leaf
	// Where keys are consecutive, the distance from the first says where one is.
	guess := uint64(current.start) + offset - uint64(current.offsets[current.start])
	if guess >= uint64(current.start) && guess < uint64(len(current.offsets)) && uint64(current.offsets[guess]) == offset {
		return at, int(guess), true
	}
	index, found = current.search(offset)
	return at, index, found
}

func (t *Table[V]) search(key uint64) int {
	low, high := 0, len(t.branches)
	if high > 1 && key >= t.branches[high-1].base {
		return high - 1
	}
	if high > 1 && key < t.branches[1].base {
		high = 1
	}
	for low < high {
		if middle := int(uint(low+high) >> 1); t.branches[middle].base <= key {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low - 1
}

// position returns the place of the least key that is at least from; at is
// past the last branch if there is none.
func (t *Table[V]) position(from uint64) (at, index int) {
	at, index, _ = t.find(from)
	if at >= 0 && index < len(t.branches[at].leaf.offsets) {
		return at, index
	}
	at++
	if at < len(t.branches) {
		index = t.branches[at].leaf.start
	}
	return at, index
}

// own returns a branch's leaf, copied first if a snapshot shares it.
func (t *Table[V]) own(at int) *leaf[V] {
	current := t.branches[at].leaf
	if current.generation != t.generation {
		t.copied += uint32(current.count())
		current = &leaf[V]{
			offsets:    slices.Clone(current.offsets),
			values:     slices.Clone(current.values),
			start:      current.start,
			generation: t.generation,
		}
		t.slots += cap(current.offsets) - cap(t.branches[at].leaf.offsets)
		t.branches[at].leaf = current
	}
	return current
}

// insert adds an entry to an owned leaf, which may grow.
func (t *Table[V]) insert(into *leaf[V], index int, offset uint32, value V) {
	t.slots -= cap(into.offsets)
	into.insert(index, offset, value)
	t.slots += cap(into.offsets)
}

// insertAfter stores a key that is above all of branch at's, which cannot take it.
func (t *Table[V]) insertAfter(at int, key uint64, value V) {
	if next := at + 1; next < len(t.branches) {
		following := &t.branches[next]
		if following.leaf.count() < leafSize && following.base+following.leaf.lastOffset()-key <= maxOffset {
			target := t.own(next)
			target.shift(uint32(following.base - key))
			following.base = key
			t.insert(target, target.start, 0, value)
			return
		}
	}
	capacity := smallestLeaf
	if at >= 0 && at == len(t.branches)-1 && t.branches[at].leaf.count() == leafSize {
		capacity = leafSize
	}
	fresh := t.spare
	t.spare = nil
	if fresh == nil || cap(fresh.offsets) < capacity {
		fresh = newLeaf[V](capacity)
	}
	fresh.generation = t.generation
	fresh.insert(0, 0, value)
	t.slots += cap(fresh.offsets)
	t.branches = slices.Insert(t.branches, at+1, branch[V]{key, fresh})
}

// split makes room in a full leaf for a key that would go at index. An ascending run never
// comes back to the lower part, so that is cut where the run can go on to fill it.
func (t *Table[V]) split(at, index int) {
	lower := t.own(at)
	middle, capacity := lower.start+lower.count()/2, leafSize
	if lower.continuesRun(index) {
		middle, capacity = index, len(lower.offsets)-index
	}
	distance := lower.offsets[middle]
	upper := newLeaf[V](capacity)
	upper.generation = t.generation
	t.slots += capacity
	upper.offsets = append(upper.offsets, lower.offsets[middle:]...)
	upper.values = append(upper.values, lower.values[middle:]...)
	upper.shift(-distance)
	clear(lower.values[middle:])
	lower.offsets, lower.values = lower.offsets[:middle], lower.values[:middle]
	t.branches = slices.Insert(t.branches, at+1, branch[V]{t.branches[at].base + uint64(distance), upper})
}

// drop removes a branch whose leaf is empty and owned.
func (t *Table[V]) drop(at int) {
	t.spare = t.branches[at].leaf
	t.slots -= cap(t.spare.offsets)
	t.spare.offsets, t.spare.values, t.spare.start = t.spare.offsets[:0], t.spare.values[:0], 0
	if at == 0 && len(t.branches) > shortTable {
		t.branches[0] = branch[V]{}
		t.branches = t.branches[1:]
		return
	}
	t.branches = slices.Delete(t.branches, at, at+1)
}

// tighten gives back the room of a sparse leaf, so that a few old entries
// among many short-lived ones cost no more than any others.
func (t *Table[V]) tighten(at int) {
	sparse, previous := t.branches[at], t.branches[at-1]
	distance := sparse.base - previous.base
	if previous.leaf.count()+sparse.leaf.count() > leafSize/2 || distance+sparse.leaf.lastOffset() > maxOffset {
		t.slots -= cap(sparse.leaf.offsets)
		sparse.leaf.resize(max(2*sparse.leaf.count(), smallestLeaf))
		t.slots += cap(sparse.leaf.offsets)
		return
	}
	target := t.own(at - 1)
	for index := sparse.leaf.start; index < len(sparse.leaf.offsets); index++ {
		t.insert(target, len(target.offsets), uint32(distance)+sparse.leaf.offsets[index], sparse.leaf.values[index])
	}
	clear(sparse.leaf.values)
	t.drop(at)
}
