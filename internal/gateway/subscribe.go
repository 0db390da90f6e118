package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
)

// Subscription says which subscription of a topic a consumer wants.
type Subscription = core.Subscription

// ConsumerOptions describes a consumer.
type ConsumerOptions struct {
	// Name lets a later consumer with the same one take an unshared durable subscription over.
	Name string
	// Session tells the client's sessions apart, as in Begin.
	Session uint64
	Address broker.Address
	// Temporary makes a destination of the address's kind, which ends with the consumer.
	Temporary bool
	// Resume takes the address, the selector and NoLocal from the durable Subscription.
	Resume       bool
	Subscription Subscription
	// Replaces is a consumer of the same client that is evicted first, or nil.
	Replaces *Consumer

	Selector string
	// NumericStrings has a JMS selector read a string as a number where it is compared with one, for a
	// protocol whose properties are all text.
	NumericStrings bool
	NoLocal        bool
	// FromEarliest has a subscription that is made for the consumer start with the retained messages. A queue ignores it.
	FromEarliest bool
	// Exclusive takes the queue from the consumers that are not, until this one leaves.
	Exclusive bool
	// Priority has the consumer served before those with a lower one, while it has credit.
	Priority int32
	// Browse asks to see the messages without taking them.
	Browse bool
	// Presettled deliveries come at most once: Written acknowledges them.
	Presettled bool
	// Automatic deliveries get no outcome from the peer either, but are acknowledged only once the socket has
	// taken them. Those that a crash or a broken socket interrupts come again.
	Automatic bool
	// Replays says that the peer keeps what it rolls back, and tries it again itself: see Consumer.Replayed.
	// No delivery is then taken from the consumer while it lives.
	Replays bool
	// Content has bodies delivered as plain text or bytes, and not in the stored encoding.
	Content bool
	// Sourced has deliveries in the stored encoding name their Source too.
	Sourced bool
	// Convert, unless it is nil, gives another form to each body that is too large to be delivered at once.
	// The view lasts only for the call, which is made without the mutex.
	Convert func(view *message.View, body message.Sections) Conversion
}

func (o *ConsumerOptions) size() int { return consumerSize + len(o.Address.Name) }

// Opened says what became of a new consumer.
type Opened struct {
	Refusal *broker.Error
	// Temporary is the name of the destination that was made.
	Temporary string
	// Subscribes says that it reads a subscription, and not a queue.
	Subscribes bool
	// Resumed is the subscription that Resume found.
	Resumed core.StoredSubscription
}

// OpenConsumer adds a consumer, unless its selector is refused or there is no room. opened is called once what it made is
// stored, and before any delivery. The consumer must be closed even if that brings a refusal.
func (c *Client) OpenConsumer(options ConsumerOptions, receiver Receiver, opened func(Opened)) (*Consumer, *broker.Error) {
	if !c.HasRoom(options.size()) {
		return nil, errNoRoomForLinks
	}
	prefetch, refusal := options.takeFromAddress()
	if refusal != nil {
		return nil, refusal
	}
	selector, charged, refusal := c.compiler.compile(options.Selector, c.dialectOf(&options))
	if refusal != nil {
		return nil, refusal
	}
	if options.Replaces != nil {
		options.Replaces.Interrupt(broker.ErrStolen)
	}
	k := c.addConsumer(receiver, options.size())
	k.source = broker.Address{Kind: options.Address.Kind, Name: options.Address.Name}
	k.automatic = options.Automatic
	k.sourced = options.Sourced || options.Content
	k.virtual = !k.sourced && mayReadVirtualQueue(options.Address)
	k.convert = options.Convert
	if options.Content {
		k.form = contentForm
	}
	request := core.OpenConsumer{
		ID: k.id, Name: options.Name, Session: options.Session, Address: options.Address, Temporary: options.Temporary,
		Resume: options.Resume, Subscription: options.Subscription, Selector: selector, NoLocal: options.NoLocal,
		Browse: options.Browse, Presettled: options.Presettled || options.Automatic, KeptAtCrash: options.Automatic, Outflow: &k.outflow,
		Prefetch: prefetch, Exclusive: options.Exclusive, Priority: options.Priority, Replays: options.Replays, FromEarliest: options.FromEarliest,
	}
	presettled := request.Presettled
	c.commands.ask(request, func(answer *core.Answer) {
		c.compiler.release(charged)
		k.opened = true
		k.settleSource(answer)
		k.browses = answer.Browses
		k.final = presettled || answer.Browses
		opened(Opened{Refusal: answer.Err, Temporary: answer.Name, Subscribes: answer.Subscribes, Resumed: answer.Subscription})
	})
	return k, nil
}

// dialectOf returns the dialect of a consumer's selector, which is that of its destination's policy.
func (c *Client) dialectOf(options *ConsumerOptions) string {
	dialect := c.options.Core.DialectOf(options.Address)
	if options.NumericStrings {
		return filter.WithNumericStrings(dialect)
	}
	return dialect
}

// Unsubscribe deletes a durable subscription that has no consumer, and calls then once that is stored.
func (c *Client) Unsubscribe(subscription Subscription, then func(refusal *broker.Error)) {
	c.commands.ask(core.Unsubscribe{Subscription: subscription}, func(answer *core.Answer) { then(answer.Err) })
}
