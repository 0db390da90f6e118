package openwirefront

import "github.com/towline-mq/towline/internal/broker"

// failover is what a connection knows of a client that hides a lost socket from its application. On a new
// socket such a client replays its sessions, links and open transactions, and then its unanswered requests.
type failover struct {
	enabled     bool
	reconnected bool
	// replaying lasts from a reconnect until a command that can be no part of a replayed transaction.
	replaying bool
}

func (f *failover) endReplay() { f.replaying = false }

// hides reports whether the client is not to be told of a failure, so that it reconnects and tries again.
func (f *failover) hides(cause *broker.Error) bool {
	return f.enabled && (cause.Code == broker.Forced || cause.Code == broker.Stolen)
}
