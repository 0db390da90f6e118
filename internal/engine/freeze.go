package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

const (
	// freezeCost is the work of freezing a destination, besides a unit for so many of its messages.
	freezeCost      = 8
	messagesPerUnit = 2048
)

// freeze is the destinations as they were when a snapshot began, without a visit to each at that moment.
//
// Only an applied record changes what a checkpoint holds of a destination. So a destination may be frozen
// at any time before the next record for it: by the snapshot's writer, which takes a slice at a time in
// the order of the ids, or else by catalog.withID, through which records find their destinations.
type freeze struct {
	meter   *meter
	memory  *memoryBudget
	catalog *catalog

	// The writer has yet to take the ids from next to last. Later destinations have higher ones.
	next, last uint64
	// early has those of them that a record reached first.
	early ordered.Table[*frozenDestination]
}

// frozenDestination shares nothing with the engine that the engine will change.
type frozenDestination struct {
	record.Definition
	// stored is false if its creation had not been applied, so that the checkpoint leaves it out.
	stored bool
	keys   []record.DuplicateKey

	// cursors is a pull group's, and retained and provenances a log's.
	cursors     *record.Cursors
	retained    retention.Index
	provenances *ordered.Table[record.Provenance]
	// The rest is a backlog's. The tables are nil if they are empty.
	messages queue.Snapshot
	hops     *ordered.Table[record.Hop]
	recounts *ordered.Table[recount]

	// Only the engine's owner uses these. charged is the memory that messages alone keeps alive.
	source  *backlog
	charged int64
}

// preserve is called before a record changes a destination.
func (f *freeze) preserve(changing *destination) {
	id := changing.ID
	if id < f.next || id > f.last {
		return
	}
	if _, found := f.early.Get(id); !found {
		f.early.Put(id, f.freezeNow(changing))
	}
}

func (f *freeze) freezeNow(live *destination) *frozenDestination {
	f.meter.spend(freezeCost + int(live.storedMessages()/messagesPerUnit))
	frozen := &frozenDestination{Definition: live.Definition, stored: live.stored, keys: live.keys.applied}
	if group := live.asPullGroup(); group != nil {
		frozen.cursors = group.appliedCursors()
	}
	b := live.asBacklog()
	if b == nil {
		return frozen
	}
	if log := b.asLog(); log != nil {
		f.meter.spend(int(log.indexCharged / retention.EntryMemory / messagesPerUnit))
		frozen.retained = log.index.Snapshot()
		frozen.provenances = snapshotUnlessEmpty(&log.provenances)
	}
	frozen.messages = b.queue.Snapshot()
	frozen.hops = snapshotUnlessEmpty(&b.hops)
	frozen.recounts = snapshotUnlessEmpty(&b.host.recounts)
	if b.storedMessages() > 0 {
		frozen.source = b
		b.frozen = append(b.frozen, frozen)
	}
	return frozen
}

func snapshotUnlessEmpty[V any](table *ordered.Table[V]) *ordered.Table[V] {
	if table.Len() == 0 {
		return nil
	}
	return table.Snapshot()
}

// appendSlice appends a turn's worth of destinations, or none at the end.
func (f *freeze) appendSlice(slice []*frozenDestination) []*frozenDestination {
	for end := f.meter.total + TurnSize; f.meter.total < end; {
		taken := f.takeNext()
		if taken == nil {
			break
		}
		f.next = taken.ID + 1
		slice = append(slice, taken)
	}
	return slice
}

func (f *freeze) takeNext() *frozenDestination {
	id, live, found := f.catalog.byID.Seek(f.next)
	found = found && id <= f.last
	earlyID, hasEarly := f.early.First()
	switch {
	case hasEarly && (!found || earlyID <= id):
		f.meter.spend(freezeCost)
		frozen, _ := f.early.Delete(earlyID)
		return frozen
	case found:
		return f.freezeNow(live)
	default:
		return nil
	}
}

// release follows the writing of a slice.
func (f *freeze) release(slice []*frozenDestination) {
	for _, each := range slice {
		if b := each.source; b != nil {
			f.memory.recharge(budget.Indexes, &each.charged, 0)
			b.frozen = without(b.frozen, each)
		}
	}
	clear(slice)
}

// skipRest leaves the writer only the destinations that are frozen already, which it must still release.
func (f *freeze) skipRest() { f.last = 0 }

func (f *freeze) end() {
	f.catalog.freezes = slices.DeleteFunc(f.catalog.freezes, func(each *freeze) bool { return each == f })
}

// chargeFrozen counts the old leaves that snapshots keep of a backlog that has changed since. So
// consuming frees no memory for new sends until the snapshots are written.
func (b *backlog) chargeFrozen(memory *memoryBudget) {
	for _, each := range b.frozen {
		orphaned := b.queue.Orphaned(each.messages)
		if each.hops != nil {
			orphaned += b.hops.Orphaned(each.hops)
		}
		memory.recharge(budget.Indexes, &each.charged, orphaned)
	}
}
