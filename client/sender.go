package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// Sender sends messages to one address, in the order of the calls.
type Sender struct {
	link    link
	address string
	sending turn   // held from encoding a message until its last byte is queued
	scratch []byte // belongs to the holder of sending

	// Guarded by the connection's mutex.
	orderingGroup string
	lastToken     uint64
	pending       map[uint64]*Confirmation
}

// NewSender opens a sender to a queue's name or to topic://NAME. With an empty
// address the sender is anonymous, and each message names its own in To.
func (c *Connection) NewSender(ctx context.Context, address string) (*Sender, error) {
	sender, err := c.attachSender(ctx, amqp.Attach{Target: &amqp.Target{Address: address}})
	if err != nil {
		return nil, fmt.Errorf("cannot send to %q: %w", address, err)
	}
	sender.address = address
	if sender.SetOrderingGroup(c.options.OrderingGroup); c.options.Ordered && c.options.OrderingGroup == "" {
		sender.GenerateOrderingGroup()
	}
	return sender, nil
}

func (c *Connection) attachSender(ctx context.Context, attach amqp.Attach) (*Sender, error) {
	sender := &Sender{sending: make(turn, 1), pending: map[uint64]*Confirmation{}}
	sender.link = link{connection: c, role: sender}
	attach.Role, attach.SenderSettleMode, attach.Source = amqp.Sender, amqp.SendUnsettled, &amqp.Source{Outcomes: allOutcomes()}
	if err := sender.link.attach(ctx, attach, false); err != nil {
		return nil, err
	}
	return sender, nil
}

func allOutcomes() []amqp.Symbol {
	return []amqp.Symbol{amqp.Accepted.Symbol(), amqp.Rejected.Symbol(), amqp.Released.Symbol(), amqp.Modified.Symbol()}
}

// Address returns the address that the sender was opened with.
func (s *Sender) Address() string { return s.address }

// OrderingGroup returns the sender's ordering group, or "" if it has none.
func (s *Sender) OrderingGroup() string {
	s.link.connection.mutex.Lock()
	defer s.link.connection.mutex.Unlock()
	return s.orderingGroup
}

// SetOrderingGroup puts later messages in the named ordering group: consumers
// get them in the order sent, each once the one before is finished. An empty
// name goes back to normal. Either way it overrides the connection's options.
func (s *Sender) SetOrderingGroup(name string) {
	s.link.connection.mutex.Lock()
	defer s.link.connection.mutex.Unlock()
	s.orderingGroup = name
}

// GenerateOrderingGroup is SetOrderingGroup with a new unique name, which it returns.
func (s *Sender) GenerateOrderingGroup() string {
	name := rand.Text()
	s.SetOrderingGroup(name)
	return name
}

// Send sends a message and waits until the broker confirms it, which for a
// persistent message means that it is stored. A refusal is an [*Error]. If ctx
// or the connection ends during the wait, the message may have been stored.
func (s *Sender) Send(ctx context.Context, message *Message) error {
	confirmation, err := s.SendAsync(ctx, message)
	if err != nil {
		return err
	}
	return confirmation.Wait(ctx)
}

// SendAsync sends a message without waiting for its confirmation, so that many
// share one sync. It does wait while the broker has no room, and while a
// streamed body is read. The message is not changed, and may be reused once it
// returns. After an error nothing has been sent.
func (s *Sender) SendAsync(ctx context.Context, message *Message) (*Confirmation, error) {
	return s.send(ctx, message, nil)
}

// Close waits for the outcomes of pending sends, which their confirmations
// report, and closes the sender.
func (s *Sender) Close(ctx context.Context) error { return s.link.close(ctx, true) }

