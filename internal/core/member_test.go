package core

import (
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/replica"
)

// leadAlone returns a client of a cluster's only member, whose replica gets no ticks.
func leadAlone(t *testing.T, timeout time.Duration, changed func(*replica.Replica)) *caller {
	r := &operatorRig{t: t}
	options := Options{
		Directory: t.TempDir(), Name: "a", Logger: slog.New(slog.DiscardHandler), Memory: 1 << 30,
		Settings: Settings{Queues: []string{"work"}, Settings: engine.Settings{
			Policy: func(string) policy.Policy { return policy.Default() }, TakesLetters: func(string) bool { return false },
		}},
	}
	r.must(Found(options, 1, replica.Founding(replica.Seat{Name: "a", ID: 1}, map[string]string{"a": "a"})))
	options.Membership = &Membership{Options: replica.Options{Logger: options.Logger, ElectionTimeout: timeout}, Changed: changed}
	running, err := Open(options)
	r.must(err)
	t.Cleanup(func() { _ = running.Close() })
	running.Control(func(r *replica.Replica, _ time.Time) { r.Campaign() })
	<-running.Serving()
	running.Control((*replica.Replica).Tick)
	r.Operator = running.Operator()
	c, _ := r.connect(1, ClientOptions{})
	c.submit(func(b *Batch) { b.Tell(OpenProducer{ID: 1, Address: work}) })
	return c
}

func TestCommittedEntriesAreAppliedInTurns(t *testing.T) {
	const entries, records = 40, 200
	var last, longest atomic.Uint64
	c := leadAlone(t, time.Hour, func(r *replica.Replica) {
		applied := r.Status().Applied
		longest.Store(max(longest.Load(), applied-last.Swap(applied)))
	})
	// Frames that are appended in one hold of the lock are committed together.
	var appended uint64
	c.core.do(func(*engine.Engine) {
		from := c.core.clients.byID[c.id]
		var batch Batch
		addSend(&batch, 1, 0, 0)
		for range entries {
			for range records {
				from.run(&batch, &batch.commands[0])
			}
			c.core.member.replica.Log().Unproposed() // It ends the frame.
		}
		appended = c.core.store.Appended()
	})
	c.must(c.core.Await(t.Context(), func(*replica.Replica) bool { return c.core.member.appliedRecords >= appended }))
	if got := longest.Load(); got > engine.TurnSize/(records*recordUnits)+1 {
		t.Errorf("one turn has applied %d of %d entries", got, entries)
	}
}

func TestALeaderDispatchesNothingOnceItsLeaseEndsInTheMiddleOfATurn(t *testing.T) {
	c := leadAlone(t, time.Hour, func(*replica.Replica) {})
	c.submit(func(b *Batch) {
		b.Tell(OpenConsumer{ID: 2, Address: work, Outflow: new(Outflow)})
		addSend(b, 1, 0, 0)
	})
	c.next(Confirmed)
	c.core.do(func(*engine.Engine) {
		var batch Batch
		batch.Flow(2, queue.Grant{Messages: 1, Window: 1 << 20}, 0)
		c.core.clients.byID[c.id].run(&batch, &batch.commands[0])
		// With the replica's lock held, no step renews the lease.
		c.core.member.lock.Lock()
		c.core.member.leaseEnd.Store(int64(time.Since(c.core.member.epoch)))
	})
	_, inFlight := c.depth()
	c.core.member.lock.Unlock()
	c.equal("the deliveries without a lease", inFlight, int64(0))
	c.core.Control((*replica.Replica).Tick)
	c.next(Delivered)
}
