package engine

import (
	"unsafe"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
)

// The decisions that are remembered take a sixteenth of the capacity, up to so many.
const maxDecisions = 1 << 20

// preparedLog is the logged state of two-phase transactions: those in doubt, and how the latest have ended.
//
// It touches no queue. Only a run withholds messages, from its prepare or from its start on, so a
// follower's work for a prepare does not grow with the transaction.
type preparedLog struct {
	ids       *idSource
	memory    *memoryBudget
	committer *committer

	// inDoubt is by transaction. Its records never change, so a checkpoint can share them.
	inDoubt ordered.Table[*record.Prepare]
	// recent is for clients that repeat a transaction whose answer they have lost.
	recent decisionWindow
	// heuristics has the operators' decisions, which heavy traffic must not push out.
	heuristics heuristicList
	// receivers has the clients that acknowledge in branches: see receivers.go.
	receivers decisionWindow

	buffer record.Decide
}

func prepareMemory(prepared *record.Prepare) int64 {
	size := int(unsafe.Sizeof(*prepared)) + len(prepared.Name) + len(prepared.Owner) + len(prepared.Half.Topic)
	size += cap(prepared.Removals) * int(unsafe.Sizeof(record.Removal{}))
	for _, each := range prepared.Removals {
		size += cap(each.Positions) * int(unsafe.Sizeof(record.Span{}))
	}
	return int64(size)
}

// applyPrepare takes a record or a block.
func (l *preparedLog) applyPrepare(data []byte) error {
	prepared := new(record.Prepare)
	if err := prepared.Decode(data); err != nil {
		return err
	}
	l.ids.observe(prepared.Transaction)
	l.inDoubt.Put(prepared.Transaction, prepared)
	l.memory.Add(budget.Staged, prepareMemory(prepared))
	return nil
}

func (l *preparedLog) applyDecide(data []byte, live bool) error {
	decide := &l.buffer
	if err := decide.Decode(data); err != nil {
		return err
	}
	// Only a salvaged log has a decision without its prepare, and so without a name.
	var name string
	if prepared, found := l.inDoubt.Delete(decide.Commit.Transaction); found {
		name = prepared.Name
		l.memory.Add(budget.Staged, -prepareMemory(prepared))
	}
	decision := decide.Decision
	if decision.Outcome.Commits() {
		l.committer.commit(&decide.Commit, live)
	} else {
		l.committer.discard(decide.Commit.Transaction, live)
	}

	l.recent.add(decision, decide.Window)
	if decision.Outcome.IsHeuristic() {
		l.heuristics.add(&record.Heuristic{Decision: decision, Name: name})
	} else {
		// The name may have been used again.
		l.heuristics.remove(decision.Name)
	}
	return nil
}

func (l *preparedLog) applyForget(data []byte) error {
	var forget record.Forget
	if err := forget.Decode(data); err != nil {
		return err
	}
	l.heuristics.remove(forget.Decision.Name)
	// A client that has lost the answer repeats the whole branch, however long ago that was decided.
	l.recent.add(forget.Decision, forget.Window)
	return nil
}

// expect notes a decision whose record is being appended, and returns that record's window.
func (l *preparedLog) expect(decision record.Decision) (window int) {
	l.recent.expect(decision)
	return int(min(l.memory.Capacity/16/decisionBytes, maxDecisions))
}

// discardOthers drops the sends of the transactions that a run has left open and not prepared.
func (l *preparedLog) discardOthers() {
	for _, transaction := range sortedKeys(l.committer.staged.byTransaction) {
		if _, prepared := l.inDoubt.Get(transaction); !prepared {
			l.committer.discard(transaction, false)
		}
	}
}

// frozenPrepared is what a checkpoint holds of a preparedLog.
type frozenPrepared struct {
	inDoubt           []*record.Prepare
	heuristics        []*record.Heuristic
	recent, receivers []record.Decision
}

func (l *preparedLog) freeze() frozenPrepared {
	return frozenPrepared{values(&l.inDoubt), values(&l.heuristics.all), l.recent.all, l.receivers.all}
}

func (f *frozenPrepared) write(w *record.CheckpointWriter) {
	for _, each := range f.inDoubt {
		w.Prepared(each)
	}
	w.Decisions(record.BlockDecisions, f.recent)
	for _, each := range f.heuristics {
		w.Heuristic(each)
	}
	w.Decisions(record.BlockReceivers, f.receivers)
}
