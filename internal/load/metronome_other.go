//go:build !linux

package load

import "time"

// metronome beats at a fixed interval.
type metronome struct {
	ticker  *time.Ticker
	stopped chan struct{}
}

func newMetronome(interval time.Duration) (*metronome, error) {
	return &metronome{time.NewTicker(interval), make(chan struct{})}, nil
}

// wait returns true at the next beat, and false once the metronome is stopped.
func (m *metronome) wait() bool {
	select {
	case <-m.ticker.C:
		return true
	case <-m.stopped:
		return false
	}
}

func (m *metronome) stop() {
	m.ticker.Stop()
	close(m.stopped)
}
