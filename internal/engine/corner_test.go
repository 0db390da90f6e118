package engine_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func only(events []engine.Event, kind engine.EventKind) (chosen []engine.Event) {
	for _, event := range events {
		if event.Kind == kind {
			chosen = append(chosen, event)
		}
	}
	return chosen
}

func TestAPresettledConsumerGetsWhatWasTakenForItBeforeItIsDetached(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	producer := r.producer(r.connect("p"), "q")
	for number := 1; number <= 6; number++ {
		send := r.numbered(number, "red", 1)
		if number == 6 {
			send.Ordering = []byte("x")
		}
		r.Send(producer, send)
	}
	r.settle()
	consumer, err := r.OpenConsumer(r.connect("c"), engine.ConsumerOptions{Link: "c", Address: r.address("q"), Presettled: true})
	r.allow(err)
	r.grant(consumer, 100)
	events := r.settle()
	delivered := only(events, engine.Delivered)
	if len(delivered) != 5 || events[len(events)-1].Kind != engine.Evicted {
		t.Fatalf("got %d deliveries and %d evictions, want five and then one", len(delivered), len(only(events, engine.Evicted)))
	}
	// Its link writes three, and then ends.
	for _, event := range delivered[:3] {
		r.Settle(consumer, event.Delivery.Position, engine.Settlement{})
	}
	r.allow(r.CloseConsumer(consumer, false))
	if left := r.drain("q"); !slices.Equal(left, []int{4, 5, 6}) {
		t.Errorf("the queue has %v", left)
	}
}

func TestDuplicateKeysNeverStopAnEmptyBroker(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(256 << 10)
	producer := r.producer(r.connect("p"), "q")
	for number := 0; number < 10000; number += 100 {
		for index := number; index < number+100; index++ {
			send := r.numbered(index, "red", 1)
			send.DuplicateKey = fmt.Append(nil, index)
			r.Send(producer, send)
		}
		r.settle()
		r.drain("q")
		r.settle()
	}
	r.tidy()
	r.crash()
	r.setCapacity(256 << 10)
	r.settle()
	status, _ := r.Status(broker.Queue, "q")
	r.Send(r.producer(r.connect("p"), "q"), r.numbered(1, "red", 1))
	if refused := only(r.settle(), engine.Refused); len(refused) > 0 {
		t.Errorf("after restart, ready=%d: %v %+v", status.Queue.Ready, refused[0].Err, r.Totals())
	}
}

func TestGroupBindingsNeverStopAnEmptyBroker(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(256 << 10)
	producer := r.producer(r.connect("p"), "q")
	consumer := r.consumer(r.connect("c"), "c", "q", "")
	r.grant(consumer, 1<<30)
	for number := 0; number < 3000; number++ {
		send := r.numbered(number, "red", 1)
		send.Group, send.Durable = fmt.Append(nil, number), false
		r.Send(producer, send)
		for _, event := range only(r.settle(), engine.Delivered) {
			event.Body.Release()
			r.Settle(consumer, event.Delivery.Position, engine.Settlement{})
		}
		r.settle()
	}
	status, _ := r.Status(broker.Queue, "q")
	if r.Totals().Refusal != nil {
		t.Errorf("%+v %+v", status.Queue, r.Totals())
	}
}

func TestATransactionThatFillsAQueueDoesNotWaitBehindOtherSenders(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages = 3
	r := newRig(t, 1, rules)
	client := r.connect("a")
	producer, other := r.producer(client, "q"), r.producer(r.connect("b"), "q")
	r.grant(r.consumer(r.connect("c"), "c", "q", ""), 100)
	transaction := r.Begin(client, 1)
	send := func(number int) {
		send := r.numbered(number, "red", 1)
		send.Transaction = transaction
		r.Send(producer, send)
	}
	send(1)
	send(2)
	send(3)
	r.Send(other, r.numbered(9, "red", 1))
	send(4)
	r.settle()
	r.Commit(transaction, "tx", 77)
	r.advance(3600_000)
	if events := r.settle(); len(events) == 0 {
		status, _ := r.Status(broker.Queue, "q")
		t.Errorf("commit unanswered; blocked=%d %+v", status.BlockedSends, status.Queue)
	}
}

func TestATransactionCanReplaceWhatItTakesFromAFullQueue(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages = 3
	r := newRig(t, 1, rules)
	client := r.connect("a")
	producer := r.producer(client, "q")
	for number := range 3 {
		r.Send(producer, r.numbered(number, "red", 1))
	}
	consumer := r.consumer(client, "c", "q", "")
	r.grant(consumer, 100)
	deliveries := only(r.settle(), engine.Delivered)
	transaction := r.Begin(client, 0)
	r.Settle(consumer, deliveries[0].Delivery.Position, engine.Settlement{Transaction: transaction})
	send := r.numbered(4, "red", 1)
	send.Transaction = transaction
	r.Send(producer, send)
	r.Commit(transaction, "tx", 77)
	r.advance(3600_000)
	if len(r.settle()) == 0 {
		t.Errorf("commit unanswered")
	}
}

