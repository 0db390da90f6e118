package gateway

import (
	"encoding/binary"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// coordinator is a link on which the peer declares and discharges transactions.
type coordinator struct {
	connection *connection
	link       *amqp.Link
	rejects    bool
	unanswered int
	request    []byte // the frames so far
	closed     bool
}

// transaction is known by its id on the connection that declared it, until its discharge.
type transaction struct {
	id    transactionID
	owner *coordinator
	// kept has the deliveries that it gave outcomes and the peer has not settled.
	kept []keptDelivery
	// arriving counts its unfinished messages, for which a discharge waits.
	arriving int

	// The discharge, once there is one.
	discharger *coordinator
	request    amqp.DeliveryID
	rollBack   bool
	submitted  bool

	at *engine.Transaction // guarded by the engine's lock
}

type keptDelivery struct {
	consumer *consumer
	id       amqp.DeliveryID
}

func (t *transaction) inEngine() *engine.Transaction {
	if t == nil {
		return nil
	}
	return t.at
}

// transactionID is the connection's id and then a number, eight bytes each. The first keeps an id
// from another connection, or from before a failover, from naming one of this connection's transactions.
type transactionID [16]byte

// transactionNumber returns 0 for an id that the connection did not give out.
func (c *connection) transactionNumber(id []byte) uint64 {
	if len(id) != len(transactionID{}) || binary.BigEndian.Uint64(id) != c.id {
		return 0
	}
	return binary.BigEndian.Uint64(id[8:])
}

func (c *connection) transactionFor(id []byte) *transaction {
	return c.transactions[c.transactionNumber(id)]
}

func (c *connection) hadTransaction(id []byte) bool {
	number := c.transactionNumber(id)
	return number > 0 && number <= c.lastTransaction
}

func (c *connection) failTransaction(failed *transaction, cause *broker.Error) {
	c.call(func(*engine.Engine) { failed.at.Fail(cause) })
}

// OnLateOutcome implements amqp.Handler. The message has returned to its queue, so no commit can remove it.
func (c *connection) OnLateOutcome(id []byte) {
	if within := c.transactionFor(id); within != nil {
		c.failTransaction(within, refuse(broker.OutOfOrder, "it settled a message whose link had ended, and which has returned to its queue"))
	}
}

// failTransactions is for a sender that the broker detaches: sends that are on their way are then
// discarded unseen, and must not be missing from a commit.
func (c *connection) failTransactions(session *sessionState, cause *broker.Error) {
	for _, each := range c.transactions {
		if sessionOf(each.owner.link) == session {
			c.failTransaction(each, cause)
		}
	}
}

func (c *connection) attachCoordinator(link *amqp.Link, attach *amqp.Attach) {
	link.Context = &coordinator{connection: c, link: link, rejects: takesRejections(attach.Source)}
	sessionOf(link).transacted = true
	answer := attach.Answer()
	answer.Coordinator = &amqp.Coordinator{Capabilities: []amqp.Symbol{
		amqp.CapabilityLocalTransactions, "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn",
	}}
	if accept(link, answer, nil) {
		link.SetCredit(coordinatorCredit)
	}
}

func (o *coordinator) transfer(in *amqp.Incoming) {
	if in.First {
		o.request = o.request[:0]
		o.unanswered++
	}
	switch {
	case in.Aborted:
		o.answer(in.ID, amqp.State{})
	case in.Size > maxRequestSize:
		o.detach(amqp.Errorf(amqp.ConditionMessageSizeExceeded, "a declare or discharge has at most %d bytes", maxRequestSize))
	case in.Settled:
		o.detach(amqp.Errorf(amqp.ConditionIllegalState, "a declare or discharge must be sent unsettled"))
	default:
		if o.request = append(o.request, in.Payload...); in.More {
			return
		}
		if refusal := o.serve(in.ID); refusal != nil {
			o.refuse(in.ID, wireError(refusal))
		}
	}
}

func (o *coordinator) serve(id amqp.DeliveryID) *broker.Error {
	c := o.connection
	request, err := amqp.DecodeTxnRequest(o.request)
	switch {
	case err != nil:
		return refuse(broker.Malformed, "%v", err)
	case request.Global:
		return refuse(notImplemented, "only local transactions are supported")
	case request.Discharge:
		// A link that failed earlier in this read must fail the transaction first.
		c.closeFaultyLinks()
		ended := c.transactionFor(request.TxnID)
		if ended == nil {
			return errUnknownTransaction(request.TxnID)
		}
		ended.discharge(o, id, request.Fail)
	case len(c.transactions) >= maxTransactions:
		return refuse(broker.LimitExceeded, "the connection has its limit of %d open transactions", maxTransactions)
	default:
		o.declare(id)
	}
	return nil
}

func (o *coordinator) declare(id amqp.DeliveryID) {
	c, session := o.connection, sessionOf(o.link).id
	begun := &transaction{owner: o}
	c.lastTransaction++
	binary.BigEndian.PutUint64(begun.id[:], c.id)
	binary.BigEndian.PutUint64(begun.id[8:], c.lastTransaction)
	c.transactions[c.lastTransaction] = begun
	c.call(func(e *engine.Engine) { begun.at = e.Begin(c.client, session) })
	// Qpid JMS declares right behind a discharge, and so gets both answers together and in order.
	c.afterUploads(func() {
		c.whenStored(func() { o.answer(id, amqp.State{Outcome: amqp.Declared, TxnID: begun.id[:]}) })
	})
}

func (t *transaction) discharge(by *coordinator, request amqp.DeliveryID, rollBack bool) {
	delete(by.connection.transactions, by.connection.transactionNumber(t.id[:]))
	t.discharger, t.request, t.rollBack = by, request, rollBack
	t.proceed()
}

// proceed passes a discharge to the engine, behind all of the transaction's sends. A rollback does not
// wait for a message to end; the engine refuses that later.
func (t *transaction) proceed() {
	c := t.owner.connection
	if t.discharger == nil || t.submitted || (t.arriving > 0 && !t.rollBack) || c.leaving {
		return
	}
	t.submitted = true
	end := (*engine.Engine).Commit
	if t.rollBack {
		end = (*engine.Engine).Rollback
	}
	c.afterUploads(func() { c.call(func(e *engine.Engine) { end(e, t.at, t, 0) }) })
}

// discharged takes the engine's answer.
func (t *transaction) discharged(failure *broker.Error) {
	for _, each := range t.kept {
		if t.rollBack || failure != nil {
			each.consumer.undecide(each.id)
		} else {
			each.consumer.settleDecided(each.id)
		}
	}
	t.kept = nil
	by := t.discharger
	if failure == nil {
		by.answer(t.request, amqp.State{Outcome: amqp.Accepted})
		return
	}
	refusal := wireError(failure)
	// Qpid JMS takes the standard condition in an outcome to mean that the transaction is in doubt, and
	// any other to mean that it was rolled back.
	if by.rejects && strings.HasPrefix(by.link.Name(), "qpid-jms:") {
		refusal.Condition = amqp.ConditionPreconditionFailed
	}
	by.refuse(t.request, refusal)
}

func (o *coordinator) answer(id amqp.DeliveryID, state amqp.State) {
	if o.closed {
		return
	}
	o.link.Settle(id, state)
	o.unanswered--
	if room := coordinatorCredit - o.unanswered; room-int(o.link.Credit()) >= coordinatorCredit/2 {
		o.link.SetCredit(uint32(room))
	}
}

func (o *coordinator) refuse(id amqp.DeliveryID, cause *amqp.Error) {
	if o.rejects {
		o.answer(id, amqp.State{Outcome: amqp.Rejected, Error: cause})
	} else {
		o.detach(cause)
	}
}

func (o *coordinator) detach(cause *amqp.Error) {
	o.link.Detach(true, cause)
	o.rollBackAll()
}

func (o *coordinator) rollBackAll() {
	o.closed = true
	for _, each := range o.connection.transactions {
		if each.owner == o {
			each.discharge(o, 0, true)
		}
	}
}

func (o *coordinator) close(ending amqp.Ending) {
	c := o.connection
	if o.rollBackAll(); ending.Cause == amqp.PeerDetached {
		c.afterUploads(func() { c.whenStored(func() { o.link.Detach(false, nil) }) })
	}
}
