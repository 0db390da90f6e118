package openwirefront

import (
	"fmt"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// The results of a prepare, and the error codes, as javax.transaction.xa has them.
const (
	xaOK       = 0
	xaReadOnly = 3

	xaHeuristicRollback = 6
	xaHeuristicCommit   = 7
	xaRolledBack        = 100
	xaBrokerError       = -3
	xaUnknownID         = -4
	xaInvalid           = -5
	xaWrongState        = -6
	xaUnavailable       = -7
)

// xaCodes has no code for a broker that is stopping but xaUnavailable, after which a manager asks again.
var xaCodes = map[broker.Code]int{
	broker.HeuristicRollback:  xaHeuristicRollback,
	broker.HeuristicCommit:    xaHeuristicCommit,
	broker.RolledBack:         xaRolledBack,
	broker.UnknownTransaction: xaUnknownID,
	broker.Invalid:            xaInvalid,
	broker.OutOfOrder:         xaWrongState,
	broker.Forced:             xaUnavailable,
}

func (all *transactions) takeXA(info *openwire.TransactionInfo) {
	c, header, id := all.conn, info.Header, info.Transaction
	xid := broker.Xid{Format: id.Format, Global: id.Global, Branch: id.Branch}
	if info.Operation == openwire.Begin {
		all.answerUnlessReplaying(header, id, all.join(id, xid))
		return
	}
	answer := func(refusal *broker.Error) { c.answerXA(header, refusal) }
	switch info.Operation {
	case openwire.End:
		all.leave(id, func(refusal *broker.Error) { all.answerUnlessReplaying(header, id, refusal) })
	case openwire.Prepare:
		c.client.Prepare(xid, func(readOnly bool, failure *broker.Error) { c.answerPrepare(header, readOnly, failure) })
	case openwire.CommitOnePhase, openwire.CommitTwoPhase:
		c.client.CommitBranch(xid, info.Operation == openwire.CommitOnePhase, answer)
	case openwire.Rollback:
		c.client.RollBackBranch(xid, answer)
	case openwire.Forget:
		c.client.ForgetBranch(xid, answer)
	case openwire.Recover:
		c.client.Recover(func(listed []broker.Xid) { c.answerRecover(header, listed) })
	default:
		answer(broker.Refuse(broker.Invalid, "there is no transaction operation %d", info.Operation))
	}
}

// answerUnlessReplaying takes a begin or an end.
func (all *transactions) answerUnlessReplaying(header openwire.Header, id openwire.TransactionID, refusal *broker.Error) {
	found := all.byID[id]
	if refusal == nil && found != nil && all.conn.failover.replaying {
		all.watch.postpone(found, header)
	} else {
		all.conn.answerXA(header, refusal)
	}
}

// join also serves to resume, and to join from another connection: the client sends no flags.
func (all *transactions) join(id openwire.TransactionID, xid broker.Xid) *broker.Error {
	return all.add(id, func(added *transaction) (*gateway.Transaction, *broker.Error) {
		joined, refusal := all.conn.client.Join(xid, noSession, func(how gateway.BranchEnd) {
			delete(all.byID, id)
			all.branches--
			all.watch.release(added)
			added.release(how == gateway.RolledBack)
		})
		if refusal == nil {
			all.branches++
		}
		return joined, refusal
	})
}

// leave fails a replayed branch that may have lost acknowledgements. Their consumer is replayed too, unless it
// has closed after an end that was answered, by which time the broker has noted them.
func (all *transactions) leave(id openwire.TransactionID, then func(*broker.Error)) {
	left := all.byID[id]
	if left == nil {
		then(errUnknownTransaction)
		return
	}
	left.hasWork = true
	switch {
	case left.hasAcks && all.conn.failover.enabled:
		left.inGateway.NoteAcks()
	case left.hasAcks || !left.replayed:
	case len(all.conn.consumers.byID) > 0:
		left.inGateway.Fail(errAcksLost)
	default:
		left.inGateway.FailIfAcksNoted(errAcksLost)
	}
	left.inGateway.Leave(then)
}

// answerXA gives the code where the client looks for it, at the end of the text.
func (c *conn) answerXA(request openwire.Header, refusal *broker.Error) {
	if refusal == nil {
		c.answer(request, nil)
		return
	}
	code, found := xaCodes[refusal.Code]
	if !found {
		code = xaBrokerError
	}
	c.refuse(request, refusal, openwire.Exception{Class: "javax.transaction.xa.XAException", Text: fmt.Sprintf("%s. xaErrorCode:%d", refusal.Text, code)})
}

func (c *conn) answerPrepare(request openwire.Header, readOnly bool, failure *broker.Error) {
	switch {
	case failure != nil:
		c.answerXA(request, failure)
	case readOnly:
		c.write(&openwire.IntegerResponse{Request: request.CommandID, Result: xaReadOnly})
	default:
		c.write(&openwire.IntegerResponse{Request: request.CommandID, Result: xaOK})
	}
}

func (c *conn) answerRecover(request openwire.Header, listed []broker.Xid) {
	response := &openwire.DataArrayResponse{Request: request.CommandID}
	for _, each := range listed {
		id := openwire.TransactionID{Kind: openwire.TypeXATransactionID, Format: each.Format, Global: each.Global, Branch: each.Branch}
		response.Transactions = append(response.Transactions, id)
	}
	c.write(response)
}
