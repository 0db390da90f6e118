package engine

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// About the memory, in bytes, of a series without its name and its lists, and of an item of those.
const (
	seriesBytes   = 352
	listItemBytes = 16
)

// seriesKey names the messages of one origin for one destination.
type seriesKey struct {
	origin topology.BrokerID
	kind   broker.Kind
	name   string
}

func (k seriesKey) compare(other seriesKey) int {
	return cmp.Or(bytes.Compare(k.origin[:], other.origin[:]), cmp.Compare(k.kind, other.kind), cmp.Compare(k.name, other.name))
}

// series is what a broker remembers of those messages, so as to drop a repeat and
// keep their order. The origin numbers them in runs of consecutive numbers, so the
// numbers that have come are a few spans.
type series struct {
	// loggedSeries is changed only through seriesTable.own.
	*loggedSeries
	// serial is its key in the table's logged.
	serial uint64
	// merged is shared by all the series of its origin.
	merged *mergedNumbers
	// claimed has the numbers in stored, and those whose records are not yet applied.
	claimed numberSet
	// waitingSince is when a message was first held back for earlier ones, or 0.
	waitingSince int64
	// numbers is what is left to number its messages with, if this broker is their origin.
	numbers numberRun
	memory  int64

	// used and passedOn say what has happened to it since the trimmer last came by.
	used, passedOn bool
	// merging is set while its Merge record is not applied, and gone once that has removed it.
	merging, gone bool
}

// loggedSeries is the part of a series that a checkpoint has.
type loggedSeries struct {
	seriesKey
	stored numberSet
	// forwarded is the last number that was passed on, and via names the routes that it took.
	forwarded uint64
	via       []string
	// generation is the table's when this was made. If it is earlier, a checkpoint may be reading this.
	generation uint64
}

// has reports whether a message has come before.
func (s *series) has(number uint64) bool { return s.claimed.has(number) || s.merged.has(number) }

// doubts reports whether a message that the series does not have may have come before.
func (s *series) doubts(number uint64) bool {
	return s.claimed.doubts(number) || s.merged.doubts(number)
}

// hasReached reports whether a message has come, or a later one.
func (s *series) hasReached(number uint64) bool {
	return s.claimed.highest() >= number || s.merged.has(number)
}

// isNewRoute reports whether the last message that was passed on did not take a route.
func (s *series) isNewRoute(via *route) bool {
	return s.forwarded != 0 && !slices.Contains(s.via, via.Name)
}

// seriesTable has the series that have passed this broker. To bound it, the trimmer has
// series merged into the numbers of their origin.
type seriesTable struct {
	memory  *memoryBudget
	meter   *meter
	returns *returnPaths
	// share is what the series and their origins may take, in bytes.
	share int64

	all map[seriesKey]*series
	// logged is by serial. It is copied on write, so that freezing it takes no time for each series.
	logged                 ordered.Table[*loggedSeries]
	lastSerial, generation uint64
	merged                 map[topology.BrokerID]*mergedNumbers
	// lastApplied saves most records a lookup.
	lastApplied *series
	// wanted counts the series that were made or refused.
	wanted uint64
	// The sums of the series' memory, and of the origins'.
	bytes, mergedBytes int64
}

// admit returns nil unless a series is new, and has no room.
func (t *seriesTable) admit(key seriesKey) *broker.Error {
	refusal := t.memory.roomForShallow()
	isFull := t.bytes+t.mergedBytes >= t.share
	if (refusal == nil && !isFull) || t.all[key] != nil {
		return nil
	}
	t.wanted++
	if isFull {
		return errOverShare("the numbers of routed messages", t.share)
	}
	return refusal
}

// get returns a series, made now if it is new.
func (t *seriesTable) get(key seriesKey) *series {
	found := t.all[key]
	if found != nil {
		return found
	}
	t.meter.spend(4)
	t.lastSerial++
	t.wanted++
	found = &series{loggedSeries: &loggedSeries{seriesKey: key, generation: t.generation}, serial: t.lastSerial, merged: t.mergedOf(key.origin), used: true}
	t.all[key] = found
	t.logged.Put(found.serial, found.loggedSeries)
	t.recharge(found)
	return found
}

func (t *seriesTable) mergedOf(origin topology.BrokerID) *mergedNumbers {
	found := t.merged[origin]
	if found == nil {
		found = newMergedNumbers()
		t.rechargeMerged(found)
		t.merged[origin] = found
		t.returns.origins[tagOf(origin)] = struct{}{}
	}
	return found
}

func (t *seriesTable) rechargeMerged(m *mergedNumbers) {
	t.mergedBytes += m.size() - m.charged
	t.memory.recharge(budget.Routing, &m.charged, m.size())
}

