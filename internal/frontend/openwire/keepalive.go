package openwirefront

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/openwire"
)

const (
	minInactivity   = 100 * time.Millisecond
	maxInactivity   = 24 * time.Hour
	maxTickInterval = 5 * time.Second
	// patience is how many durations a client may be silent. It checks its own output only every third of one.
	patience = 2
)

// keepAlive times the traffic in each direction.
type keepAlive struct {
	// duration is the agreed longest silence, or 0 for no limit.
	duration     time.Duration
	heard, spoke serial.Activity
}

// agreeOnKeepAlive takes the shorter of the client's duration and the broker's idle timeout, unless the client has none.
func agreeOnKeepAlive(offer *openwire.WireFormatInfo, idleTimeout time.Duration) keepAlive {
	millis := min(offer.Long(openwire.OptionInactivity), maxInactivity.Milliseconds())
	if millis <= 0 {
		return keepAlive{}
	}
	duration := time.Duration(millis) * time.Millisecond
	if idleTimeout > 0 {
		duration = min(duration, idleTimeout)
	}
	return keepAlive{duration: max(duration, minInactivity)}
}

func (k *keepAlive) tickInterval() time.Duration {
	if k.duration == 0 {
		return maxTickInterval
	}
	return min(k.duration/6, maxTickInterval)
}

func (c *conn) checkKeepAlive(now time.Time) {
	k := &c.keepAlive
	unheard, unspoken := k.heard.Tick(now), k.spoke.Tick(now)
	switch {
	case k.duration == 0:
	case unheard >= patience*k.duration:
		cause := broker.Refuse(broker.Forced, "the client promised keep-alives, and sent nothing for %v", patience*k.duration)
		c.client.Lose(cause)
		c.client.LogFailure(cause, false)
	case unspoken >= k.duration/6:
		c.beat()
	}
}

func (c *conn) beat() {
	if !c.output.IsOpen() && !c.output.Pending() {
		c.write(&openwire.KeepAliveInfo{})
	}
}
