package stompfront

import (
	"cmp"
	"time"

	"github.com/towline-mq/towline/internal/broker"
)

// stall watches a connection that is not read because a full destination blocks its sends. STOMP has no
// credit, so that is the only way to slow it; but then neither its ACKs nor its death are seen.
type stall struct {
	// progressed says that a frame has been answered since the last tick.
	progressed bool
	since      time.Time // or zero
}

// stallLimit is how long a connection may be stalled before something is done about it.
func (c *conn) stallLimit() time.Duration { return cmp.Or(c.client.IdleTimeout(), time.Minute) }

func (c *conn) checkStall(now time.Time) {
	waiting, s := c.receipts.waiting(), &c.stall
	blocked := c.awaitsAnswers() || (waiting > 0 && c.farewell != nil)
	if !blocked || s.progressed || s.since.IsZero() {
		*s = stall{}
		if blocked {
			s.since = now
		}
		return
	}
	stalledFor, limit := now.Sub(s.since), c.stallLimit()
	switch {
	case stalledFor >= limit && c.farewell == nil && len(c.subscriptions.unacknowledged) > 0:
		c.client.LogFailure(errStalled, false)
		c.client.Expel(errStalled)
	case stalledFor >= min(limit, cmp.Or(c.beats.patience, limit)):
		// Writing to a socket that the client has closed fails. One that lives goes on waiting.
		c.output.beat()
	}
}

var errStalled = broker.Refuse(broker.LimitExceeded,
	"a full destination has blocked the connection's sends for limits.idle_timeout, and its acknowledgements cannot be read behind them: "+
		"consume on another connection, or wait for receipts")
