package engine_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

func TestAStepWakesFewOfAWideTopicsClients(t *testing.T) {
	const subscribers = 1000
	r := newRig(t, 1, policy.Default())
	for range subscribers {
		r.grant(r.consumer(r.connect(""), nil, "topic://news", ""), 1)
	}
	r.settle()
	r.Send(r.producer(r.connect(""), "topic://news"), r.numbered(0, "", 0))
	woken := 0
	for more := true; more; more = r.Busy() || r.flush() {
		r.Step()
		count := len(positionsOf(r.take()))
		if count > engine.TurnSize/64 {
			t.Fatalf("one Step delivered to %d clients", count)
		}
		woken += count
	}
	if woken != subscribers {
		t.Errorf("%d of %d subscribers got the message", woken, subscribers)
	}
}
