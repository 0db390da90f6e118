package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

// fullRig has a queue "full" with the messages 1 and 2, which are all that any queue holds.
func fullRig(t *testing.T) *rig {
	rules := policy.Default()
	rules.MaxMessages = 2
	r := newRig(t, 1, rules)
	r.allow(r.sendNumbers("full", 1, 2, nil))
	return r
}

// push sends the numbers in [first, last], and waits for no answer. The transaction may be nil.
func (r *rig) push(producer *engine.Producer, transaction *engine.Transaction, first, last int) {
	for number := first; number <= last; number++ {
		send := r.numbered(number, "", 10)
		send.Transaction = transaction
		r.Send(producer, send)
	}
}

func (r *rig) workOf(action func()) uint64 {
	before := r.Work()
	action()
	return r.Work() - before
}

// longestStep settles, and returns the work of the longest Step.
func (r *rig) longestStep() (longest uint64) {
	for more := true; more; more = r.Busy() || r.flush() {
		longest = max(longest, r.workOf(r.Step))
	}
	return longest
}

func TestSendsThatStayBlockedCostAStepNothing(t *testing.T) {
	r := fullRig(t)
	client := r.connect("pusher")
	producer := r.producer(client, "full")
	r.push(producer, nil, 3, 1000)
	r.push(producer, r.Begin(client, 0), 1001, 1001)
	r.settle()
	if work := r.workOf(r.Step); work > 0 || r.Busy() || r.Urgent() {
		t.Errorf("a Step did %d units of work; busy: %v, urgent: %v", work, r.Busy(), r.Urgent())
	}
}

func TestAnAcknowledgementThatMakesRoomIsUrgent(t *testing.T) {
	r := fullRig(t)
	client := r.connect("pusher")
	r.push(r.producer(client, "full"), nil, 3, 3)
	consumer := r.consumer(client, nil, "full", "")
	r.grant(consumer, 1)
	delivered := r.settle()[0]
	delivered.Body.Release()
	r.Settle(consumer, delivered.Delivery.Position, engine.Settlement{})
	r.step()
	if !r.Urgent() {
		t.Error("the flush that lets a blocked send in may be put off")
	}
}

func TestLettingBlockedTransactionsInCostsInProportion(t *testing.T) {
	cost := func(count int) uint64 {
		r := fullRig(t)
		client := r.connect("pusher")
		producer := r.producer(client, "full")
		for number := 3; number <= count; number++ {
			transaction := r.Begin(client, 0)
			r.push(producer, transaction, number, number)
			r.Commit(transaction, "commit", 0)
		}
		return r.workOf(func() { r.expect("full", 1, count) })
	}
	if few, many := cost(50), cost(500); many > 15*few {
		t.Errorf("50 cost %d units of work, and 500 cost %d", few, many)
	}
}

func TestBlockedSendsAreAnsweredInSlices(t *testing.T) {
	const count = 5000
	type blocked struct {
		*rig
		client      *engine.Client
		producer    *engine.Producer
		transaction *engine.Transaction
	}
	for name, each := range map[string]struct {
		transacted, beforeBarrier bool
		end                       func(blocked)
	}{
		"a close":      {false, true, func(b blocked) { b.CloseProducer(b.producer) }},
		"a disconnect": {false, true, func(b blocked) { b.Disconnect(b.client, engine.Lost) }},
		"a rollback":   {true, true, func(b blocked) { b.Rollback(b.transaction, nil, 0) }},
		"a failure":    {true, true, func(b blocked) { b.transaction.Fail(broker.Refuse(broker.Invalid, "no")) }},
		"a deletion":   {false, false, func(b blocked) { b.allow(b.Delete(broker.Queue, "full")) }},
		"a new policy": {false, false, func(b blocked) { b.rules.OnFull = policy.Reject; b.Configure(b.settings()) }},
	} {
		t.Run(name, func(t *testing.T) {
			b := blocked{rig: fullRig(t)}
			b.client = b.connect("pusher")
			b.producer = b.rig.producer(b.client, "full")
			if each.transacted {
				b.transaction = b.Begin(b.client, 0)
			}
			b.push(b.producer, b.transaction, 1, count)
			command := b.workOf(func() { each.end(b) })
			b.Barrier(b.client, nil, 0)
			if longest := max(command, b.longestStep()); longest > 2*engine.TurnSize || longest < engine.TurnSize/8 {
				t.Errorf("the longest turn did %d units of work", longest)
			}
			events := b.take()
			if refused := len(refusals(events)); refused != count {
				t.Errorf("%d sends were refused", refused)
			}
			if each.beforeBarrier && events[len(events)-1].Kind != engine.Stored {
				t.Error("a barrier passed the refusals")
			}
			if left := b.Memory.Used(budget.Blocked); left != 0 {
				t.Errorf("%d bytes are still charged", left)
			}
		})
	}
}

