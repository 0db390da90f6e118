package core

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

// Membership makes a core part of a cluster.
type Membership struct {
	replica.Options
	Courier store.Courier
	// Changed is called under the lock after each step of the replica. It must not block.
	Changed func(*replica.Replica)
}

// member is a core's state in a cluster. Until it leads, the engine only applies.
type member struct {
	*replica.Replica
	changed func(*replica.Replica)
	// startedAt is the sequence of the last record of the engine's start.
	startedAt uint64
	serving   chan struct{}
	served    bool
	waiting   []*condition
}

type condition struct {
	holds func(*replica.Replica) bool
	met   chan struct{}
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
	node, err := replica.New(log, membership.Options, time.Now())
	if err == nil {
		c.member = &member{Replica: node, changed: membership.Changed, serving: make(chan struct{})}
	}
	return err
}

// Replicate runs work on the replica, and then does what follows from it.
func (c *Core) Replicate(work func(r *replica.Replica, now time.Time)) {
	c.lock.Lock()
	defer c.lock.Unlock()
	now, m := time.Now(), c.member
	c.engine.SetTime(now.UnixMilli())
	work(m.Replica, now)
	c.step(now)
	m.changed(m.Replica)
	m.waiting = slices.DeleteFunc(m.waiting, func(each *condition) bool {
		holds := each.holds(m.Replica)
		if holds {
			close(each.met)
		}
		return holds
	})
}

// Inspect runs work that changes nothing, under the lock.
func (c *Core) Inspect(work func(*replica.Replica)) {
	c.lock.Lock()
	defer c.lock.Unlock()
	work(c.member.Replica)
}

// Await returns once a condition holds after a step of the replica, or ctx ends.
func (c *Core) Await(ctx context.Context, holds func(*replica.Replica) bool) error {
	awaited := &condition{holds, make(chan struct{})}
	c.Replicate(func(*replica.Replica, time.Time) { c.member.waiting = append(c.member.waiting, awaited) })
	select {
	case <-awaited.met:
		return nil
	case <-ctx.Done():
	case <-c.stop:
	}
	c.Inspect(func(*replica.Replica) {
		c.member.waiting = slices.DeleteFunc(c.member.waiting, func(each *condition) bool { return each == awaited })
	})
	return cmp.Or(ctx.Err(), ErrStopped)
}

// Serving is closed once a member leads and clients may connect. Failed is closed when that ends.
func (c *Core) Serving() <-chan struct{} { return c.member.serving }

// takeRole reports whether the engine may dispatch.
func (c *Core) takeRole(now time.Time) bool {
	switch m := c.member; m.Role() {
	case replica.Following:
		c.engine.Follow()
	case replica.Retired:
		c.failLocked(m.Cause())
	case replica.Leading:
		if m.startedAt == 0 {
			c.start()
			m.startedAt = c.store.Appended()
		} else if !m.served && c.store.Applied() >= m.startedAt {
			m.served = true
			close(m.serving)
		}
		return m.Leased(now)
	}
	return false
}

// write is a member's group commit.
func (c *Core) write() error {
	c.lock.Lock()
	needed := c.member.BeginWrite(time.Now())
	c.lock.Unlock()
	if !needed {
		return nil
	}
	if err := c.member.Log().Write(); err != nil {
		return err
	}
	c.Replicate(func(r *replica.Replica, _ time.Time) { r.EndWrite() })
	return nil
}

// HandOver ends a leader's run, after every client has disconnected, and returns
// once another member leads or ctx ends. "" picks the successor.
func (c *Core) HandOver(ctx context.Context, successor string) {
	var last uint64
	c.Replicate(func(r *replica.Replica, _ time.Time) {
		if r.Role() == replica.Leading {
			c.engine.Stop()
			last = c.store.Appended()
		}
	})
	// If this times out, the next leader treats the run as crashed.
	_ = c.Await(ctx, func(r *replica.Replica) bool { return r.Role() != replica.Leading || c.store.Applied() >= last })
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