func (s *Sender) send(ctx context.Context, message *Message, transaction []byte) (*Confirmation, error) {
	if s.address == "" && message.To == "" {
		return nil, errors.New("a message for an anonymous sender needs an address in To")
	}
	if err := s.sending.take(ctx); err != nil {
		return nil, err
	}
	defer s.sending.give()
	source, text := streamOf(message.Body)
	body := bodyStream{source: source, text: text, sectionLimit: maxSection}
	if source != nil {
		defer body.close()
		if err := cmp.Or(checkHeaders(message), body.measure(ctx, s.link.connection.options.SpoolDirectory)); err != nil {
			return nil, err
		}
	}
	stamped := *message
	if stamped.OrderingGroup = cmp.Or(s.OrderingGroup(), message.OrderingGroup); stamped.OrderingGroup != "" && stamped.DuplicateKey == "" {
		if _, given := message.Properties[duplicateKeyProperty]; !given {
			stamped.DuplicateKey = rand.Text()
		}
	}
	encoded, err := appendHeaders(s.scratch[:0], &stamped, time.Now())
	if err == nil && source == nil {
		encoded, err = appendBody(encoded, message.Body)
	}
	if err == nil {
		err = s.checkSize(int64(len(encoded)) + body.measured)
	}
	if err != nil {
		return nil, err
	}
	if cap(encoded) <= 2*pieceSize {
		s.scratch = encoded
	}
	delivery := &amqp.Delivery{Head: encoded, TxnID: transaction}
	if source != nil {
		return s.sendStream(ctx, delivery, &body)
	}
	return s.enqueue(ctx, delivery, s.link.wire.Send)
}

// checkSize spares a hopeless upload, and the link, which the broker would detach.
func (s *Sender) checkSize(size int64) error {
	if limit := s.link.answer.MaxMessageSize; limit != 0 && uint64(size) > limit {
		return refusal(amqp.Errorf(amqp.ConditionMessageSizeExceeded, "the message is larger than the broker's limit of %d bytes", limit))
	}
	return nil
}

// enqueue waits for credit, and has queue hand the delivery to the link.
func (s *Sender) enqueue(ctx context.Context, delivery *amqp.Delivery, queue func(*amqp.Delivery) error) (*Confirmation, error) {
	c, wire := s.link.connection, s.link.wire
	c.mutex.Lock()
	defer c.unlock()
	// Credit counts messages, so bytes need a bound of their own. What is queued
	// is pending, and so an outcome always comes to end this wait.
	const maxQueued = 1 << 20
	if err := s.link.await(ctx, func() bool { return wire.Credit() > 0 && wire.QueuedSize() < maxQueued }); err != nil {
		return nil, err
	}
	s.lastToken++
	delivery.Token = s.lastToken
	if err := queue(delivery); err != nil {
		return nil, err
	}
	confirmation := &Confirmation{done: make(chan struct{})}
	s.pending[delivery.Token] = confirmation
	return confirmation, nil
}

func (s *Sender) onFlow() {
	if wire := s.link.wire; wire.Draining() {
		wire.Drained(wire.DrainTicket())
	}
}

func (s *Sender) onTransfer(*amqp.Incoming) {}

func (s *Sender) onDisposition(update *amqp.Update) {
	confirmation, state := s.pending[update.Token], &update.State
	if confirmation == nil || !update.Settled && !state.Outcome.Terminal() {
		return
	}
	switch {
	case state.Outcome == amqp.Declared:
		confirmation.declared = state.Clone().TxnID
	case state.Error != nil:
		confirmation.err = refusal(state.Error)
	case state.Outcome != amqp.Accepted:
		confirmation.err = refusal(amqp.Errorf(amqp.ConditionNotAllowed, "the broker did not accept the message: its outcome is %s", state.Outcome))
	}
	if !update.Settled {
		s.link.wire.Settle(update.ID, *state)
	}
	delete(s.pending, update.Token)
	close(confirmation.done)
}

func (s *Sender) onEnd() {
	for _, confirmation := range s.pending {
		confirmation.err, confirmation.unanswered = fmt.Errorf("not confirmed: %w", s.link.err()), true
		close(confirmation.done)
	}
	clear(s.pending)
}

func (s *Sender) unfinished() bool { return len(s.pending) > 0 }

// Confirmation is the broker's coming answer to one send.
type Confirmation struct {
	done       chan struct{}
	err        error
	unanswered bool
	declared   []byte // the id of a new transaction
}

// Wait returns what [Sender.Send] would have. It may be called again, and need not be called at all.
func (c *Confirmation) Wait(ctx context.Context) error {
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	if !c.resolved() {
		return context.Cause(ctx)
	}
	return c.err
}

func (c *Confirmation) resolved() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}
