package load

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// metronome beats at a fixed interval. Go's own timers can be a millisecond late on Linux, which would count as the
// broker's latency; a timer that the network poller watches is not.
type metronome struct {
	timer *os.File
	beats [8]byte
}

func newMetronome(interval time.Duration) (*metronome, error) {
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("create a timer: %w", err)
	}
	m := &metronome{timer: os.NewFile(uintptr(descriptor), "timer")}
	period := unix.NsecToTimespec(interval.Nanoseconds())
	if err := unix.TimerfdSettime(descriptor, 0, &unix.ItimerSpec{Interval: period, Value: period}, nil); err != nil {
		m.stop()
		return nil, fmt.Errorf("set a timer: %w", err)
	}
	return m, nil
}

// wait returns true at the next beat, and false once the metronome is stopped.
func (m *metronome) wait() bool {
	_, err := m.timer.Read(m.beats[:])
	return err == nil
}

func (m *metronome) stop() { _ = m.timer.Close() }
