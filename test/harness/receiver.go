package harness

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/Azure/go-amqp"
)

// quiet is how long ExpectNothing listens. Too short a time can only hide a
// fault from one run, never fail a sound broker.
const quiet = 40 * time.Millisecond

// Receiver is a go-amqp receiving link.
type Receiver struct {
	Link *amqp.Receiver
	Peer *Peer
	t    testing.TB
}

// ReceiverOption changes how a receiver attaches.
type ReceiverOption func(*amqp.ReceiverOptions)

// Prefetch replaces the default of 1,000 unsettled messages, which is Qpid JMS's.
func Prefetch(count int32) ReceiverOption { return func(o *amqp.ReceiverOptions) { o.Credit = count } }

// NoCredit leaves it to Grant.
func NoCredit(o *amqp.ReceiverOptions) { o.Credit = -1 }

// Presettled asks for deliveries that need no acknowledgement.
func Presettled(o *amqp.ReceiverOptions) {
	o.RequestedSenderSettleMode = amqp.SenderSettleModeSettled.Ptr()
}

// Browser asks for copies, as a JMS browser does.
func Browser(o *amqp.ReceiverOptions) {
	Presettled(o)
	o.SourceDistributionMode = amqp.SourceDistributionModeCopy
}

// Selector sets a filter.
func Selector(expression string) ReceiverOption {
	return func(o *amqp.ReceiverOptions) { o.Filters = append(o.Filters, amqp.NewSelectorFilter(expression)) }
}

// Receiver attaches a receiver, and waits until the broker has its credit.
func (p *Peer) Receiver(address string, options ...ReceiverOption) *Receiver {
	p.t.Helper()
	receiver, err := p.TryReceiver(address, options...)
	Check(p.t, err)
	return receiver
}

// TryReceiver is Receiver, and returns the broker's refusal.
func (p *Peer) TryReceiver(address string, options ...ReceiverOption) (*Receiver, error) {
	p.t.Helper()
	settings, receiver := &amqp.ReceiverOptions{Credit: 1000}, &Receiver{Peer: p, t: p.t}
	for _, option := range options {
		option(settings)
	}
	attach := func() (err error) {
		receiver.Link, err = p.Session.NewReceiver(Context(p.t), address, settings)
		return err
	}
	if settings.Credit < 0 {
		return receiver, attach()
	}
	return receiver, p.withFlow(attach)
}

// Grant adds to the credit of a NoCredit receiver.
func (r *Receiver) Grant(credit uint32) {
	r.t.Helper()
	Check(r.t, r.Peer.withFlow(func() error { return r.Link.IssueCredit(credit) }))
}

// TryNext waits for a message, and checks its body.
func (r *Receiver) TryNext(wait time.Duration) (*Delivery, error) {
	ctx, cancel := context.WithTimeout(context.Background(), wait)
	defer cancel()
	message, err := r.Link.Receive(ctx, nil)
	if err != nil {
		return nil, fmt.Errorf("receiving from %s: %w", r.Link.Address(), err)
	}
	label, err := labelOf(message)
	if err != nil {
		// The caller may be expecting an error, but never this one.
		r.t.Error(err)
	}
	return &Delivery{message, label, r}, err
}

// Next returns the next message, unsettled.
func (r *Receiver) Next() *Delivery {
	r.t.Helper()
	delivery, err := r.TryNext(Patience)
	Check(r.t, err)
	return delivery
}

// Poll returns the next message, or nil if none comes soon.
func (r *Receiver) Poll() *Delivery {
	r.t.Helper()
	delivery, err := r.TryNext(quiet)
	if !errors.Is(err, context.DeadlineExceeded) {
		Check(r.t, err)
	}
	return delivery
}

// Expect requires that the next message has this label, and leaves it unsettled.
func (r *Receiver) Expect(label string) *Delivery {
	r.t.Helper()
	delivery, err := r.TryNext(Patience)
	if err != nil {
		r.t.Fatalf("waiting for %s: %v", label, err)
	}
	Equal(r.t, "the next message", delivery.Label, label)
	return delivery
}

// Hold is Expect for several messages.
func (r *Receiver) Hold(labels ...string) []*Delivery {
	r.t.Helper()
	deliveries := make([]*Delivery, len(labels))
	for index, label := range labels {
		deliveries[index] = r.Expect(label)
	}
	return deliveries
}

// Consume expects and accepts each of these messages in turn.
func (r *Receiver) Consume(labels ...string) {
	r.t.Helper()
	for _, label := range labels {
		r.Expect(label).Accept()
	}
}

// Take accepts that many messages, and returns their labels.
func (r *Receiver) Take(count int) []string {
	r.t.Helper()
	labels := make([]string, count)
	for index := range labels {
		delivery := r.Next()
		delivery.Accept()
		labels[index] = delivery.Label
	}
	return labels
}

// ExpectNothing requires that the link is alive and has no message.
func (r *Receiver) ExpectNothing() {
	r.t.Helper()
	r.Peer.RoundTrip()
	if delivery := r.Poll(); delivery != nil {
		r.t.Fatalf("got %s, want nothing", delivery.Label)
	}
}

// ExpectEnd requires that the link ends before another message, and returns why.
func (r *Receiver) ExpectEnd() error {
	r.t.Helper()
	delivery, err := r.TryNext(Patience)
	if err == nil {
		r.t.Fatalf("got %s, want the end of the link", delivery.Label)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		r.t.Fatal("the link has not ended")
	}
	return err
}

// Close detaches the link.
func (r *Receiver) Close() {
	r.t.Helper()
	Check(r.t, r.Link.Close(Context(r.t)))
}

// Delivery is a received message.
type Delivery struct {
	*amqp.Message
	Label string
	from  *Receiver
}

// Count returns the header's count of earlier deliveries. JMS calls a message
// redelivered if it is above zero.
func (d *Delivery) Count() int {
	if d.Header == nil {
		return 0
	}
	return int(d.Header.DeliveryCount)
}

// WithCount requires that Count.
func (d *Delivery) WithCount(count int) *Delivery {
	d.from.t.Helper()
	Equal(d.from.t, "earlier deliveries of "+d.Label, d.Count(), count)
	return d
}

// Accept acknowledges the message.
func (d *Delivery) Accept() {
	d.from.t.Helper()
	Check(d.from.t, d.from.Link.AcceptMessage(context.Background(), d.Message))
}

// Release gives the message back untouched.
func (d *Delivery) Release() {
	d.from.t.Helper()
	Check(d.from.t, d.from.Link.ReleaseMessage(context.Background(), d.Message))
}

// Reject says that the message is invalid.
func (d *Delivery) Reject() {
	d.from.t.Helper()
	Check(d.from.t, d.from.Link.RejectMessage(context.Background(), d.Message, nil))
}

// Fail gives the message back as a failed delivery.
func (d *Delivery) Fail() {
	d.from.t.Helper()
	d.Modify(amqp.ModifyMessageOptions{DeliveryFailed: true})
}

// Modify gives the message back with the modified outcome.
func (d *Delivery) Modify(options amqp.ModifyMessageOptions) {
	d.from.t.Helper()
	Check(d.from.t, d.from.Link.ModifyMessage(context.Background(), d.Message, &options))
}
