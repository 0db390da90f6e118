package core

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/replica"
)

// consensus is a member's replica under a lock of its own, which comes after the core's. Nothing holds it
// while the engine works, so heartbeats and votes never wait for that. After each step it wakes the
// goroutines that have work, and leaves in atomics what the engine's owner must know.
type consensus struct {
	replica *replica.Replica
	changed func(*replica.Replica)
	epoch   time.Time

	writeNow, applyNow, voteNow signal

	role       atomic.Uint32
	leaseEnd   atomic.Int64 // since epoch
	applicable atomic.Uint64

	// The lock guards the replica, and the rest.
	lock    sync.Mutex
	waiting []*condition
	// appliedRecords is the store's count, for conditions.
	appliedRecords uint64
}

type condition struct {
	holds func(*replica.Replica) bool
	met   chan struct{}
}

func newConsensus(node *replica.Replica, changed func(*replica.Replica), writeNow signal) *consensus {
	return &consensus{replica: node, changed: changed, epoch: time.Now(), writeNow: writeNow, applyNow: make(signal, 1), voteNow: make(signal, 1)}
}

// step runs work on the replica, and then what follows from it.
func (n *consensus) step(work func(*replica.Replica, time.Time)) {
	n.lock.Lock()
	defer n.lock.Unlock()
	now, r := time.Now(), n.replica
	work(r, now)
	n.changed(r)
	n.publish(now)
	n.waiting = slices.DeleteFunc(n.waiting, func(each *condition) bool {
		holds := each.holds(r)
		if holds {
			close(each.met)
		}
		return holds
	})
}

func (n *consensus) publish(now time.Time) {
	r := n.replica
	earlierRole := replica.Role(n.role.Swap(uint32(r.Role())))
	n.applicable.Store(r.Applicable())
	regained := r.Leased(now) && n.extendLease(r.LeaseEnd())
	if regained || r.NeedsStore() || r.Role() != earlierRole {
		n.applyNow.raise()
	}
	if r.NeedsWrite() {
		n.writeNow.raise()
	}
	if _, found := r.UnsavedBallot(); found {
		n.voteNow.raise()
	}
}

// extendLease reports whether isLeased may have found the earlier lease to be over.
func (n *consensus) extendLease(end time.Time) (lapsed bool) {
	later := end.Sub(n.epoch)
	earlier := time.Duration(n.leaseEnd.Swap(int64(later)))
	return later != earlier && time.Since(n.epoch) >= earlier
}

func (n *consensus) inspect(work func(*replica.Replica)) {
	n.lock.Lock()
	defer n.lock.Unlock()
	work(n.replica)
}

func (n *consensus) await(ctx context.Context, stop <-chan struct{}, holds func(*replica.Replica) bool) error {
	awaited := &condition{holds, make(chan struct{})}
	n.step(func(*replica.Replica, time.Time) { n.waiting = append(n.waiting, awaited) })
	select {
	case <-awaited.met:
		return nil
	case <-ctx.Done():
	case <-stop:
	}
	n.inspect(func(*replica.Replica) {
		n.waiting = slices.DeleteFunc(n.waiting, func(each *condition) bool { return each == awaited })
	})
	return cmp.Or(ctx.Err(), ErrStopped)
}

// Role needs no lock.
func (n *consensus) Role() replica.Role { return replica.Role(n.role.Load()) }

// isLeased reads the clock afresh, since the core's lock may have been held for long. It needs no lock.
func (n *consensus) isLeased() bool {
	now := time.Since(n.epoch)
	return n.Role() == replica.Leading && now < time.Duration(n.leaseEnd.Load())
}

func (n *consensus) cause() (cause error) {
	n.inspect(func(r *replica.Replica) { cause = r.Cause() })
	return cause
}

// Halt ends the replica's part for good.
func (n *consensus) Halt(cause error) {
	n.step(func(r *replica.Replica, _ time.Time) { r.Halt(cause) })
}
