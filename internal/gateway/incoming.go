package gateway

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/budget"
)

// incoming shares budget.Incoming among a gateway's readers.
//
// A reader is *resting* while it waits for its peer, or for its turn here. Otherwise what it holds is on its
// way to the disk or the core, and comes back without any client's help. What the resting ones hold is
// kept to half of the share, by stashing that of the longest resting on disk. So a reader that waits for
// memory waits only for the broker, and never for a client that has stopped.
//
// Locks are taken in the order: evicting, mutex, a client's stashing, and then that client's mutex.
type incoming struct {
	memory *budget.Budget

	// turn has a token while a reader is first in line. Those behind it wait here in order.
	turn    chan struct{}
	waiting atomic.Int64
	// changed wakes the first in line.
	changed chan struct{}

	// evicting has one stash written at a time.
	evicting sync.Mutex

	mutex       sync.Mutex
	resting     restingList
	restingSize atomic.Int64
}

func newIncoming(memory *budget.Budget) *incoming {
	return &incoming{memory: memory, turn: make(chan struct{}, 1), changed: make(chan struct{}, 1)}
}

func (in *incoming) share() int64 { return max(in.memory.Share(budget.Incoming), minIncomingShare) }

// charge counts a change in what a client holds.
func (in *incoming) charge(c *Client, change int) {
	c.account.Add(budget.Incoming, int64(change))
	if change < 0 {
		in.signal()
	}
}

func (in *incoming) signal() {
	if in.waiting.Load() > 0 {
		select {
		case in.changed <- struct{}{}:
		default:
		}
	}
}

// others returns what all clients but one hold.
func (in *incoming) others(c *Client) int64 {
	return in.memory.Used(budget.Incoming) - c.account.Held(budget.Incoming)
}

// fits is true of any size while the others hold little, so that every message can finish.
func (in *incoming) fits(c *Client, size int) bool {
	share := in.share()
	return in.memory.Used(budget.Incoming)+int64(size) <= share || in.others(c) <= share/4
}

// tryTake charges a reader that is not resting, unless it would have to wait.
func (in *incoming) tryTake(c *Client, size int) bool {
	if in.waiting.Load() > 0 || !in.fits(c, size) {
		return false
	}
	in.charge(c, size)
	return true
}

// take waits until a reader can be charged what it needs. The reader rests while it is in line, so its need
// is known only when it is first. take fails once the client is leaving.
func (in *incoming) take(c *Client, need func() int) bool {
	in.waiting.Add(1)
	defer in.waiting.Add(-1)
	in.rest(c)
	select {
	case in.turn <- struct{}{}:
		defer func() { <-in.turn }()
	case <-c.Context().Done():
		in.wake(c)
		return false
	}
	// The line is also a turnstile.
	runtime.Gosched()
	in.wake(c)
	size := need()
	for !in.fits(c, size) {
		if in.others(c) <= in.restingSize.Load() && in.evictOne() {
			continue
		}
		select {
		case <-in.changed:
		case <-c.Context().Done():
			return false
		}
	}
	in.charge(c, size)
	return true
}

// rest lets others stash what a reader holds, until wake. The reader must not touch that meanwhile.
func (in *incoming) rest(c *Client) {
	s := &c.input
	size := int64(cap(s.large)) + c.intake.gatheredCharge.Load()
	if size == 0 {
		return
	}
	s.rests = true
	in.mutex.Lock()
	in.resting.push(c)
	s.restingSize = size
	in.restingSize.Add(size)
	in.mutex.Unlock()
	in.signal()
	in.trim()
}

// wake returns once nobody else uses what a reader holds.
func (in *incoming) wake(c *Client) {
	s := &c.input
	if !s.rests {
		return
	}
	in.mutex.Lock()
	in.unlist(c)
	in.mutex.Unlock()
	s.stashing.Lock()
	defer s.stashing.Unlock()
	s.rests = false
}

func (in *incoming) unlist(c *Client) {
	if s := &c.input; s.restingSize > 0 {
		in.resting.remove(c)
		in.restingSize.Add(-s.restingSize)
		s.restingSize = 0
	}
}

// trim keeps the resting readers to their half of the share.
func (in *incoming) trim() {
	for in.restingSize.Load() > in.share()/2 {
		if !in.evictOne() {
			return
		}
	}
}

// evictOne stashes what the longest resting reader holds, and reports whether there was one.
func (in *incoming) evictOne() bool {
	in.evicting.Lock()
	defer in.evicting.Unlock()
	c := in.claimOldest()
	if c == nil {
		return false
	}
	defer c.input.stashing.Unlock()
	c.Guard(c.stashInput)
	return true
}

// claimOldest returns a client with its stashing held, or nil.
func (in *incoming) claimOldest() *Client {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	c := in.resting.oldest
	if c == nil {
		return nil
	}
	in.unlist(c)
	c.input.stashing.Lock()
	return c
}
