package engine_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

func (r *rig) expectDecided(caller engine.Caller, want ...string) {
	r.Helper()
	if got := r.DecidedNames(caller); !slices.Equal(got, want) {
		r.Fatalf("%+v finds the decisions %q, want %q", caller, got, want)
	}
}

// overrule rolls a branch back as an operator that waits for no answer.
func (m *manager) overrule(name string) { m.allow(m.Decide(name, false, m.caller.Client)) }

func TestAnOperatorsDecisionIsListedUntilItsManagerAgreesOrForgets(t *testing.T) {
	owner := engine.Caller{User: "u"}
	for _, last := range []string{"roll back", "forget"} {
		t.Run(last, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			m := r.manager("u")
			m.prepareMove(nil)
			r.expectDecided(owner)
			m.overrule("x")
			for _, interrupt := range []func(){func() { r.settle() }, r.crash, r.restartFromCheckpoint, r.crash} {
				r.expectDecided(owner, "x")
				r.expectDecided(engine.Caller{User: "v"})
				r.expectDecided(engine.Caller{User: "v", Manages: true}, "x")
				interrupt()
			}
			r.manager("v").command(last, "x", broker.UnknownTransaction)
			m = r.manager("u")
			m.command("commit", "x", broker.HeuristicRollback)
			r.expectDecided(owner, "x")
			m.command(last, "x", 0)
			for _, interrupt := range []func(){func() {}, r.crash, r.restartFromCheckpoint} {
				interrupt()
				r.expectDecided(owner)
			}
		})
	}
}

func TestANameThatIsUsedAgainHidesAnOperatorsDecision(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("u")
	m.prepareMove(nil)
	m.overrule("x")
	m.sendIn(m.join("x"), "out", nil, 1)
	m.command("prepare", "x", 0)
	r.expectDecided(m.caller)
	r.CommitBranch(m.caller, "x", false)
	r.expectDecided(m.caller)
	m.expectVerdict("commit", 0)
	r.crash()
	r.expectDecided(m.caller)
}

func TestALateAgreementWithAnOperatorCanBeReplayed(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(1 << 20)
	m := r.manager("u")
	m.prepareMove(nil)
	r.decide("x", true)
	r.consumer(r.connect("c"), nil, "topic://t", "")
	// More decisions than a capacity of this size remembers.
	m.prepareMany(1000, func(name string) { r.RollBackBranch(m.caller, name) })
	m.command("commit", "x", 0)
	r.crash()

	m = r.reconnected("u")
	m.sendIn(m.join("x"), "out", nil, 11, 12)
	m.command("prepare", "x", 0)
	m.command("commit", "x", 0)
	r.expectDrained("out", 11, 12)
}

func TestOperatorsDecisionsAreChargedAndBounded(t *testing.T) {
	const limit = 4096
	r := newCommitRig(t).onRealDisk()
	m := r.manager("u")
	r.consumer(r.connect("c"), nil, "topic://t", "")
	m.prepareMany(1000, func(name string) { r.RollBackBranch(m.caller, name) })
	budgettest.Compare(t, r.Memory, budget.Keys, func() { m.prepareMany(limit+1, m.overrule) })
	names := r.DecidedNames(m.caller)
	if len(names) != limit || !strings.HasSuffix(names[0], "0001") {
		t.Fatalf("%d are listed, from %s", len(names), names[0])
	}

	// Those that are forgotten leave their places to others.
	for _, name := range names[1:] {
		r.ForgetBranch(m.caller, name)
	}
	r.settle()
	m.prepareMany(1, m.overrule)
	if left := r.DecidedNames(m.caller); len(left) != 2 || left[0] != names[0] {
		t.Errorf("%q are left", left)
	}
}
