package engine_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/store"
)

// identified opens an anonymous producer on a connection of its own.
func (r *rig) identified(identity string) *engine.Producer {
	r.Helper()
	client := r.connect(identity)
	producer, err := r.OpenProducer(client, client, broker.Address{})
	r.allow(err)
	producer.Identify(broker.IdentifyProducer("ann", identity))
	return producer
}

// sendInSequence sends messages whose numbers are their sequences.
func (r *rig) sendInSequence(producer *engine.Producer, address string, sequences ...int) {
	for _, each := range sequences {
		send := r.numbered(each, "", 1)
		send.To, send.Sequence = r.address(address), uint64(each)
		r.Send(producer, send)
	}
}

func confirmedTokens(events []engine.Event) (tokens []int) {
	for _, event := range events {
		for offset := 0; event.Kind == engine.Confirmed && offset < event.Count; offset++ {
			tokens = append(tokens, int(event.Token)+offset)
		}
	}
	return tokens
}

func (r *rig) restart() {
	r.Helper()
	r.settle()
	r.must(r.store.Close())
	r.boot()
}

func TestARepeatedSequenceIsStoredOnceAcrossCrashesAndCheckpoints(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.sendInSequence(r.identified("p"), "q", 1, 2, 5)
	r.settle()
	r.expectDrained("q", 1, 2, 5)
	for round, interrupt := range []func(){func() {}, r.crash, r.restart, r.crash} {
		interrupt()
		fresh := 10 + round
		r.sendInSequence(r.identified("p"), "q", 1, 2, 5, fresh)
		if got := confirmedTokens(r.settle()); !slices.Equal(got, []int{1, 2, 5, fresh}) {
			t.Fatalf("confirmed %v", got)
		}
		if got := r.Traffic().Queues.Duplicates; got != 3 {
			t.Fatalf("counted %d duplicates", got)
		}
		r.expectDrained("q", fresh)
	}
	r.sendInSequence(r.identified("another"), "q", 1)
	r.expectDrained("q", 1)
}

func TestARepeatIsConfirmedOnlyOnceItsOriginalIsStored(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.sendInSequence(r.identified("p"), "q", 1)
	r.sendInSequence(r.identified("p"), "q", 1)
	r.step()
	if got := confirmedTokens(r.take()); len(got) > 0 {
		t.Fatalf("confirmed %v before a flush", got)
	}
	r.crash()
	r.sendInSequence(r.identified("p"), "q", 1)
	r.expectDrained("q", 1)
}

func TestASequenceThatWasNotStoredIsTakenBelowALaterOne(t *testing.T) {
	for name, onFull := range map[string]policy.Overflow{"refused": policy.Reject, "blocked": policy.Block} {
		t.Run(name, func(t *testing.T) {
			rules := policy.Default()
			rules.MaxMessages, rules.OnFull = 1, onFull
			r := newRig(t, 1, rules)
			producer := r.identified("p")
			r.sendInSequence(producer, "full", 1, 2)
			r.sendInSequence(producer, "other", 3)
			r.settle()
			r.crash()
			r.expectDrained("full", 1)

			producer = r.identified("p")
			r.sendInSequence(producer, "full", 2)
			// The other queue is full of this very message.
			r.sendInSequence(producer, "other", 3)
			if got := confirmedTokens(r.settle()); !slices.Equal(got, []int{2, 3}) {
				t.Fatalf("confirmed %v", got)
			}
			r.expectDrained("full", 2)
			r.expectDrained("other", 3)
		})
	}
}

func TestASendThatIsBlockedOnTwoConnectionsIsStoredOnce(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages, rules.OnFull = 1, policy.Block
	r := newRig(t, 1, rules)
	r.sendInSequence(r.identified("p"), "q", 1, 2)
	r.sendInSequence(r.identified("p"), "q", 2, 3)
	r.expectDrained("q", 1, 2, 3)
}

func TestProducersThatAreForgottenPushNoOtherOut(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(1 << 20)
	r.sendInSequence(r.identified("lost"), "kept", 1)
	for index := range 1000 {
		name := strconv.Itoa(index)
		r.sendInSequence(r.identified(name), "passing", 1)
		r.ForgetProducer(broker.IdentifyProducer("ann", name))
	}
	r.settle()
	r.crash()
	if used := r.Memory.Used(budget.Keys); used > 1000 {
		t.Fatalf("the table takes %d bytes after a replay", used)
	}
	r.sendInSequence(r.identified("lost"), "kept", 1)
	r.expectDrained("kept", 1)
}

func TestTheOldestProducersGoWhenTheTableIsFull(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(1 << 20)
	for index := range 1000 {
		r.sendInSequence(r.identified(strconv.Itoa(index)), "passing", 1)
	}
	r.settle()
	r.crash()
	if used := r.Memory.Used(budget.Keys); used > 1<<20/16 {
		t.Fatalf("the table takes %d bytes after a replay", used)
	}
	r.sendInSequence(r.identified("999"), "newest", 1)
	r.sendInSequence(r.identified("0"), "oldest", 1)
	r.expectDrained("newest")
	r.expectDrained("oldest", 1)
}

func TestAProducerWithGapsKeepsItsLatestSequences(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	producer := r.identified("p")
	for index := range 3000 {
		r.sendInSequence(producer, "passing", 1+2*index)
	}
	r.restart()
	if used := r.Memory.Used(budget.Keys); used > 64<<10 {
		t.Fatalf("one producer takes %d bytes", used)
	}
	r.sendInSequence(r.identified("p"), "q", 4001, 5998, 5999)
	r.expectDrained("q", 5998)
}

func TestAuditedProducersAreCharged(t *testing.T) {
	r := &rig{TB: t, rules: policy.Default(), now: startTime}
	// The simulated disk's files would count as the heap.
	r.adjustStore = func(options *store.Options) {
		options.FS, options.Directory, options.SegmentSize = nil, t.TempDir(), 4<<20
	}
	r.boot()
	defer func() { r.must(r.store.Close()) }()
	producer := r.identified("p")
	budgettest.Compare(t, r.Memory, budget.Keys, func() {
		for index := range 15_000 {
			producer.Identify(broker.IdentifyProducer("ann", strconv.Itoa(index)))
			r.sendInSequence(producer, "q", 1)
			if index%500 == 499 {
				r.settle()
			}
		}
	})
}

func TestARepeatedSequenceIsStoredOnceAtEachPartOfAComposite(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	for range 2 {
		r.sendInSequence(r.identified("p"), "a,b", 1)
		r.settle()
		r.crash()
	}
	r.expectDrained("a", 1)
	r.expectDrained("b", 1)
}
