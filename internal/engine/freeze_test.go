package engine_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/budget/budgettest"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func (r *rig) written(snapshot func(io.Writer) error) []byte {
	r.Helper()
	var buffer bytes.Buffer
	r.must(snapshot(&buffer))
	return buffer.Bytes()
}

func TestASnapshotIsFrozenASliceAtATime(t *testing.T) {
	const queues = 5000
	r := newIdleRig(t, queues)
	first := r.Work()
	last := first
	r.must(r.Snapshot()(writerFunc(func(data []byte) (int, error) {
		if work := r.Work() - last; work > 2*engine.TurnSize {
			t.Fatalf("%d units of work in one hold", work)
		}
		last = r.Work()
		return len(data), nil
	})))
	if last-first < queues {
		t.Fatalf("the meter saw only %d units", last-first)
	}
}

func TestASnapshotIsOfItsMomentWhateverComesBeforeItIsWritten(t *testing.T) {
	r := newIdleRig(t, 10)
	for index := range 10 {
		r.allow(r.sendNumbers(idleName(index), 1, 3, nil))
	}
	r.allow(r.Declare(broker.Topic, "news"))
	r.consumer(r.connect("subscriber"), nil, "topic://news::all", "")
	r.settle()
	r.allow(r.Declare(broker.Queue, "not.yet.stored"))
	want := r.written(r.Snapshot())
	snapshots := []func(io.Writer) error{r.Snapshot(), r.Snapshot()}

	r.settle()
	r.allow(r.sendNumbers(idleName(1), 4, 5, nil))
	r.drain(idleName(2))
	r.allow(r.Delete(broker.Queue, idleName(3)))
	r.allow(r.Pause(idleName(4), true))
	_, err := r.Move(idleName(5), r.choose(idleName(5)), idleName(6))
	r.allow(err)
	r.allow(r.Declare(broker.Queue, "later"))
	client := r.connect("client")
	keyed := r.numbered(1, "", 1)
	keyed.DuplicateKey = []byte("key")
	r.Send(r.producer(client, "topic://news"), keyed)
	consumer := r.consumer(client, nil, idleName(7), "")
	r.grant(consumer, 1)
	for _, event := range r.settle() {
		if event.Kind == engine.Delivered {
			event.Body.Release()
			r.Settle(consumer, event.Delivery.Position, engine.Settlement{Outcome: queue.Fail})
		}
	}
	r.settle()

	for _, snapshot := range snapshots {
		if !bytes.Equal(r.written(snapshot), want) {
			t.Fatal("the snapshot has later changes")
		}
	}
	if bytes.Equal(r.written(r.Snapshot()), want) {
		t.Fatal("nothing has changed")
	}
}

// A leader's checkpoint has the ids that it has given out, so a member can know one before its record.
func TestAFollowersSnapshotLeavesOutAQueueThatIsCreatedBeforeItIsWritten(t *testing.T) {
	leader := newIdleRig(t, 1)
	leader.allow(leader.Declare(broker.Queue, "later"))
	status, refusal := leader.Status(broker.Queue, "later")
	leader.allow(refusal)
	want := leader.written(leader.Snapshot())

	options := leader.Options
	var err error
	options.Store, err = store.Open(store.Options{FS: simdisk.New(2), Directory: "data", Logger: options.Logger})
	leader.must(err)
	follower := engine.New(options)
	leader.must(follower.Restore(bytes.NewReader(want)))
	snapshot := follower.Snapshot()
	created := record.Create{Definition: record.Definition{ID: status.ID, Kind: broker.Queue, Name: "later"}}
	leader.must(follower.Apply(store.Record{Data: created.Append(nil)}))
	if !bytes.Equal(leader.written(snapshot), want) {
		t.Error("the snapshot has a queue that the replay will create again")
	}
}

func TestWhatASnapshotKeepsAliveIsCountedUntilItIsWrittenOrGivenUp(t *testing.T) {
	r := newRig(t, 1, policy.Default())
	r.allow(r.sendNumbers("work", 1, 1, nil))
	r.drain("work")
	r.settle()
	empty := r.Memory.Used(budget.Indexes)
	for _, target := range []io.Writer{io.Discard, writerFunc(func([]byte) (int, error) { return 0, errors.New("no room") })} {
		r.allow(r.sendNumbers("work", 1, 2000, nil))
		snapshot := r.Snapshot()
		r.drain("work")
		r.settle()
		if kept := r.Memory.Used(budget.Indexes) - empty; kept < 2000*12 {
			t.Fatalf("%d bytes are counted for 2,000 frozen entries", kept)
		}
		_ = snapshot(target)
		if kept := r.Memory.Used(budget.Indexes) - empty; kept != 0 || r.OpenSnapshots() != 0 {
			t.Fatalf("%d bytes and %d snapshots remain", kept, r.OpenSnapshots())
		}
	}
}

func TestDestinationsAreCountedAsTheHeapHasThem(t *testing.T) {
	r := newIdleRig(t, 0)
	budgettest.Compare(t, r.Memory, budget.Destinations, func() {
		for index := range 3000 {
			r.allow(r.Declare(broker.Queue, idleName(index)))
		}
		r.settle()
	})
}
