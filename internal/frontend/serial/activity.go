package serial

import "time"

// Activity tells how long something has not happened. Note sets a flag, and Tick dates it, so that no frame needs a clock.
type Activity struct {
	noted bool
	last  time.Time
}

// Note says that it has happened.
func (a *Activity) Note() { a.noted = true }

// Tick returns the time since then, which is short by up to a tick. The first counts as a Note.
func (a *Activity) Tick(now time.Time) (quiet time.Duration) {
	if a.noted || a.last.IsZero() {
		a.last = now
	}
	a.noted = false
	return now.Sub(a.last)
}
