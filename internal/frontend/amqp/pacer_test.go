package amqpfront

import (
	"cmp"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
)

// path is a sender that keeps to its window, on a clock of its own.
type path struct {
	rate, disk float64 // bytes a second; a disk of 0 is no limit
	roundTrip  time.Duration
	// unsteady is the share by which the rate may be off, anew for each MiB.
	unsteady float64
}

// crossing carries a large message over paths, as a session would: the window is reopened when half of it is used.
type crossing struct {
	window         pacedWindow
	random         *rand.Rand
	now, written   time.Duration // written is when the disk will have caught up
	received, edge int
	grants         []grant // of which the sender may still have use
}

type grant struct {
	edge   int
	usable time.Duration // when the first frame that it allows can arrive
}

func newCrossing() *crossing {
	return &crossing{random: rand.New(rand.NewPCG(1, 2)), edge: minPacedWindow, grants: []grant{{edge: minPacedWindow}}}
}

// carry returns the share that it got of what the path and the disk can do, and the widest window.
func (c *crossing) carry(over path, size int) (share float64, widest int) {
	const frame = 64 << 10
	began, rate, disk := c.now, over.rate, cmp.Or(over.disk, math.Inf(1))
	for end := c.received + size; c.received < end; {
		for c.grants[0].edge <= c.received {
			c.grants = c.grants[1:]
		}
		if c.received%(1<<20) == 0 {
			rate = over.rate * (1 + over.unsteady*(2*c.random.Float64()-1))
		}
		arrives := max(max(c.now, c.grants[0].usable)+timeFor(frame, rate), c.written-timeFor(gateway.MaxSpoolSize, disk))
		c.window.heldFor += max(min(c.written-timeFor(sessionSpoolSize, disk), arrives)-c.now, 0)
		c.now, c.received, c.written = arrives, c.received+frame, max(c.written, arrives)+timeFor(frame, disk)
		c.window.receive(frame, time.Time{}.Add(c.now))
		if c.edge-c.received <= c.window.size/2 {
			c.edge = c.received + c.window.size
			c.grants = append(c.grants, grant{c.edge, max(c.now, c.written-timeFor(sessionSpoolSize, disk)) + over.roundTrip})
		}
		widest = max(widest, c.window.size)
	}
	return float64(size) / (c.now - began).Seconds() / min(over.rate, disk), widest
}

func timeFor(size int, rate float64) time.Duration {
	return time.Duration(float64(size) / rate * float64(time.Second))
}

func TestThePacedWindowIsAsWideAsThePathNeeds(t *testing.T) {
	for name, test := range map[string]struct {
		path
		widest int
	}{
		"a quick sender nearby":     {path{rate: 1e9, roundTrip: 100 * time.Microsecond}, minPacedWindow},
		"a slow sender nearby":      {path{rate: 10e6, roundTrip: 100 * time.Microsecond}, 1 << 20},
		"an unsteady sender nearby": {path{rate: 10e6, roundTrip: 100 * time.Microsecond, unsteady: 0.5}, 16 << 20},
		"a slow disk nearby":        {path{rate: 1e9, disk: 20e6, roundTrip: 100 * time.Microsecond}, minPacedWindow},
		"a site's thin line":        {path{rate: 1e6, roundTrip: 30 * time.Millisecond}, 1 << 20},
		"across a country":          {path{rate: 50e6, roundTrip: 30 * time.Millisecond}, 8 << 20},
		"across an ocean":           {path{rate: 100e6, roundTrip: 100 * time.Millisecond}, 32 << 20},
		"unsteady across an ocean":  {path{rate: 30e6, roundTrip: 100 * time.Millisecond, unsteady: 0.3}, 32 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			share, widest := newCrossing().carry(test.path, 1<<30)
			if share < 0.75 || widest > test.widest {
				t.Errorf("it came at %.0f%% of the rate, with a window of up to %d KiB", 100*share, widest>>10)
			}
		})
	}
}

// The window stops growing where the disk is behind for half of the time, and so near half of its rate.
func TestBurstsFasterThanTheDiskDoNotKeepThePacedWindowNarrow(t *testing.T) {
	if share, _ := newCrossing().carry(path{rate: 1e9, disk: 300e6, roundTrip: 100 * time.Millisecond}, 1<<30); share < 0.4 {
		t.Errorf("it came at %.0f%% of the disk's rate", 100*share)
	}
}

func TestThePacedWindowStopsAtItsLimit(t *testing.T) {
	if _, widest := newCrossing().carry(path{rate: 1e9, roundTrip: time.Second}, 1<<30); widest != 64<<20 {
		t.Errorf("the window reached %d KiB", widest>>10)
	}
}

func TestThePacedWindowFollowsAPathThatChanges(t *testing.T) {
	quick, slow := path{rate: 200e6, roundTrip: 100 * time.Millisecond}, path{rate: 1e6, roundTrip: 100 * time.Millisecond}
	c := newCrossing()
	for range 2 {
		if share, _ := c.carry(quick, 2<<30); share < 0.75 {
			t.Errorf("it came at %.0f%% of the quick rate", 100*share)
		}
		c.carry(slow, 8*maxPacedWindow)
		if _, widest := c.carry(slow, 64<<20); widest > 1<<20 {
			t.Errorf("at the slow rate the window stays at %d KiB", widest>>10)
		}
	}
}
