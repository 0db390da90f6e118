package engine_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

const rewoundGroup = "topic://t::g"

// eachRestart runs a test with no restart at the point that it marks, with a crash, and with a checkpoint.
func eachRestart(t *testing.T, test func(t *testing.T, restart func(*rig))) {
	for name, restart := range map[string]func(*rig){"live": func(*rig) {}, "replayed": (*rig).crash, "checkpointed": (*rig).restart} {
		t.Run(name, func(t *testing.T) { test(t, restart) })
	}
}

func TestARewindReplaysWhatTheFilterMatchesAndCopiesNothingThatWaits(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t)
		r.declareGroup("t::other", "")
		r.allow(r.Refilter("t::g", r.compiled("color <> 'green'")))
		for number, color := range []string{"red", "green", "blue", "red", "green", "blue", "red"} {
			r.sendHeaded("topic://t", head{color: color}, number+1)
		}
		r.sendHeaded(rewoundGroup, head{color: "red"}, 8)
		r.finishFirst(rewoundGroup, 3)
		r.finishFirst("topic://t::other", 5)
		r.allow(r.Refilter("t::g", r.compiled("color <> 'blue'")))

		r.beginRewind("t::g", 0).expectResult(4, 2)
		restart(r)
		r.beginRewind("t::g", 0).expectResult(0, 6)
		r.finishFirst(rewoundGroup, 1)
		r.beginRewind("t::g", 0).expectResult(1, 5)
		restart(r)
		r.expectDrained(rewoundGroup, 1, 2, 4, 5, 6, 7, 8)
		r.expectDrained("topic://t::other", 6, 7)
	})
}

func TestARewindToATimeLeavesWhatIsOlder(t *testing.T) {
	r := newRewindRig(t)
	r.sendHeaded("topic://t", head{}, 1, 2)
	r.advance(10)
	r.sendHeaded("topic://t", head{}, 3, 4, 5)
	r.finishFirst(rewoundGroup, 4)

	var survey engine.RewindSurvey
	more, err := r.SurveyRewind("t::g", r.now, &survey)
	r.allow(err)
	if more || survey.Retained != 3 || survey.Oldest != startTime {
		t.Fatalf("the plan is %+v", survey.RewindPlan)
	}
	r.beginRewind("t::g", r.now+1).expectResult(0, 0)
	r.beginRewind("t::g", r.now).expectResult(2, 1)
	r.expectDrained(rewoundGroup, 3, 4, 5)

	r.crash()
	_, err = r.Rewind("t::g", 0, &survey.RewindPlan, nil)
	r.refusedAsStale(err, "restarted")
}

func TestAReplayKeepsPrioritiesGroupsAndExpiry(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t)
		r.sendHeaded("topic://t", head{ordering: "o", priority: 1}, 1)
		r.sendHeaded("topic://t", head{ordering: "o", priority: 9}, 2)
		r.sendHeaded("topic://t", head{group: "m", priority: 5}, 3)
		r.sendHeaded("topic://t", head{priority: 7, life: 1000}, 4)
		r.sendHeaded("topic://t", head{priority: 8, life: 5000}, 5)
		r.expectDrained(rewoundGroup, 5, 4, 3, 1, 2)
		r.advance(2000)
		r.beginRewind("t::g", 0).expectResult(4, 0)
		restart(r)
		if all := r.choose("t::g"); string(all[2].Group) != "m" || all[3].Expires != startTime+5000 {
			t.Fatalf("the replayed messages are %+v", all)
		}
		r.expectDrained(rewoundGroup, 5, 3, 1, 2)
	})
}

func TestAReplayFollowsThePolicysOrderingGroupAndLastValueKey(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t, func(rules *policy.Policy) { rules.OrderingGroup, rules.LastValueKey = "all", "color" })
		for number, color := range []string{"red", "blue", "red"} {
			r.sendHeaded("topic://t", head{color: color, priority: uint8(number)}, number+1)
			r.expectDrained(rewoundGroup, number+1)
		}
		r.sendHeaded("topic://t", head{color: "blue", priority: 9}, 4)
		r.beginRewind("t::g", 0).expectResult(3, 1)
		restart(r)
		r.expectDrained(rewoundGroup, 3, 4)
	})
}

