package harness

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"
)

// Sender is a go-amqp sending link.
type Sender struct {
	Link *amqp.Sender
	t    testing.TB
}

// Sender attaches a sender, which is anonymous if the address is empty.
func (p *Peer) Sender(address string) *Sender {
	p.t.Helper()
	sender, err := p.TrySender(address, nil)
	Check(p.t, err)
	return sender
}

// TrySender is Sender with options, and returns the broker's refusal.
func (p *Peer) TrySender(address string, options *amqp.SenderOptions) (*Sender, error) {
	link, err := p.Session.NewSender(Context(p.t), address, options)
	return &Sender{link, p.t}, err
}

// Send sends messages without waiting between them, and requires that each is accepted.
func (s *Sender) Send(messages ...*amqp.Message) {
	s.t.Helper()
	Check(s.t, errors.Join(s.TryAll(messages...)...))
}

// TrySend sends a message, and returns the broker's refusal.
func (s *Sender) TrySend(message *amqp.Message) error { return s.TryAll(message)[0] }

// TryAll sends messages without waiting between them, and returns each one's result.
func (s *Sender) TryAll(messages ...*amqp.Message) []error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	results := make([]error, len(messages))
	receipts := make([]amqp.SendReceipt, len(messages))
	for index, message := range messages {
		receipts[index], results[index] = s.Link.SendWithReceipt(ctx, message, nil)
	}
	for index := range receipts {
		if results[index] == nil {
			results[index] = outcome(receipts[index].Wait(ctx))
		}
	}
	return results
}

// Start sends a message, and returns the channel that gets its result.
func (s *Sender) Start(message *amqp.Message) <-chan error {
	s.t.Helper()
	ctx, result := Context(s.t), make(chan error, 1)
	receipt, err := s.Link.SendWithReceipt(ctx, message, nil)
	Check(s.t, err)
	go func() { result <- outcome(receipt.Wait(ctx)) }()
	return result
}

// Close detaches the link.
func (s *Sender) Close() {
	s.t.Helper()
	Check(s.t, s.Link.Close(Context(s.t)))
}

// outcome is stricter than go-amqp's Send, which takes released for success.
func outcome(state amqp.DeliveryState, err error) error {
	if _, accepted := state.(*amqp.StateAccepted); accepted || err != nil {
		return err
	}
	if rejected, is := state.(*amqp.StateRejected); is && rejected.Error != nil {
		return rejected.Error
	}
	return fmt.Errorf("the broker answered a send with %T", state)
}
