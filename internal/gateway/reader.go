package gateway

import (
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/budget"
)

// reader is the state of a client's input.
type reader struct {
	// now is the time of the read that is being parsed.
	now time.Time
	// trickledAt is the time of the last read that only added to an unfinished frame.
	trickledAt time.Time
	// holds counts the front end's reasons to take no more input.
	holds int
	// room is how large the batch may grow, and yielded says that the front end has stopped for that.
	room    int
	yielded bool
	// wakesWriter says that the read has given the writer work that no event will announce.
	wakesWriter bool
	// resumed is signalled when a paused reader may go on.
	resumed sync.Cond

	// fileWork is what the last read left to do without the mutex. Only the reader uses it.
	fileWork []fileWork
}

// Now returns the time of the input that is being parsed.
func (c *Client) Now() time.Time { return c.reader.now }

// HoldInput is for a front end that needs an answer before it can go on. It returns from Input at once,
// and is given the rest again when it has called resume.
func (c *Client) HoldInput() (resume func()) {
	c.reader.holds++
	return func() {
		c.reader.holds--
		c.reader.resumed.Signal()
	}
}

// MustYield is for a front end whose messages can take far more than their input. If it reports that the batch
// is full, the front end returns from Input at once, and is given the rest again in the next.
func (c *Client) MustYield() bool {
	c.reader.yielded = c.commands.size() >= c.reader.room
	return c.reader.yielded
}

// Yield is for a front end that has become Congested, whose answers can be far longer than their requests. It
// returns from Input at once, and is given the rest again when the peer has read.
func (c *Client) Yield() { c.reader.yielded = true }

// batchResult is what came of giving the front end some input.
type batchResult struct {
	used int
	// stopped says that the front end has not seen all of the input, or must be given some of it again.
	stopped, pause bool
}

// takeInput gives the front end what the reader has, and the core what follows from that.
func (c *Client) takeInput(data []byte) (result batchResult) {
	result.pause = c.runBatch(func() { result.used, result.stopped = c.parse(data) })
	return result
}

// runBatch runs prepare under the mutex, and does what that calls for. It reports whether the reader must pause.
func (c *Client) runBatch(prepare func()) (pause bool) {
	r := &c.reader
	var wake bool
	c.submit(func() {
		r.now = time.Now()
		prepare()
		_ = c.intake.view.Reset(nil) // it points into a buffer
		r.fileWork = c.intake.takeFileWork(r.fileWork)
		pause = c.mustPause()
		wake = pause || r.wakesWriter || c.conn.Pending()
		r.wakesWriter = false
	})
	if wake {
		c.mailbox.Ring()
	}
	for index := range r.fileWork {
		c.intake.doFileWork(&r.fileWork[index])
	}
	if cap(r.fileWork) > keptFileWork {
		r.fileWork = nil
	}
	return pause
}

// endBatch blocks while the client must not be read, and reports whether it has input left to use.
func (c *Client) endBatch(result batchResult) (again bool) {
	if result.pause {
		c.gateway.incoming.rest(c)
		c.Locked(c.pause)
		c.gateway.incoming.wake(c)
	}
	return result.stopped
}

// parse stops once the batch has used its room. Short messages take many times their size in a batch, so the
// front end is shown only as much at a time as cannot go far beyond that.
func (c *Client) parse(data []byte) (used int, stopped bool) {
	c.intake.spool.active = c.intake.spool.running || c.conn.Interleaves()
	room := c.batchRoom(len(data))
	c.reader.room = room
	c.reader.yielded = false
	for shown := 0; shown < len(data) && !stopped && !c.life.leaving; {
		shown = min(shown+max(room-c.commands.size(), room/2)/maxBatchExpansion, len(data))
		used += c.conn.Input(data[used:shown])
		stopped = ((c.reader.holds > 0 || c.reader.yielded) && used < len(data)) || (c.commands.size() >= room && shown < len(data))
	}
	if c.life.leaving {
		return len(data), false
	}
	if used == 0 {
		c.reader.trickledAt = c.reader.now
	}
	return used, stopped
}

func (c *Client) batchRoom(input int) int {
	if input*maxBatchExpansion <= budget.Allowance {
		return budget.Allowance
	}
	free := min(c.account.Room(budget.Incoming), maxReadSize*maxBatchExpansion)
	return max(int(free), 2*input, budget.Allowance)
}

func (c *Client) mustPause() bool {
	return !c.life.leaving && (c.reader.holds > 0 || c.conn.Congested() || c.intake.isFull() || c.asksTooMuch())
}

func (c *Client) pause() {
	for c.mustPause() {
		c.reader.resumed.Wait()
	}
}

// endInput is the reader's last call, with why the socket ended, or nil after a panic.
func (c *Client) endInput(cause error) {
	// Large messages that have arrived whole must end one way or the other.
	defer c.intake.abandonFileWork(c.reader.fileWork)
	defer c.dropInput()
	c.gateway.incoming.wake(c)
	c.Locked(func() {
		c.stopLingering()
		// A peer may stop sending once it has closed, and still wait for the answer.
		if !c.life.leaving {
			c.conn.Abort(cause)
		}
	})
}
