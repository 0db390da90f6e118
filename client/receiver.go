package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
)

// ReceiverOptions are the optional settings of a receiver.
type ReceiverOptions struct {
	// Prefetch is how many messages to fetch ahead, which is much faster but
	// keeps them from other consumers. With 0, each is fetched when asked for.
	Prefetch int
	// Limit, unless it is 0, is how many messages to take in all. After them,
	// receiving returns [io.EOF].
	Limit int
	// Selector takes only the messages that match it.
	Selector string
	// Browse shows a queue's or a consumer group's messages without taking them,
	// so they need no settling. After the last, receiving returns [io.EOF].
	Browse bool
	// Subscription names a durable subscription to a topic, which collects
	// messages while its receiver is closed. It needs the connection's ClientID.
	Subscription string
	// AsIs is for tools that visit an application's subscription. With no Selector
	// the receiver joins it whatever its filter, and it never starts a durable
	// subscription afresh.
	AsIs bool
}

// Receiver receives messages from one address.
type Receiver struct {
	link      link
	options   ReceiverOptions
	receiving turn

	// Guarded by the connection's mutex.
	inbox
	streaming *arrival // the latest one whose body went out as a reader
	waiting   bool     // the application waits for a message
}

// NewReceiver opens a receiver from a queue's name, from topic://NAME, or from
// the consumer group topic://NAME::GROUP. The options may be nil.
func (c *Connection) NewReceiver(ctx context.Context, address string, options *ReceiverOptions) (*Receiver, error) {
	if address == "" {
		return nil, errors.New("a receiver needs an address")
	}
	receiver, err := c.attachReceiver(ctx, &amqp.Source{Address: address}, options)
	if err != nil {
		return nil, fmt.Errorf("cannot receive from %q: %w", address, err)
	}
	return receiver, nil
}

// NewTemporaryQueue creates a queue that lives as long as the receiver that it
// returns. Others can send to the receiver's Address. The options may be nil.
func (c *Connection) NewTemporaryQueue(ctx context.Context, options *ReceiverOptions) (*Receiver, error) {
	receiver, err := c.attachReceiver(ctx, &amqp.Source{
		Dynamic: true, Capabilities: []amqp.Symbol{amqp.CapabilityTemporaryQueue},
		DynamicNodeProperties: amqp.Fields{amqp.PropertyLifetimePolicy: amqp.Described{Descriptor: amqp.DescriptorDeleteOnClose, Value: []any{}}},
	}, options)
	if err != nil {
		return nil, fmt.Errorf("cannot create a temporary queue: %w", err)
	}
	return receiver, nil
}

func (c *Connection) attachReceiver(ctx context.Context, source *amqp.Source, given *ReceiverOptions) (*Receiver, error) {
	options := *cmp.Or(given, &ReceiverOptions{})
	attach := amqp.Attach{Role: amqp.Receiver, SenderSettleMode: amqp.SendUnsettled, Source: source, Target: &amqp.Target{}}
	source.ExpiryPolicy, source.Outcomes, source.DefaultOutcome = amqp.ExpiryLinkDetach, allOutcomes(), amqp.State{Outcome: amqp.Released}
	if options.Selector != "" {
		source.Filter = amqp.Fields{"jms-selector": amqp.Described{Descriptor: amqp.DescriptorSelectorFilter, Value: options.Selector}}
	}
	durable := options.Subscription != ""
	switch {
	case options.Prefetch < 0 || options.Prefetch > math.MaxInt32 || options.Limit < 0:
		return nil, errors.New("the prefetch or the limit is out of range")
	case durable && (options.Browse || source.Dynamic):
		return nil, errors.New("a durable subscription is for consuming from a topic")
	case durable && c.options.ClientID == "":
		return nil, errors.New("a durable subscription needs the connection to have a client id")
	case strings.Contains(options.Subscription, "|"):
		return nil, errors.New("a subscription's name cannot hold a |")
	case durable:
		attach.Name, source.Capabilities = options.Subscription, []amqp.Symbol{amqp.CapabilityTopic}
		source.Durable, source.ExpiryPolicy = amqp.DurableUnsettledState, amqp.ExpiryNever
	case options.Browse:
		attach.SenderSettleMode, source.DistributionMode = amqp.SendSettled, amqp.DistributionCopy
	}
	if options.AsIs {
		source.Capabilities = append(source.Capabilities, amqp.CapabilityAsIs)
	}
	receiver := &Receiver{options: options, receiving: make(turn, 1)}
	receiver.link = link{connection: c, role: receiver, resumable: !options.Browse && !source.Dynamic}
	if err := receiver.link.attach(ctx, attach, durable); err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.unlock()
	receiver.replenish()
	return receiver, nil
}

// Address returns the address that the receiver is attached to.
func (r *Receiver) Address() string { return r.link.answer.Source.Address }

// Buffered returns how many prefetched messages wait to be received.
func (r *Receiver) Buffered() int {
	r.link.connection.mutex.Lock()
	defer r.link.connection.mutex.Unlock()
	return len(r.queue)
}

// Receive waits for a message and reads its whole body into memory.
//
// A message that cannot be decoded is reported as an error and handed back as
// failed; the receiver stays usable.
func (r *Receiver) Receive(ctx context.Context) (*Delivery, error) {
	for {
		if delivery, err := r.receive(ctx, (*Delivery).readWholeBody); !errors.Is(err, errCut) {
			return delivery, err
		}
	}
}

