package amqp

import "github.com/towline-mq/towline/internal/pool"

// DeliveryID names a delivery in one direction of one session. Its low 32 bits are the number on the
// wire; the rest count the wraps, from one. So ids only grow, and zero is none.
type DeliveryID uint64

const firstDeliveryID DeliveryID = 1 << 32

// unsettled holds a session's unsettled deliveries of one direction, sorted by id.
//
// A ring indexed by id would grow for ever behind one old delivery, and a hash table would make a range
// cost its width. Here a settled entry stays as a tombstone that points ahead, with path compression, so
// a range costs a search and the live entries in it. Tombstones are squeezed out when they fill half of
// a full slice. Settling in order, or among recent deliveries, needs no search.
//
// Only add and trim move entries, so an index stays good across calls of the handler.
type unsettled struct {
	entries []tracked
	live    int
	hint    int // the index after the last one removed
	// lastBurst is how many entries it had when it last gave its room back.
	lastBurst int
}

type tracked struct {
	id     DeliveryID
	token  uint64
	link   *Link  // nil in a tombstone
	ahead  uint32 // of a tombstone: no entry between it and this index is live
	later  uint32 // the index of the link's next entry, if it has one
	second bool   // the receiver settles only after the sender
}

// An empty table keeps room for keptEntries, and gives any more back at once.
const keptEntries = 16

var trackedPool pool.Slices[tracked]

func (u *unsettled) add(l *Link, id DeliveryID, token uint64, second bool) {
	if len(u.entries) == cap(u.entries) && u.live <= len(u.entries)/2 {
		u.compactInto(u.entries[:0])
	}
	u.live++
	last := len(u.entries)
	if last == cap(u.entries) {
		u.grow()
	}
	u.entries = u.entries[:last+1]
	entry := &u.entries[last]
	entry.id, entry.token, entry.link, entry.second = id, token, l, second
	chainLast(u.entries)
}

// grow expects a burst to be like the last.
func (u *unsettled) grow() {
	count := 1
	if len(u.entries) >= keptEntries {
		count = max(u.lastBurst-len(u.entries), 1)
	}
	u.entries = trackedPool.Grow(u.entries, count)
}

// chainLast chains the last entry to its link's, so that a link can go without a look at the others'.
func chainLast(entries []tracked) {
	i := uint32(len(entries) - 1)
	l := entries[i].link
	if l.unsettled == 0 {
		l.firstTracked = i
	} else {
		entries[l.lastTracked].later = i
	}
	l.unsettled++
	l.lastTracked = i
}

func (u *unsettled) compactInto(kept []tracked) {
	for i := u.nextLive(0); i < len(u.entries); i = u.nextLive(i + 1) {
		u.entries[i].link.unsettled = 0
	}
	for i := u.nextLive(0); i < len(u.entries); i = u.nextLive(i + 1) {
		kept = append(kept, u.entries[i])
		chainLast(kept)
	}
	clear(u.entries[len(kept):])
	u.entries, u.hint = kept, 0
}

// trim gives back the room that a burst took.
func (u *unsettled) trim() {
	if cap(u.entries) > keptEntries && u.live < cap(u.entries)/8 {
		u.compactInto(make([]tracked, 0, 2*u.live))
	}
}

func (u *unsettled) remove(i int) {
	entry := &u.entries[i]
	entry.link.unsettled--
	entry.link, entry.ahead = nil, uint32(i+1)
	u.hint = i + 1
	u.live--
	if u.live > 0 {
		return
	}
	burst := len(u.entries)
	u.entries, u.hint = u.entries[:0], 0
	if cap(u.entries) > keptEntries {
		u.lastBurst = burst
		u.entries = trackedPool.Recycle(u.entries)
	}
}

// seek returns the index of the first entry, live or not, whose id is at least id.
func (u *unsettled) seek(id DeliveryID) int {
	entries := u.entries
	if u.hint < len(entries) && entries[u.hint].id == id {
		return u.hint
	}
	high := len(entries)
	if high == 0 || entries[high-1].id < id {
		return high
	}
	// Ids differ by at least one, so the entry is no further from the end than its id is from the last.
	low := 0
	if distance := entries[high-1].id - id; distance < DeliveryID(high) {
		if low = high - 1 - int(distance); entries[low].id == id {
			return low
		}
	}
	for low < high {
		if middle := int(uint(low+high) >> 1); entries[middle].id < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}

// nextLive returns the first live index from i on, or one past the entries.
func (u *unsettled) nextLive(i int) int {
	found := i
	for found < len(u.entries) && u.entries[found].link == nil {
		found = int(u.entries[found].ahead)
	}
	for i < found {
		entry := &u.entries[i]
		i, entry.ahead = int(entry.ahead), uint32(found)
	}
	return found
}

// find returns the index of l's delivery id, or -1.
func (u *unsettled) find(l *Link, id DeliveryID) int {
	if i := u.seek(id); i < len(u.entries) && u.entries[i].id == id && u.entries[i].link == l {
		return i
	}
	return -1
}

// forget removes l's delivery id, if it is there.
func (u *unsettled) forget(l *Link, id DeliveryID) {
	if i := u.find(l, id); i >= 0 {
		u.remove(i)
	}
}

// removeAll removes l's deliveries, oldest first, and passes each one's token to removed.
func (u *unsettled) removeAll(l *Link, removed func(token uint64)) {
	for i := l.firstTracked; l.unsettled > 0; {
		entry := u.entries[i]
		if entry.link != nil {
			u.remove(int(i))
			removed(entry.token)
		}
		i = entry.later
	}
}
