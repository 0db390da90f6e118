package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// longCommit is several turns long.
const longCommit = 5 * engine.TurnSize

func newCommitRig(t *testing.T) *rig {
	r := &rig{TB: t, disk: simdisk.New(1), rules: policy.Default(), now: startTime}
	r.adjustEngine = func(options *engine.Options) { options.MaxTransactionMessages = 1 << 20 }
	r.boot()
	return r
}

// onRealDisk boots an empty rig afresh, so that its files are not on the heap.
func (r *rig) onRealDisk() *rig {
	directory := r.TempDir()
	r.adjustStore = func(options *store.Options) {
		options.FS, options.Directory, options.SegmentSize = nil, directory, 4<<20
	}
	r.boot()
	r.Cleanup(func() { r.must(r.store.Close()) })
	return r
}

// stage opens a transaction with the messages 1 to count.
func (r *rig) stage(client *engine.Client, address string, count int, edit func(*engine.Send)) *engine.Transaction {
	producer, transaction := r.producer(client, address), r.Begin(client, 0)
	for number := 1; number <= count; number++ {
		send := r.numbered(number, "", 1)
		send.Transaction = transaction
		if edit != nil {
			edit(send)
		}
		r.Send(producer, send)
		if number%500 == 0 {
			r.settle()
		}
	}
	r.settle()
	return transaction
}

// beginLongCommit returns once a commit to "q" is durable, and a part of it is in the queue.
func (r *rig) beginLongCommit(edit func(*engine.Send)) {
	r.Helper()
	r.Commit(r.stage(r.connect("committer"), "q", longCommit, edit), "commit", 0)
	r.Step()
	r.flush()
	r.Step()
	if !r.Applying() {
		r.Fatal("the commit was applied at once")
	}
}

func (r *rig) readyIn(name string) int64 {
	r.Helper()
	status, err := r.Status(broker.Queue, name)
	r.allow(err)
	return status.Queue.Ready
}

// longestHold settles, and returns the work of the longest Step or flush.
func (r *rig) longestHold() (longest uint64) {
	for more := true; more; {
		longest = max(longest, r.workOf(r.Step))
		longest = max(longest, r.workOf(func() { more = r.flush() }))
		more = more || r.Busy()
	}
	return longest
}

func hasLink(events []engine.Event, link any) bool {
	return slices.ContainsFunc(events, func(each engine.Event) bool { return each.Link == link })
}

func TestALargeCommitTakesOnlyShortTurns(t *testing.T) {
	for name, prepare := range map[string]func(*rig, *engine.Client) *engine.Transaction{
		"many groups": func(r *rig, client *engine.Client) *engine.Transaction {
			return r.stage(client, "q", longCommit, func(send *engine.Send) { send.Group = fmt.Append(nil, send.Token/10) })
		},
		"duplicate keys": func(r *rig, client *engine.Client) *engine.Transaction {
			return r.stage(client, "q", longCommit, func(send *engine.Send) { send.DuplicateKey = fmt.Append(nil, send.Token) })
		},
		"many subscriptions": func(r *rig, client *engine.Client) *engine.Transaction {
			for range 500 {
				r.consumer(client, nil, "topic://t", "")
			}
			return r.stage(client, "topic://t", 100, nil)
		},
		"many settlements": func(r *rig, client *engine.Client) *engine.Transaction {
			r.Commit(r.stage(client, "q", longCommit, nil), nil, 0)
			consumer, positions := r.receive(client, "q", longCommit)
			transaction := r.Begin(client, 0)
			for _, position := range positions {
				r.Settle(consumer, position, engine.Settlement{Transaction: transaction})
			}
			return transaction
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCommitRig(t)
			transaction := prepare(r, r.connect("c"))
			r.settle()
			before := r.Work()
			longest := r.workOf(func() { r.Commit(transaction, "commit", 0) })
			longest = max(longest, r.longestHold())
			if total := r.Work() - before; longest > 2*engine.TurnSize || total < longCommit {
				t.Errorf("the longest turn took %d units of %d", longest, total)
			}
			if !hasLink(only(r.take(), engine.Confirmed), "commit") || r.Memory.Used(budget.Staged) != 0 {
				t.Errorf("the commit was not confirmed, or left %d bytes staged", r.Memory.Used(budget.Staged))
			}
		})
	}
}

func TestNoConsumerSeesPartOfACommitThatIsNotDurable(t *testing.T) {
	r := newCommitRig(t)
	r.grant(r.consumer(r.connect("c"), "c", "q", ""), longCommit)
	r.Commit(r.stage(r.connect("p"), "q", longCommit, nil), "commit", 0)
	r.step()
	if events := r.take(); len(events) > 0 {
		t.Fatalf("%d events came before the flush", len(events))
	}
	if delivered := only(r.settle(), engine.Delivered); len(delivered) != longCommit {
		t.Errorf("%d messages came after it", len(delivered))
	}
}

