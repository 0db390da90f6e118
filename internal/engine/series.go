package engine

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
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
// keep their order. The origin numbers them consecutively within a run, so the
// numbers that have come are a few spans.
type series struct {
	seriesKey
	// claimed has the numbers in stored, and those whose records are not yet applied.
	stored, claimed numberSet
	// waitingSince is when a message was first held back for earlier ones, or 0.
	waitingSince int64

	// forwarded is the last number that was passed on, and via names the routes that it took.
	forwarded uint64
	via       []string
}

// isNewRoute reports whether the last message that was passed on did not take a route.
func (s *series) isNewRoute(via *route) bool {
	return s.forwarded != 0 && !slices.Contains(s.via, via.Name)
}

// seriesTable has every series that has passed this broker.
type seriesTable struct {
	memory  *memoryBudget
	returns *returnPaths

	all map[seriesKey]*series
	// lastApplied saves most records a lookup.
	lastApplied *series
}

// get returns a series, made now if it is new.
func (t *seriesTable) get(key seriesKey) *series {
	found := t.all[key]
	if found == nil {
		found = &series{seriesKey: key}
		t.all[key] = found
		t.returns.origins[tagOf(key.origin)] = struct{}{}
		t.memory.Add(budget.Routing, seriesBytes)
	}
	return found
}

// applyReceived notes the number of a message from another broker.
func (t *seriesTable) applyReceived(published *record.Publication, live bool) {
	origin := published.Hop.Trail.Origin()
	found := t.lastApplied
	if found == nil || found.origin != origin || found.kind != published.RoutedKind || found.name != string(published.RoutedName) {
		found = t.get(seriesKey{origin, published.RoutedKind, string(published.RoutedName)})
		t.lastApplied = found
	}
	found.stored.add(published.Hop.Number)
	if !live {
		found.claimed.add(published.Hop.Number)
	}
}

// freeze copies the table for a checkpoint.
func (t *seriesTable) freeze() (frozen []record.Series) {
	for _, key := range slices.SortedFunc(maps.Keys(t.all), seriesKey.compare) {
		each := t.all[key]
		frozen = append(frozen, record.Series{
			Origin: key.origin, Kind: key.kind, Name: key.name, Forwarded: each.forwarded, Via: slices.Clone(each.via),
			Received: slices.Clone(each.stored.spans), Forgotten: each.stored.forgotten,
		})
	}
	return frozen
}

func (t *seriesTable) restore(block []byte) error {
	var read record.Series
	if err := read.Decode(block); err != nil {
		return err
	}
	restored := t.get(seriesKey{read.Origin, read.Kind, read.Name})
	restored.forwarded = read.Forwarded
	restored.via = read.Via
	restored.stored = numberSet{read.Received, read.Forgotten}
	restored.claimed = numberSet{slices.Clone(read.Received), read.Forgotten}
	return nil
}
