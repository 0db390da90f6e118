package gateway

import (
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/core"
)

const (
	// lockLife is how long a lock lasts without being renewed, and lockTrust how long its holder relies on it.
	lockLife  = time.Minute
	lockTrust = 30 * time.Second
	// lockSize is a lock without its names.
	lockSize = 176
)

// locks says which member of a pull group may work on a partition, for groups that must keep its order. A lock
// outlasts its holder's connection, since the holder goes on with what it has been given.
//
// Locks are not logged. So until lockTrust after a member begins to lead, a partition of an older group may be
// locked still, and is given only to a client that shows that it was reading it, or once one has unlocked it.
//
// Its mutex is taken last of all, and never with the roster's.
type locks struct {
	memory *budget.Budget
	// unknownUntil is when the earlier leader's locks have run out, or zero. It never changes.
	unknownUntil time.Time

	mutex   sync.Mutex
	held    map[Reader]*partitionLock
	charged int
	sweptAt time.Time
}

// lockHolder has the user's name too, so that nobody can pass for another's client.
type lockHolder struct{ user, name string }

// partitionLock is free if it has neither a holder nor an heir.
type partitionLock struct {
	holder lockHolder
	// heir is the client that was reading the partition under the earlier leader, or 0.
	heir  uint64
	until time.Time
	// wanted says that someone has been refused it, so the group is told when it is free.
	wanted bool
	size   int
}

// Lock takes or renews the locks that it can of some partitions of one group, and calls then with those. name is the client's.
func (c *Client) Lock(name string, wanted []Reader, then func(locked []Reader, refusal *broker.Error)) {
	size := len(wanted) * lockSize
	if refusal := c.Reserve(size); refusal != nil {
		then(nil, refusal)
		return
	}
	c.commands.askAtOnce(core.CheckReaders(wanted), func(answer *core.Answer) {
		c.Unreserve(size)
		if answer.Err != nil {
			then(nil, answer.Err)
			return
		}
		var locked []Reader
		holder, now := lockHolder{c.login.user.Name(), name}, time.Now()
		c.gateway.locks.sweep(now)
		for index, each := range wanted {
			if c.gateway.locks.take(each, holder, c.id, answer.Inherited[index], now) {
				locked = append(locked, each)
			}
		}
		then(locked, nil)
	})
}

// Unlock gives up the locks that the client has of some partitions of one group, and then calls then. It does so
// behind the client's commits, so that the next holder starts from those.
func (c *Client) Unlock(name string, partitions []Reader, then func()) {
	size := len(partitions) * lockSize
	c.reserve(size)
	c.commands.askAtOnce(core.CheckReaders(partitions), func(answer *core.Answer) {
		c.Unreserve(size)
		holder, now, wanted := lockHolder{c.login.user.Name(), name}, time.Now(), false
		for _, each := range partitions {
			wanted = (answer.Err == nil && c.gateway.locks.free(each, holder, c.id, now)) || wanted
		}
		if wanted {
			c.gateway.roster.tellGroup(partitions[0].Group)
		}
		then()
	})
}

// Vouch notes that the client reads a partition. One that keeps order does so only while it has the lock.
func (c *Client) Vouch(at Reader) {
	all := &c.gateway.locks
	if !c.reader.now.Before(all.unknownUntil) || !c.login.user.May(auth.Consume, at.Topic) {
		return
	}
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if all.held[at] == nil {
		all.put(at, partitionLock{heir: c.id, until: all.unknownUntil})
	}
}

func (all *locks) take(at Reader, holder lockHolder, client uint64, inherited bool, now time.Time) bool {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	switch lock := all.held[at]; {
	case lock == nil && inherited && now.Before(all.unknownUntil):
		return false
	case lock == nil || !now.Before(lock.until):
	case lock.holder == holder:
		lock.until = now.Add(lockLife)
		return true
	case lock.holder != lockHolder{}, inherited && lock.heir != 0 && lock.heir != client:
		lock.wanted = true
		return false
	}
	return all.put(at, partitionLock{holder: holder, until: now.Add(lockLife)})
}

// free reports whether anyone may be waiting for the lock.
func (all *locks) free(at Reader, holder lockHolder, client uint64, now time.Time) (wanted bool) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	lock, unknown := all.held[at], now.Before(all.unknownUntil)
	switch {
	case lock == nil && !unknown, lock != nil && lock.holder != holder && lock.heir != client:
		return false
	case unknown:
		// The entry says that the earlier leader's lock is gone too.
		all.put(at, partitionLock{until: all.unknownUntil})
		return true
	default:
		all.remove(at)
		return lock.wanted
	}
}

// put reports whether there was room. A lock that replaces another always has.
func (all *locks) put(at Reader, lock partitionLock) bool {
	lock.size = lockSize + len(at.Topic) + len(at.Group) + len(lock.holder.name)
	if all.held[at] == nil && all.memory.Room(budget.Links, int64(all.charged)) < int64(lock.size) {
		return false
	}
	all.remove(at)
	if all.held == nil {
		all.held = map[Reader]*partitionLock{}
	}
	all.held[at] = &lock
	all.charge(lock.size)
	return true
}

func (all *locks) remove(at Reader) {
	if lock := all.held[at]; lock != nil {
		delete(all.held, at)
		all.charge(-lock.size)
	}
}

func (all *locks) charge(change int) {
	all.charged += change
	all.memory.Add(budget.Links, int64(change))
}

// sweep drops the locks that have run out, now and then.
func (all *locks) sweep(now time.Time) {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	if now.Sub(all.sweptAt) < lockTrust {
		return
	}
	all.sweptAt = now
	for at, lock := range all.held {
		if !now.Before(lock.until) {
			all.remove(at)
		}
	}
}

func (all *locks) close() {
	all.mutex.Lock()
	defer all.mutex.Unlock()
	all.held = nil
	all.charge(-all.charged)
}
