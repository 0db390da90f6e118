package engine_test

import (
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func (r *rig) choose(name string) (chosen []engine.Chosen) {
	r.Helper()
	page, err := r.Inspect(name, 0, 1000)
	r.allow(err)
	for index := range page {
		page[index].Body.Release()
		chosen = append(chosen, page[index].Message)
	}
	return chosen
}

// receive opens a consumer, and returns it with the positions that it is given.
func (r *rig) receive(client *engine.Client, address string, credit uint64) (consumer *engine.Consumer, positions []uint64) {
	r.Helper()
	consumer = r.consumer(client, nil, address, "")
	r.grant(consumer, credit)
	for _, event := range r.settle() {
		if event.Kind == engine.Delivered {
			event.Body.Release()
			positions = append(positions, event.Delivery.Position)
		}
	}
	return consumer, positions
}

func TestEveryWaitHasItsName(t *testing.T) {
	rules := policy.Default()
	rules.RetryDelay, rules.MaxDeliveries, rules.HoldPoison = time.Second, 2, true
	r := newRig(t, 1, rules)
	client := r.connect("worker")

	r.allow(r.sendNumbers("plain", 1, 1, nil))
	r.why("plain", 0, queue.NoConsumer)
	r.grant(r.consumer(client, nil, "plain", "color = 'red'"), 10)
	r.why("plain", 0, queue.NoSelector)
	consumer, _ := r.receive(client, "plain", 0)
	r.why("plain", 0, queue.NoCredit)
	r.allow(r.Pause("plain", true))
	r.settle()
	r.grant(consumer, 1)
	r.why("plain", 0, queue.Paused)
	r.allow(r.Pause("plain", false))
	position := r.why("plain", 0, queue.InFlight).Message
	transaction := r.Begin(client, 0)
	r.Settle(consumer, position, engine.Settlement{Transaction: transaction})
	r.why("plain", 0, queue.OpenTransaction)

	staged := r.numbered(1, "", 1)
	staged.Transaction = transaction
	r.Send(r.producer(client, "staged"), staged)
	r.why("staged", 0, queue.OpenTransaction)

	r.allow(r.sendNumbers("later", 1, 1, func(send *engine.Send) { send.Due = r.now + 500 }))
	if until := r.why("later", 0, queue.Scheduled).Until; until != r.now+500 {
		t.Errorf("scheduled until %d", until)
	}

	r.allow(r.sendNumbers("grouped", 1, 2, func(send *engine.Send) { send.Group = []byte("g") }))
	r.receive(client, "grouped", 1)
	r.receive(r.connect("idle"), "grouped", 10)
	if busy := r.why("grouped", 0, queue.OwnerBusy); busy.Group != "g" || busy.Consumer.ClientID != "worker" {
		t.Errorf("got %+v", busy)
	}

	r.allow(r.sendNumbers("ordered", 1, 3, func(send *engine.Send) { send.Ordering = []byte("o") }))
	last := r.choose("ordered")[2].Position
	consumer, positions := r.receive(client, "ordered", 10)
	if behind := r.why("ordered", last, queue.PredecessorInFlight); behind.Blocker != positions[0] {
		t.Errorf("got %+v", behind)
	}
	r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Fail})
	r.why("ordered", 0, queue.RetryDelay)
	r.why("ordered", last, queue.Predecessor)
	r.advance(1000)
	r.settle()
	r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Fail})
	if held := r.why("ordered", last, queue.GroupHeld); held.Blocker != positions[0] {
		t.Errorf("got %+v", held)
	}
}

func TestRetriedDeadLettersReturnOnlyToTheirSubscription(t *testing.T) {
	for seed := range uint64(8) {
		r := newRig(t, seed, policy.Default())
		r.expect("news::other", 1, 0)
		r.expect("news::failing", 1, 0)
		r.allow(r.sendNumbers("topic://news", 1, 20, nil))
		r.expect("news::other", 1, 20)
		consumer, positions := r.receive(r.connect("worker"), "news::failing", 20)
		for _, position := range positions {
			r.Settle(consumer, position, engine.Settlement{Outcome: queue.Reject})
		}
		r.allow(r.CloseConsumer(consumer, false))
		r.settle()
		for _, part := range [][]engine.Chosen{r.choose("DLQ")[:7], r.choose("DLQ")} {
			r.settle()
			_, err := r.Retry("DLQ", part)
			r.allow(err)
		}
		r.advance(int64(seed))
		r.crash()
		_, err := r.Retry("DLQ", r.choose("DLQ"))
		r.allow(err)
		r.expect("news::failing", 1, 20)
		r.expect("news::other", 1, 0)
		r.expect("DLQ", 1, 0)
	}
}

func TestMovesRemovalsAndPausesSurviveARestart(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.sendNumbers("from", 1, 9, nil))
	chosen := r.choose("from")
	r.receive(r.connect("worker"), "from", 1)
	moved, err := r.Move("from", chosen[:5], "to")
	r.allow(err)
	removed, err := r.Remove("from", chosen[1:])
	r.allow(err)
	if moved != 4 || removed != 4 {
		t.Fatalf("moved %d and removed %d, want 4 of each: one is in flight", moved, removed)
	}
	r.allow(r.Pause("to", true))
	r.settle()
	r.crash()
	r.must(r.store.Close())
	r.crash()
	r.expect("to", 1, 0)
	r.allow(r.Pause("to", false))
	r.expect("to", 2, 5)
	r.expect("from", 1, 1)
}
