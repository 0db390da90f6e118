package openwirefront

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

// This file keeps a transaction exact although the client has its own ideas of what a failover brings again.
//
// The client hides a message whose id its open transaction has had. If it acknowledges each message by itself, it
// then does so from a second thread, and while the first rolls back, that acknowledgement lands in the next transaction.
// New ids prevent that. They are not the rule, since the client refuses its next commit if it misses an id that it had
// only prefetched.

// restTime is how long a restored consumer is sent nothing, so that the transactions which follow it in the replay come first.
const restTime = 100 * time.Millisecond

var (
	errStaleAck    = broker.Refuse(broker.OutOfOrder, "it acknowledged messages that had returned to their queue, as they do when a connection is lost")
	errDoubtfulAck = broker.Refuse(broker.RolledBack, "its connection was lost, and the client may have acknowledged a message without showing it")
	errStaleCopy   = broker.Refuse(broker.Forced, "the client has kept copies of messages from before a failover, which a reconnect discards")
)

// recovery is what a failover leaves a consumer with.
type recovery struct {
	// resting keeps it from being sent anything yet.
	resting bool
	// hasEndedTransaction says that one with its messages has ended on this socket.
	hasEndedTransaction bool
	// keptCopies says that the client has acknowledged a message that it had from an earlier socket.
	keptCopies bool
}

func (k *consumer) rest() {
	k.resting = true
	k.all.conn.client.After(restTime, func() {
		k.resting = false
		if !k.closed {
			k.flow()
		}
	})
}

// noteReplayedBegin renews the ids unless a message has gone out, in which case the begin is likely to be its own.
func (all *consumers) noteReplayedBegin() {
	if !all.hasDispatched {
		all.renewIDs()
	}
}

// isDoubtful reports whether an acknowledgement may be for a message that the client has hidden. That remains possible
// after a commit whose answer was lost, which is not replayed. A rollback makes the client show the message.
func (k *consumer) isDoubtful(ack *openwire.MessageAck, dispatches []dispatch) bool {
	mayHide := k.all.conn.failover.reconnected && !k.hasEndedTransaction
	return mayHide && ack.AckType == openwire.AckIndividual && len(dispatches) == 1 && dispatches[0].mayBeKnown
}

// hasCopy reports whether a transaction's acknowledgement includes a message that is finished, or one twice. The client
// then had two copies: one that it kept to replay, and one that came again after a failover or an operator's rollback.
func (k *consumer) hasCopy(ack *openwire.MessageAck, dispatches []dispatch) bool {
	switch {
	case isNotice(ack.Last):
		return false
	case k.ledger.numbered(k.numberOf(ack.Last)) == nil:
		return true
	case !k.keptCopies:
		return false
	case k.runsBackwards(ack):
		return true
	case ack.Transaction.IsXA():
		// A branch's range includes what it, or another that is still open, has acknowledged before.
		return countOf(ack) > countUnfinished(dispatches)
	case k.endsInCopy(ack):
		// With too few, the client would repeat the same range after each rollback.
		return countOf(ack) != countOpen(dispatches) || k.passesGroup(ack)
	default:
		return countOf(ack) > countOpen(dispatches)
	}
}

// endsInCopy reports whether either end of an acknowledgement's range is from an earlier socket.
func (k *consumer) endsInCopy(ack *openwire.MessageAck) bool {
	isCopy := func(id openwire.MessageID) bool { return id.Sequence != 0 && k.all.isEarlier(id) }
	return isCopy(ack.First) || isCopy(ack.Last)
}

// runsBackwards reports whether the client has shown a copy out of this socket's order. The dispatches between
// the ends of its range are then not the messages that it means, even if there are as many.
func (k *consumer) runsBackwards(ack *openwire.MessageAck) bool {
	return k.endsInCopy(ack) && k.numberOf(ack.First) > k.numberOf(ack.Last)
}

// passesGroup reports whether an acknowledgement names a copy from an earlier socket of a message in a message group.
// The client shows such a copy before the group's older messages, which have come again.
func (k *consumer) passesGroup(ack *openwire.MessageAck) bool {
	isGroupedCopy := func(id openwire.MessageID) bool {
		found := k.ledger.numbered(k.numberOf(id))
		return found != nil && found.regrouped && k.all.isEarlier(id)
	}
	return isGroupedCopy(ack.First) || isGroupedCopy(ack.Last)
}

// noteCopies learns from an acknowledgement that the client has kept messages from an earlier socket.
// A reconnect discards only one copy of each id, so their twins must come under other ids.
func (k *consumer) noteCopies(ack *openwire.MessageAck) {
	if k.endsInCopy(ack) {
		k.keptCopies = true
		k.all.renewIDs()
	}
}

// refuseCopy fails a transaction. The client would then try the copy again until it gives up, and dead-letter the
// messages beside it. A reconnect makes it discard all that it has instead, though not dependably in a branch.
// A consumer that still rests has no other messages.
func (k *consumer) refuseCopy(within *transaction) {
	within.inGateway.Fail(errStaleAck)
	if c := k.all.conn; c.failover.enabled && c.failover.reconnected && !k.resting {
		within.needsReconnect = true
	}
}

// forceReconnect must wait for a commit. A client that loses its socket while it closes the connection hangs for ever.
// Spring closes it as soon as a failover has failed one transaction, and each rollback in that acknowledges first.
func (c *conn) forceReconnect() {
	c.client.LogFailure(errStaleCopy, false)
	c.client.Expel(errStaleCopy)
}
