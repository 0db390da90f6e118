package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// spool writes large messages beside the reader, for a connection with other links that must not wait
// for the disk. A connection with one link does without the copy, and lets TCP slow its peer.
type spool struct {
	active  bool // for the read that is being parsed
	running bool
	work    []fileWork
	size    int
}

func (c *connection) addFileWork(work fileWork) {
	s := &c.spool
	if !s.active {
		c.fileWork = append(c.fileWork, work)
		return
	}
	if work.buffer == nil {
		work.buffer = newBuffer()
		work.buffer.bytes = append(work.buffer.bytes, work.data...)
		work.data = work.buffer.bytes
	}
	s.work = append(s.work, work)
	c.countSpooled(work.producer, cap(work.buffer.bytes))
	if !s.running {
		s.running = true
		c.workers.Go(c.runSpool)
	}
}

func (c *connection) countSpooled(from *producer, size int) {
	c.spool.size += size
	sessionOf(from.link).pacer.count(size)
}

func (c *connection) runSpool() {
	var (
		work fileWork
		from *producer
		size int
	)
	next := func() {
		s := &c.spool
		if from != nil {
			c.countSpooled(from, -size)
			if c.resumed.Signal(); c.wire.Pending() {
				c.mailbox.wake()
			}
		}
		if from, s.running = nil, len(s.work) > 0; s.running {
			work, s.work[0], s.work = s.work[0], fileWork{}, s.work[1:]
			from, size = work.producer, cap(work.buffer.bytes)
		}
	}
	for c.locked(next); from != nil; c.locked(next) {
		c.guard(func() { c.doFileWork(&work) })
	}
}

// pacer slows a session's large messages by its window. Otherwise they would fill the socket's buffers,
// and all else that the peer sends would wait behind those.
type pacer struct {
	session  *amqp.Session
	arrivals int // that are paced
	spooled  int
	held     bool

	// The window in bytes, and how the last one's worth has come.
	window, received int
	since            time.Time
	wasHeld          bool
}

func (p *pacer) count(size int) {
	p.spooled += size
	p.hold(p.arrivals > 0 && (p.spooled > sessionSpoolSize || (p.held && p.spooled > sessionSpoolSize/2)))
}

func (p *pacer) hold(held bool) {
	if held != p.held {
		p.held, p.wasHeld = held, true
		p.session.HoldWindow(held)
	}
}

// pace takes a piece of a large message. The window grows while it is slow to come and the disk keeps
// up, which is the sign of a long path.
func (p *pacer) pace(a *arrival, size, frameSize int, now time.Time) {
	if !a.paced {
		a.paced = true
		p.arrivals++
	}
	switch p.received += size; {
	case p.received < p.window:
		return
	case p.wasHeld || p.window == 0 || now.Sub(p.since) < pacedDelay:
		p.window = max(p.window/2, minPacedWindow)
	case now.Sub(p.since) > 2*pacedDelay:
		p.window = min(p.window*2, maxPacedWindow)
	}
	p.received, p.since, p.wasHeld = 0, now, p.held
	// A short frame must not open the window wide, and a window of no frames would lift the limit.
	p.session.LimitWindow(uint32(max(p.window/max(frameSize, 16<<10), 1)))
}

func (p *pacer) forget(a *arrival) {
	if !a.paced {
		return
	}
	a.paced = false
	if p.arrivals--; p.arrivals == 0 {
		p.window = 0
		p.hold(false)
		p.session.LimitWindow(0)
	}
}
