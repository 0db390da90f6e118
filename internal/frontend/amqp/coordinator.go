package amqpfront

import (
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
)

const (
	coordinatorCredit = 64
	maxRequestSize    = 4 << 10 // of a declare or a discharge
)

// coordinator is a link on which the peer declares and discharges transactions.
type coordinator struct {
	conn       *Conn
	link       *amqp.Link
	rejects    bool
	unanswered int
	request    []byte // the frames so far
	closed     bool
}

func (c *Conn) attachCoordinator(link *amqp.Link, attach *amqp.Attach) {
	link.Context = &coordinator{conn: c, link: link, rejects: takesRejections(attach.Source)}
	sessionOf(link).transacted = true
	answer := attach.Answer()
	answer.Coordinator = &amqp.Coordinator{Capabilities: []amqp.Symbol{
		amqp.CapabilityLocalTransactions, "amqp:multi-txns-per-ssn", "amqp:multi-ssns-per-txn",
	}}
	if Answer(link, answer, nil) {
		link.SetCredit(coordinatorCredit)
	}
}

// Transfer implements Inbound.
func (o *coordinator) Transfer(in *amqp.Incoming) {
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
		o.request = append(o.request, in.Payload...)
		if in.More {
			return
		}
		if refusal := o.serve(in.ID); refusal != nil {
			o.refuse(in.ID, WireError(refusal))
		}
	}
}

func (o *coordinator) serve(id amqp.DeliveryID) *broker.Error {
	request, err := amqp.DecodeTxnRequest(o.request)
	switch {
	case err != nil:
		return broker.Refuse(broker.Malformed, "%v", err)
	case request.Global:
		return broker.Refuse(broker.NotImplemented, "only local transactions are supported")
	case !request.Discharge:
		return o.declare(id)
	}
	// A link that failed earlier in this read must fail the transaction first.
	o.conn.closeFaultyLinks()
	ended := o.conn.transactions.find(request.TxnID)
	if ended == nil {
		return errUnknownTransaction(request.TxnID)
	}
	o.discharge(ended, id, !request.Fail)
	return nil
}

func (o *coordinator) declare(id amqp.DeliveryID) *broker.Error {
	begun, refusal := o.conn.Client.Begin(sessionOf(o.link).id)
	if refusal != nil {
		return refusal
	}
	declared := o.conn.transactions.add(begun, o)
	// Qpid JMS declares right behind a discharge, and so gets both answers together and in order.
	o.conn.Client.WhenStored(func() { o.answer(id, amqp.State{Outcome: amqp.Declared, TxnID: declared.id[:]}) })
	return nil
}

func (o *coordinator) discharge(ended *transaction, request amqp.DeliveryID, commit bool) {
	o.conn.transactions.remove(ended)
	ended.End(commit, func(failure *broker.Error) {
		ended.settleKept(commit && failure == nil)
		if failure == nil {
			o.answer(request, amqp.State{Outcome: amqp.Accepted})
		} else {
			o.refuseCommit(request, failure)
		}
	})
}

func (o *coordinator) refuseCommit(request amqp.DeliveryID, failure *broker.Error) {
	refusal := WireError(failure)
	// Qpid JMS takes the standard condition in an outcome to mean that the transaction is in doubt, and
	// any other to mean that it was rolled back.
	if o.rejects && strings.HasPrefix(o.link.Name(), "qpid-jms:") {
		refusal.Condition = amqp.ConditionPreconditionFailed
	}
	o.refuse(request, refusal)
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
	for _, each := range o.conn.transactions.open {
		if each.owner == o {
			o.discharge(each, 0, false)
		}
	}
}

// Detached implements Endpoint.
func (o *coordinator) Detached(ending amqp.Ending) {
	o.rollBackAll()
	if ending.Cause == amqp.PeerDetached {
		o.conn.Client.WhenStored(func() { o.link.Detach(false, nil) })
	}
}
