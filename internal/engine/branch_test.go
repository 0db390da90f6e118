package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// manager is a client that works in branches, with all that it has been told.
type manager struct {
	*rig
	caller    engine.Caller
	verdicts  []engine.Verdict
	ends      []engine.BranchEnd
	delivered []queue.Delivery
	refused   int
}

func (r *rig) manager(user string) *manager {
	m := &manager{rig: r}
	client, err := r.Connect(engine.ClientOptions{ID: user, Sink: m})
	r.allow(err)
	m.caller = engine.Caller{Client: client, User: user}
	return m
}

func (r *rig) reconnected(user string) *manager {
	m := r.manager(user)
	m.caller.Reconnected = true
	return m
}

func (m *manager) Post(events []engine.Event) []engine.Event {
	for _, each := range events {
		verdict, isVerdict := each.Link.(*engine.Verdict)
		switch {
		case isVerdict && each.Err != nil:
			m.verdicts = append(m.verdicts, engine.Verdict{Err: each.Err})
		case isVerdict:
			m.verdicts = append(m.verdicts, *verdict)
		case each.Kind == engine.Ended:
			m.ends = append(m.ends, engine.BranchEnd(each.Count))
		case each.Kind == engine.Refused:
			m.refused++
		case each.Kind == engine.Delivered:
			each.Body.Release()
			m.delivered = append(m.delivered, each.Delivery)
		}
	}
	return nil
}

func (m *manager) join(name string) *engine.Transaction {
	m.Helper()
	joined, err := m.Join(m.caller, name, 1, name)
	m.allow(err)
	return joined
}

// sendIn takes nil for no transaction.
func (m *manager) sendIn(transaction *engine.Transaction, address string, edit func(*engine.Send), numbers ...int) {
	producer := m.producer(m.caller.Client, address)
	for _, number := range numbers {
		send := m.numbered(number, "", 0)
		send.Transaction = transaction
		if edit != nil {
			edit(send)
		}
		m.Send(producer, send)
	}
	m.settle()
}

// consumeIn accepts so many messages in a transaction, and leaves the consumer without credit.
func (m *manager) consumeIn(transaction *engine.Transaction, address string, count int) *engine.Consumer {
	m.Helper()
	m.delivered = nil
	consumer := m.consumer(m.caller.Client, nil, address, "")
	m.grant(consumer, uint64(count))
	m.settle()
	if len(m.delivered) != count {
		m.Fatalf("%d were delivered, want %d", len(m.delivered), count)
	}
	for _, each := range m.delivered {
		m.Settle(consumer, each.Position, engine.Settlement{Transaction: transaction, Kept: true})
	}
	return consumer
}

// command gives one, and expects its answer to have a code, or with 0 none.
func (m *manager) command(what, name string, want broker.Code) engine.Verdict {
	m.Helper()
	switch what {
	case "prepare":
		m.Prepare(m.caller, name)
	case "commit", "commit in one phase":
		m.CommitBranch(m.caller, name, what != "commit")
	case "roll back":
		m.RollBackBranch(m.caller, name)
	case "forget":
		m.ForgetBranch(m.caller, name)
	}
	return m.expectVerdict(what, want)
}

func (m *manager) expectVerdict(what string, want broker.Code) engine.Verdict {
	m.Helper()
	m.settle()
	if len(m.verdicts) != 1 {
		m.Fatalf("%s got the answers %v, want one", what, m.verdicts)
	}
	verdict := m.verdicts[0]
	m.verdicts = nil
	if (verdict.Err == nil) != (want == 0) || (want != 0 && verdict.Err.Code != want) {
		m.Fatalf("%s was answered with %#v, want the code %d", what, verdict.Err, want)
	}
	return verdict
}

func (m *manager) expectEnds(want ...engine.BranchEnd) {
	m.Helper()
	if !slices.Equal(m.ends, want) {
		m.Fatalf("the client heard of the ends %v, want %v", m.ends, want)
	}
}

func (m *manager) leave() {
	m.Disconnect(m.caller.Client, engine.Lost)
	m.settle()
}

func (r *rig) expectDrained(address string, want ...int) {
	r.Helper()
	if got := r.drain(address); !slices.Equal(got, want) {
		r.Fatalf("%s gave %v, want %v", address, got, want)
	}
}

func (r *rig) decide(name string, commit bool) {
	r.Helper()
	r.allow(r.Decide(name, commit, &engine.Client{ClientOptions: engine.ClientOptions{Sink: r}}))
	if events := r.settle(); len(events) != 1 || events[0].Kind != engine.Confirmed {
		r.Fatalf("the operator was told %+v", events)
	}
}

