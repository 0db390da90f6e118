package amqpfront

import (
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

const (
	// sessionSpoolSize holds a session's window when so much of its large messages waits for the disk. Between
	// it and the gateway's own limit is room for a short path's window.
	sessionSpoolSize = 512 << 10
	// A paced window lies between these two powers of two.
	minPacedWindow = 512 << 10
	maxPacedWindow = 64 << 20
	// pacedDelay is how long a paced window should take to arrive.
	pacedDelay = 4 * time.Millisecond
	// pacedGain is how much faster a message must come for twice the window to be worth it.
	pacedGain = 1.15
)

// linkPacer implements gateway.Pacer for one link, through its session's pacer.
type linkPacer struct {
	session *pacer
	paced   bool // its current message
	// frameSize is that of the frame that is being read, if that comes in several pieces.
	frameSize int
}

func (l *linkPacer) Pace(size int, now time.Time) {
	if !l.paced {
		l.paced = true
		l.session.messages++
	}
	l.session.pace(size, max(size, l.frameSize), now)
}

func (l *linkPacer) EndPacing() {
	if l.paced {
		l.paced = false
		l.session.endMessage()
	}
}

func (l *linkPacer) Spooled(change int) { l.session.count(change) }

func (l *linkPacer) Holds() bool { return l.session.held }

// pacer slows a session's large messages by its window.
type pacer struct {
	session  *amqp.Session
	messages int // that are paced
	spooled  int
	held     bool
	// countedAt is how far window.heldFor is up to date.
	countedAt time.Time
	window    pacedWindow
}

func (p *pacer) count(change int) {
	p.spooled += change
	p.hold(p.messages > 0 && (p.spooled > sessionSpoolSize || (p.held && p.spooled > sessionSpoolSize/2)))
}

func (p *pacer) hold(held bool) {
	if held != p.held {
		p.countHeld(time.Now())
		p.held = held
		p.session.HoldWindow(held)
	}
}

func (p *pacer) countHeld(now time.Time) {
	if p.held {
		p.window.heldFor += now.Sub(p.countedAt)
	}
	p.countedAt = now
}

func (p *pacer) pace(size, frameSize int, now time.Time) {
	p.countHeld(now)
	if p.window.receive(size, now) {
		// A short frame must not open the window wide, and a window of no frames would lift the limit.
		p.session.LimitWindow(uint32(max(p.window.size/max(frameSize, 16<<10), 1)))
	}
}

func (p *pacer) endMessage() {
	p.messages--
	if p.messages == 0 {
		p.hold(false)
		p.window = pacedWindow{}
		p.session.LimitWindow(0)
	}
}

// pacedWindow looks for the smallest window that keeps the rate. A window that is slow to come may mean a
// long path, which needs a wider one, or a slow sender or link, where a wider one only lets more pile up.
// Trying the next size tells them apart.
type pacedWindow struct {
	size int
	// How the current window's worth has come. received starts below zero after a change, by what the
	// peer may still send under the size before.
	received int
	since    time.Time
	heldFor  time.Duration
	// The size before this one and its rate in bytes a second, or zeroes if they are no guide.
	lastSize int
	lastRate float64
}

// receive counts bytes, and reports whether they complete a window's worth, which decides the size anew.
func (w *pacedWindow) receive(size int, now time.Time) bool {
	underEarlierSize := w.received < 0
	w.received += size
	if underEarlierSize {
		if w.received >= 0 {
			w.received, w.since, w.heldFor = 0, now, 0
		}
		return false
	}
	if w.received < w.size {
		return false
	}
	next := pacedWindow{size: w.size, since: now}
	// A long path brings bursts, and each is held for a moment. The disk is the limit only if that is the rule.
	switch took := now.Sub(w.since); {
	case w.size == 0 || took < pacedDelay || w.heldFor > took/2:
		next.size = max(w.size/2, minPacedWindow)
	case took > 2*pacedDelay:
		next.lastSize, next.lastRate = w.size, float64(w.received)/took.Seconds()
		next.size = w.nextToTry(next.lastRate)
	}
	if next.size != w.size {
		next.received = -w.size
	}
	*w = next
	return true
}

func (w *pacedWindow) nextToTry(rate float64) int {
	wider, narrower := rate, w.lastRate
	if w.lastSize > w.size {
		wider, narrower = narrower, wider
	}
	if w.size == minPacedWindow || (w.size < maxPacedWindow && wider > narrower*pacedGain) {
		return w.size * 2
	}
	return w.size / 2
}