func TestOtherQueuesGoOnDuringALargeCommitAndItsOwnKeepsItsOrder(t *testing.T) {
	r := newCommitRig(t)
	client := r.connect("p")
	other, err := r.OpenProducer(client, "other", r.address("other"))
	r.allow(err)
	same := r.producer(client, "q")
	r.beginLongCommit(nil)
	r.Send(same, r.numbered(longCommit+1, "", 1))
	r.Send(other, r.numbered(1, "", 1))
	r.flush()
	r.Step()
	if events := r.take(); !hasLink(events, "other") || hasLink(events, "commit") || r.readyIn("other") != 1 {
		t.Errorf("in the middle of the commit, the events were %+v", events)
	}
	volatile := r.numbered(longCommit+2, "", 1)
	volatile.Durable = false
	r.Send(same, volatile)
	r.expect("q", 1, longCommit+2)
}

func TestADrainWaitsForTheRestOfACommit(t *testing.T) {
	r := newCommitRig(t)
	consumer := r.consumer(r.connect("c"), "c", "q", "")
	r.beginLongCommit(nil)
	r.Flow(consumer, queue.Grant{Messages: 2 * longCommit, Window: 1 << 60, Drain: true}, 0)
	events := r.settle()
	drained := slices.IndexFunc(events, func(each engine.Event) bool { return each.Kind == engine.Drained })
	if drained < 0 || len(only(events[:drained], engine.Delivered)) != longCommit {
		t.Errorf("the drain ended at event %d of %d", drained, len(events))
	}
}

func TestADrainWithASelectorFindsWhatWasConfirmedBehindACommit(t *testing.T) {
	r := newCommitRig(t)
	client := r.connect("c")
	consumer := r.consumer(client, "c", "q", "color = 'red'")
	r.beginLongCommit(nil)
	r.Send(r.producer(client, "q"), r.numbered(1, "red", 1))
	r.flush()
	r.Flow(consumer, queue.Grant{Messages: 2, Window: 1 << 60, Drain: true}, 0)
	events := r.settle()
	drained := slices.IndexFunc(events, func(each engine.Event) bool { return each.Kind == engine.Drained })
	if drained < 0 || len(only(events[:drained], engine.Delivered)) != 1 {
		t.Errorf("the drain ended at event %d, without the message", drained)
	}
}

func TestACommitThatIsPartlyAppliedIsWholeAfterACrash(t *testing.T) {
	for name, interrupt := range map[string]func(*rig){
		"at once":            func(*rig) {},
		"after a checkpoint": func(r *rig) { r.store.Idle(); r.tidy() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newCommitRig(t)
			r.beginLongCommit(nil)
			interrupt(r)
			r.crash()
			r.expect("q", 1, longCommit)
		})
	}
}

func TestAKeyOfACommitThatIsPartlyAppliedMakesADuplicate(t *testing.T) {
	r := newCommitRig(t)
	withKey := func(send *engine.Send) { send.DuplicateKey = fmt.Append(nil, send.Token) }
	r.beginLongCommit(withKey)
	r.allow(r.sendNumbers("q", longCommit, longCommit+1, withKey))
	r.expect("q", 1, longCommit+1)
}

func TestAQueueThatIsDeletedDuringACommitLeavesNothing(t *testing.T) {
	r := newCommitRig(t)
	r.beginLongCommit(nil)
	r.allow(r.Delete(broker.Queue, "q"))
	r.flush()
	r.settle()
	r.checkInEqualsOut()
	if live, staged := r.store.Usage().LiveBytes, r.Memory.Used(budget.Staged); live != 0 || staged != 0 {
		t.Errorf("%d bytes of bodies and %d of staged sends are left", live, staged)
	}
}

func TestStagedSendsAreCountedAndTheirCommitNeedsNoMore(t *testing.T) {
	for name, edit := range map[string]func(*engine.Send){
		"plain":  nil,
		"groups": func(send *engine.Send) { send.Group = fmt.Append(nil, "group-", send.Token/10) },
		"keys":   func(send *engine.Send) { send.DuplicateKey = fmt.Append(nil, send.Token) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newCommitRig(t).onRealDisk()
			client := r.connect("p")
			var transaction *engine.Transaction
			budgettest.Compare(t, r.Memory, budget.Staged, func() { transaction = r.stage(client, "q", 50_000, edit) })
			staged := r.Memory.Stored()
			if shown := client.Account.Held(budget.Staged); shown < staged/4 || shown > staged {
				t.Errorf("the client is shown with %d bytes of %d", shown, staged)
			}
			r.Commit(transaction, nil, 0)
			r.settle()
			if placed := r.Memory.Stored(); placed > staged+staged/20 || client.Account.Held(budget.Staged) != 0 {
				t.Errorf("%d bytes were counted before the commit, and %d after", staged, placed)
			}
		})
	}
}

func TestDuplicateKeysAreCounted(t *testing.T) {
	r := newCommitRig(t).onRealDisk()
	r.rules.DuplicateWindow = 1 << 20
	budgettest.Compare(t, r.Memory, budget.Keys, func() {
		withKey := func(send *engine.Send) { send.DuplicateKey = fmt.Append(nil, send.Token) }
		r.Commit(r.stage(r.connect("p"), "q", 50_000, withKey), nil, 0)
		r.drain("q")
	})
}
