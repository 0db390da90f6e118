package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// looksPerSeries is how many series the trimmer may look at for each that is made or refused. So it rests when none can go.
const looksPerSeries = 8

// trimmer keeps the series to their share of the memory. It goes round them, and
// logs a Merge for each that has not been used since it last came by.
type trimmer struct {
	store   *store.Store
	meter   *meter
	journal *journal
	catalog *catalog
	series  *seriesTable
	// share is what the series may take, in bytes.
	share int64

	// next is the serial to look at. paidFor counts the wanted series that have had their looks.
	next, paidFor uint64
	// merging is the memory of the series whose Merge, up to the sequence mergedAt, may not be applied yet.
	merging  int64
	mergedAt uint64
}

func (t *trimmer) hasWork() bool { return t.paidFor < t.series.wanted }

// advance does about limit units of work.
func (t *trimmer) advance(limit int) {
	if t.journal.isApplied(t.mergedAt) {
		t.merging = 0
	}
	for end := t.meter.total + uint64(limit); t.hasWork() && t.meter.total < end; t.paidFor++ {
		if !t.isOverShare() || t.store.Allows(store.Format2) != nil {
			t.paidFor = t.series.wanted
			return
		}
		for looks := looksPerSeries; looks > 0 && t.isOverShare(); looks-- {
			t.lookAtNext()
		}
	}
}

// isOverShare leaves room for new series also when the origins' numbers take most of the table's share.
func (t *trimmer) isOverShare() bool {
	return t.series.bytes-t.merging > min(t.share, (t.series.share-t.series.mergedBytes)/2)
}

func (t *trimmer) lookAtNext() {
	t.meter.spend(2)
	serial, logged, found := t.series.logged.Seek(t.next)
	if !found {
		t.next = 0
		return
	}
	t.next = serial + 1
	looked := t.series.all[logged.seriesKey]
	switch {
	case looked.merging:
	case looked.used:
		looked.used = false
		looked.passedOn = false
	case looked.claimed.areUnique() && !t.hasMessagesWaiting(looked):
		looked.merging = true
		merge := record.Merge{Origin: looked.origin, Kind: looked.kind, Name: looked.name}
		t.journal.append(merge.Append(t.journal.begin()), true)
		t.journal.incur(4 + len(looked.claimed.spans))
		t.merging += looked.memory
		t.mergedAt = t.journal.appended
	}
}

// hasMessagesWaiting reports whether the lanes that a series last took are not empty. A message that takes
// another route must then be told to wait for those.
func (t *trimmer) hasMessagesWaiting(of *series) bool {
	t.meter.spend(len(of.via))
	for _, target := range of.via {
		lane := t.catalog.backlogs[laneName(target, broker.Address{Kind: of.kind, Name: of.name})]
		if lane != nil && !lane.isEmpty() {
			return true
		}
	}
	return false
}
