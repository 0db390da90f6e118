package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/towline-mq/towline/internal/amqp"
)

var (
	errFinished = errors.New("the transaction is already committed or rolled back")
	errForeign  = errors.New("a transaction takes only the senders and deliveries of its own connection")
)

// Transaction makes sends and acknowledgements take effect together or not at
// all. It spans any of its connection's senders and receivers, and is not safe
// for concurrent use.
type Transaction struct {
	coordinator *Sender
	id          []byte
	sends       []*Confirmation // whose outcomes are not yet looked at
	accepted    []*Delivery     // that were still arriving
	failure     error           // the first, after which it can only roll back
	finished    bool
}

// Begin starts a transaction.
func (c *Connection) Begin(ctx context.Context) (*Transaction, error) {
	for {
		if transaction, err := c.begin(ctx); !errors.Is(err, ErrFailedOver) {
			return transaction, err
		}
	}
}

func (c *Connection) begin(ctx context.Context) (*Transaction, error) {
	coordinator, err := c.openCoordinator(ctx)
	var answer *Confirmation
	if err == nil {
		answer, err = coordinator.request(ctx, amqp.AppendDeclare(nil))
	}
	if err == nil {
		err = answer.Wait(ctx)
	}
	if err == nil && answer.declared == nil {
		err = errors.New("the broker gave it no id")
	}
	if err != nil {
		return nil, fmt.Errorf("cannot begin a transaction: %w", err)
	}
	return &Transaction{coordinator: coordinator, id: answer.declared}, nil
}

// openCoordinator returns the link for declares and discharges, and replaces one that the broker ended.
func (c *Connection) openCoordinator(ctx context.Context) (_ *Sender, err error) {
	if err := c.coordinating.take(ctx); err != nil {
		return nil, err
	}
	defer c.coordinating.give()
	c.mutex.Lock()
	usable := c.coordinator != nil && !c.coordinator.link.ended
	c.mutex.Unlock()
	if !usable {
		c.coordinator, err = c.attachSender(ctx, amqp.Attach{
			Coordinator: &amqp.Coordinator{Capabilities: []amqp.Symbol{amqp.CapabilityLocalTransactions}},
		})
	}
	return c.coordinator, err
}

func (s *Sender) request(ctx context.Context, encoded []byte) (*Confirmation, error) {
	return s.enqueue(ctx, &amqp.Delivery{Head: encoded}, nil, (*amqp.Link).Send)
}

// Send adds a message to the transaction. Like [Sender.SendAsync] it does not
// wait for the broker: a refusal comes from Commit.
func (t *Transaction) Send(ctx context.Context, sender *Sender, message *Message) error {
	if err := t.admit(sender.link.connection); err != nil {
		return err
	}
	confirmation, err := sender.send(ctx, message, t)
	if err != nil {
		return t.fail(err)
	}
	t.sends = append(t.sends, confirmation)
	for len(t.sends) > 0 && t.sends[0].resolved() {
		t.failure, t.sends = cmp.Or(t.failure, t.sends[0].err), t.sends[1:]
	}
	return nil
}

// Accept acknowledges a delivery if the transaction commits. A rollback returns
// it to its queue as failed.
func (t *Transaction) Accept(delivery *Delivery) error {
	c := delivery.receiver.link.connection
	if err := t.admit(c); err != nil {
		return err
	}
	if err := delivery.settle(t, amqp.State{Outcome: amqp.Accepted, TxnID: t.id}); err != nil {
		return t.fail(err)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if delivery.arrival.outcome != nil {
		t.accepted = append(t.accepted, delivery)
	}
	return nil
}

func (t *Transaction) admit(connection *Connection) error {
	switch {
	case t.finished:
		return errFinished
	case connection != t.coordinator.link.connection:
		return t.fail(errForeign)
	}
	return nil
}

// lost says why the broker no longer knows the transaction, which may be nil. Its id
// must not be used then, since the next broker may give it to another. The caller holds the mutex.
func (t *Transaction) lost() error {
	if t == nil {
		return nil
	}
	return t.coordinator.link.err()
}

func (t *Transaction) fail(err error) error {
	t.failure = cmp.Or(t.failure, err)
	return err
}

// Commit makes the transaction take effect, and returns once that is stored. If
// any Send or Accept in it failed, it rolls back and returns that failure. If
// ctx or the connection ends before the answer, the error says that the outcome
// is unknown.
func (t *Transaction) Commit(ctx context.Context) error {
	if t.finished {
		return errFinished
	}
	answer, err := t.discharge(ctx, false)
	if err != nil {
		return fmt.Errorf("the transaction is not committed: %w", err)
	}
	switch err = answer.Wait(ctx); {
	case t.failure != nil:
		return fmt.Errorf("the transaction was rolled back: %w", t.failure)
	case err == nil:
		return nil
	case answer.resolved() && !answer.unanswered && errors.Is(err, answer.err):
		return fmt.Errorf("the commit failed: %w", err)
	}
	return fmt.Errorf("the transaction's outcome is unknown: %w", err)
}

// Rollback undoes the transaction. After Commit or Rollback it does nothing, so it can be deferred.
func (t *Transaction) Rollback(ctx context.Context) error {
	if t.finished {
		return nil
	}
	answer, err := t.discharge(ctx, true)
	if err == nil {
		err = answer.Wait(ctx)
	}
	if errors.Is(err, ErrFailedOver) {
		return nil
	}
	return err
}

// discharge first waits until the broker has all of the transaction, since the
// frames of different links overtake each other.
func (t *Transaction) discharge(ctx context.Context, rollBack bool) (*Confirmation, error) {
	for ; len(t.sends) > 0; t.sends = t.sends[1:] {
		if err := t.sends[0].Wait(ctx); !t.sends[0].resolved() {
			return nil, err
		}
		t.failure = cmp.Or(t.failure, t.sends[0].err)
	}
	for ; len(t.accepted) > 0; t.accepted = t.accepted[1:] {
		if err := t.awaitSettled(ctx, t.accepted[0]); err != nil {
			return nil, err
		}
	}
	answer, err := t.coordinator.request(ctx, amqp.AppendDischarge(nil, t.id, rollBack || t.failure != nil))
	t.finished = err == nil
	return answer, err
}

func (t *Transaction) awaitSettled(ctx context.Context, delivery *Delivery) error {
	link := &delivery.receiver.link
	link.connection.mutex.Lock()
	defer link.connection.unlock()
	err := link.connection.await(ctx, &link.changed, func() bool { return delivery.arrival.complete || link.ended || t.lost() != nil })
	if err == nil && (!delivery.arrival.complete || errors.Is(delivery.arrival.err, errAborted)) {
		t.failure = cmp.Or(t.failure, link.err(), t.lost(), errAborted)
	}
	return err
}
