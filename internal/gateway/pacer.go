package gateway

import (
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// pacer slows a session's large messages by its window. Otherwise they would fill the socket's buffers,
// and all else that the peer sends would wait behind those.
type pacer struct {
	session  *amqp.Session
	arrivals int // that are paced
	spooled  int
	held     bool
	// countedAt is how far window.heldFor is up to date.
	countedAt time.Time
	window    pacedWindow
}

func (p *pacer) count(size int) {
	p.spooled += size
	p.hold(p.arrivals > 0 && (p.spooled > sessionSpoolSize || (p.held && p.spooled > sessionSpoolSize/2)))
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

// pace takes a piece of a large message.
func (p *pacer) pace(a *arrival, size, frameSize int, now time.Time) {
	if !a.paced {
		a.paced = true
		p.arrivals++
	}
	p.countHeld(now)
	if p.window.receive(size, now) {
		// A short frame must not open the window wide, and a window of no frames would lift the limit.
		p.session.LimitWindow(uint32(max(p.window.size/max(frameSize, 16<<10), 1)))
	}
}

func (p *pacer) forget(a *arrival) {
	if !a.paced {
		return
	}
	a.paced = false
	if p.arrivals--; p.arrivals == 0 {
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
	if w.received < 0 {
		if w.received += size; w.received >= 0 {
			w.received, w.since, w.heldFor = 0, now, 0
		}
		return false
	}
	if w.received += size; w.received < w.size {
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
