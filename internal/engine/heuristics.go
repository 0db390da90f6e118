package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// maxHeuristics is how many of an operator's decisions wait to be forgotten. Replays depend on it, so it is a part of the format.
	maxHeuristics = 4096
	// heuristicBytes is about the memory of one, besides its name.
	heuristicBytes = 136
)

// heuristicList has the operators' decisions that no manager has heard of and let go. Unlike other decisions
// they keep their names, since a manager's recovery must find them.
type heuristicList struct {
	memory *memoryBudget
	// all is oldest first. Its entries never change, so a checkpoint can share them.
	all        ordered.Table[*record.Heuristic]
	serials    map[record.DuplicateKey]uint64
	lastSerial uint64
	// coming has the changes whose records are on their way. A removal has NoOutcome.
	coming map[record.DuplicateKey]record.Heuristic
}

func newHeuristicList(memory *memoryBudget) heuristicList {
	return heuristicList{memory: memory, serials: map[record.DuplicateKey]uint64{}, coming: map[record.DuplicateKey]record.Heuristic{}}
}

// find returns a decision with NoOutcome for a name that is not listed.
func (l *heuristicList) find(key record.DuplicateKey) record.Decision {
	if found, isComing := l.coming[key]; isComing {
		return found.Decision
	}
	if found, isListed := l.all.Get(l.serials[key]); isListed {
		return found.Decision
	}
	return record.Decision{}
}

// expect notes a decision whose record is being appended. A manager's replaces an operator's of the same name.
func (l *heuristicList) expect(decision record.Decision, name string) {
	if decision.Outcome.IsHeuristic() {
		l.coming[decision.Name] = record.Heuristic{Decision: decision, Name: name}
	} else if l.find(decision.Name).Outcome != record.NoOutcome {
		l.expectRemoval(decision.Name)
	}
}

func (l *heuristicList) expectRemoval(key record.DuplicateKey) { l.coming[key] = record.Heuristic{} }

func (l *heuristicList) add(added *record.Heuristic) {
	key := added.Decision.Name
	if l.coming[key].Decision == added.Decision {
		delete(l.coming, key)
	}
	l.drop(key)
	l.lastSerial++
	l.serials[key] = l.lastSerial
	l.all.Put(l.lastSerial, added)
	l.memory.Add(budget.Keys, heuristicMemory(added))
	if l.all.Len() > maxHeuristics {
		_, oldest, _ := l.all.Seek(0)
		l.drop(oldest.Decision.Name)
	}
}

func (l *heuristicList) remove(key record.DuplicateKey) {
	if l.coming[key].Decision.Outcome == record.NoOutcome {
		delete(l.coming, key)
	}
	l.drop(key)
}

func (l *heuristicList) drop(key record.DuplicateKey) {
	if serial, isListed := l.serials[key]; isListed {
		dropped, _ := l.all.Delete(serial)
		delete(l.serials, key)
		l.memory.Add(budget.Keys, -heuristicMemory(dropped))
	}
}

func heuristicMemory(of *record.Heuristic) int64 { return heuristicBytes + int64(len(of.Name)) }

// current returns the list as it will be once all records are applied.
func (l *heuristicList) current() (all []record.Heuristic) {
	for _, each := range l.all.All() {
		if _, changes := l.coming[each.Decision.Name]; !changes {
			all = append(all, *each)
		}
	}
	byName := func(a, b record.Heuristic) int { return strings.Compare(a.Name, b.Name) }
	for _, each := range slices.SortedFunc(maps.Values(l.coming), byName) {
		if each.Decision.Outcome != record.NoOutcome {
			all = append(all, each)
		}
	}
	return all
}

func (l *heuristicList) restore(block []byte) error {
	restored := new(record.Heuristic)
	err := restored.Decode(block)
	if err == nil {
		l.add(restored)
	}
	return err
}
