package engine_test

import (
	"testing"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

func (r *rig) fill(address string, count int, ordering string) {
	producer := r.producer(r.connect("filler"), address)
	for number := range count {
		send := r.numbered(number, "", 0)
		send.Ordering = []byte(ordering)
		r.Send(producer, send)
	}
	r.settle()
}

func (r *rig) redeliveredAfterACrash(name string) (count int) {
	r.crash()
	page, err := r.Inspect(name, 0, 1<<20)
	r.allow(err)
	for index := range page {
		page[index].Body.Release()
		count += int(page[index].Attempts.Deliveries)
	}
	return count
}

func TestACrashFlagsLittleMoreThanWasDelivered(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.fill("deep", 500, "")
	r.receive(r.connect("worker"), "deep", 10)
	if count := r.redeliveredAfterACrash("deep"); count != 10 {
		t.Errorf("%d messages are flagged after 10 deliveries", count)
	}
	r.receive(r.connect("worker"), "blocked", 10)
	for range 100 {
		r.fill("blocked", 5, "one")
	}
	if count := r.redeliveredAfterACrash("blocked"); count < 1 || count > 10 {
		t.Errorf("%d messages of a blocked group are flagged, with a credit of 10", count)
	}
}

func TestAStreamingConsumerWaitsForNoSync(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.fill("deep", 3000, "")
	consumer, _ := r.receive(r.connect("worker"), "deep", 2000)
	r.grant(consumer, 2100)
	r.step()
	delivered := 0
	for _, event := range r.take() {
		if event.Kind == engine.Delivered && event.Delivery.Marked {
			delivered++
		}
	}
	if delivered != 100 {
		t.Errorf("%d of 100 messages went out before the next flush", delivered)
	}
}
