package gateway

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/core"
)

// writer is the state of a client's writing goroutine, which alone uses it.
type writer struct {
	// events has what is left of those that were taken from the mailbox.
	events []core.Event
	broken bool // the socket takes no more
	// writingSince is when the write under way began, in epoch milliseconds, or 0. The core reads it.
	writingSince atomic.Int64
}

// round is what the writer found under the mutex, and does without it.
type round struct {
	output [][]byte
	// memory is what the front end holds for the output, and queued the bytes that it has for later ones.
	memory, queued int
	// hasCommands says that something waits to be submitted, and more that the next round has work.
	hasCommands, more bool
	// awaitsCore says that only the core's last answer is missing, and last that even that has come.
	awaitsCore, last bool
	// pulls says only that some are staged.
	pulls bool
}

// Run is the writer. It returns once the client has left, and its goodbye is written.
func (c *Client) Run() {
	// After a panic the client is aborted, and a second run only takes it out of the core.
	if !c.Guard(c.writeRounds) {
		c.Guard(c.writeRounds)
	}
}

func (c *Client) writeRounds() {
	c.outbox.unstage()
	c.conn.Release()
	for {
		next, staged := c.beginRound()
		if staged {
			c.outbox.load()
			next = c.endRound()
		} else if next.pulls {
			next = c.endPulls(c.pulls.load())
		}
		c.outbox.spares.giveUp()
		c.outbox.holdings.charge(next.memory)
		if next.hasCommands {
			c.submit(func() {})
		}
		if staged && c.outbox.heavy {
			c.giveWay()
		}
		failed := c.write(next.output)
		c.conn.Release()
		c.outbox.holdings.charge(0)
		c.outbox.giveBackHeads(next.queued)
		if failed {
			c.giveWay()
		}
		switch {
		case next.last:
			return
		case next.more || failed || len(c.outbox.renewals) > 0:
		case next.awaitsCore:
			c.awaitCore()
		default:
			c.outbox.spares.giveUp()
			<-c.mailbox.Bell()
		}
	}
}

// giveWay comes before a heavy write, and before the departure that follows a failed one. No lock may be
// waited for between it and a write, or the crowd would gather again there.
func (c *Client) giveWay() {
	if c.gateway.seats.Load() >= leastCrowd {
		c.gateway.busyWriters.pass()
	}
}

// awaitCore does not wait for a core that will answer nothing more.
func (c *Client) awaitCore() {
	select {
	case <-c.mailbox.Bell():
	case <-c.options.Core.Failed():
		c.Locked(func() {
			// A clean goodbye would say that all is stored.
			c.life.cause = cmp.Or(c.life.cause, c.options.errStopping())
			c.stopLingering()
			c.dismiss()
		})
	}
}

// beginRound handles the mailbox, and either stages deliveries to load or returns the round.
func (c *Client) beginRound() (next round, staged bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.outbox.settleWritten(c.writer.broken)
	c.handleEvents()
	c.outbox.renewWindows()
	switch {
	case !c.life.leaving:
		c.outbox.stage()
	case !c.life.disconnected && len(c.intake.deferred) == 0:
		c.depart()
	}
	if len(c.outbox.staged) > 0 {
		return round{}, true
	}
	if c.pulls.stage() {
		return round{pulls: true}, false
	}
	return c.collect(false), false
}

func (c *Client) endPulls(loaded int) round {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.pulls.send(loaded)
	return c.collect(true)
}

func (c *Client) endRound() round {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.outbox.send()
	return c.collect(true)
}

func (c *Client) collect(sent bool) round {
	output := c.conn.Output()
	c.outbox.prune()
	c.recount()
	c.reader.resumed.Signal()
	pending := c.conn.Pending()
	progressed := sent || len(output) > 0
	return round{
		output:      output,
		memory:      c.conn.OutputMemory(),
		queued:      c.conn.QueuedSize(),
		hasCommands: c.commands.next != nil,
		more:        pending || len(c.outbox.writing) > 0 || (progressed && len(c.outbox.busy) > 0) || c.pulls.hasWork(),
		awaitsCore:  c.life.disconnected,
		last:        c.life.dismissed && !pending && !c.life.lingers,
	}
}

// handleEvents goes on where a panic has interrupted it, so that no event is lost.
func (c *Client) handleEvents() {
	w := &c.writer
	if len(w.events) == 0 {
		w.events = c.mailbox.Take()
	}
	for len(w.events) > 0 {
		left := w.events
		w.events = left[1:]
		c.dispatch(left)
	}
	w.events = nil
	c.mailbox.Recycle()
}

// write reports whether the socket has just failed.
func (c *Client) write(output [][]byte) (failed bool) {
	w := &c.writer
	if len(output) == 0 || w.broken {
		return false
	}
	now := time.Now()
	w.writingSince.Store(now.UnixMilli())
	err := c.carrier.Write(output, now)
	w.writingSince.Store(0)
	if err != nil {
		w.broken = true
		c.Locked(func() { c.conn.Abort(err) })
		c.carrier.Drop()
	}
	return err != nil
}

// Finish lets go of every body and file that is left, once the reader and the writer have returned. It
// returns the cause that the peer was given, or nil.
func (c *Client) Finish() (cause error) {
	defer c.gateway.exit(func() { delete(c.gateway.clients, c) })
	defer close(c.finished)
	c.workers.Wait()
	c.Guard(c.release)
	c.outbox.holdings.close()
	c.outbox.giveBackHeads(0)
	c.workers.Wait()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.gateway.instances.forget(c)
	c.options.Core.Temporaries().Unwatch(c.mailbox)
	c.compiler.close()
	c.closeAccount()
	if c.life.cause != nil {
		return c.life.cause
	}
	return nil
}

func (c *Client) release() {
	if !c.life.dismissed {
		last := core.Batch{Client: c.commands.client}
		last.Tell(core.Disconnect{How: core.Interrupted})
		c.options.Core.Submit(&last)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.outbox.unstage()
	c.handleEvents()
	for _, each := range c.outbox.busy {
		each.returnAll()
	}
	c.pulls.depart()
	c.leaveGroups()
	c.conn.Abort(nil)
	c.conn.Output()
	c.conn.Release()
}
