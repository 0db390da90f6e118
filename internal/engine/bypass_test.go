package engine_test

import (
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func (r *rig) volatile(number int) *engine.Send {
	send := r.numbered(number, "", 10)
	send.Durable = false
	return send
}

// numbersIn returns the numbers of the messages that were delivered.
func (r *rig) numbersIn(events []engine.Event) (numbers []int) {
	for _, event := range only(events, engine.Delivered) {
		numbers = append(numbers, r.numberOf(&event))
	}
	return numbers
}

func TestANonPersistentMessageNeedsNoFlushOfOtherDestinations(t *testing.T) {
	for _, address := range []string{"queue://fast", "topic://fast"} {
		t.Run(address, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			client := r.connect("c")
			slow, fast := r.producer(client, "slow"), r.producer(client, address)
			consumer := r.consumer(client, "consumer", address, "")
			r.grant(consumer, 10)
			r.settle()

			r.Send(slow, r.numbered(100, "", 10))
			// The next of an ordering group comes only once the one before it has been removed.
			for number := 1; number <= 3; number++ {
				send := r.volatile(number)
				send.Ordering = []byte("group")
				r.Send(fast, send)
			}
			r.step()
			if confirmed := only(r.events, engine.Confirmed); len(confirmed) != 1 || confirmed[0].Token != 1 || confirmed[0].Count != 3 {
				t.Fatalf("without a flush, these were confirmed: %+v", confirmed)
			}
			for number := 1; number <= 3; number++ {
				delivered := only(r.take(), engine.Delivered)
				if got := r.numbersIn(delivered); !slices.Equal(got, []int{number}) {
					t.Fatalf("got %v, want %d", got, number)
				}
				r.Settle(consumer, delivered[0].Delivery.Position, engine.Settlement{})
				r.step()
			}
		})
	}
}

func TestANonPersistentMessageThatNobodyTakesNeedsNoFlush(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	slow, unheard := r.producer(client, "slow"), r.producer(client, "topic://unheard")
	r.settle()
	r.Send(slow, r.numbered(100, "", 10))
	r.Send(unheard, r.volatile(1))
	r.step()
	if confirmed := only(r.take(), engine.Confirmed); len(confirmed) != 1 || confirmed[0].Token != 1 {
		t.Errorf("without a flush, these were confirmed: %+v", confirmed)
	}
}

func TestANonPersistentMessageKeepsItsPlaceInItsOwnQueue(t *testing.T) {
	for name, sendFirst := range map[string]func(*rig, *engine.Client){
		"a persistent send": func(r *rig, client *engine.Client) { r.Send(r.producer(client, "DLQ"), r.numbered(1, "", 10)) },
		"a commit":          func(r *rig, client *engine.Client) { r.Commit(r.stage(client, "DLQ", 1, nil), nil, 0) },
		"a dead letter": func(r *rig, client *engine.Client) {
			r.allow(r.sendNumbers("q", 1, 1, nil))
			consumer, positions := r.receive(client, "q", 1)
			r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Reject})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1, policy.Default())
			client := r.connect("c")
			producer := r.producer(client, "DLQ")
			sendFirst(r, client)
			r.Send(producer, r.volatile(2))
			r.Send(producer, r.volatile(3))
			r.expect("DLQ", 1, 3)
		})
	}
}

func TestAnOpenTransactionDelaysNoNonPersistentMessage(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	r.stage(client, "q", 2, nil)
	r.Send(r.producer(client, "slow"), r.numbered(100, "", 10))
	r.Send(r.producer(client, "q"), r.volatile(1))
	r.step()
	if ready := r.readyIn("q"); ready != 1 {
		t.Errorf("without a flush, the queue has %d messages", ready)
	}
}

func TestADeletionIsRefusedForAMessageThatAShownOneHadPassed(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	client := r.connect("c")
	r.consumer(client, nil, "topic://t::red", "color = 'red'")
	r.consumer(client, nil, "topic://t::blue", "color = 'blue'")
	producer := r.producer(client, "topic://t")
	r.settle()
	r.Send(producer, r.numbered(1, "red", 1))
	passing := r.numbered(2, "blue", 1)
	passing.Durable = false
	r.Send(producer, passing)
	shown, err := r.Contents(broker.Topic, "t")
	if err != nil || shown.Messages != 1 {
		t.Fatalf("%d messages were shown: %v", shown.Messages, err)
	}
	r.settle()
	if r.DeleteShown(broker.Topic, "t", shown) == nil {
		t.Error("the topic was deleted with a message that was not shown")
	}
}
