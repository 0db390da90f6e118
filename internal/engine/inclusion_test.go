package engine_test

import (
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

// stageHeaded sends in a transaction, without settling.
func (m *manager) stageHeaded(transaction *engine.Transaction, address string, given head, numbers ...int) {
	m.Helper()
	producer := m.producer(m.caller.Client, address)
	for _, number := range numbers {
		send := m.headed(number, given)
		send.Transaction = transaction
		m.Send(producer, send)
	}
}

func (r *rig) declareFromEarliest(name, selector string) {
	r.Helper()
	_, err := r.DeclareGroupFromEarliest(r.address("topic://"+name), r.compiled(selector), r.connect(""))
	r.allow(err)
}

func TestANewSubscriptionGetsWhatAnOpenTransactionHadSentWheneverThatCommits(t *testing.T) {
	for _, address := range []string{"topic://t", "topic://#", "topic://t::new"} {
		for nudges := range 40 {
			r := newRewindRig(t).withShortTurns()
			r.sendHeaded("topic://t", head{}, numbersFrom(1, 10)...)
			m := r.manager("sender")
			transaction := r.Begin(m.caller.Client, 0)
			m.stageHeaded(transaction, "topic://t", head{}, numbersFrom(11, 20)...)
			m.stageHeaded(transaction, "queue://other", head{}, 99)
			r.settle()
			m.stageHeaded(transaction, "topic://t", head{}, numbersFrom(21, 30)...)
			r.subscribeLate(address)
			m.stageHeaded(transaction, "topic://t", head{}, 31, 32)
			for range nudges {
				r.nudge()
			}
			r.Commit(transaction, m, 0)
			if got := r.deliveredNumbers(); !slices.Equal(got, numbersFrom(1, 32)) {
				t.Fatalf("with the commit after %d turns, %s got %v", nudges, address, got)
			}
			r.checkInEqualsOut()
		}
	}
}

func TestANewSubscriptionGetsWhatWasPreparedWhateverCrashes(t *testing.T) {
	for _, interrupt := range []func(*rig){(*rig).crash, (*rig).restartFromCheckpoint} {
		for nudges := 1; nudges < 20; nudges++ {
			r := newRewindRig(t).withShortTurns()
			r.sendHeaded("topic://t", head{}, 1, 2)
			m := r.manager("")
			m.stageHeaded(m.join("x"), "topic://t", head{}, numbersFrom(3, 30)...)
			m.command("prepare", "x", 0)
			m.leave()
			r.declareFromEarliest("t::new", "number <> 7")
			for range nudges {
				r.nudge()
			}
			r.crash()
			interrupt(r)
			r.expectDrained("topic://t::new", 1, 2)
			r.expectWords(r.Delete(broker.Queue, "t::new"), "prepared transaction x")
			r.decide("x", true)
			r.expectDrained("topic://t::new", slices.Concat(numbersFrom(3, 6), numbersFrom(8, 30))...)
		}
	}
}

func TestARollbackTakesItsSendsFromANewSubscriptionToo(t *testing.T) {
	r := newRewindRig(t)
	m := r.manager("")
	m.stageHeaded(m.join("x"), "topic://t", head{}, numbersFrom(1, 300)...)
	m.command("prepare", "x", 0)
	before := r.Memory.Used(budget.Staged)
	r.declareFromEarliest("t::new", "")
	r.settle()
	if after := r.Memory.Used(budget.Staged); after <= before {
		t.Errorf("the staged sends were charged %d bytes, and are charged %d with another queue", before, after)
	}
	r.expectWords(r.Delete(broker.Queue, "t::new"), "prepared transaction x")

	r.rules.MaxMessages, r.rules.OnFull = 1, policy.Reject
	r.Configure(r.settings())
	m.command("roll back", "x", 0)
	r.sendHeaded("topic://t", head{}, 301)
	r.expectDrained("topic://t::new", 301)
}

func TestSeveralNewSubscriptionsShareALargeTransaction(t *testing.T) {
	const count = 12_000
	r := newRewindRig(t)
	r.adjustEngine = func(options *engine.Options) { options.MaxTransactionMessages = count }
	r.restart()
	m := r.manager("")
	m.stageHeaded(m.join("x"), "topic://t", head{ordering: "all"}, numbersFrom(1, count)...)
	m.command("prepare", "x", 0)
	r.declareFromEarliest("t::all", "")
	r.declareFromEarliest("t::few", "number = 2 OR number = 9000")
	for r.NeedsScan() || r.flush() {
		if longest := r.nudge(); longest > 2*engine.TurnSize {
			t.Fatalf("a turn took %d units", longest)
		}
	}
	r.crash()
	r.decide("x", true)
	r.expectDrained("topic://t::few", 2, 9000)
	r.expectDrained("topic://t::all", numbersFrom(1, count)...)
	r.expectDrained(rewoundGroup, numbersFrom(1, count)...)
}

func TestANewSubscriptionKeepsTheLastValueOfWhatWasStaged(t *testing.T) {
	rules := retaining(4)
	rules.LastValueKey = "color"
	r := newRig(t, 1, rules)
	r.sendHeaded("topic://t", head{color: "red"}, 1)
	m := r.manager("")
	transaction := m.join("x")
	m.stageHeaded(transaction, "topic://t", head{color: "red"}, 2, 3)
	m.stageHeaded(transaction, "topic://t", head{color: "blue"}, 4)
	m.command("prepare", "x", 0)
	r.declareFromEarliest("t::new", "")
	r.settle()
	r.crash()
	r.decide("x", true)
	r.expectDrained("topic://t::new", 3, 4)
}

func TestAWildcardGetsAStagedSendToTwoOfItsTopicsOnce(t *testing.T) {
	r := newRewindRig(t)
	m := r.manager("")
	m.stageHeaded(m.join("x"), "topic://a,topic://b", head{}, 1, 2)
	m.command("prepare", "x", 0)
	r.subscribeLate("topic://#")
	r.settle()
	m.CommitBranch(m.caller, "x", false)
	if got := r.deliveredNumbers(); !slices.Equal(got, []int{1, 2}) {
		t.Errorf("got %v", got)
	}
}
