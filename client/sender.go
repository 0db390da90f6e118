package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// Sender sends messages to one address, in the order of the calls.
type Sender struct {
	link    link
	address string
	sending turn // held from encoding a message until its last byte is queued

	// These belong to the holder of sending.
	scratch []byte
	encoder headEncoder

	// Guarded by the connection's mutex.
	orderingGroup string
	lastToken     uint64
	pending       map[uint64]*Confirmation
	repeats       []uint64 // the pending tokens that the next broker has yet to be sent, in order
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
	sender.link = link{connection: c, role: sender, resumable: attach.Coordinator == nil}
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
// streamed body is read, or in a cluster confirmed. The message is not changed, and may be reused once it
// returns. After an error nothing has been sent.
func (s *Sender) SendAsync(ctx context.Context, message *Message) (*Confirmation, error) {
	return s.send(ctx, message, nil)
}

// Close waits for the outcomes of pending sends, which their confirmations
// report, and closes the sender.
func (s *Sender) Close(ctx context.Context) error { return s.link.close(ctx, true) }

func (s *Sender) send(ctx context.Context, message *Message, within *Transaction) (*Confirmation, error) {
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
	stamped, repeatable := s.stamp(message, within)
	encoded, err := s.encoder.appendHeaders(s.scratch[:0], &stamped, time.Now())
	if err == nil && source == nil {
		encoded, err = appendBody(encoded, message.Body)
	}
	// A short body goes in one piece, which can be kept for the next broker.
	for last := source == nil || !repeatable || body.openEnded || body.measured > pieceSize; !last && err == nil; {
		encoded, last, err = body.appendPiece(encoded)
		source = nil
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
	delivery := &amqp.Delivery{Head: encoded}
	switch {
	case source == nil:
		return s.enqueue(ctx, delivery, within, func(wire *amqp.Link, delivery *amqp.Delivery) error {
			if repeatable {
				s.pending[delivery.Token].kept = slices.Clone(encoded)
			}
			return wire.Send(delivery)
		})
	case repeatable:
		return s.sendStreamUntilConfirmed(ctx, delivery, &body)
	}
	return s.sendStream(ctx, delivery, within, &body)
}

// stamp adds the ordering group, and a duplicate key if that or a failover calls for one.
func (s *Sender) stamp(message *Message, within *Transaction) (stamped Message, repeatable bool) {
	c := s.link.connection
	c.mutex.Lock()
	defer c.mutex.Unlock()
	stamped, repeatable = *message, within == nil && c.failsOver()
	stamped.OrderingGroup = cmp.Or(s.orderingGroup, message.OrderingGroup)
	if isGeneratedKey(stamped.DuplicateKey) {
		stamped.DuplicateKey = "" // it belongs to the send that brought the message here
	}
	if _, given := message.Properties[duplicateKeyProperty]; !given && stamped.DuplicateKey == "" && (repeatable || stamped.OrderingGroup != "") {
		stamped.DuplicateKey = amqp.GoKeyPrefix + rand.Text()
	}
	return stamped, repeatable
}

// checkSize spares a hopeless upload, and the link, which the broker would detach.
func (s *Sender) checkSize(size int64) error {
	if limit := s.link.answer.MaxMessageSize; limit != 0 && uint64(size) > limit {
		return refusal(amqp.Errorf(amqp.ConditionMessageSizeExceeded, "the message is larger than the broker's limit of %d bytes", limit))
	}
	return nil
}

// enqueue waits for credit, and has queue hand the delivery to the link.
func (s *Sender) enqueue(ctx context.Context, delivery *amqp.Delivery, within *Transaction, queue func(*amqp.Link, *amqp.Delivery) error) (*Confirmation, error) {
	c := s.link.connection
	c.mutex.Lock()
	defer c.unlock()
	// Credit counts messages, so bytes need a bound of their own. What is queued
	// is pending, and so an outcome always comes to end this wait.
	const maxQueued = 1 << 20
	err := s.link.await(ctx, func() bool {
		return len(s.repeats) == 0 && s.link.wire.Credit() > 0 && s.link.wire.QueuedSize() < maxQueued
	})
	if err = cmp.Or(err, within.lost()); err != nil {
		return nil, err
	} else if within != nil {
		delivery.TxnID = within.id
	}
	s.lastToken++
	confirmation := &Confirmation{done: make(chan struct{})}
	delivery.Token, s.pending[s.lastToken] = s.lastToken, confirmation
	if err := queue(s.link.wire, delivery); err != nil {
		delete(s.pending, delivery.Token)
		return nil, err
	}
	return confirmation, nil
}

func (s *Sender) onFlow() {
	wire := s.link.wire
	for ; len(s.repeats) > 0 && wire.Credit() > 0; s.repeats = s.repeats[1:] {
		if token := s.repeats[0]; wire.Send(&amqp.Delivery{Head: s.pending[token].kept, Token: token}) != nil {
			break
		}
	}
	if wire.Draining() {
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
	confirmation.kept = nil
	close(confirmation.done)
}

func (s *Sender) onSuspend() {
	s.repeats = nil
	for token, confirmation := range s.pending {
		if confirmation.kept != nil {
			s.repeats = append(s.repeats, token)
		} else {
			s.giveUp(token, ErrFailedOver)
		}
	}
	slices.Sort(s.repeats)
}

func (s *Sender) onEnd() {
	s.repeats = nil
	for token := range s.pending {
		s.giveUp(token, s.link.err())
	}
}

func (s *Sender) giveUp(token uint64, cause error) {
	confirmation := s.pending[token]
	confirmation.err, confirmation.unanswered, confirmation.kept = fmt.Errorf("not confirmed: %w", cause), true, nil
	close(confirmation.done)
	delete(s.pending, token)
}

func (s *Sender) unfinished() bool { return len(s.pending) > 0 }

// Confirmation is the broker's coming answer to one send.
type Confirmation struct {
	done       chan struct{}
	err        error
	unanswered bool
	kept       []byte // the message, while it may have to go to another broker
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
