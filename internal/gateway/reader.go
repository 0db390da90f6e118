package gateway

import (
	"sync"
	"time"
)

// reader is the state of a client's input.
type reader struct {
	// now is the time of the read that is being parsed.
	now time.Time
	// trickledAt is the time of the last read that only added to an unfinished frame.
	trickledAt time.Time
	// holds counts the front end's reasons to take no more input.
	holds int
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

// Input gives the front end what the reader has, and the core what follows from that. It returns how
// many bytes were used, and blocks while the client must not be read.
func (c *Client) Input(data []byte) (used int) {
	for {
		taken, held := c.takeInput(data[used:])
		used += taken
		if !held || used == len(data) {
			return used
		}
	}
}

func (c *Client) takeInput(data []byte) (used int, held bool) {
	r := &c.reader
	var wake, pause bool
	c.submit(func() {
		used = c.parse(data)
		held = r.holds > 0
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
	if pause {
		c.Locked(c.pause)
	}
	return used, held
}

func (c *Client) parse(data []byte) (used int) {
	if c.life.leaving {
		return len(data)
	}
	c.reader.now = time.Now()
	c.intake.spool.active = c.intake.spool.running || c.conn.Interleaves()
	used = c.conn.Input(data)
	if used == 0 {
		c.reader.trickledAt = c.reader.now
	}
	return used
}

func (c *Client) mustPause() bool {
	return !c.life.leaving && (c.reader.holds > 0 || c.conn.Congested() || c.intake.isFull())
}

func (c *Client) pause() {
	for c.mustPause() {
		c.reader.resumed.Wait()
	}
}

// EndInput is the reader's last call, with why the socket ended, or nil after a panic.
func (c *Client) EndInput(cause error) {
	// Large messages that have arrived whole must end one way or the other.
	defer c.intake.abandonFileWork(c.reader.fileWork)
	c.Locked(func() {
		// A peer may stop sending once it has closed, and still wait for the answer.
		if !c.life.leaving {
			c.conn.Abort(cause)
		}
	})
}
