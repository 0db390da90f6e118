package amqp

import "time"

const (
	minTickInterval = 10 * time.Millisecond
	maxTickInterval = 15 * time.Second
)

// timers notes traffic in flags, and Tick dates them, so that no frame needs a clock.
type timers struct {
	firstTick  time.Time
	lastInput  time.Time
	gotInput   bool
	gaveOutput bool
}

// TickInterval returns how often to call Tick. It changes when the peer's open arrives.
func (c *Conn) TickInterval() time.Duration {
	interval := maxTickInterval
	for _, timeout := range [...]time.Duration{c.peerIdle, c.config.IdleTimeout, c.config.OpenTimeout} {
		if timeout > 0 {
			interval = min(interval, timeout/4)
		}
	}
	return max(interval, minTickInterval)
}

// Tick queues a heartbeat if nothing was sent since the last Tick, ends a connection that has timed out,
// and gives back memory that a burst left behind. A timeout is never early, and at most two ticks late.
func (c *Conn) Tick(now time.Time) {
	c.checkOverflow()
	t := &c.timers
	if t.firstTick.IsZero() {
		t.firstTick, t.lastInput = now, now
	}
	if t.gotInput || !c.peerOwesTraffic() {
		t.lastInput = now
	}
	if c.peerIdle > 0 && !t.gaveOutput && c.openSent && !c.closeSent {
		c.heartbeatDue = true
	}
	t.gotInput, t.gaveOutput = false, false

	switch idle, open := c.config.IdleTimeout, c.config.OpenTimeout; {
	case c.phase == expectNothing:
	case idle > 0 && now.Sub(t.lastInput) >= idle:
		c.fail(Errorf(ConditionResourceLimitExceeded, "the peer sent nothing for the idle timeout of %v", idle))
	case open > 0 && !c.openReceived && now.Sub(t.firstTick) >= open:
		c.fail(Errorf(ConditionResourceLimitExceeded, "the peer did not open the connection within %v", open))
	}
	c.spares.giveUp()
	for s := range c.sessions.all() {
		s.sent.trim()
		s.received.trim()
	}
}

// peerOwesTraffic is false from authentication until this side's open has told the peer the timeout.
func (c *Conn) peerOwesTraffic() bool {
	return c.phase == expectHeader || c.phase == expectSASL || c.openSent
}

// Touch counts as input for the idle timeout. A driver that has paused its reader calls it before Tick.
func (c *Conn) Touch() { c.timers.gotInput = true }
