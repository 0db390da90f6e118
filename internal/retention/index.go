package retention

import (
	"hash/fnv"
	"iter"
	"unsafe"
)

// Index is a topic's partitions.
type Index []Partition

// Place is where a message is retained.
type Place struct {
	Partition int
	Entry
}

// PartitionOf returns the partition of a group's messages. Replays depend on it, so it must never change.
func (x Index) PartitionOf(group []byte) int {
	hash := fnv.New64a()
	_, _ = hash.Write(group)
	// FNV hardly mixes the last byte in. A product's high bits depend on all of it.
	const goldenRatio = 0x9e3779b97f4a7c15
	return int((hash.Sum64() * goldenRatio >> 32) * uint64(len(x)) >> 32)
}

// Appended counts all the messages that it has had.
func (x Index) Appended() (count uint64) {
	for index := range x {
		count += x[index].next
	}
	return count
}

// Size returns how many messages it has, and the sum of their sizes.
func (x Index) Size() (messages, bytes int64) {
	for index := range x {
		each := &x[index]
		messages += int64(each.next - each.first)
		bytes += each.BytesFrom(each.first)
	}
	return messages, bytes
}

// Find returns the message with a position.
func (x Index) Find(position uint64) (place Place, found bool) {
	for index := range x {
		each := &x[index]
		offset := each.SeekPosition(position)
		if offset == each.next {
			continue
		}
		if entry := each.At(offset); entry.Position == position {
			return Place{index, entry}, true
		}
	}
	return Place{}, false
}

// Between yields the messages of each partition from one offset on and below another, in the order in
// which they became visible. The loop must not change the index.
func (x Index) Between(from, to func(partition int) uint64) iter.Seq[Place] {
	return func(yield func(Place) bool) {
		heads := make([]Place, 0, len(x))
		for index := range x {
			offset := max(from(index), x[index].first)
			if offset < min(to(index), x[index].next) {
				heads = append(heads, Place{index, x[index].At(offset)})
			}
		}
		for len(heads) > 0 {
			oldest := oldestOf(heads)
			if !yield(*oldest) {
				return
			}
			in := &x[oldest.Partition]
			if next := oldest.Offset + 1; next < min(to(oldest.Partition), in.next) {
				oldest.Entry = in.At(next)
			} else {
				*oldest = heads[len(heads)-1]
				heads = heads[:len(heads)-1]
			}
		}
	}
}

func oldestOf(heads []Place) *Place {
	oldest := &heads[0]
	for index := range heads {
		if heads[index].Position < oldest.Position {
			oldest = &heads[index]
		}
	}
	return oldest
}

// From yields the messages whose positions are at least this one, as Between does.
func (x Index) From(position uint64) iter.Seq[Place] {
	from := func(partition int) uint64 { return x[partition].SeekPosition(position) }
	return x.Between(from, func(partition int) uint64 { return x[partition].next })
}

// Memory returns the bytes that it takes.
func (x Index) Memory() (total int64) {
	for index := range x {
		total += int64(unsafe.Sizeof(Partition{})) + x[index].memory()
	}
	return total
}

// Snapshot returns the index as it is now, in time proportional to its chunks. Another goroutine may
// read the result while the index changes.
func (x Index) Snapshot() Index {
	frozen := make(Index, len(x))
	for index := range x {
		frozen[index] = x[index].snapshot()
	}
	return frozen
}
