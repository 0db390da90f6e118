// Package retention is the index of a topic's retained messages: a fixed number of partitions, in each of
// which the messages have consecutive offsets. It is plain data, with no clock and no I/O.
package retention

import (
	"iter"
	"math"
	"slices"
	"sort"
	"unsafe"
)

// Entry is one retained message. Within a partition, positions rise and times never fall.
type Entry struct {
	Offset uint64
	// Position is the message's id, and the key of its body.
	Position uint64
	// Time is when it became visible, in epoch milliseconds.
	Time int64
	Size int64
}

// Partition gains messages at its end and drops them at its start. The zero value is empty, at offset 0.
type Partition struct {
	// chunks may begin with slots that are dropped already.
	chunks      []chunk
	first, next uint64
	// bytes sums the sizes of all that it has had, and time is that of the latest.
	bytes, time int64
	// slots sums the chunks' capacities.
	slots int
}

// chunk is a run of messages. Its slots are only ever appended to, so a snapshot can share them.
type chunk struct {
	// These are the first slot's. bytes sums the sizes before it.
	offset, position uint64
	time, bytes      int64

	slots []slot
}

// slot has a message's distances from its chunk's first.
type slot struct{ position, time, bytes uint32 }

const (
	chunkSlots = 1024
	// EntryMemory is the bytes that the index takes for one message.
	EntryMemory = int64(unsafe.Sizeof(slot{}))
)

// First returns the offset of the oldest message, which is Next if there is none.
func (p *Partition) First() uint64 { return p.first }

// Next returns the offset that the next message gets.
func (p *Partition) Next() uint64 { return p.next }

// Latest returns the time of the last message that it has had.
func (p *Partition) Latest() int64 { return p.time }

// Resume has an empty partition go on from an offset and a time.
func (p *Partition) Resume(offset uint64, time int64) {
	*p = Partition{first: offset, next: offset, time: time}
}

// Append adds a message, whose position is above all earlier ones.
func (p *Partition) Append(position uint64, time, size int64) {
	p.time = max(p.time, time)
	last := p.chunkFor(position)
	p.slots -= cap(last.slots)
	if len(last.slots) == cap(last.slots) {
		grown := make([]slot, len(last.slots), max(2*len(last.slots), 4))
		copy(grown, last.slots)
		last.slots = grown
	}
	last.slots = append(last.slots, slot{uint32(position - last.position), uint32(p.time - last.time), uint32(p.bytes - last.bytes)})
	p.slots += cap(last.slots)
	p.bytes += size
	p.next++
}

// chunkFor returns the last chunk, or a new one if that cannot take the next message.
func (p *Partition) chunkFor(position uint64) *chunk {
	added := chunk{offset: p.next, position: position, time: p.time, bytes: p.bytes}
	if len(p.chunks) > 0 {
		last := &p.chunks[len(p.chunks)-1]
		farthest := max(position-last.position, uint64(p.time-last.time), uint64(p.bytes-last.bytes))
		if len(last.slots) == chunkSlots {
			added.slots = make([]slot, 0, chunkSlots)
		} else if farthest <= math.MaxUint32 {
			return last
		}
	}
	p.slots += cap(added.slots)
	p.chunks = append(p.chunks, added)
	return &p.chunks[len(p.chunks)-1]
}

// DropBefore forgets the messages below an offset, which must not be above Next.
func (p *Partition) DropBefore(offset uint64) {
	p.first = max(p.first, offset)
	for len(p.chunks) > 0 && p.chunks[0].end() <= p.first {
		p.slots -= cap(p.chunks[0].slots)
		p.chunks[0] = chunk{}
		p.chunks = p.chunks[1:]
	}
	if len(p.chunks) == 0 {
		p.chunks = nil
	}
}

func (c *chunk) end() uint64 { return c.offset + uint64(len(c.slots)) }

// chunkAt returns the index of the chunk with an offset that the partition has.
func (p *Partition) chunkAt(offset uint64) int {
	return sort.Search(len(p.chunks)-1, func(index int) bool { return p.chunks[index].end() > offset })
}

// At returns the message at an offset from First on and below Next.
func (p *Partition) At(offset uint64) Entry { return p.entry(p.chunkAt(offset), offset) }

func (p *Partition) entry(index int, offset uint64) Entry {
	in := &p.chunks[index]
	at := in.slots[offset-in.offset]
	after := p.bytes
	if offset+1 < in.end() {
		after = in.bytes + int64(in.slots[offset+1-in.offset].bytes)
	} else if index+1 < len(p.chunks) {
		after = p.chunks[index+1].bytes
	}
	return Entry{Offset: offset, Position: in.position + uint64(at.position), Time: in.time + int64(at.time), Size: after - in.bytes - int64(at.bytes)}
}

// From yields the messages from an offset on. The loop must not change the partition.
func (p *Partition) From(offset uint64) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		next := max(offset, p.first)
		for index := p.chunkAt(next); next < p.next; index++ {
			in := &p.chunks[index]
			// Within a chunk, the next slot gives the size.
			for slots := in.slots[next-in.offset:]; len(slots) > 1; slots = slots[1:] {
				at := slots[0]
				if !yield(Entry{next, in.position + uint64(at.position), in.time + int64(at.time), int64(slots[1].bytes - at.bytes)}) {
					return
				}
				next++
			}
			if !yield(p.entry(index, next)) {
				return
			}
			next++
		}
	}
}

// BytesFrom sums the sizes of the messages from an offset on.
func (p *Partition) BytesFrom(offset uint64) int64 {
	offset = max(offset, p.first)
	if offset >= p.next {
		return 0
	}
	in := &p.chunks[p.chunkAt(offset)]
	return p.bytes - in.bytes - int64(in.slots[offset-in.offset].bytes)
}

// SeekPosition returns the offset of the first message whose position is at least this one, or Next.
func (p *Partition) SeekPosition(position uint64) uint64 {
	return p.seek(func(in *chunk, at slot) bool { return in.position+uint64(at.position) >= position })
}

// SeekTime returns the offset of the first message that became visible at or after a time, or Next.
func (p *Partition) SeekTime(time int64) uint64 {
	return p.seek(func(in *chunk, at slot) bool { return in.time+int64(at.time) >= time })
}

// seek finds the first message that has reached something, as all later ones then have.
func (p *Partition) seek(reached func(*chunk, slot) bool) uint64 {
	index := sort.Search(len(p.chunks), func(index int) bool {
		in := &p.chunks[index]
		return reached(in, in.slots[len(in.slots)-1])
	})
	if index == len(p.chunks) {
		return p.next
	}
	in := &p.chunks[index]
	within := sort.Search(len(in.slots), func(index int) bool { return reached(in, in.slots[index]) })
	return max(in.offset+uint64(within), p.first)
}

// Boundary returns a position for which SeekPosition gives this offset, whatever is appended later.
func (p *Partition) Boundary(offset uint64) uint64 {
	if offset <= p.first {
		return 0
	}
	return p.At(offset-1).Position + 1
}

func (p *Partition) memory() int64 {
	// Dropped chunks and room to grow double the list at most.
	return int64(p.slots)*EntryMemory + 2*int64(len(p.chunks))*int64(unsafe.Sizeof(chunk{}))
}

func (p *Partition) snapshot() Partition {
	frozen := *p
	frozen.chunks = slices.Clone(p.chunks)
	return frozen
}
