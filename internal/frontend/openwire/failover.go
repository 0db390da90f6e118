package openwirefront

import "github.com/towline-mq/towline/internal/broker"

// failover is what a connection knows of a client that hides a lost socket from its application. On a new
// socket such a client replays its sessions, links and open transactions, and then its unanswered requests.
type failover struct {
	enabled     bool
	reconnected bool
	// replaying lasts from a reconnect until a command that can be no part of a replayed transaction.
	replaying bool
	// mayOweMessages says that a message which this client has had may have returned to its queue unprocessed,
	// other than with the lost socket: it uses transactions, or a consumer has ended with messages.
	mayOweMessages bool
}

func (f *failover) endReplay() { f.replaying = false }

// hides reports whether the client is not to be told of a failure, so that it reconnects and tries again.
func (f *failover) hides(cause *broker.Error) bool {
	return f.enabled && (cause.Code == broker.Forced || cause.Code == broker.Stolen)
}

// lostOnlyAcks reports whether a message that the client takes for a duplicate must be one that it has processed.
func (f *failover) lostOnlyAcks() bool { return f.reconnected && !f.mayOweMessages }
