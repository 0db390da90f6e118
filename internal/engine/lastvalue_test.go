package engine_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func byColor() policy.Policy {
	rules := policy.Default()
	rules.LastValueKey = "color"
	return rules
}

func (f *floor) dueIn(delay time.Duration) func(*engine.Send) {
	return func(send *engine.Send) { send.Due = f.now + delay.Milliseconds() }
}

func TestOnlyTheLastOfAKeyWaits(t *testing.T) {
	f := newFloor(t, byColor())
	f.send("red", nil, 1)
	f.send("blue", nil, 2)
	f.send("red", nil, 3)
	f.send("red", func(send *engine.Send) { send.Durable = false }, 4)
	f.expectRemoved(queue.Replaced, 2)
	f.expectLeft("q", 2, 4)
}

func TestMessagesWithoutTheKeyAllWait(t *testing.T) {
	rules := policy.Default()
	rules.LastValueKey = "absent"
	f := newFloor(t, rules)
	f.send("red", nil, 1, 2)
	f.expectLeft("q", 1, 2)
}

func TestAMessageInFlightIsReplacedOnlyIfItReturnsToANewerOne(t *testing.T) {
	f := newFloor(t, byColor())
	k := f.taker(2, "", ranked(0))
	f.send("red", nil, 1, 2, 3)
	k.expect(1, 2)
	f.expectRemoved(queue.Replaced, 0)
	k.say(engine.Settlement{Outcome: queue.Fail}, 1)
	f.expectRemoved(queue.Replaced, 1)

	f.expectLeft("q", 3)
	k.say(engine.Settlement{Outcome: queue.Release}, 2)
	f.expectCause(queue.NoCredit)
	f.send("red", nil, 4)
	f.expectLeft("q", 4)
}

func TestATransactionReplacesAtItsCommit(t *testing.T) {
	f := newFloor(t, byColor())
	client := f.connect("transacted")
	f.sender = f.producer(client, "q")
	kept, undone := f.Begin(client, 0), f.Begin(client, 1)
	f.send("red", func(send *engine.Send) { send.Transaction = kept }, 1, 2)
	f.send("blue", nil, 3)
	f.send("blue", func(send *engine.Send) { send.Transaction = undone }, 4)
	f.send("red", nil, 5)
	f.expectRemoved(queue.Replaced, 0)
	f.Rollback(undone, nil, 0)
	f.Commit(kept, client, 0)
	f.run()
	f.expectLeft("q", 3, 2)
}

func TestAScheduledMessageBecomesTheValueAtItsTime(t *testing.T) {
	f := newFloor(t, byColor())
	f.send("red", f.dueIn(time.Minute), 1)
	f.send("red", f.dueIn(time.Hour), 2)
	f.send("red", nil, 3)
	f.expectRemoved(queue.Replaced, 0)
	f.restart()
	f.advance(time.Minute.Milliseconds())
	f.run()
	k := f.taker(1, "", ranked(0))
	k.expect(1)

	// After a crash it is due a second time, and still older than what was sent since.
	f.advance(1)
	f.send("red", nil, 4)
	f.restart()
	f.expectLeft("q", 4)
	f.advance(time.Hour.Milliseconds())
	f.expectLeft("q", 2)
}

func TestAHeldHeadIsReplacedOnlyOnceItIsRetried(t *testing.T) {
	rules := byColor()
	rules.OrderingGroup, rules.HoldPoison = "all", true
	f := newFloor(t, rules)
	k := f.taker(100, "", ranked(0))
	f.send("red", nil, 1)
	k.say(engine.Settlement{Outcome: queue.Reject}, 1)
	f.send("blue", nil, 2)
	f.send("red", nil, 3)
	f.send("blue", nil, 4)
	k.expect(1)
	f.expectCause(queue.GroupHeld)
	f.allow(f.Resume("q", "all", false))
	k.expect(3)
	k.accept(3)
	k.expect(4)
}

func TestDeadLettersReplaceNothing(t *testing.T) {
	rules := byColor()
	rules.DeadLetterQueue = "letters"
	f := newFloor(t, rules)
	k := f.taker(100, "", ranked(0))
	f.send("red", nil, 1, 2)
	k.say(engine.Settlement{Outcome: queue.Reject}, 1, 2)
	f.restart()
	f.expectLeft("letters", 1, 2)
}

func TestAFullQueueTakesAReplacementAndNoNewKey(t *testing.T) {
	rules := byColor()
	rules.MaxMessages, rules.OnFull = 1, policy.Reject
	f := newFloor(t, rules)
	f.send("red", nil, 1, 2, 3)
	f.Send(f.sender, f.numbered(4, "blue", 1))
	if len(only(f.settle(), engine.Refused)) != 1 {
		t.Error("a new key was not refused")
	}
	f.expectLeft("q", 3)
}

