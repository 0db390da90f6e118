package engine_test

import (
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

func (r *rig) checkInEqualsOut() engine.Counters {
	r.Helper()
	for _, name := range r.AllQueueNames() {
		status, err := r.Status(broker.Queue, name)
		r.allow(err)
		if status.Counters.In() != status.Counters.Out()+uint64(status.Stored) {
			r.Fatalf("%s stores %d, and has counted %+v", name, status.Stored, status.Counters)
		}
	}
	traffic := r.Traffic()
	sum := traffic.Messages()
	if sum.In() != sum.Out()+uint64(r.StoredMessages()) {
		r.Fatalf("the broker stores %d, and has counted %+v", r.StoredMessages(), sum)
	}
	return sum
}

func TestMessagesInEqualMessagesOutAndStored(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.sendNumbers("work", 1, 5000, nil))
	r.crash()
	r.allow(r.sendNumbers("work", 1, 5, nil))
	_, err := r.Move("work", r.choose("work")[:7], "aside")
	r.allow(err)
	r.checkInEqualsOut()
	r.expect("aside", 1, 7)
	r.allow(r.Delete(broker.Queue, "aside"))
	r.allow(r.Delete(broker.Queue, "work"))
	r.flush()
	r.Step()
	r.checkInEqualsOut()
	r.settle()
	want := engine.Counters{Published: 5, Recovered: 5000, Enqueued: 12, Deleted: 4998}
	want.Removed[queue.Moved], want.Removed[queue.Acknowledged] = 7, 7
	if got := r.checkInEqualsOut(); got != want {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func TestADeletionIsRefusedWhileAMessageIsOnItsWayFromAnotherQueue(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.Declare(broker.Queue, "DLQ"))
	r.allow(r.sendNumbers("work", 1, 2, nil))
	consumer, positions := r.receive(r.connect("worker"), "work", 1)
	shown := r.contentsShown(broker.Queue, "DLQ")
	r.Settle(consumer, positions[0], engine.Settlement{Outcome: queue.Reject})
	r.refusedAsStale(r.DeleteShown(broker.Queue, "DLQ", shown), "gained messages")

	shown = r.contentsShown(broker.Queue, "DLQ")
	_, err := r.Move("work", r.choose("work"), "DLQ")
	r.allow(err)
	r.refusedAsStale(r.DeleteShown(broker.Queue, "DLQ", shown), "gained messages")
	r.expect("DLQ", 1, 2)
}

func TestTwoRunsFromTheSameStoredStateShareNoId(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.settle()
	var seen []uint64
	for _, disk := range []*simdisk.Disk{r.disk.Crash(1), r.disk.Crash(1)} {
		r.disk = disk
		r.advance(1)
		r.boot()
		r.allow(r.sendNumbers("work", 1, 100, nil))
		seen = append(seen, r.positionsIn("work")...)
	}
	slices.Sort(seen)
	if distinct := len(slices.Compact(seen)); distinct != 200 {
		t.Fatalf("200 messages have %d ids", distinct)
	}
}

func TestPresettledDeliveriesThatAStartRemovesAreCounted(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.sendNumbers("work", 1, 3, nil))
	r.grant(r.presettled(r.connect("worker"), nil, "work"), 2)
	r.settle()
	r.crash()
	if got := r.checkInEqualsOut(); got.Recovered != 3 || got.Removed[queue.Acknowledged] != 2 {
		t.Fatalf("got %+v", got)
	}
}
