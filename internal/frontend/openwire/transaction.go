package openwirefront

import (
	"math"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// noSession is a transaction's session in the gateway, since its begin does not say which it belongs to.
const noSession = math.MaxInt64

var (
	errUnknownTransaction = broker.Refuse(broker.UnknownTransaction, "the transaction is not open: it was refused, or has been rolled back")
	errAcksLost           = broker.Refuse(broker.RolledBack, "its connection was lost, and any messages that it had received have returned")
)

// transaction is a local transaction, or this connection's part in an XA branch.
type transaction struct {
	id        openwire.TransactionID
	inGateway *gateway.Transaction
	enlisted  []enlistment

	// replayed says that it may have begun on an earlier socket. The client replays its sends and not its
	// acknowledgements, so to commit one that had any would have those messages processed twice.
	replayed bool
	// hasAcks says that the client has acknowledged on this socket, after a check of its own for that case.
	hasAcks bool
	// hasWork says that the client has sent in it, or has ended its part, on this socket.
	hasWork bool
	// needsReconnect says that it has acknowledged a stale copy, which only a reconnect takes from the client.
	needsReconnect bool
	// sentFrom is the session of its last send, or nil.
	sentFrom *session
}

// enlistment names a dispatch that a transaction has acknowledged.
type enlistment struct {
	consumer *consumer
	number   int64
}

// transactions is a connection's table of them.
type transactions struct {
	conn *conn
	byID map[openwire.TransactionID]*transaction
	// branches counts those of XA.
	branches int
	watch    replayWatch
}

func (all *transactions) take(info *openwire.TransactionInfo) {
	c, header := all.conn, info.Header
	all.watch.heard = true
	if info.Transaction.IsXA() || info.Operation == openwire.Recover {
		all.takeXA(info)
		return
	}
	switch info.Operation {
	case openwire.Begin:
		if c.failover.replaying {
			c.consumers.noteReplayedBegin()
		}
		c.answer(header, all.begin(info.Transaction))
	case openwire.CommitOnePhase:
		c.failover.endReplay()
		all.end(header, info.Transaction, true)
	case openwire.Rollback:
		// Unlike a commit, this is replayed, and other transactions may follow it.
		all.end(header, info.Transaction, false)
	default:
		c.answer(header, broker.Refuse(broker.OutOfOrder, "a local transaction can only begin, commit in one phase and roll back"))
	}
}

// begin may be repeated, as it is when a failover interrupts it.
func (all *transactions) begin(id openwire.TransactionID) *broker.Error {
	return all.add(id, func(*transaction) (*gateway.Transaction, *broker.Error) { return all.conn.client.Begin(noSession) })
}

// add opens a transaction in the gateway, unless the connection has it.
func (all *transactions) add(id openwire.TransactionID, open func(*transaction) (*gateway.Transaction, *broker.Error)) (refusal *broker.Error) {
	switch {
	case id.IsZero():
		return broker.Refuse(broker.Invalid, "the transaction has no id")
	case all.byID[id] != nil:
		return nil
	}
	added := &transaction{id: id, replayed: all.conn.failover.replaying}
	added.inGateway, refusal = open(added)
	if refusal != nil {
		return refusal
	}
	if all.byID == nil {
		all.byID = map[openwire.TransactionID]*transaction{}
	}
	all.byID[id] = added
	return nil
}

func (all *transactions) fail(id openwire.TransactionID, cause *broker.Error) {
	if found := all.byID[id]; found != nil {
		found.inGateway.Fail(cause)
	}
}

func (all *transactions) end(header openwire.Header, id openwire.TransactionID, commit bool) {
	c, ended := all.conn, all.byID[id]
	switch {
	case ended == nil && commit:
		c.answer(header, errUnknownTransaction)
		return
	case ended == nil:
		c.answer(header, nil)
		return
	case commit && ended.needsReconnect:
		c.forceReconnect()
		return
	}
	delete(all.byID, id)
	onlySent := ended.sentFrom != nil && len(ended.sentFrom.consumers) == 0
	if ended.replayed && !ended.hasAcks && !onlySent {
		ended.inGateway.Fail(errAcksLost)
	}
	ended.inGateway.End(commit, func(failure *broker.Error) {
		ended.release(!commit || failure != nil)
		c.answer(header, failure)
	})
}

// release follows a transaction's end. With replays, its messages stay with their consumers, which try them
// again. Otherwise they are gone from there.
func (t *transaction) release(replays bool) {
	for _, each := range t.enlisted {
		k := each.consumer
		k.hasEndedTransaction = true
		found := k.ledger.numbered(each.number)
		switch {
		case found == nil:
		case replays:
			found.in = nil
			found.replayed = true
			found.countedAtRollback = true
			k.carried.noteRollback()
			k.inGateway.Replayed(found.position)
		default:
			k.ledger.finish(found)
			k.ledger.tidy()
			k.all.dispatches--
		}
	}
	t.enlisted = nil
}