func TestAMessageThatWaitsKeepsItsAttemptsAndItsDelay(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t, func(rules *policy.Policy) { rules.RetryDelay = time.Minute })
		r.sendHeaded("topic://t", head{}, 1, 2, 3)
		r.finishFirst(rewoundGroup, 1)
		client := r.connect("failing")
		consumer, positions := r.receive(client, rewoundGroup, 1)
		r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Fail})
		r.Disconnect(client, engine.Orderly)
		r.beginRewind("t::g", 0).expectResult(1, 2)
		restart(r)
		if attempts := r.choose("t::g")[1].Attempts; attempts.Failures != 1 {
			t.Fatalf("the failed message has the attempts %+v", attempts)
		}
		r.expectDrained(rewoundGroup, 1, 3)
		r.advance(60_000)
		r.expectDrained(rewoundGroup, 2)
	})
}

func TestAHeldMessageHoldsItsGroupOnceTheReplayReachesIt(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t, func(rules *policy.Policy) { rules.MaxDeliveries, rules.HoldPoison = 1, true })
		r.sendHeaded("topic://t", head{ordering: "o"}, 1, 2, 3)
		r.finishFirst(rewoundGroup, 1)
		client := r.connect("failing")
		consumer, positions := r.receive(client, rewoundGroup, 1)
		r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Fail})
		r.Disconnect(client, engine.Orderly)
		r.beginRewind("t::g", 0).expectResult(1, 2)
		restart(r)
		held := r.choose("t::g")[1].Position
		r.why("t::g", held, queue.Predecessor)
		r.expectDrained(rewoundGroup, 1)
		r.why("t::g", held, queue.GroupHeld)
		r.allow(r.Resume("t::g", "o", false))
		r.expectDrained(rewoundGroup, 2, 3)
	})
}

func TestADelayedMessageIsReplayedOnceAndNeverEarly(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t)
		r.sendHeaded("topic://t", head{}, 1)
		r.sendHeaded("topic://t", head{delay: 1000, ordering: "o"}, 2)
		r.sendHeaded("topic://t", head{ordering: "o"}, 3)
		r.sendHeaded("topic://t", head{delay: 9000}, 4)
		r.finishFirst(rewoundGroup, 1)
		r.advance(1000)
		r.settle()
		restart(r)
		r.beginRewind("t::g", 0).expectResult(1, 3)
		r.expectDrained(rewoundGroup, 1, 2, 3)
		r.beginRewind("t::g", 0).expectResult(3, 1)
		r.expectDrained(rewoundGroup, 1, 2, 3)

		r.Disconnect(r.subscribeLate("topic://t::late"), engine.Orderly)
		r.settle()
		r.expectDrained("topic://t::late", 1, 2, 3)
		r.advance(8000)
		r.expectDrained("topic://t::late", 4)
		r.expectDrained(rewoundGroup, 4)
	})
}

func (r *rig) subscribeLate(address string) *engine.Client {
	client := r.connect("late")
	r.subscribeFromEarliest(client, address)
	return client
}

func TestAMessageThatBecomesDueDuringARewindComesOnce(t *testing.T) {
	for nudges := range 14 {
		r := newRewindRig(t).withShortTurns()
		r.sendHeaded("topic://t", head{}, numbersFrom(1, 9)...)
		r.sendHeaded("topic://t", head{delay: 1000}, numbersFrom(10, 20)...)
		r.Disconnect(r.subscribeLate("topic://t::late"), engine.Orderly)
		for range nudges {
			r.nudge()
		}
		r.advance(1000)
		r.settle()
		r.crash()
		r.expectDrained("topic://t::late", numbersFrom(1, 20)...)
	}
}

