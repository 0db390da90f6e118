package engine_test

import (
	"bytes"
	"slices"
	"strconv"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

// sendHalf prepares the message with a number for the queue "out", as a half message of the group "pay".
func (m *manager) sendHalf(number int, checkAfter int64) (name string) {
	m.Helper()
	name = broker.HalfID{Group: "pay", Number: uint64(number)}.String()
	m.sendIn(m.join(name), "out", nil, number)
	m.PrepareHalf(m.caller, name, engine.Half{Topic: "out", CheckAfter: checkAfter})
	m.expectVerdict("prepare", 0)
	return name
}

// expectChecks moves the clock on, and takes what is due for a user's group "pay".
func (r *rig) expectChecks(after int64, user string, want ...int) {
	r.Helper()
	r.now += after
	r.SetTime(r.now)
	var got []int
	group := engine.ProducerGroup{User: user, Name: "pay"}
	if len(want) > 0 && !slices.Contains(r.DueProducerGroups(), group) {
		r.Fatalf("%v is not due", group)
	}
	for _, each := range r.TakeHalfChecks(group) {
		number := int(each.ID.Number)
		wire, err := each.Body.Bytes()
		if err != nil || each.Topic != "out" || !bytes.Contains(wire, append([]byte("numberU"), byte(number))) {
			r.Fatalf("the check of %s has %q for %q, %v", each.ID, wire, each.Topic, err)
		}
		each.Body.Release()
		got = append(got, number)
	}
	if !slices.Equal(got, want) {
		r.Fatalf("%s got checks of %v, want %v", user, got, want)
	}
}

func TestAHalfMessageIsCheckedWithItsOwnUserFromItsTimeOnInEveryRun(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("ann")
	first, second := m.sendHalf(1, 6_000), m.sendHalf(2, 60_000)
	r.expectChecks(5_999, "ann")
	r.expectChecks(1, "bob")
	r.expectChecks(0, "ann", 1)
	r.expectChecks(0, "ann")
	if names := r.PreparedNames(m.caller); len(names) > 0 {
		t.Errorf("a recovery finds %v", names)
	}
	m.leave()

	r.restartFromCheckpoint()
	r.expectChecks(0, "ann", 1)
	m = r.manager("ann")
	m.command("commit", first, 0)
	m.command("commit", first, broker.UnknownTransaction)
	r.expectChecks(53_999, "ann")
	r.expectChecks(1, "ann", 2)
	m.command("roll back", second, 0)
	r.expectDrained("out", 1)
	r.expectChecks(600_000, "ann")
}

func TestAnUndecidedHalfMessageIsCheckedRarelyAndStaysForAnOperator(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("ann")
	name := m.sendHalf(1, 0)
	r.expectChecks(0, "ann", 1)
	r.expectChecks(4_999, "ann")
	r.expectChecks(1, "ann", 1)
	for range 14 {
		r.expectChecks(30_000, "ann", 1)
	}
	r.expectChecks(599_000, "ann")
	r.expectChecks(1_000, "ann", 1)
	if described, _ := r.DescribeInDoubt(name); described.Topic != "out" || described.Checks != 17 {
		t.Errorf("an operator sees %+v", described)
	}

	r.decide(name, true)
	if names := r.DecidedNames(m.caller); len(names) > 0 {
		t.Errorf("a recovery finds %v", names)
	}
	m.command("roll back", name, broker.UnknownTransaction)
	r.expectDrained("out", 1)
}

func TestManyHalfMessagesAreCheckedInRounds(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("ann")
	var all []int
	for number := range 70 {
		m.sendHalf(number, 0)
		all = append(all, number)
	}
	r.expectChecks(0, "ann", all[:64]...)
	r.expectChecks(0, "ann", all[64:]...)
	r.expectChecks(0, "ann")
}

func TestHalfMessagesAreCharged(t *testing.T) {
	r := newCommitRig(t).onRealDisk()
	m := r.manager("u")
	producer := m.producer(m.caller.Client, "out")
	budgettest.Compare(t, r.Memory, budget.Staged, func() {
		for number := range 3000 {
			name := broker.HalfID{Group: "group" + strconv.Itoa(number)}.String()
			send := m.numbered(number, "", 0)
			send.Transaction = m.join(name)
			m.Send(producer, send)
			m.PrepareHalf(m.caller, name, engine.Half{Topic: "out"})
		}
		m.leave()
		m.verdicts = nil
	})
}