func TestClosingAProducerCostsNothingForOthersBlockedSends(t *testing.T) {
	r := fullRig(t)
	client := r.connect("pusher")
	r.push(r.producer(client, "full"), nil, 3, 1000)
	closing := r.producer(client, "full")
	r.push(closing, nil, 1001, 1001)
	if work := r.workOf(func() { r.CloseProducer(closing) }); work == 0 || work > 20 {
		t.Errorf("it did %d units of work", work)
	}
	r.expect("full", 1, 1000)
}

func TestASendDoesNotPassThoseThatADeletionIsRefusing(t *testing.T) {
	r := fullRig(t)
	producer := r.producer(r.connect("pusher"), "full")
	r.push(producer, nil, 3, 2000)
	ordered := func(number int) {
		send := r.numbered(number, "", 10)
		send.Ordering = []byte("group")
		r.Send(producer, send)
	}
	ordered(2001)
	r.allow(r.Delete(broker.Queue, "full"))
	ordered(2002)
	refused := refusals(r.settle())
	if last := refused[len(refused)-1]; !strings.Contains(last, "an earlier message of the ordering group") {
		t.Errorf("the last refusal is %q", last)
	}
}

func TestATransactionThatMakesRoomPassesTheSendsThatWaitForIt(t *testing.T) {
	r := fullRig(t)
	client := r.connect("worker")
	producer, transaction := r.producer(client, "full"), r.Begin(client, 0)
	r.push(producer, nil, 4, 4)
	r.push(producer, transaction, 3, 3)
	consumer := r.consumer(client, nil, "full", "")
	r.grant(consumer, 1)
	delivered := r.settle()[0]
	delivered.Body.Release()
	r.Settle(consumer, delivered.Delivery.Position, engine.Settlement{Transaction: transaction})
	r.Commit(transaction, "commit", 0)
	r.expect("full", 2, 4)
}

func TestARollbackOrADeletedSubscriptionMakesRoom(t *testing.T) {
	r := fullRig(t)
	client := r.connect("pusher")
	producer, transaction := r.producer(client, "staged"), r.Begin(client, 0)
	r.push(producer, transaction, 8, 9)
	r.push(producer, nil, 1, 1)
	r.settle()
	r.Rollback(transaction, nil, 0)
	r.expect("staged", 1, 1)

	r.expect("news::slow", 1, 0)
	r.push(r.producer(client, "topic://news"), nil, 1, 3)
	r.expect("news::quick", 1, 0)
	r.allow(r.Delete(broker.Queue, "news::slow"))
	r.expect("news::quick", 3, 3)
}

func TestOneClientsBlockedSendsDoNotGetAnothersRefused(t *testing.T) {
	r := fullRig(t)
	r.Memory.Capacity = 400_000
	r.Memory.Reserve = 0
	r.push(r.producer(r.connect("greedy"), "full"), nil, 3, 1000)
	if len(refusals(r.settle())) == 0 {
		t.Fatal("the first client has not used up its share")
	}
	r.push(r.producer(r.connect("modest"), "full"), nil, 1, 5)
	if refused := refusals(r.settle()); len(refused) > 0 {
		t.Errorf("the other client was told %q", refused)
	}
}

func TestBlockedSendsAndFencesAreCounted(t *testing.T) {
	for name, grow := range map[string]func(*rig, *engine.Client, *engine.Producer){
		"one line": func(r *rig, _ *engine.Client, producer *engine.Producer) { r.push(producer, nil, 1, 5000) },
		"many lines": func(r *rig, client *engine.Client, producer *engine.Producer) {
			for range 2000 {
				r.push(producer, r.Begin(client, 0), 1, 1)
			}
		},
		"fences": func(r *rig, client *engine.Client, _ *engine.Producer) {
			for range 8 {
				producer := r.producer(client, "full")
				r.Cleanup(func() { r.CloseProducer(producer) })
				for group := range 1000 {
					r.Send(producer, &engine.Send{Ordering: fmt.Append(nil, group), Fault: broker.Refuse(broker.Invalid, "the message %d is bad", group)})
					r.settle()
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := fullRig(t)
			client := r.connect("pusher")
			producer := r.producer(client, "full")
			budgettest.Compare(t, r.Memory, budget.Blocked, func() { grow(r, client, producer) })
			r.Disconnect(client, engine.Lost)
			r.settle()
			if left := r.Memory.Used(budget.Blocked); left != 0 {
				t.Errorf("%d bytes are still charged", left)
			}
		})
	}
}