func TestWhatAConsumerHasIsReplayedInItsPlaceAndNeverDoubled(t *testing.T) {
	for name, end := range map[string]func(*rig, *engine.Client, *engine.Consumer, uint64){
		"acknowledged": func(r *rig, _ *engine.Client, consumer *engine.Consumer, position uint64) {
			r.Settle(consumer, position, engine.Settlement{})
		},
		"failed": func(r *rig, _ *engine.Client, consumer *engine.Consumer, position uint64) {
			r.Settle(consumer, position, engine.Settlement{Outcome: queue.Fail})
		},
		"committed": func(r *rig, client *engine.Client, consumer *engine.Consumer, position uint64) {
			transaction := r.Begin(client, 0)
			r.Settle(consumer, position, engine.Settlement{Transaction: transaction})
			r.Commit(transaction, nil, 0)
		},
		"lost":         func(r *rig, client *engine.Client, _ *engine.Consumer, _ uint64) { r.Disconnect(client, engine.Lost) },
		"crashed":      func(r *rig, _ *engine.Client, _ *engine.Consumer, _ uint64) { r.crash() },
		"checkpointed": func(r *rig, _ *engine.Client, _ *engine.Consumer, _ uint64) { r.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRewindRig(t)
			r.sendHeaded("topic://t", head{ordering: "o"}, 1, 2, 3)
			r.finishFirst(rewoundGroup, 1)
			client := r.connect("holder")
			consumer, positions := r.receive(client, rewoundGroup, 1)
			r.beginRewind("t::g", 0).expectResult(2, 1)
			r.beginRewind("t::g", 0).expectResult(0, 3)
			r.expectDrained(rewoundGroup)
			end(r, client, consumer, positions[0])
			r.settle()
			r.expectDrained(rewoundGroup, 1, 2, 3)
			r.requireDepth("t::g", 0)
			r.checkInEqualsOut()
		})
	}
}

func TestWhatAPreparedTransactionHasConsumedIsReplayedOnceWhateverIsDecided(t *testing.T) {
	for _, commit := range []bool{true, false} {
		eachRestart(t, func(t *testing.T, restart func(*rig)) {
			r := newRewindRig(t)
			r.sendHeaded("topic://t", head{group: "m"}, 1, 2, 3)
			m := r.manager("manager")
			m.consumeIn(m.join("x"), rewoundGroup, 2)
			m.command("prepare", "x", 0)
			m.leave()
			r.beginRewind("t::g", 0).expectResult(2, 1)
			restart(r)
			r.expectDrained(rewoundGroup)
			r.decide("x", commit)
			r.expectDrained(rewoundGroup, 1, 2, 3)
		})
	}
}

func TestARetriedDeadLetterIsNotCopied(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t)
		r.sendHeaded("topic://t", head{}, 1, 2, 3)
		r.finishFirst(rewoundGroup, 1)
		client := r.connect("rejecting")
		consumer, positions := r.receive(client, rewoundGroup, 1)
		r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Reject})
		r.Disconnect(client, engine.Orderly)
		r.settle()
		restart(r)
		_, err := r.Retry("DLQ", r.choose("DLQ"))
		r.allow(err)
		r.beginRewind("t::g", 0).expectResult(1, 2)
		r.expectDrained(rewoundGroup, 1, 2, 3)
	})
}

func TestAWildcardGetsItsTopicsInOneOrderAndACompositesMessageOnce(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t)
		r.declareGroup("a.*::g", "")
		r.declareGroup("a.y::g", "")
		for number, address := range []string{"topic://a.x", "topic://a.y", "topic://b.x", "topic://a.x,topic://a.y", "topic://a.x"} {
			r.sendHeaded(address, head{}, number+1)
		}
		client := r.connect("committer")
		send := r.headed(6, head{})
		send.Transaction = r.Begin(client, 0)
		r.Send(r.producer(client, "queue://q,topic://a.y,topic://a.x"), send)
		r.Commit(send.Transaction, nil, 0)
		r.finishFirst("topic://a.*::g", 1)
		r.finishFirst("topic://a.y::g", 1)
		restart(r)
		r.beginRewind("a.*::g", 0).expectResult(1, 4)
		r.beginRewind("a.y::g", 0).expectResult(1, 2)
		r.expectDrained("topic://a.*::g", 1, 2, 4, 5, 6)
		r.beginRewind("a.*::g", 0).expectResult(5, 0)
		r.expectDrained("topic://a.*::g", 1, 2, 4, 5, 6)
		r.expectDrained("topic://a.y::g", 2, 4, 6)
	})
}

func TestAVirtualTopicsQueueIsRewoundUnderItsOwnOrderingGroupAndSelectors(t *testing.T) {
	const name = "Consumer.a.VirtualTopic.t"
	r := newRewindRig(t)
	r.adjustEngine = func(options *engine.Options) {
		options.Policy = func(of string) policy.Policy {
			rules := retaining(4)
			if of == name {
				rules.OrderingGroup = "all"
			}
			return rules
		}
	}
	r.restart()
	r.allow(r.Declare(broker.Queue, name))
	r.declareGroup("VirtualTopic.t::g", "")
	for number := 1; number <= 3; number++ {
		r.sendHeaded("topic://VirtualTopic.t", head{color: "red", priority: uint8(number)}, number)
	}
	r.sendHeaded(name, head{color: "red"}, 4)
	r.finishFirst(name, 1)
	client := r.connect("selecting")
	consumer := r.consumer(client, nil, name, "color = 'red'")
	r.settle()

	r.beginRewind(name, 0).expectResult(1, 2)
	r.grant(consumer, 10)
	if got := r.deliveredNumbers(); !slices.Equal(got, []int{1}) {
		t.Errorf("the consumer with a selector got %v", got)
	}
	r.Disconnect(client, engine.Orderly)
	r.expectDrained(name, 1, 2, 3, 4)
	r.beginRewind("VirtualTopic.t::g", 0).expectResult(0, 3)
}

