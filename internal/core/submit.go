package core

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/engine"
)

const (
	// lightLoad is the work, in the engine's units, that a client may ask for without queueing.
	lightLoad = 256
	// lightBatch is the most commands that are likely to be such a load.
	lightBatch = 64
	// crowd is how many may wait before each gets a shorter turn.
	crowd = 3
	// shortestTurn keeps the cost of taking turns small beside their work.
	shortestTurn = 64
)

// line is a place where clients queue. Only the first in it goes on to the core's lock, so a client that
// need not queue waits for one of them and not for all.
type line struct {
	first sync.Mutex
	// length includes the first.
	length atomic.Int32
}

func (l *line) enter() {
	l.length.Add(1)
	l.first.Lock()
}

func (l *line) leave() {
	l.length.Add(-1)
	l.first.Unlock()
}

// pause is why a turn ended before its batch did.
type pause uint8

const (
	turnOver pause = iota
	// needsRoom is for a client that must let the disk and the engine catch up.
	needsRoom
	// occupied is for one whose earlier command is still being carried out.
	occupied
)

// submission is a batch that is being run.
type submission struct {
	batch *Batch
	next  int
	pause pause
}

func (s *submission) isDone() bool { return s.next == len(s.batch.commands) }

// Submit runs a batch on the caller's goroutine, and then what follows from it. It keeps nothing of the batch.
//
// A long batch is run in turns, with other clients' between them. Submit also blocks while the disk or
// the engine is far behind, if this client has a part in that.
func (c *Core) Submit(batch *Batch) {
	running := submission{batch: batch}
	if len(batch.commands) <= lightBatch && !batch.endsClient() {
		c.takeLightTurn(&running)
	}
	for !running.isDone() {
		switch running.pause {
		case needsRoom:
			c.takeTurnWithRoom(&running)
		case occupied:
			c.awaitOwnWork(batch.Client)
			c.takeHeavyTurn(&running, false)
		default:
			c.takeHeavyTurn(&running, false)
		}
		if !running.isDone() {
			// Whoever the lock has woken goes first.
			runtime.Gosched()
		}
	}
}

func (c *Core) takeLightTurn(running *submission) {
	now := c.acquire()
	defer c.lock.Unlock()
	from := c.clients.byID[running.batch.Client]
	if from != nil && from.demand.dear {
		return
	}
	c.runCommands(running, from, lightLoad, c.isCongested())
	c.step(now)
}

// takeHeavyTurn gives a client that has waited for room its turn even if that is gone again.
func (c *Core) takeHeavyTurn(running *submission, hasWaited bool) {
	c.heavy.enter()
	defer c.heavy.leave()
	now := c.acquire()
	defer c.lock.Unlock()
	from := c.clients.byID[running.batch.Client]
	limit := max(c.turnSize(c.heavy.length.Load()-1), lightLoad)
	c.runCommands(running, from, limit, !hasWaited && c.isCongested())
	c.step(now)
}

func (c *Core) takeTurnWithRoom(running *submission) {
	c.debtors.enter()
	defer c.debtors.leave()
	c.WaitForRoom()
	c.takeHeavyTurn(running, true)
}

// isCongested stays true while any wait for room, so that no other client takes it first.
func (c *Core) isCongested() bool { return c.behind.Load() || c.debtors.length.Load() > 0 }

// turnSize divides a turn among a crowd, so that the last of them waits for only a few.
func (c *Core) turnSize(alsoWaiting int32) int {
	waiting := int(c.lock.waiting.Load() + alsoWaiting)
	return max(engine.TurnSize/(1+waiting/crowd), shortestTurn)
}

// runCommands goes on with a batch for about limit units of work. from is nil unless its client is connected.
func (c *Core) runCommands(running *submission, from *client, limit int, congested bool) {
	batch := running.batch
	turn := c.beginTurn(from)
	running.pause = turnOver
	for !running.isDone() && turn.work() < limit {
		next := &batch.commands[running.next]
		send := batch.sendOf(next)
		connected := from != nil && !from.gone
		if connected && send == nil && from.at.Occupied() && c.err == nil {
			running.pause = occupied
			break
		}
		if connected && congested && turn.mustWait(send) {
			running.pause = needsRoom
			break
		}
		if next.kind == connectCommand {
			from = c.clients.connect(batch.Client, next.client, next.number)
		} else if connected {
			from.run(batch, next)
		}
		turn.count(send)
		running.next++
	}
	turn.end(from)
}

// awaitOwnWork returns once a client's long commands are done, or never will be.
func (c *Core) awaitOwnWork(id ClientID) {
	c.lock.Lock()
	defer c.lock.Unlock()
	for from := c.clients.byID[id]; from != nil && from.at.Occupied() && c.err == nil; {
		c.vacated.Wait()
	}
}
