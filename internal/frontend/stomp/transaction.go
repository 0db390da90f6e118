package stompfront

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

// transaction is known by the name that BEGIN gave it. A nil one stands for none.
type transaction struct {
	at *gateway.Transaction
	// acknowledged has the messages that it has settled. After an ABORT the client has them again.
	acknowledged []*unacknowledged
}

func (t *transaction) inGateway() *gateway.Transaction {
	if t == nil {
		return nil
	}
	return t.at
}

// transactionOf returns the transaction that a frame names, or nil if it names none.
func (c *conn) transactionOf(frame *stomp.Frame) (*transaction, *broker.Error) {
	name, named := frame.Headers.Lookup(transactionHeader)
	found := c.transactions[name]
	if named && found == nil {
		return nil, broker.Refuse(broker.UnknownTransaction, "the connection has no open transaction %.100q", name)
	}
	return found, nil
}

func (c *conn) begin(frame *stomp.Frame) *broker.Error {
	name, refusal := required(frame, transactionHeader)
	if refusal != nil {
		return refusal
	}
	if c.transactions[name] != nil {
		return broker.Refuse(broker.InUse, "the transaction %.100q is open already", name)
	}
	// A short name is covered by the gateway's figure, so that only the gateway refuses the usual transaction.
	if refusal := c.client.Reserve(excessOf(name)); refusal != nil {
		return refusal
	}
	begun, refusal := c.client.Begin(0)
	if refusal != nil {
		return refusal
	}
	if c.transactions == nil {
		c.transactions = map[string]*transaction{}
	}
	c.transactions[strings.Clone(name)] = &transaction{at: begun}
	c.confirm(frame)
	return nil
}

func (c *conn) endTransaction(frame *stomp.Frame) *broker.Error {
	name, refusal := required(frame, transactionHeader)
	if refusal != nil {
		return refusal
	}
	ended, refusal := c.transactionOf(frame)
	if refusal != nil {
		return refusal
	}
	delete(c.transactions, name)
	c.client.Unreserve(excessOf(name))
	number := c.receipts.expect(receiptOf(frame))
	if frame.Command == stomp.Commit {
		c.subscriptions.forget(ended.acknowledged)
		ended.at.End(true, func(failure *broker.Error) { c.finish(number, failure) })
		return nil
	}
	// A later ACK of one of its messages must not overtake the rollback.
	resume := c.hold()
	ended.at.End(false, func(*broker.Error) {
		c.subscriptions.restore(ended.acknowledged)
		c.finish(number, nil)
		resume()
	})
	return nil
}

func excessOf(name string) int {
	const shortName = 64
	return max(len(name)-shortName, 0)
}

// required returns a header that a frame must have, with a value.
func required(frame *stomp.Frame, name string) (string, *broker.Error) {
	value := frame.Headers.Get(name)
	if value == "" {
		return "", broker.Refuse(broker.Invalid, "%v needs the header %s", frame.Command, name)
	}
	return value, nil
}