func TestASlowSuspectIsNotBlamedForAnotherOnItsConnection(t *testing.T) {
	rules := policy.Default()
	rules.MaxDeliveries = 3
	r := newRig(t, 1, rules)
	producer := r.producer(r.connect("p"), "q")
	// 1 is good and takes two seconds; 2 kills the process.
	r.Send(producer, r.numbered(1, "red", 1))
	r.Send(producer, r.numbered(2, "red", 1))
	r.settle()
	for range 6 {
		client := r.connect("c")
		consumers := []*engine.Consumer{r.consumer(client, 0, "q", ""), r.consumer(client, 1, "q", "")}
		r.grant(consumers[0], 1000)
		r.grant(consumers[1], 1000)
		dead := false
		for step := 0; step < 15 && !dead; step++ {
			for _, event := range only(r.settle(), engine.Delivered) {
				number := r.numberOf(&event)
				dead = dead || number == 2
			}
			r.advance(100)
		}
		if !dead {
			r.Disconnect(client, engine.Orderly)
			break
		}
		r.Disconnect(client, engine.Lost)
		r.settle()
	}
	r.settle()
	if letters := r.drain("DLQ"); slices.Contains(letters, 1) {
		t.Errorf("dead letters %v", letters)
	}
}

func TestAConsumerGoesOnOnceTheSuspectThatItAwaitsIsPurged(t *testing.T) {
	rules := policy.Default()
	rules.MaxDeliveries = 2
	r := newRig(t, 1, rules)
	r.sendHeaded("q", head{}, 1, 2)
	lost := r.connect("lost")
	r.receive(lost, "q", 2)
	r.Disconnect(lost, engine.Lost)
	r.sendHeaded("q", head{priority: 9}, 3)
	r.grant(r.consumer(r.connect("c"), nil, "q", ""), 10)
	if got := r.deliveredNumbers(); !slices.Equal(got, []int{3}) {
		t.Fatalf("before the suspects the consumer got %v", got)
	}

	suspects := r.surveyOf("q")
	r.sendHeaded("q", head{}, 4)
	r.allow(r.PurgePlanned("q", &suspects.Plan, r.connect("operator")))
	r.step()
	status, _ := r.Status(broker.Queue, "q")
	if status.Queue.InFlight != 2 {
		t.Errorf("before the removal is stored, %d messages are in flight", status.Queue.InFlight)
	}
}

func TestAnUndeliverableMessageGoesToWhoeverGetsCredit(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.Send(r.producer(r.connect("p"), "q"), r.numbered(1, "red", 1))
	barring, _, third := r.consumer(r.connect("1"), 1, "q", ""), r.consumer(r.connect("2"), 2, "q", ""), r.consumer(r.connect("3"), 3, "q", "")
	r.grant(barring, 1)
	deliveries := only(r.settle(), engine.Delivered)
	r.Settle(barring, deliveries[0].Delivery.Position, engine.Settlement{Outcome: queue.Fail, Bar: true})
	r.settle()
	r.grant(third, 10)
	if len(only(r.settle(), engine.Delivered)) == 0 {
		t.Error("the third consumer has credit and gets nothing")
	}
}

func TestTurningExclusiveOnMovesTheStandbysGroups(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	producer := r.producer(r.connect("p"), "q")
	consumers := []*engine.Consumer{r.consumer(r.connect("1"), 0, "q", ""), r.consumer(r.connect("2"), 1, "q", "")}
	r.grant(consumers[0], 100)
	r.grant(consumers[1], 100)
	round := func() (number int) {
		for _, group := range []string{"a", "b"} {
			send := r.numbered(1, "red", 1)
			send.Group = []byte(group)
			r.Send(producer, send)
		}
		for _, event := range only(r.settle(), engine.Delivered) {
			number++
			r.Settle(consumers[event.Link.(int)], event.Delivery.Position, engine.Settlement{})
		}
		r.settle()
		return
	}
	round()
	r.rules.Exclusive = true
	r.Configure(r.settings())
	if number := round(); number != 2 {
		t.Errorf("%d of 2 delivered", number)
	}
}

func TestASendThatFindsNoDestinationFencesItsOrderingGroup(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("p")
	producer, _ := r.OpenProducer(client, client, broker.Address{})
	send := func(number int) {
		send := r.numbered(number, "red", 1)
		send.To, send.Ordering = r.address("q"), []byte("x")
		r.Send(producer, send)
	}
	r.setCapacity(0)
	send(1)
	r.setCapacity(1 << 30)
	send(2)
	refused := len(only(r.settle(), engine.Refused))
	if got := r.drain("q"); len(got) > 0 {
		t.Errorf("refused %d, queue has %v", refused, got)
	}
}

func TestReleasesThatLookLikeACloseDoNotSpin(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("p")
	producer, consumer := r.producer(client, "q"), r.consumer(client, 0, "q", "")
	r.Send(producer, r.numbered(1, "red", 1))
	r.Send(producer, r.numbered(2, "red", 1))
	r.grant(consumer, 2)
	position := only(r.settle(), engine.Delivered)[1].Delivery.Position
	for number := range uint64(500) {
		r.Settle(consumer, position, engine.Settlement{Outcome: queue.Release})
		r.grant(consumer, 3+number)
		if len(only(r.settle(), engine.Delivered)) == 0 {
			return
		}
	}
	t.Error("500 releases, none counted")
}