func TestARewindLeavesOutWhatNoLocalKeptOut(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t)
		client := r.connect("own")
		options := engine.ConsumerOptions{Address: r.address("topic://t"), NoLocal: true, Subscription: engine.SubscriptionOptions{Name: "s", Durable: true}}
		_, err := r.OpenConsumer(client, options)
		r.allow(err)
		r.Send(r.producer(client, "topic://t"), r.headed(1, head{}))
		r.Send(r.producer(client, "topic://t"), r.headed(2, head{delay: 5}))
		r.settle()
		r.advance(5)
		r.sendHeaded("topic://t", head{}, 3)
		restart(r)
		r.beginRewind("t::s|client:own", 0).expectResult(0, 1)
	})
}

func TestSendsGoOnDuringARewindAndComeAfterIt(t *testing.T) {
	eachRestart(t, func(t *testing.T, restart func(*rig)) {
		r := newRewindRig(t).withShortTurns()
		r.sendHeaded("topic://t", head{}, numbersFrom(1, 60)...)
		r.finishFirst(rewoundGroup, 30)
		pending, last := r.beginRewind("t::g", 0), 60
		if why, _ := r.Why("t::g", 0); why.Cause != queue.Rewinding {
			t.Errorf("the wait is explained as %+v", why)
		}
		r.expectWords(r.Purge("t::g", nil), "is being rewound")
		for pending.answered == 0 {
			last++
			r.offerHeaded("topic://t", head{}, last)
			r.nudge()
			r.Step()
			if confirmed, _ := countAnswers(t, r.take()); confirmed != 1 {
				t.Fatalf("send %d waits", last)
			}
		}
		pending.expectResult(30, 30)
		restart(r)
		r.finishFirst(rewoundGroup, 1)
		r.beginRewind("t::g", 0).expectResult(1, int64(last-1))
		r.expectDrained(rewoundGroup, numbersFrom(1, last)...)
	})
}

func TestACrashLeavesARewindWholeOrAbsent(t *testing.T) {
	for name, restart := range map[string]func(*rig){"replayed": (*rig).crash, "checkpointed": func(r *rig) {
		r.must(r.store.Close())
		r.boot()
	}} {
		outcomes := map[int]bool{}
		for nudges := 0; !outcomes[24]; nudges++ {
			r := newRewindRig(t).withShortTurns()
			r.sendHeaded("topic://t", head{}, numbersFrom(1, 24)...)
			r.finishFirst(rewoundGroup, 12)
			pending := r.beginRewind("t::g", 0)
			for range nudges {
				r.nudge()
			}
			restart(r)
			got := r.drain(rewoundGroup)
			if !slices.Equal(got, numbersFrom(1, 24)) && (pending.answered > 0 || !slices.Equal(got, numbersFrom(13, 24))) {
				t.Fatalf("%s after %d turns, the group has %v", name, nudges, got)
			}
			outcomes[len(got)] = true
			r.expectNoBodyLeft()
		}
		if !outcomes[12] {
			t.Errorf("%s: no rewind was absent", name)
		}
	}
}

// expectNoBodyLeft lets all that is retained grow too old.
func (r *rig) expectNoBodyLeft() {
	r.Helper()
	r.advance(2 * time.Hour.Milliseconds())
	r.settle()
	if bodies, staged := r.store.Usage().Bodies, r.Memory.Used(budget.Staged); bodies != 0 || staged != 0 {
		r.Fatalf("%d bodies and %d staged bytes are left", bodies, staged)
	}
}

