package engine

import (
	"encoding/binary"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
)

// decisionBytes is about the memory of one remembered decision.
const decisionBytes = 96

// decisionOf returns what is remembered of a transaction's end.
func decisionOf(name, owner string, outcome record.Outcome) record.Decision {
	return record.Decision{Name: keyOf([]byte(name)), Owner: ownerDigest(owner), Outcome: outcome}
}

func ownerDigest(user string) uint32 {
	key := keyOf([]byte(user))
	return binary.LittleEndian.Uint32(key[:])
}

// decisionWindow is the latest outcomes of named transactions. A later one hides an earlier of the same name.
type decisionWindow struct {
	memory *memoryBudget
	// all is oldest first. It is only appended to and cut at the front, so a checkpoint can share it.
	all []record.Decision
	// latest has each name's index in all, plus the number that have been cut.
	latest map[record.DuplicateKey]uint64
	cut    uint64
	// coming has the decisions whose records are on their way.
	coming map[record.DuplicateKey]record.Decision
}

func newDecisionWindow(memory *memoryBudget) decisionWindow {
	return decisionWindow{memory: memory, latest: map[record.DuplicateKey]uint64{}, coming: map[record.DuplicateKey]record.Decision{}}
}

// find returns a decision with NoOutcome for a name that is not known.
func (w *decisionWindow) find(name record.DuplicateKey) record.Decision {
	if found, isComing := w.coming[name]; isComing {
		return found
	}
	if index, found := w.latest[name]; found {
		return w.all[index-w.cut]
	}
	return record.Decision{}
}

// isAmongLatest reports whether a name is in one of the last so many decisions that were added.
func (w *decisionWindow) isAmongLatest(name record.DuplicateKey, count int) bool {
	index, found := w.latest[name]
	return found && len(w.all)-int(index-w.cut) <= count
}

// expect notes a decision whose record is being appended.
func (w *decisionWindow) expect(coming record.Decision) { w.coming[coming.Name] = coming }

// add forgets at most two of the oldest beyond size, so a window that has been lowered shrinks gradually.
func (w *decisionWindow) add(added record.Decision, size int) {
	if w.coming[added.Name] == added {
		delete(w.coming, added.Name)
	}
	before := len(w.all)
	w.latest[added.Name] = w.cut + uint64(before)
	w.all = append(w.all, added)
	for len(w.all) > max(size, before-1, 1) {
		if oldest := w.all[0].Name; w.latest[oldest] == w.cut {
			delete(w.latest, oldest)
		}
		w.all = w.all[1:]
		w.cut++
	}
	w.memory.Add(budget.Keys, int64(len(w.all)-before)*decisionBytes)
}

func (w *decisionWindow) restore(block []byte) error {
	return record.EachDecision(block, func(each record.Decision) { w.add(each, len(w.all)+1) })
}
