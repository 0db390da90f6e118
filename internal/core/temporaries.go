package core

import (
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
)

// keptRemovals bounds the removals that a watcher can still hear of. One that is further behind takes
// those destinations to exist, and its sends to them are refused.
const keptRemovals = 4096

// CreateTemporary makes a queue or topic that lasts as long as the client. It answers with its Name.
type CreateTemporary struct {
	Kind broker.Kind
	// Label is the client's own name for it, or "". Its name follows from that and the name of the client's User.
	Label, User string
}

func (r CreateTemporary) run(c *client) (answer Answer) {
	if r.Label == "" {
		answer.Name, answer.Err = c.engine.CreateTemporary(c.at, r.Kind)
	} else {
		answer.Name, answer.Err = c.engine.CreateLabelled(c.at, r.Kind, r.User, r.Label)
	}
	return answer
}

// DeleteTemporary deletes a temporary destination, if the client has one of that Name.
type DeleteTemporary struct{ Name string }

func (r DeleteTemporary) run(c *client) Answer {
	c.deleteTemporary(r.Name)
	return Answer{}
}

// Tag returns what stands for this broker, or its cluster, in the names of temporary destinations.
func (c *Core) Tag() broker.Tag {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.engine.Tag()
}

// TemporaryChange says that a temporary destination has come or gone.
type TemporaryChange struct {
	Kind   broker.Kind
	Name   string
	Exists bool
}

// Temporaries numbers the changes to temporary destinations, and keeps those that still tell something.
// A watcher reads on from a number at its own pace, so it costs the engine nothing and has no backlog.
type Temporaries struct {
	last atomic.Uint64

	mutex   sync.Mutex
	changes ordered.Table[TemporaryChange]
	// created has the number of each one that exists, and removals those of the kept removals, oldest first.
	created  map[string]uint64
	removals []uint64
	watchers map[*Mailbox]struct{}
	// ringing says that a goroutine is about to wake the watchers.
	ringing bool
}

func newTemporaries() *Temporaries {
	return &Temporaries{created: map[string]uint64{}, watchers: map[*Mailbox]struct{}{}}
}

// Temporaries needs no lock of the core's.
func (c *Core) Temporaries() *Temporaries { return c.temporaries }

// note is called by the engine.
func (t *Temporaries) note(kind broker.Kind, name string, exists bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	number := t.last.Add(1)
	t.changes.Put(number, TemporaryChange{kind, name, exists})
	if exists {
		t.created[name] = number
	} else {
		t.changes.Delete(t.created[name])
		delete(t.created, name)
		t.removals = append(t.removals, number)
	}
	if len(t.removals) > keptRemovals {
		t.changes.Delete(t.removals[0])
		t.removals = t.removals[1:]
	}
	if len(t.watchers) > 0 && !t.ringing {
		t.ringing = true
		go t.ring()
	}
}

// ring wakes the watchers outside the mutex, for which the engine may be waiting.
func (t *Temporaries) ring() {
	t.mutex.Lock()
	t.ringing = false
	woken := make([]*Mailbox, 0, len(t.watchers))
	for each := range t.watchers {
		woken = append(woken, each)
	}
	t.mutex.Unlock()
	for _, each := range woken {
		each.Ring()
	}
}

// Watch has a mailbox rung after changes, until Unwatch.
func (t *Temporaries) Watch(watcher *Mailbox) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.watchers[watcher] = struct{}{}
}

// Unwatch undoes Watch, if that was called.
func (t *Temporaries) Unwatch(watcher *Mailbox) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	delete(t.watchers, watcher)
}

// Last returns the number of the latest change, or 0.
func (t *Temporaries) Last() uint64 { return t.last.Load() }

// Next returns the first change that is kept after a number. If there is none, number is Last.
func (t *Temporaries) Next(after uint64) (number uint64, change TemporaryChange, found bool) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	number, change, found = t.changes.Seek(after + 1)
	if !found {
		number = t.last.Load()
	}
	return number, change, found
}

// CreatedAt returns the number of the change that made a destination, or 0 if it does not exist here.
func (t *Temporaries) CreatedAt(name string) uint64 {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.created[name]
}
