package engine_test

import (
	"fmt"
	"testing"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

func TestALargePrepareAndItsEndTakeOnlyShortTurns(t *testing.T) {
	for decision, stored := range map[string]string{"commit": "out", "roll back": "in"} {
		t.Run(decision, func(t *testing.T) {
			r := newCommitRig(t)
			m := r.manager("u")
			r.Commit(r.stage(r.connect("c"), "in", longCommit, nil), nil, 0)
			transaction := m.join("x")
			m.consumeIn(transaction, "in", longCommit)
			for range longCommit / 512 {
				m.sendIn(transaction, "out", nil, make([]int, 512)...)
			}
			longest := max(r.workOf(func() { r.Prepare(m.caller, "x") }), r.longestHold())
			m.expectVerdict("prepare", 0)
			m.leave()

			m = r.manager("u")
			decide := func() { r.RollBackBranch(m.caller, "x") }
			if decision == "commit" {
				decide = func() { r.CommitBranch(m.caller, "x", false) }
			}
			// A flush applies a few turns' worth of the rollback's records.
			longest = max(longest, r.workOf(decide), r.longestStep())
			m.expectVerdict(decision, 0)
			if longest > 2*engine.TurnSize {
				t.Errorf("the longest turn took %d units", longest)
			}
			if why, _ := r.Why(stored, 0); why.Cause != queue.NoConsumer || r.StoredMessages() != longCommit {
				t.Errorf("%d messages are stored, and those in %s wait for %+v", r.StoredMessages(), stored, why)
			}
		})
	}
}

func TestAPrepareAndACommitTakeOneSyncEach(t *testing.T) {
	r := newCommitRig(t)
	m := r.manager("u")
	producer := r.producer(m.caller.Client, "q")
	r.settle()
	send := r.numbered(1, "", 0)
	send.Transaction = m.join("x")
	r.Send(producer, send)
	r.step()
	if r.Urgent() {
		t.Error("the send waits for a sync of its own")
	}
	for _, command := range []func(){func() { r.Prepare(m.caller, "x") }, func() { r.CommitBranch(m.caller, "x", false) }} {
		m.verdicts = nil
		command()
		r.step()
		early := len(m.verdicts)
		r.flush()
		r.step()
		if early != 0 || len(m.verdicts) != 1 || r.flush() {
			t.Errorf("there were %d answers before the sync, and %d after it", early, len(m.verdicts))
		}
	}
}

// prepareMany prepares branches with ids of the usual length, each of which sends one message.
func (m *manager) prepareMany(count int, then func(name string)) {
	producer := m.producer(m.caller.Client, "topic://t")
	for number := range count {
		name := fmt.Sprintf("131077:%056d:%056d", number, number)
		send := m.numbered(number, "", 0)
		send.Transaction = m.join(name)
		m.Send(producer, send)
		m.Prepare(m.caller, name)
		then(name)
		if number%500 == 0 {
			m.settle()
		}
	}
	m.settle()
	m.verdicts, m.ends = nil, nil
}

func TestPreparedTransactionsAreCharged(t *testing.T) {
	r := newCommitRig(t).onRealDisk()
	m := r.manager("u")
	r.consumer(r.connect("c"), nil, "topic://t", "")
	budgettest.Compare(t, r.Memory, budget.Staged, func() {
		m.prepareMany(3000, func(string) {})
		m.leave()
	})
}

func TestRememberedDecisionsAreChargedAndBounded(t *testing.T) {
	r := newCommitRig(t).onRealDisk()
	m := r.manager("u")
	r.consumer(r.connect("c"), nil, "topic://t", "")
	rollBack := func(name string) { r.RollBackBranch(m.caller, name) }
	m.prepareMany(1000, rollBack)
	budgettest.Compare(t, r.Memory, budget.Keys, func() { m.prepareMany(30_000, rollBack) })

	r.setCapacity(32 << 20)
	m.prepareMany(15_000, rollBack)
	if used := r.Memory.Used(budget.Keys); used > 2<<20 {
		t.Errorf("the decisions take %d bytes", used)
	}
}