func (r *rig) restartFromCheckpoint() {
	r.Helper()
	r.Stop()
	r.settle()
	r.must(r.store.Close())
	r.boot()
}

// prepareMove prepares the branch x, which consumes 1 and 2 of the three messages in "in", and sends 11 and 12 to "out".
func (m *manager) prepareMove(edit func(*engine.Send)) *engine.Consumer {
	m.Helper()
	m.sendIn(nil, "in", edit, 1, 2, 3)
	transaction := m.join("x")
	consumer := m.consumeIn(transaction, "in", 2)
	m.sendIn(transaction, "out", nil, 11, 12)
	m.command("prepare", "x", 0)
	return consumer
}

func TestPreparedWorkIsWithheldUntilItIsDecided(t *testing.T) {
	breaks := map[string]func(*manager){
		"disconnect": (*manager).leave,
		"crash":      func(m *manager) { m.crash() },
		"checkpoint": func(m *manager) {
			m.leave()
			m.restartFromCheckpoint()
			m.crash()
		},
	}
	for name, interrupt := range breaks {
		for _, decision := range []string{"commit", "roll back"} {
			for _, turnSize := range []int{0, 4} {
				t.Run(fmt.Sprintf("%s/%s/%d", name, decision, turnSize), func(t *testing.T) {
					r := newRig(t, 1, policy.Default())
					r.adjustEngine = func(options *engine.Options) { options.TurnSize = turnSize }
					r.crash()
					first := r.manager("u")
					first.prepareMove(nil)
					interrupt(first)
					r.expectDrained("out")
					r.expectDrained("in", 3)

					second := r.manager("u")
					if names := r.PreparedNames(second.caller); !slices.Equal(names, []string{"x"}) {
						t.Fatalf("%q are prepared", names)
					}
					second.command(decision, "x", 0)
					second.command(decision, "x", broker.UnknownTransaction)
					if staged := r.Memory.Used(budget.Staged); staged != 0 {
						t.Errorf("%d bytes are still charged", staged)
					}
					r.crash()
					if decision == "commit" {
						r.expectDrained("out", 11, 12)
						r.expectDrained("in")
					} else {
						r.expectDrained("out")
						r.expectDrained("in", 1, 2)
					}
				})
			}
		}
	}
}

func TestPreparedMessagesHoldBackTheirGroups(t *testing.T) {
	for name, edit := range map[string]func(*engine.Send){
		"message group":  func(send *engine.Send) { send.Group = []byte("g") },
		"ordering group": func(send *engine.Send) { send.Ordering = []byte("g") },
	} {
		for _, crashes := range []bool{false, true} {
			t.Run(fmt.Sprint(name, crashes), func(t *testing.T) {
				r := newRig(t, 1, policy.Default())
				m := r.manager("u")
				m.sendIn(nil, "in", edit, 1, 2)
				consumer := m.consumeIn(m.join("x"), "in", 1)
				m.command("prepare", "x", 0)
				r.grant(consumer, 10)
				r.settle()
				if len(m.delivered) != 1 {
					t.Fatalf("the group's own consumer has had %d", len(m.delivered))
				}
				m.leave()
				if crashes {
					r.crash()
				}
				r.expectDrained("in")
				why, err := r.Why("in", 0)
				r.allow(err)
				if why.Cause != queue.PreparedTransaction || why.Blocker != m.delivered[0].Position || !strings.Contains(why.Remedy, "towline transaction commit x") {
					t.Errorf("the wait is explained as %+v", why)
				}
				r.manager("u").command("roll back", "x", 0)
				r.expectDrained("in", 1, 2)
			})
		}
	}
}

func TestAClientsRollbackLeavesMessagesWithTheirConsumerAndAnOperatorsDoesNot(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m := r.manager("u")
	consumer := m.prepareMove(func(send *engine.Send) { send.Group = []byte("g") })
	r.manager("u").command("roll back", "x", 0)
	m.expectEnds(engine.RolledBack)
	again := m.join("y")
	for _, each := range m.delivered {
		r.Settle(consumer, each.Position, engine.Settlement{Transaction: again, Kept: true})
	}
	m.command("prepare", "y", 0)

	r.decide("y", false)
	m.expectEnds(engine.RolledBack, engine.TakenBack)
	r.grant(consumer, 10)
	r.settle()
	if len(m.delivered) != 5 || m.delivered[2].Position != m.delivered[0].Position || m.delivered[2].Failures != 1 {
		t.Errorf("the deliveries are %+v", m.delivered)
	}
}