// ReceiveStream returns a message as soon as its headers have come. If its body
// is bytes, Body is an io.Reader, and if it is text, a [Text]. That reader works
// until ctx ends, the delivery is settled or the next message is asked for, and
// returns [io.EOF] only at the end of a whole message.
func (r *Receiver) ReceiveStream(ctx context.Context) (*Delivery, error) {
	return r.receive(ctx, func(*Delivery) error { return nil })
}

// ReceiveTo waits for a message and streams a body of bytes or text into out,
// leaving Body nil. Any other body stays in Body. If writing fails or ctx ends,
// the message is released to come again whole.
func (r *Receiver) ReceiveTo(ctx context.Context, out io.Writer) (*Delivery, error) {
	return r.receive(ctx, func(delivery *Delivery) error {
		if !delivery.sections.streams {
			return nil
		}
		delivery.Body = nil
		buffer := make([]byte, min(max(delivery.sections.left, 4<<10), 2*pieceSize))
		_, err := io.CopyBuffer(struct{ io.Writer }{out}, &delivery.sections, buffer)
		return err
	})
}

// Close waits for the broker's answer, which means that every acknowledgement
// is stored. Unsettled messages return to the queue. A durable subscription stays.
func (r *Receiver) Close(ctx context.Context) error {
	return r.link.close(ctx, r.options.Subscription == "")
}

// Unsubscribe is Close, but also deletes the receiver's durable subscription and its messages.
func (r *Receiver) Unsubscribe(ctx context.Context) error {
	r.link.connection.mutex.Lock()
	err := r.link.err()
	r.link.connection.mutex.Unlock()
	if err != nil {
		return err
	}
	return r.link.close(ctx, true)
}

func (r *Receiver) receive(ctx context.Context, readBody func(*Delivery) error) (*Delivery, error) {
	if err := r.receiving.take(ctx); err != nil {
		return nil, err
	}
	defer r.receiving.give()
	delivery, err := r.next(ctx)
	if err != nil {
		return nil, err
	}
	if err = delivery.sections.readHeaders(delivery); err == nil {
		err = readBody(delivery)
	}
	if _, malformed := errors.AsType[*malformedError](err); malformed {
		_ = delivery.Modify(Modification{Failed: true, UndeliverableHere: true})
		return nil, err
	} else if err != nil {
		_ = delivery.Release()
		return nil, err
	}
	return delivery, nil
}

// next waits for the first frame of a message.
func (r *Receiver) next(ctx context.Context) (*Delivery, error) {
	c := r.link.connection
	c.mutex.Lock()
	defer c.unlock()
	if r.streaming != nil {
		r.discard(r.streaming, errSkipped)
		r.streaming = nil
	}
	if err := r.link.err(); err != nil {
		return nil, err
	}
	if err := r.awaitArrival(ctx); err != nil {
		return nil, err
	}
	if len(r.queue) == 0 {
		return nil, io.EOF
	}
	delivery := &Delivery{receiver: r, arrival: r.queue[0]}
	r.queue[0], r.queue = nil, r.queue[1:]
	delivery.sections.payload = r.open(ctx, delivery.arrival)
	r.replenish()
	return delivery, nil
}

// awaitArrival leaves the queue empty only if no more messages will come.
func (r *Receiver) awaitArrival(ctx context.Context) error {
	if wire := r.link.wire; r.options.Browse {
		// A browser asks for what is there now. An answer that brings nothing is the queue's end.
		for asked := false; len(r.queue) == 0 && !asked; {
			if asked = !wire.Draining(); asked {
				wire.SetCredit(uint32(r.allowed(max(r.options.Prefetch, 1))))
				wire.RequestDrain()
			}
			if err := r.link.await(ctx, func() bool { return len(r.queue) > 0 || !wire.Draining() }); err != nil {
				return err
			}
		}
		return nil
	}
	r.waiting = true
	r.replenish()
	err := r.link.await(ctx, func() bool { return len(r.queue) > 0 || r.allowed(1) == 0 })
	if r.waiting = false; err != nil && r.options.Prefetch == 0 {
		r.link.wire.RequestDrain() // nobody waits any more, so the next message belongs to other consumers
	}
	return err
}

// allowed cuts a number of further messages down to what the limit leaves.
func (r *Receiver) allowed(wanted int) int {
	if r.options.Limit > 0 {
		return min(wanted, r.options.Limit-r.arrived)
	}
	return wanted
}

// replenish tops up the credit, in steps of half the prefetch so that flows are few.
func (r *Receiver) replenish() {
	wire, room := r.link.wire, r.options.Prefetch
	if r.options.Browse || r.link.closing || r.link.suspended || wire.Draining() {
		return
	}
	if r.waiting {
		room = max(room, 1)
	}
	wanted, credit := r.allowed(room-len(r.queue)), int(wire.Credit())
	if wanted > credit && (wanted-credit >= room/2 || credit+len(r.queue) == 0) {
		wire.SetCredit(uint32(wanted))
	}
}

func (r *Receiver) onFlow() { r.replenish() }

func (r *Receiver) onDisposition(*amqp.Update) {}
