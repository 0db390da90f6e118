package core

import (
	"runtime"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

const (
	// lazyFlush is how long acknowledgements wait for a send to share its sync.
	lazyFlush = 2 * time.Millisecond
	tidyEvery = time.Second
	// longestRun is how long a loop keeps its processor.
	longestRun = 3 * time.Millisecond
	// Timers are in wall-clock time, which can jump, so no sleep is longer.
	longestSleep = time.Minute
)

// pacer makes a loop yield that finds its next work waiting, time after time. The goroutines that the loop
// has woken wait for its processor, and none steals them while the others are busy or collect garbage.
type pacer struct{ busySince time.Time }

// after follows a piece of work. next is what the loop waits for.
func (p *pacer) after(next signal) {
	switch {
	case len(next) == 0:
		p.busySince = time.Time{}
	case p.busySince.IsZero():
		p.busySince = time.Now()
	case time.Since(p.busySince) > longestRun:
		runtime.Gosched()
		p.busySince = time.Now()
	}
}

// flushLoop is group commit: what arrives during one sync is the next write.
func (c *Core) flushLoop() {
	delay := time.NewTimer(longestSleep)
	defer delay.Stop()
	var pace pacer
	for {
		select {
		case <-c.stop:
			return
		case <-c.flushSoon:
			delay.Reset(lazyFlush)
			continue
		case <-delay.C:
			c.lock.Lock()
			c.lazy = false
			c.lock.Unlock()
		case <-c.flushNow:
		}
		if err := c.flush(); err != nil {
			c.fail(err)
			return
		}
		pace.after(c.flushNow)
	}
}

func (c *Core) flush() error {
	if c.member != nil {
		return c.write()
	}
	worked, err := c.store.Flush()
	if worked && err == nil {
		c.do(nil)
	}
	return err
}

func (c *Core) timerLoop() {
	timer := time.NewTimer(longestSleep)
	defer timer.Stop()
	for {
		select {
		case <-c.stop:
			return
		case <-c.work:
		case <-timer.C:
		}
		c.do(nil)
		c.lock.Lock()
		c.timerAt = queue.Never
		if c.active {
			c.timerAt = c.engine.NextTimer()
		}
		next := c.timerAt
		c.lock.Unlock()
		if next == queue.Never {
			timer.Stop()
		} else {
			timer.Reset(time.Duration(min(next-time.Now().UnixMilli(), longestSleep.Milliseconds())) * time.Millisecond)
		}
		// Between slices of long work, whoever waits for the lock goes first.
		runtime.Gosched()
	}
}

func (c *Core) scanLoop() {
	for {
		select {
		case <-c.stop:
			return
		case <-c.scan:
		}
		var scan *engine.Scan
		c.do(func(e *engine.Engine) { scan = e.NextScan() })
		if scan != nil {
			scan.Run()
			c.do(func(e *engine.Engine) { e.FinishScan(scan) })
			runtime.Gosched()
		}
	}
}

func (c *Core) tidyLoop() {
	ticker := time.NewTicker(tidyEvery)
	defer ticker.Stop()
	var appended uint64
	for {
		select {
		case <-c.stop:
			return
		case <-c.tidy:
		case <-ticker.C:
			c.do(func(*engine.Engine) {
				if c.store.Appended() == appended {
					c.store.Idle()
				}
				appended = c.store.Appended()
			})
		}
		more, err := c.store.Maintain()
		if err != nil {
			c.fail(err)
			return
		}
		if more {
			c.tidy.raise()
		}
		c.do(nil)
	}
}