func TestNothingTakesAPreparedMessageOrItsQueues(t *testing.T) {
	rules := policy.Default()
	rules.HoldLimit = 1e9
	r := newRig(t, 1, rules)
	m := r.manager("u")
	m.prepareMove(func(send *engine.Send) { send.Expires = r.now + 5000 })
	r.advance(3000)
	r.settle()
	r.allow(r.Purge("in", r.connect("operator")))
	r.advance(60_000)
	r.settle()
	for _, name := range []string{"in", "out"} {
		if err := r.Delete(broker.Queue, name); err == nil || !strings.Contains(err.Text, "transaction commit x") {
			t.Errorf("deleting %s gives %v", name, err)
		}
		if why, _ := r.Why(name, 0); why.Cause != queue.PreparedTransaction || why.Transaction != "x" {
			t.Errorf("%s waits for %+v", name, why)
		}
	}
	if status, _ := r.Status(broker.Queue, "in"); status.Stored != 2 || status.Queue.InFlight != 2 || status.Queue.Consumers != 1 {
		t.Errorf("the queue is %+v", status)
	}
	m.command("roll back", "x", 0)
	r.allow(r.Delete(broker.Queue, "out"))
}

func TestAPreparedSendKeepsItsRoomAndIsStoredOnce(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages, rules.OnFull, rules.DuplicateWindow = 3, policy.Reject, 10
	keyed := func(send *engine.Send) { send.DuplicateKey = fmt.Append(nil, send.Token) }
	for decision, want := range map[string][]int{"commit": {1, 2}, "roll back": {1}} {
		r := newRig(t, 1, rules)
		m := r.manager("u")
		m.sendIn(m.join("x"), "q", keyed, 1, 2)
		m.command("prepare", "x", 0)
		r.crash()
		m = r.manager("u")
		m.sendIn(nil, "q", keyed, 1, 3)
		if m.refused != 1 {
			t.Fatalf("%d sends were refused, want the one for which the transaction leaves no room", m.refused)
		}
		m.command(decision, "x", 0)
		r.expectDrained("q", want...)
	}
}

func TestAPrepareWaitsForBlockedSendsAndFailsWithARefusedOne(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages, rules.OnFull = 1, policy.Block
	r := newRig(t, 1, rules)
	m, other := r.manager("u"), r.manager("u")
	m.sendIn(nil, "q", nil, 1)
	m.sendIn(m.join("x"), "q", nil, 2)
	r.Prepare(other.caller, "x")
	r.settle()
	if len(other.verdicts) > 0 {
		t.Fatal("the prepare has not waited")
	}
	r.expectDrained("q", 1)
	other.expectVerdict("prepare", 0)
	other.command("commit", "x", 0)

	m.sendIn(m.join("y"), "q", nil, 3)
	r.Prepare(other.caller, "y")
	m.command("roll back", "y", 0)
	other.expectVerdict("prepare", broker.RolledBack)
	r.expectDrained("q", 2)

	m.sendIn(m.join("z"), "q", func(send *engine.Send) { send.Fault = broker.Refuse(broker.Malformed, "bad") }, 4)
	m.command("prepare", "z", broker.RolledBack)
	m.expectEnds(engine.Committed, engine.RolledBack, engine.RolledBack)
}

func TestCommandsInTheWrongStateOrOfAnotherUserAreRefused(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	m, stranger := r.manager("u"), r.manager("v")
	m.command("prepare", "x", broker.UnknownTransaction)
	m.join("x")
	if !m.command("prepare", "x", 0).ReadOnly {
		t.Error("a branch without work is not read-only")
	}
	m.sendIn(m.join("x"), "q", nil, 1)
	m.command("commit", "x", broker.OutOfOrder)
	m.command("prepare", "x", 0)
	for _, what := range []string{"prepare", "commit in one phase", "forget"} {
		m.command(what, "x", broker.OutOfOrder)
	}
	stranger.command("roll back", "x", broker.Unauthorized)
	if _, err := r.Join(stranger.caller, "x", 1, nil); err == nil || len(r.PreparedNames(stranger.caller)) > 0 {
		t.Error("another user reaches the branch")
	}
	stranger.caller.Manages = true
	stranger.command("commit", "x", 0)
	m.sendIn(m.join("x"), "q", nil, 2)
	m.command("commit in one phase", "x", 0)
	m.expectEnds(engine.Committed, engine.Committed, engine.Committed)
	r.expectDrained("q", 1, 2)
}

