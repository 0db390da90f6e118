package engine

import (
	"cmp"
	"container/heap"
	"math"
	"unsafe"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

// rewindMerge lists a subscription's messages and the retained ones together, by identity. Most are in that
// order where they lie, and the displaced ones are first gathered in tables of their own.
type rewindMerge struct {
	backlog *backlog
	filter  *filter.Filter
	// to is the time from which retained messages are replayed.
	to int64

	search logSearch
	holds  []*logHold
	// heldAt is the last id when all were held. A delayed message that fell due before that is found in its log's index.
	heldAt uint64
	// overtaken is a log that has dropped a message which was still to be read.
	overtaken *topicLog

	// It lists the identities from next to cut, and those below staged have their steps. The retained ones end at
	// firstCut, and the subscription's later messages go by their positions.
	next, staged, cut, firstCut uint64

	// gathering fills the lanes and the tables. Its step in hand has done the positions below gatherFrom.
	gathering  *steps
	gatherFrom uint64

	lanes mergeLanes
	// strays has the retained messages that are displaced or still delayed, and standIns the positions of
	// the subscription's displaced messages. Both are by identity.
	strays   ordered.Table[retained]
	standIns ordered.Table[uint64]
}

// retained is a message in a log's index, or a delayed one in its queue.
type retained struct {
	log *topicLog
	// retainedAt is its position once all that is appended has been applied. delayedAt is the one that it had while delayed, or 0.
	retainedAt, delayedAt uint64
	sender                uint64
	// arrived is when it was published. due is 0 unless it was still delayed when it was found.
	size, arrived, due int64
}

// logHold keeps a log from dropping for their age or its bounds the messages that a merge has yet to stage.
type logHold struct {
	merge *rewindMerge
	log   *topicLog
	from  uint64
}

func (h *logHold) first() uint64 { return max(h.from, h.merge.staged) }

// firstSince returns the first offset of a partition whose message became visible at or after a time.
func (l *topicLog) firstSince(partition int, time int64) uint64 {
	return max(l.first(partition), l.index[partition].SeekTime(time))
}

// oldestSince returns the first message that became visible at or after a time.
func (l *topicLog) oldestSince(time int64) (oldest retention.Place, found bool) {
	from := func(partition int) uint64 { return l.firstSince(partition, time) }
	for oldest = range l.index.Between(from, func(partition int) uint64 { return l.index[partition].Next() }) {
		return oldest, true
	}
	return oldest, false
}

// heldFrom returns the least position that a rewind still needs.
func (l *topicLog) heldFrom() uint64 {
	from := uint64(math.MaxUint64)
	for _, each := range l.holds {
		from = min(from, each.first())
	}
	return from
}

// noteDropped tells the rewinds that a log drops its messages below a position, or some of them.
func (l *topicLog) noteDropped(below uint64) {
	for _, each := range l.holds {
		if each.first() < below {
			each.merge.overtaken = l
		}
	}
}

// noteDue tells the rewinds that the record which gives a delayed message a new position has been appended.
func (l *topicLog) noteDue(delayed *queue.Message, position uint64, now int64) {
	for _, each := range l.holds {
		if now >= each.merge.to {
			each.merge.addStray(retained{log: l, retainedAt: position, delayedAt: delayed.Position, size: delayed.Size}, l.provenanceOf(delayed.Position))
		}
	}
}

func (m *rewindMerge) addStray(stray retained, provenance record.Provenance) {
	stray.sender, stray.arrived = provenance.Sender, provenance.Arrived
	if identity := cmp.Or(stray.delayedAt, stray.retainedAt) - provenance.Displacement; identity >= m.staged && identity <= m.firstCut {
		m.strays.Put(identity, stray)
	}
}

// noteStaged says that all that has been listed has its steps.
func (m *rewindMerge) noteStaged() {
	m.staged = m.next
	for identity, found := m.strays.First(); found && identity < m.staged; identity, found = m.strays.First() {
		m.strays.Delete(identity)
	}
}

func (m *rewindMerge) hold(log *topicLog) {
	added := &logHold{merge: m, log: log}
	if oldest, found := log.oldestSince(m.to); found {
		added.from = oldest.Position
	} else {
		for index := range log.index {
			added.from = max(added.from, log.index[index].Boundary(log.index[index].Next()))
		}
	}
	m.holds = append(m.holds, added)
	log.holds = append(log.holds, added)
}

func (m *rewindMerge) releaseLogs() {
	m.backlog.host.meter.spend(len(m.holds))
	for _, each := range m.holds {
		each.log.holds = without(each.log.holds, each)
		each.log.wake()
	}
	m.holds, m.lanes, m.strays = nil, nil, ordered.Table[retained]{}
}

// beginAt moves the cut of a merge that holds its logs, and has yet to be prepared.
func (m *rewindMerge) beginAt(cut uint64) { m.cut, m.firstCut, m.heldAt = cut, cut, cut }

// extendTo takes a merge that has reached its cut.
func (m *rewindMerge) extendTo(cut uint64) { m.next, m.cut = m.cut+1, cut }

func (m *rewindMerge) memory() int64 {
	const holdBytes = 64
	return int64(len(m.holds))*holdBytes + int64(cap(m.lanes))*int64(unsafe.Sizeof(mergeLane{})) + m.strays.Memory() + m.standIns.Memory()
}

// prepare follows the applying of the records up to the cut. It does about limit units of work, and
// reports whether more remain.
func (m *rewindMerge) prepare(limit int) (more bool) {
	if m.gathering == nil {
		work := m.backlog.host.meter
		m.gathering = &steps{work, []step{
			eachOf(work, &m.holds, m.gatherLanes), eachOf(work, &m.holds, m.gatherDisplaced), eachOf(work, &m.holds, m.gatherDelayed),
			m.skipToRetained, m.gatherStandIns,
		}}
	}
	return m.backlog.awaits(m.cut) || m.gathering.advance(limit)
}

func (m *rewindMerge) gatherLanes(hold *logHold, _ uint64) (more bool) {
	log := hold.log
	if log.awaits(m.heldAt) {
		return true
	}
	log.host.meter.spend(2 * len(log.index))
	for partition := range log.index {
		lane := mergeLane{log: log, partition: partition}
		if lane.moveTo(log.firstSince(partition, m.to), m.cut) {
			heap.Push(&m.lanes, lane)
		}
	}
	return false
}

func (m *rewindMerge) gatherDisplaced(hold *logHold, end uint64) (more bool) {
	log := hold.log
	for position, provenance := range log.provenances.From(max(m.gatherFrom, hold.from)) {
		if log.host.meter.total >= end {
			return true
		}
		log.host.meter.spend(1)
		m.gatherFrom = position + 1
		if provenance.Displacement == 0 {
			continue
		}
		log.host.meter.spend(len(log.index) / 2)
		if place, found := log.index.Find(position); found && place.Offset >= log.firstSince(place.Partition, m.to) {
			m.addStray(retained{log: log, retainedAt: position, size: place.Size}, provenance)
		}
	}
	m.gatherFrom = 0
	return false
}

// gatherDelayed finds the messages that are not yet due, which a new subscription would otherwise miss.
func (m *rewindMerge) gatherDelayed(hold *logHold, end uint64) (more bool) {
	log := hold.log
	var delayed queue.Message
	for position, found := log.queue.Next(m.gatherFrom); found && position <= m.cut; position, found = log.queue.Next(m.gatherFrom) {
		if log.host.meter.total >= end {
			return true
		}
		log.host.meter.spend(2)
		m.gatherFrom = position + 1
		log.queue.Lookup(position, &delayed)
		if due := delayed.Attempts.Due; due >= m.to && log.queue.IsWaiting(position) {
			m.addStray(retained{log: log, retainedAt: position, size: delayed.Size, due: due}, log.provenanceOf(position))
		}
	}
	m.gatherFrom = 0
	return false
}

// skipToRetained passes over the subscription's messages that are older than any retained one.
func (m *rewindMerge) skipToRetained(uint64) (more bool) {
	m.next = m.nextRetained()
	return false
}

func (m *rewindMerge) gatherStandIns(end uint64) (more bool) {
	b := m.backlog
	for position, displacement := range b.queue.Displaced(max(m.gatherFrom, m.next)) {
		if position > m.cut {
			break
		}
		if b.host.meter.total >= end {
			return true
		}
		b.host.meter.spend(2)
		m.gatherFrom = position + 1
		identity := position - displacement
		if identity < m.next || !b.queue.IsCurrent(position) {
			continue
		}
		if m.positionOf(identity) != 0 {
			// An operator has moved a second copy here, which stays where it is in the order.
			identity = position
		}
		m.standIns.Put(identity, position)
	}
	return false
}

// positionOf returns that of the subscription's message with an identity, or 0.
func (m *rewindMerge) positionOf(identity uint64) uint64 {
	if position, found := m.standIns.Get(identity); found {
		return position
	}
	own := m.backlog.queue
	if own.IsCurrent(identity) && (identity > m.firstCut || own.Displacement(identity) == 0) {
		return identity
	}
	return 0
}

// noIdentity is above every identity.
const noIdentity = math.MaxUint64

// nextRetained returns the least identity that a retained message which is still to be listed may have, or noIdentity.
func (m *rewindMerge) nextRetained() uint64 {
	next := uint64(noIdentity)
	if identity, _, found := m.strays.Seek(m.next); found {
		next = identity
	}
	if len(m.lanes) > 0 {
		next = min(next, m.lanes[0].head.Position)
	}
	return next
}

// merged is one identity.
type merged struct {
	identity uint64
	// position is the message's in the subscription, or 0.
	position uint64
	// retained has no log unless the message is retained.
	retained
}

// take returns the next identity, which may turn out to be no message's, unless there is none up to the cut.
func (m *rewindMerge) take() (next merged, found bool) {
	next.identity = m.nextRetained()
	if position, found := m.backlog.queue.Next(m.next); found {
		next.identity = min(next.identity, position)
	}
	if identity, _, found := m.standIns.Seek(m.next); found {
		next.identity = min(next.identity, identity)
	}
	if next.identity > m.cut {
		return next, false
	}
	m.next = next.identity + 1
	next.position = m.positionOf(next.identity)
	m.standIns.Delete(next.identity)
	if len(m.lanes) > 0 && m.lanes[0].head.Position == next.identity {
		m.takeFromLane(&next)
	}
	if stray, found := m.strays.Get(next.identity); found {
		next.retained = stray
	}
	return next, true
}

func (m *rewindMerge) takeFromLane(next *merged) {
	lane := &m.lanes[0]
	if provenance := lane.log.provenanceOf(next.identity); provenance.Displacement == 0 {
		next.retained = retained{log: lane.log, retainedAt: next.identity, sender: provenance.Sender, size: lane.head.Size, arrived: lane.head.Time}
	}
	if lane.moveTo(lane.head.Offset+1, m.cut) {
		heap.Fix(&m.lanes, 0)
	} else {
		heap.Pop(&m.lanes)
	}
}

// mergeLane is the rest of one partition.
type mergeLane struct {
	log       *topicLog
	partition int
	head      retention.Entry
}

// moveTo reports whether there is a message at an offset, with a position up to the cut.
func (l *mergeLane) moveTo(offset, cut uint64) bool {
	in := &l.log.index[l.partition]
	if offset >= in.Next() {
		return false
	}
	l.head = in.At(offset)
	return l.head.Position <= cut
}

// mergeLanes is a heap.Interface, with the least position first.
type mergeLanes []mergeLane

func (l *mergeLanes) Len() int           { return len(*l) }
func (l *mergeLanes) Less(a, b int) bool { return (*l)[a].head.Position < (*l)[b].head.Position }
func (l *mergeLanes) Swap(a, b int)      { (*l)[a], (*l)[b] = (*l)[b], (*l)[a] }

func (l *mergeLanes) Push(added any) {
	lane, _ := added.(mergeLane)
	*l = append(*l, lane)
}

// Pop returns nothing, since no caller wants a lane that has ended.
func (l *mergeLanes) Pop() any {
	*l = (*l)[:len(*l)-1]
	return nil
}
