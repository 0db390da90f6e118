package engine_test

import (
	"fmt"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

func idleName(index int) string { return fmt.Sprint("idle.", index) }

func newIdleRig(t testing.TB, queues int) *rig {
	r := newRig(t, 1, policy.Default())
	for index := range queues {
		r.allow(r.Declare(broker.Queue, idleName(index)))
	}
	r.settle()
	return r
}

// workIn returns the units of work that an action takes.
func (r *rig) sampleAll() (busy []string) {
	round := engine.Sampling{PerSecond: 1, BusyLimit: 10}
	for more := true; more; {
		more = r.Sample(&round)
	}
	return round.Busy
}

func TestASampleVisitsOnlyQueuesWithTraffic(t *testing.T) {
	r := newIdleRig(t, 1000)
	r.allow(r.sendNumbers(idleName(500), 1, 3, nil))
	for round, visits := range []bool{true, true, false} {
		var busy []string
		work := r.workOf(func() { busy = r.sampleAll() })
		if (work > 0) != visits || work > 10 || (len(busy) == 1) != (round == 0) {
			t.Fatalf("round %d took %d units, and found %v busy", round, work, busy)
		}
	}
	r.allow(r.sendNumbers(idleName(500), 1, 3, nil))
	r.allow(r.Delete(broker.Queue, idleName(500)))
	r.settle()
	if work := r.workOf(func() { r.sampleAll() }); work > 0 {
		t.Fatalf("a sample took %d units for a deleted queue", work)
	}
}

func TestAReloadGoesInSlices(t *testing.T) {
	const queues = 5000
	r := newIdleRig(t, queues)
	settings, asked := r.settings(), 0
	settings.Policy = func(string) policy.Policy {
		asked++
		return r.rules
	}
	r.Configure(settings)
	for most := 0; asked < queues; most += engine.TurnSize / 4 {
		if asked > most || !r.Reloading() || !r.Busy() {
			t.Fatalf("%d policies were looked up, where at most %d should be", asked, most)
		}
		r.Step()
	}
	r.step()
	if asked != queues || r.Reloading() {
		t.Fatalf("%d policies were looked up for %d queues", asked, queues)
	}
}

func TestAReloadWakesOnlyQueuesWhosePolicyHasChanged(t *testing.T) {
	r := newIdleRig(t, 10)
	r.Configure(r.settings())
	if woken := r.WokenByJobs(); woken != 0 {
		t.Fatalf("the same policy woke %d queues", woken)
	}
	r.rules.MaxMessages = 5
	r.Configure(r.settings())
	if woken := r.WokenByJobs(); woken != 10 {
		t.Fatalf("a new policy woke %d queues", woken)
	}
}

func TestAQueueThatIsUsedDuringAReloadHasItsNewPolicy(t *testing.T) {
	const queues = 5000
	r := newIdleRig(t, queues)
	full, failing := idleName(queues-1), idleName(queues-2)
	r.allow(r.sendNumbers(full, 1, 1, nil))
	r.allow(r.sendNumbers(failing, 1, 1, nil))
	client := r.connect("client")
	producer, consumer := r.producer(client, full), r.consumer(client, nil, failing, "")
	r.grant(consumer, 1)
	delivered := r.settle()[0]
	delivered.Body.Release()

	r.rules.MaxMessages, r.rules.OnFull, r.rules.MaxDeliveries = 1, policy.Reject, 1
	r.Configure(r.settings())
	r.Send(producer, r.numbered(2, "", 1))
	r.Settle(consumer, delivered.Delivery.Position, engine.Settlement{Outcome: queue.Fail})
	r.settle()
	for name, want := range map[string]int64{full: 1, failing: 0, "DLQ": 1} {
		if status, _ := r.Status(broker.Queue, name); status.Stored != want {
			t.Errorf("%s has %d messages, and should have %d", name, status.Stored, want)
		}
	}
}
