package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func refusals(events []engine.Event) (texts []string) {
	for _, event := range events {
		if event.Kind == engine.Refused {
			texts = append(texts, event.Err.Text)
		}
	}
	return texts
}

func TestBlockedSendsAreBoundedAndCostOtherQueuesNothing(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages = 2
	r := newRig(t, 1, rules)
	r.setCapacity(400_000)
	producer := r.producer(r.connect("pusher"), "full")
	for number := 1; number <= 100; number++ {
		r.Send(producer, r.numbered(number, "", 10_000))
	}
	refused := refusals(r.settle())
	if len(refused) != 92 || !strings.Contains(refused[0], `queue "full" is full`) {
		t.Fatalf("%d sends were refused: %q", len(refused), refused[:1])
	}
	r.allow(r.sendNumbers("other", 1, 2, nil))
	r.expect("full", 1, 8)
}

func TestACommitWaitsForItsBlockedSends(t *testing.T) {
	rules := policy.Default()
	rules.MaxMessages = 2
	r := newRig(t, 1, rules)
	r.allow(r.sendNumbers("full", 1, 2, nil))
	client := r.connect("pusher")
	producer, transaction := r.producer(client, "full"), r.Begin(client, 0)
	for number := 3; number <= 4; number++ {
		send := r.numbered(number, "", 10)
		send.Transaction = transaction
		r.Send(producer, send)
	}
	r.Commit(transaction, "commit", 0)
	if events := r.settle(); len(events) != 0 {
		t.Fatalf("a full queue answered with %+v", events)
	}
	r.expect("full", 1, 4)
}

func TestAtTheMemoryLimitSendsAreRefusedUntilThereIsRoom(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.setCapacity(8000)
	if err := r.sendNumbers("deep", 1, 1000, nil); err == nil || !strings.Contains(err.Text, "limits.memory") {
		t.Fatalf("the sender was told %v", err)
	}
	if len(r.drain("deep")) == 0 {
		t.Fatal("nothing could be consumed")
	}
	r.allow(r.sendNumbers("deep", 1, 3, nil))
}

func TestABacklogThatFillsTheMemoryStopsOnlyItsOwnSenders(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.fillBeside("shallow")
	for range 3 {
		r.allow(r.sendNumbers("shallow", 1, 5, nil))
		r.expect("shallow", 1, 5)
	}
	if err := r.sendNumbers("shallow", 1, 10_000, nil); err == nil || r.Memory.Free() < -r.Memory.Reserve {
		t.Errorf("a second backlog was told %v, with %d bytes free", err, r.Memory.Free())
	}
}

// fillBeside fills the memory with the queue "deep", so that only the reserve for shallow queues is left.
func (r *rig) fillBeside(shallow ...string) {
	r.Helper()
	r.Memory.Capacity = 200_000
	r.Memory.Reserve = 128_000
	for _, name := range shallow {
		r.allow(r.Declare(broker.Queue, name))
	}
	if err := r.sendNumbers("deep", 1, 10_000, nil); err == nil || !strings.Contains(err.Text, "limits.memory") {
		r.Fatalf("the sender was told %v", err)
	}
}

func TestRejectionsOnAFullBrokerStopNoShallowQueue(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.fillBeside("shallow", "DLQ")
	// With this, the descriptions' own share is more than the reserve.
	r.Memory.Add(budget.Keys, 10<<20)
	r.Memory.Capacity += 10 << 20
	consumer, positions := r.receive(r.connect("c"), "deep", 1000)
	for _, position := range positions {
		rejection := queue.Rejection{Condition: "bad", Description: fmt.Sprint(position, strings.Repeat("x", 500))}
		r.Settle(consumer, position, engine.Settlement{Outcome: queue.Reject, Remarks: queue.NewRemarks(nil, rejection)})
		r.settle()
	}
	r.allow(r.sendNumbers("shallow", 1, 3, nil))
}