func TestARewindIsRefusedWithNothingChanged(t *testing.T) {
	for words, hinder := range map[string]func(*rig){
		"max_messages": func(r *rig) {
			r.rules.MaxMessages = 150
			r.restart()
		},
		"limits.memory": func(r *rig) { r.setCapacity(r.Memory.Stored()*8/7 + 4000) },
	} {
		r := newRewindRig(t).withShortTurns()
		r.sendHeaded("topic://t", head{}, numbersFrom(1, 400)...)
		r.finishFirst(rewoundGroup, 398)
		hinder(r)
		r.beginRewind("t::g", 0).expectRefusal(words)
		if first := r.offsets(0).First; first != 0 {
			t.Errorf("%d retained messages of a partition have gone", first)
		}
		r.expectDrained(rewoundGroup, 399, 400)
		r.expectNoBodyLeft()
	}
}

func TestWhatCannotBeRewoundSaysWhy(t *testing.T) {
	r := newRewindRig(t)
	r.sendHeaded("queue://q", head{}, 1)
	for name, words := range map[string]string{"q": "only topics retain", "t::g": "set retain", "absent": "absent"} {
		_, err := r.Rewind(name, 0, nil, nil)
		r.expectWords(err, words)
	}
	r.sendHeaded("topic://t", head{}, 1)
	r.beginRewind("t::g", 0)
	_, err := r.Rewind("t::g", 0, nil, nil)
	r.expectWords(err, "is being rewound")
}

func TestADeletionEndsARewindAtAnyPoint(t *testing.T) {
	for nudges := range 20 {
		r := newRewindRig(t).withShortTurns()
		r.sendHeaded("topic://t", head{}, numbersFrom(1, 24)...)
		r.finishFirst(rewoundGroup, 12)
		pending := r.beginRewind("t::g", 0)
		for range nudges {
			r.nudge()
		}
		r.allow(r.Delete(broker.Topic, "t"))
		if _, err := pending.outcome(); err != nil {
			r.expectWords(err, "was deleted")
		}
		r.expectNoBodyLeft()
	}
}

func TestALogsBoundsDropNothingThatARewindHasYetToRead(t *testing.T) {
	r := newRewindRig(t, func(rules *policy.Policy) { rules.RetainMessages = 40 }).withShortTurns()
	r.sendHeaded("topic://t", head{}, numbersFrom(1, 40)...)
	r.finishFirst(rewoundGroup, 40)
	pending := r.beginRewind("t::g", 0)
	r.nudge()
	r.offerHeaded("topic://t", head{}, numbersFrom(41, 100)...)
	pending.expectResult(40, 0)
	r.expectDrained(rewoundGroup, numbersFrom(1, 100)...)
	r.beginRewind("t::g", 0).expectResult(40, 0)
}

func TestARewindIsRefusedIfWhatItHasYetToReadGivesWay(t *testing.T) {
	r := newRewindRig(t).withShortTurns()
	r.sendHeaded("topic://t", head{}, numbersFrom(1, 200)...)
	r.finishFirst(rewoundGroup, 199)
	pending := r.beginRewind("t::g", 0)
	for range 6 {
		r.nudge()
	}
	r.setCapacity(r.Memory.Stored())
	r.advance(1000)
	for range 100 {
		r.Step()
	}
	r.setCapacity(1 << 30)
	pending.expectRefusal("dropped some before they were read")
	r.expectDrained(rewoundGroup, 200)
	r.expectNoBodyLeft()
}

func TestADeepRewindTakesShortTurnsAndIsCharged(t *testing.T) {
	const count = 40_000
	r := newRig(t, 1, retaining(4)).onRealDisk()
	r.declareGroup("t::g", "")
	for first := 1; first <= count; first += 1000 {
		r.sendHeaded("topic://t", head{group: fmt.Sprint(first)}, numbersFrom(first, first+999)...)
	}
	r.finishFirst(rewoundGroup, count*3/4)
	budgettest.Compare(t, r.Memory, budget.Indexes, func() {
		before, peak := r.Memory.Stored(), int64(0)
		pending := r.beginRewind("t::g", 0)
		for pending.answered == 0 {
			if work := r.nudge(); work > 2*engine.TurnSize {
				t.Fatalf("one hold did %d units of work", work)
			}
			if !r.Applying() && pending.answered == 0 {
				peak = r.Memory.Stored()
			}
		}
		pending.expectResult(count*3/4, count/4)
		if after := r.Memory.Stored(); after > peak {
			t.Errorf("the rewind was charged %d bytes, and takes %d", peak-before, after-before)
		}
	})
	r.expectDrained(rewoundGroup, numbersFrom(1, count)...)
}