// own comes before any change of a series' logged part.
func (t *seriesTable) own(s *series) {
	if s.generation == t.generation {
		return
	}
	copied := *s.loggedSeries
	copied.generation = t.generation
	copied.stored.spans = slices.Clone(copied.stored.spans)
	copied.via = slices.Clone(copied.via)
	s.loggedSeries = &copied
	t.logged.Put(s.serial, &copied)
}

func (t *seriesTable) recharge(s *series) {
	var size int64
	if !s.gone {
		size = int64(seriesBytes + len(s.name) + listItemBytes*(cap(s.stored.spans)+cap(s.claimed.spans)+cap(s.via)))
	}
	t.bytes += size - s.memory
	t.memory.recharge(budget.Routing, &s.memory, size)
}

// noteForwarded notes the last number that was passed on, and the lanes that took it.
func (t *seriesTable) noteForwarded(s *series, number uint64, lanes []laneBranch) {
	t.own(s)
	s.forwarded = number
	s.via = s.via[:0]
	for _, each := range lanes {
		s.via = append(s.via, each.lane.Target)
	}
	s.used = true
	s.passedOn = true
	t.recharge(s)
}

// applyReceived notes the number of a message from another broker.
func (t *seriesTable) applyReceived(published *record.Publication, live bool) {
	origin := published.Hop.Trail.Origin()
	found := t.lastApplied
	if found == nil || found.gone || found.origin != origin || found.kind != published.RoutedKind || found.name != string(published.RoutedName) {
		found = t.get(seriesKey{origin, published.RoutedKind, string(published.RoutedName)})
		t.lastApplied = found
	}
	t.own(found)
	found.stored.add(published.Hop.Number)
	if !live {
		found.claimed.add(published.Hop.Number)
	}
	t.recharge(found)
}

// applyMerge moves a series' numbers to its origin's, and removes it. In the run that appended the
// record the series may have been used since. It then keeps what the later records will give a replay.
func (t *seriesTable) applyMerge(data []byte, live bool) error {
	var merge record.Merge
	if err := merge.Decode(data); err != nil {
		return err
	}
	found := t.all[seriesKey{merge.Origin, merge.Kind, merge.Name}]
	if found == nil {
		return nil
	}
	t.meter.spend(4 + len(found.stored.spans))
	found.merged.addAll(found.stored.spans)
	found.merged.forgotten = max(found.merged.forgotten, found.stored.forgotten)
	t.rechargeMerged(found.merged)
	if live && found.used {
		t.own(found)
		found.merging = false
		found.stored = numberSet{}
		if !found.passedOn {
			found.forwarded = 0
			found.via = nil
		}
	} else {
		found.gone = true
		delete(t.all, found.seriesKey)
		t.logged.Delete(found.serial)
	}
	t.recharge(found)
	return nil
}

// frozenSeries is the table as a checkpoint has it.
type frozenSeries struct {
	logged *ordered.Table[*loggedSeries]
	merged map[topology.BrokerID]*mergedNumbers
}

func (t *seriesTable) freeze() frozenSeries {
	t.generation++
	t.meter.spend(1 + len(t.merged))
	frozen := frozenSeries{t.logged.Snapshot(), map[topology.BrokerID]*mergedNumbers{}}
	for origin, each := range t.merged {
		frozen.merged[origin] = each.snapshot()
	}
	return frozen
}

// write sorts what it writes, so that equal states give equal bytes.
func (f frozenSeries) write(w *record.CheckpointWriter) {
	all := values(f.logged)
	slices.SortFunc(all, func(a, b *loggedSeries) int { return a.compare(b.seriesKey) })
	for _, each := range all {
		if each.forwarded != 0 || len(each.stored.spans) > 0 {
			w.Series(&record.Series{
				Origin: each.origin, Kind: each.kind, Name: each.name, Forwarded: each.forwarded, Via: each.via,
				Received: each.stored.spans, Forgotten: each.stored.forgotten,
			})
		}
	}
	for _, origin := range slices.SortedFunc(maps.Keys(f.merged), func(a, b topology.BrokerID) int { return bytes.Compare(a[:], b[:]) }) {
		f.merged[origin].write(w, origin)
	}
}

func (t *seriesTable) restore(block []byte) error {
	var read record.Series
	if err := read.Decode(block); err != nil {
		return err
	}
	if read.Kind == broker.AnyKind {
		merged := t.mergedOf(read.Origin)
		merged.forgotten = read.Forgotten
		merged.addAll(read.Received)
		t.rechargeMerged(merged)
		return nil
	}
	restored := t.get(seriesKey{read.Origin, read.Kind, read.Name})
	restored.forwarded = read.Forwarded
	restored.via = read.Via
	restored.stored = numberSet{read.Received, read.Forgotten}
	restored.claimed = numberSet{slices.Clone(read.Received), read.Forgotten}
	t.recharge(restored)
	return nil
}
