package serial

import (
	"cmp"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// A connection is stalled while it is not read because a full destination blocks its sends. Without credit that is
// the only way to slow it, but then neither its acknowledgements nor its death are seen.

// StallLimit is how long a connection may be stalled before something is done about it.
func StallLimit(client *gateway.Client) time.Duration {
	return cmp.Or(client.IdleTimeout(), time.Minute)
}

// ExpelStalled ends a stalled connection that has messages to acknowledge, since its sends may be waiting for just that.
// The remedy is the protocol's own way to send less.
func ExpelStalled(client *gateway.Client, remedy string) {
	cause := broker.Refuse(broker.LimitExceeded,
		"a full destination has blocked the connection's sends for limits.idle_timeout, and its acknowledgements cannot be read behind them: "+
			"consume on another connection, or %s", remedy)
	client.LogFailure(cause, false)
	client.Expel(cause)
}