func TestNoPartOfABranchCommitsOnceAConnectionOfItHasEnded(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	staying, leaving := r.manager("u"), r.manager("u")
	staying.sendIn(nil, "in", nil, 1)
	transaction := staying.join("x")
	leaving.consumeIn(leaving.join("x"), "in", 1)
	leaving.leave()
	r.expectDrained("in", 1)
	staying.sendIn(transaction, "out", nil, 2)
	staying.command("prepare", "x", broker.RolledBack)
	staying.expectEnds(engine.RolledBack)

	leaving = r.manager("u")
	leaving.sendIn(leaving.join("y"), "out", nil, 3)
	leaving.leave()
	staying.sendIn(staying.join("y"), "out", nil, 4)
	staying.command("commit in one phase", "y", broker.RolledBack)
	r.expectDrained("out")
}

func TestAReplayedBranchHappensOnce(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	replay := func(name string, number int) *manager {
		m := r.reconnected("u")
		m.sendIn(m.join(name), "q", nil, number)
		return m
	}
	replay("x", 1).leave()
	m := replay("x", 1)
	m.command("prepare", "x", 0)
	r.crash()
	m = replay("x", 1)
	m.command("prepare", "x", 0)
	m.command("commit", "x", 0)
	m.leave()
	r.restartFromCheckpoint()
	m = replay("x", 1)
	m.command("prepare", "x", 0)
	m.command("commit", "x", 0)
	m.expectEnds(engine.Committed)

	m = replay("y", 2)
	m.command("prepare", "y", 0)
	m.command("roll back", "y", 0)
	r.crash()
	m = replay("y", 2)
	m.command("prepare", "y", broker.RolledBack)
	m.command("roll back", "y", 0)
	r.expectDrained("q", 1)

	// Acknowledgements are not replayed, so what is left of this one must not commit.
	m.sendIn(nil, "in", nil, 3)
	m.consumeIn(m.join("z"), "in", 1)
	m.leave()
	replay("z", 4).command("prepare", "z", broker.RolledBack)
}

func TestAnOperatorsDecisionIsRememberedUntilItIsForgotten(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.manager("u").prepareMove(nil)
	listed, _ := r.AppendInDoubt(nil, 0)
	wantQueues := []engine.QueueInDoubt{{Name: "in", Consumed: 2}, {Name: "out", Sends: 2}}
	if len(listed) != 1 || listed[0].User != "u" || listed[0].Since != r.now || !slices.Equal(listed[0].Queues, wantQueues) {
		t.Fatalf("in doubt are %+v", listed)
	}
	r.decide("x", true)
	r.crash()
	r.restartFromCheckpoint()
	m := r.manager("u")
	m.command("roll back", "x", broker.HeuristicCommit)
	r.manager("v").command("forget", "x", broker.UnknownTransaction)
	m.command("forget", "x", 0)
	r.crash()
	r.manager("u").command("roll back", "x", broker.UnknownTransaction)
	r.expectDrained("out", 11, 12)
}

func TestPreparedTransactionsAreBounded(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(1 << 20)
	m := r.manager("u")
	for count := 0; ; count++ {
		name := fmt.Sprint(count)
		m.sendIn(m.join(name), "q", nil, count)
		r.Prepare(m.caller, name)
		r.settle()
		if err := m.verdicts[count].Err; err != nil {
			if count < 10 || !strings.Contains(err.Text, "limits.memory") {
				t.Errorf("after %d the refusal is %v", count, err)
			}
			return
		}
	}
}

func TestACommandFromAnotherClientWaitsForALongPrepare(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.adjustEngine = func(options *engine.Options) { options.TurnSize = 8 }
	r.crash()
	m, other := r.manager("u"), r.manager("u")
	numbers := make([]int, 200)
	m.sendIn(nil, "in", nil, numbers...)
	m.consumeIn(m.join("x"), "in", len(numbers))
	r.Prepare(m.caller, "x")
	if !m.caller.Client.Occupied() {
		t.Fatal("the prepare was done in one piece")
	}
	other.command("commit", "x", 0)
	m.expectVerdict("prepare", 0)
	if stored := r.StoredMessages(); stored != 0 {
		t.Errorf("%d messages are left", stored)
	}
}
