package stompfront

import (
	"cmp"
	"time"

	"github.com/towline-mq/towline/internal/broker"
)

// stallLimit is how long a connection may be stalled before something is done about it.
func (c *conn) stallLimit() time.Duration { return cmp.Or(c.client.IdleTimeout(), time.Minute) }

// checkStall watches a connection that is not read because a full destination blocks its sends. STOMP has no
// credit, so that is the only way to slow it; but then neither its ACKs nor its death are seen.
func (c *conn) checkStall(now time.Time) {
	blocked := c.awaitsAnswers() || (c.receipts.waiting() > 0 && c.farewell != nil)
	if !blocked {
		c.progress.Note()
	}
	stalledFor, limit := c.progress.Tick(now), c.stallLimit()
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