func TestEachSubscriptionGoesByItsOwnKey(t *testing.T) {
	f := newFloor(t, policy.Default())
	settings := f.settings()
	settings.Policy = func(name string) policy.Policy {
		rules := policy.Default()
		rules.LastValueKey = map[string]string{"t.a": "color", "t.*": "JMSPriority"}[name]
		return rules
	}
	f.Configure(settings)
	for _, name := range []string{"t.a::g", "t.*::g", "t.#::g"} {
		f.allow(f.DeclareGroup(f.address(name), nil))
	}
	f.sender = f.producer(f.connect("a"), "topic://t.a")
	f.send("red", nil, 1, 2)
	f.send("blue", nil, 3)
	f.sender = f.producer(f.connect("b"), "topic://t.b")
	f.send("red", nil, 4)
	f.restart()
	f.expectLeft("t.a::g", 2, 3)
	f.expectLeft("t.*::g", 3, 4)
	f.expectLeft("t.#::g", 1, 2, 3, 4)
}

func TestKeysOutliveCheckpointsAndACrashBeforeTheRemoval(t *testing.T) {
	const keys = 3000
	f := newFloor(t, byColor())
	var want []int
	for number := range 2 * keys {
		f.Send(f.sender, f.numbered(number, strconv.Itoa(number%keys), 1))
		if number == keys-1 {
			f.run()
			f.tidy()
			f.restart()
		}
		if number >= keys {
			want = append(want, number)
		}
	}
	// The sends are stored, and no Step follows.
	f.flush()
	f.restart()
	f.expectLeft("q", want...)
}

func wanting(options broker.QueueOptions) broker.Address {
	return broker.Address{Kind: broker.Queue, Name: "q", Wants: &options}
}

func TestAQueueKeepsWhatAnAddressAskedFor(t *testing.T) {
	f := newFloor(t, policy.Default())
	_, refusal := f.OpenProducer(f.connect("p"), nil, wanting(broker.QueueOptions{LastValueKey: "color"}))
	f.allow(refusal)
	client := f.connect("c")
	_, refusal = f.OpenConsumer(client, engine.ConsumerOptions{Address: wanting(broker.QueueOptions{Exclusive: true})})
	f.allow(refusal)
	f.run()
	for round := range 2 {
		f.restart()
		f.send("red", nil, 1, 2)
		first, second := f.taker(100, "", ranked(0)), f.taker(100, "", ranked(0))
		f.send("red", nil, 3, 4)
		first.expect(2, 3, 4)
		second.expect()
		first.accept(2, 3, 4)
		if round == 0 {
			// Enough for a checkpoint.
			f.Send(f.producer(first.client, "other"), f.numbered(5, "red", 200<<10))
			f.run()
			f.expectLeft("other", 5)
			f.tidy()
		}
	}
}

func TestAnAddressCannotChangeAQueueThatOthersUse(t *testing.T) {
	lastValue := wanting(broker.QueueOptions{LastValueKey: "color"})
	refused := func(f *floor, client *engine.Client, address broker.Address, reason string) {
		t.Helper()
		_, sending := f.OpenProducer(client, nil, address)
		_, receiving := f.OpenConsumer(client, engine.ConsumerOptions{Address: address})
		for _, refusal := range []*broker.Error{sending, receiving} {
			if refusal == nil || !strings.Contains(refusal.Text, reason) {
				t.Errorf("the refusal is %v, want one with %q", refusal, reason)
			}
		}
	}
	f := newFloor(t, policy.Default())
	client := f.connect("c")
	guest, _ := f.Connect(engine.ClientOptions{ID: "guest", Sink: f, MayCreate: func(broker.Kind, string) bool { return false }})
	refused(f, guest, lastValue, "permission")
	refused(f, client, broker.Address{Kind: broker.Topic, Name: "t", Wants: lastValue.Wants}, "it is a topic")
	f.send("red", nil, 1, 2)
	refused(f, client, lastValue, `has messages: set last_value_key = "color" in its policy`)
	k := f.taker(100, "", ranked(0))
	k.expect(1, 2)
	k.accept(1, 2)
	refused(f, client, lastValue, "has consumers")
	refused(f, client, wanting(broker.QueueOptions{Exclusive: true}), "has consumers: set exclusive = true")

	f = newFloor(t, byColor())
	f.send("red", nil, 1)
	refused(f, f.connect("c"), wanting(broker.QueueOptions{LastValueKey: "size"}), `has the last-value key "color"`)
	_, refusal := f.OpenProducer(f.connect("p"), nil, lastValue)
	f.allow(refusal)
}

func TestLastValuesAreCountedAsTheHeapHasThem(t *testing.T) {
	r := newMeasuredRig(t, 1<<30)
	r.rules.LastValueKey = "number"
	r.Configure(r.settings())
	r.sendMany("warm", 2000, asItIs)
	r.settleAll("warm", 2000, queue.Accept)
	before := r.Memory.Used(budget.Indexes)
	budgettest.Compare(t, r.Memory, budget.Indexes, func() { r.sendMany("q", deepBacklog, asItIs) })
	r.sendMany("q", deepBacklog, asItIs)
	r.requireDepth("q", deepBacklog)
	r.settleAll("q", deepBacklog, queue.Accept)
	if left := r.Memory.Used(budget.Indexes) - before; left > 64<<10 {
		t.Errorf("the empty queue is charged %d bytes", left)
	}
}
