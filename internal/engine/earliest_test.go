package engine_test

import (
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func TestANewSubscriptionGetsTheRetainedMessagesAndThenTheLiveOnes(t *testing.T) {
	for _, address := range []string{"topic://t", "topic://#", "topic://t::new"} {
		r := newRewindRig(t).withShortTurns()
		r.sendHeaded("topic://t", head{}, numbersFrom(1, 20)...)
		r.offerHeaded("topic://t", head{}, 21, 22)
		r.subscribeFromEarliest(r.connect("late"), address)
		for number := 23; number <= 50; number++ {
			r.offerHeaded("topic://t", head{}, number)
			r.nudge()
		}
		if got := r.deliveredNumbers(); !slices.Equal(got, numbersFrom(1, 50)) {
			t.Errorf("%s got %v", address, got)
		}
		r.checkInEqualsOut()
	}
}

func TestStartingFromTheEarliestChangesNothingElse(t *testing.T) {
	r := newRewindRig(t)
	r.sendHeaded("topic://t", head{}, 1, 2)
	r.sendHeaded("queue://q", head{}, 3)
	r.finishFirst(rewoundGroup, 1)
	client := r.connect("late")
	for _, address := range []string{rewoundGroup, "queue://q", "topic://unused"} {
		r.subscribeFromEarliest(client, address)
	}
	if got := r.deliveredNumbers(); !slices.Equal(got, []int{2, 3}) {
		t.Errorf("the consumers got %v", got)
	}
}

func TestADrainWaitsForTheRetainedMessages(t *testing.T) {
	r := newRewindRig(t).withShortTurns()
	r.sendHeaded("topic://t", head{}, numbersFrom(1, 20)...)
	consumer := r.subscribeFromEarliest(r.connect("late"), "topic://t")
	r.Flow(consumer, queue.Grant{Messages: 1 << 30, Window: 1 << 60, Drain: true}, 1)
	events := r.settle()
	if drainedAt := slices.IndexFunc(events, func(each engine.Event) bool { return each.Kind == engine.Drained }); drainedAt != 20 {
		t.Errorf("the drain ended after %d events", drainedAt)
	}
}

func TestUnderDropOldestANewSubscriptionKeepsTheNewest(t *testing.T) {
	r := newRig(t, 1, retaining(4))
	r.rules.MaxMessages, r.rules.OnFull = 2, policy.DropOldest
	r.sendHeaded("topic://t", head{}, 1, 2, 3)
	r.Disconnect(r.subscribeLate("topic://t::new"), engine.Orderly)
	r.settle()
	r.expectDrained("topic://t::new", 2, 3)
}

func TestAGroupThatIsStoredGetsTheRetainedMessagesWhateverCrashes(t *testing.T) {
	for nudges := 1; nudges < 16; nudges++ {
		r := newRewindRig(t).withShortTurns()
		r.sendHeaded("topic://t", head{}, numbersFrom(1, 20)...)
		_, err := r.DeclareGroupFromEarliest(r.address("topic://t::new"), nil, r.connect("operator"))
		r.allow(err)
		r.allow(r.Refilter("t::new", r.compiled("number > 0")))
		r.offerHeaded("topic://t", head{}, 21)
		for range nudges {
			r.nudge()
		}
		r.crash()
		r.must(r.store.Close())
		r.boot()
		r.expectDrained("topic://t::new", numbersFrom(1, 21)...)
		r.crash()
		r.expectDrained("topic://t::new")
	}
}

func TestAGroupThatCannotTakeTheRetainedMessagesIsNotLeftWithoutThem(t *testing.T) {
	r := newRig(t, 1, retaining(4))
	r.sendHeaded("topic://t", head{}, 1, 2, 3)
	r.rules.MaxMessages, r.rules.OnFull = 2, policy.Reject
	r.restart()
	expectEviction := func() {
		t.Helper()
		events := r.settle()
		at := slices.IndexFunc(events, func(each engine.Event) bool { return each.Kind == engine.Evicted })
		if at < 0 {
			t.Fatalf("the consumer was told %+v", events)
		}
		r.expectWords(events[at].Err, "max_messages")
	}

	r.subscribeLate("topic://t::new")
	expectEviction()
	if _, err := r.Status(broker.Queue, "t::new"); err == nil {
		t.Error("the empty group is still there")
	}

	r.subscribeLate("topic://t::new")
	r.advance(10)
	r.offerHeaded("topic://t", head{}, 4)
	expectEviction()
	r.why("t::new", 0, queue.Rewinding)
	r.crash()
	r.consumer(r.connect("again"), nil, "topic://t::new", "")
	expectEviction()
	r.beginRewind("t::new", r.now).expectResult(0, 1)
	r.expectDrained("topic://t::new", 4)
}

func TestAMessageThatFallsDueBehindALargeCommitReachesANewSubscription(t *testing.T) {
	r := newRewindRig(t).withShortTurns()
	r.sendHeaded("topic://t", head{delay: 1000}, 1)
	r.declareFromEarliest("t::new", "")
	m := r.manager("")
	transaction := r.Begin(m.caller.Client, 0)
	m.stageHeaded(transaction, "topic://t", head{}, numbersFrom(2, 500)...)
	r.Commit(transaction, m, 0)
	r.advance(1000)
	r.Step()
	for range 10 {
		r.nudge()
	}
	r.settle()
	r.expectDrained("topic://t::new", numbersFrom(1, 500)...)
}
