package core

import (
	"context"
	"errors"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

// What applying takes beside the engine's own work, in its units.
const (
	entryUnits  = 16
	recordUnits = 2
)

// Membership makes a core part of a cluster.
type Membership struct {
	replica.Options
	Courier store.Courier
	// Changed is called under the replica's lock after each of its steps. It must not block.
	Changed func(*replica.Replica)
}

// member is a core's state in a cluster. Until it leads, the engine only applies.
type member struct {
	*consensus
	serving chan struct{}

	// The core's lock guards the rest.

	// startedAt is the sequence of the last record of the engine's start.
	startedAt uint64
	served    bool
}

// Found makes a data directory, empty or a single broker's, the first member of a cluster.
func Found(options Options, id uint64, roster replica.Roster) error {
	// A member's directory takes the roster's format, where a single broker's would take the newest.
	options.Membership = new(Membership)
	c, err := load(options)
	if err != nil {
		return err
	}
	defer c.Abandon()
	if err := c.store.Upgrade(roster.Format); err != nil {
		return err
	}
	return c.store.Found(id, options.Name, roster.Encode())
}

func (c *Core) follow(membership *Membership) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	log := c.store.Replica()
	if log == nil {
		return errors.New("the data directory has changed, and is no longer a member's")
	}
	log.SetCourier(membership.Courier)
	log.LimitMemory(c.memory.Limit)
	node, err := replica.New(log, membership.Options, time.Now())
	if err != nil {
		return err
	}
	c.member = &member{consensus: newConsensus(node, membership.Changed, c.flushNow), serving: make(chan struct{})}
	c.workers.Go(c.applyLoop)
	c.workers.Go(c.voteLoop)
	return nil
}

// Control runs work on the replica that does not need the store's lock. It never waits for the engine.
func (c *Core) Control(work func(r *replica.Replica, now time.Time)) { c.member.step(work) }

// Replicate runs work on the replica with the store's lock too, so it waits for the engine.
func (c *Core) Replicate(work func(r *replica.Replica, now time.Time)) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.member.step(func(r *replica.Replica, now time.Time) {
		r.CatchUp()
		work(r, now)
	})
	if c.store.NeedsMaintenance() {
		c.tidy.raise()
	}
}

// Inspect runs work that changes nothing, and does not need the store's lock.
func (c *Core) Inspect(work func(*replica.Replica)) { c.member.inspect(work) }

// Await returns once a condition holds after a step of the replica, or ctx ends. It is tested as by Inspect.
func (c *Core) Await(ctx context.Context, holds func(*replica.Replica) bool) error {
	return c.member.await(ctx, c.stop, holds)
}

// applyLoop applies committed entries, and has the engine follow changes of the role and the lease.
func (c *Core) applyLoop() {
	var pace pacer
	for {
		select {
		case <-c.stop:
			return
		case <-c.member.applyNow:
		}
		c.do(c.applyTurn)
		pace.after(c.member.applyNow)
	}
}

// applyTurn applies whole entries, since a checkpoint cannot stand inside one.
func (c *Core) applyTurn(e *engine.Engine) {
	m := c.member
	first, beside := e.Work(), 0
	m.replica.Apply(m.applicable.Load(), func(records int) bool {
		beside += entryUnits + records*recordUnits
		return int(e.Work()-first)+beside < engine.TurnSize
	})
	m.step(func(r *replica.Replica, _ time.Time) {
		r.CatchUp()
		m.appliedRecords = c.store.Applied()
	})
}

// voteLoop saves ballots, so that a vote does not wait for the journal, which needs the core's lock.
func (c *Core) voteLoop() {
	m := c.member
	var tried store.Ballot
	for {
		select {
		case <-c.stop:
			return
		case <-m.voteNow:
		}
		var ballot store.Ballot
		var found bool
		m.inspect(func(r *replica.Replica) { ballot, found = r.UnsavedBallot() })
		if !found || ballot == tried {
			continue
		}
		tried = ballot
		if m.replica.Log().WriteVote(ballot) == nil {
			m.step(func(r *replica.Replica, _ time.Time) { r.NoteSaved(ballot) })
		}
	}
}

// Serving is closed once a member leads and clients may connect. Failed is closed when that ends.
func (c *Core) Serving() <-chan struct{} { return c.member.serving }

// takeRole reports whether the engine may dispatch.
func (c *Core) takeRole() bool {
	switch m := c.member; m.Role() {
	case replica.Following:
		c.engine.Follow()
	case replica.Retired:
		c.failLocked(m.cause())
	case replica.Leading:
		if m.startedAt == 0 {
			c.start()
			m.startedAt = c.store.Appended()
		} else if !m.served && c.store.Applied() >= m.startedAt {
			m.served = true
			close(m.serving)
		}
		return m.isLeased()
	}
	return false
}

// write is a member's group commit.
func (c *Core) write() error {
	var needed bool
	c.Replicate(func(r *replica.Replica, now time.Time) { needed = r.BeginWrite(now) })
	if !needed {
		return nil
	}
	if err := c.member.replica.Log().Write(); err != nil {
		return err
	}
	c.Control(func(r *replica.Replica, _ time.Time) { r.EndWrite() })
	return nil
}

// HandOver ends a leader's run, after every client has disconnected, and returns
// once another member leads or ctx ends. "" picks the successor.
func (c *Core) HandOver(ctx context.Context, successor string) {
	var last uint64
	c.do(func(e *engine.Engine) {
		if c.member.Role() == replica.Leading {
			e.Stop()
			last = c.store.Appended()
		}
	})
	// If this times out, the next leader treats the run as crashed.
	_ = c.Await(ctx, func(r *replica.Replica) bool { return r.Role() != replica.Leading || c.member.appliedRecords >= last })
	var chosen replica.Seat
	c.Replicate(func(r *replica.Replica, _ time.Time) {
		var err error
		chosen, err = r.Successor(successor)
		if err == nil {
			r.HandOver(chosen.ID)
		}
	})
	if chosen.ID != 0 {
		_ = c.Await(ctx, func(r *replica.Replica) bool {
			leader, _ := r.Leader()
			return leader != 0
		})
	}
}

// Abandon is Close without a checkpoint, for a member that is about to load its store again.
func (c *Core) Abandon() {
	c.store.Halt(ErrStopped)
	_ = c.Close()
}
