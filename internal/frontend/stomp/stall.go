package stompfront

import (
	"cmp"
	"time"

	"github.com/towline-mq/towline/internal/frontend/serial"
)

// checkStall watches a connection that its blocked sends keep from being read: see serial.StallLimit.
func (c *conn) checkStall(now time.Time) {
	blocked := c.awaitsAnswers() || (c.receipts.waiting() > 0 && c.farewell != nil)
	if !blocked {
		c.progress.Note()
	}
	stalledFor, limit := c.progress.Tick(now), serial.StallLimit(c.client)
	switch {
	case stalledFor >= limit && c.farewell == nil && len(c.subscriptions.unacknowledged) > 0:
		serial.ExpelStalled(c.client, "wait for receipts")
	case stalledFor >= min(limit, cmp.Or(c.beats.patience, limit)):
		// Writing to a socket that the client has closed fails. One that lives goes on waiting.
		c.output.beat()
	}
}
