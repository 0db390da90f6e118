package core

import (
	"strings"

	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/filter"
)

// Subscription says which subscription of a topic a consumer wants. The zero value is a private one that
// ends with the consumer.
type Subscription struct {
	Name            string
	Durable, Shared bool
	// Global leaves the client's name out of the subscription's identity.
	Global bool
	// AsIs never starts a subscription afresh, and with no selector joins one whatever its filter.
	AsIs bool
}

// StoredSubscription describes a durable subscription to a client that knows only its name.
type StoredSubscription = engine.StoredSubscription

// OpenConsumer adds a consumer with no credit, if the client's user may have it. It answers with Browses
// and Subscribes. A refusal changes nothing.
type OpenConsumer struct {
	ID ID
	// Name lets a later consumer with the same one take an unshared durable subscription over.
	Name    string
	Session uint64
	Address broker.Address
	// Temporary makes a destination of the address's kind for the consumer, and answers with its Name.
	Temporary bool
	// Resume takes the address, the selector and NoLocal from the durable subscription, and answers with it.
	Resume          bool
	Selector        *filter.Filter
	NoLocal, Browse bool
	// FromEarliest has a subscription that is made for the consumer start with the retained messages.
	FromEarliest bool
	// Prefetch bounds the deliveries that have no outcome, unless it is 0.
	Prefetch int
	// Exclusive and Priority rank the consumer among its queue's.
	Exclusive bool
	Priority  int32
	// Presettled deliveries come at most once. The caller still settles each: with Accept as it writes
	// it, or with Unseen if it does not.
	Presettled bool
	// Replays says that no single message can be taken back from the client.
	Replays bool
	// KeptAtCrash has such a delivery come again if the broker crashes before it is accepted.
	KeptAtCrash  bool
	Subscription Subscription
	Outflow      *Outflow
}

// subscriberName identifies the consumer of an unshared durable subscription. Only such a consumer is taken
// over across connections, so that a client that reconnects need not wait for its old one to time out.
type subscriberName struct{ client, consumer string }

func (r OpenConsumer) run(c *client) (answer Answer) {
	opened := &consumer{client: c, id: r.ID, outflow: r.Outflow, name: subscriberName{c.at.ID, r.Name}}
	wish := r.Subscription
	options := engine.ConsumerOptions{
		Link: opened, Session: r.Session, Prefetch: r.Prefetch, Address: r.Address, Selector: r.Selector, NoLocal: r.NoLocal, Browse: r.Browse,
		Presettled: r.Presettled, KeptAtCrash: r.KeptAtCrash, Exclusive: r.Exclusive, Priority: r.Priority, Replays: r.Replays,
		FromEarliest: r.FromEarliest,
		Subscription: engine.SubscriptionOptions{Name: wish.Name, Durable: wish.Durable, Shared: wish.Shared, Global: wish.Global, AsIs: wish.AsIs},
	}
	if !r.Resume && !r.Temporary && !r.Address.Composite {
		r.Address = c.sourceAt(r.Address, options.Subscription)
		options.Address = r.Address
	}
	if refusal := opened.authorize(&r, &options); refusal != nil {
		return Answer{Err: refusal}
	}
	claims := false
	switch {
	case r.Resume:
		answer.Subscription, answer.Err = c.resume(&options)
	case r.Temporary:
		answer = CreateTemporary{Kind: r.Address.Kind}.run(c)
		opened.temporary = answer.Name
		options.Address.Name = answer.Name
	case options.Parts != nil:
	case wish.Durable && !wish.Shared && r.Address.Group == "" && c.engine.SourceKind(r.Address) == broker.Topic:
		claims = true
		answer.Err = opened.displace(options)
	}
	if answer.Err == nil {
		opened.at, answer.Err = c.engine.OpenConsumer(c.at, options)
	}
	if answer.Err != nil {
		c.deleteTemporary(opened.temporary)
		return Answer{Err: answer.Err}
	}
	c.consumers[r.ID] = opened
	if claims {
		c.all.subscribers[opened.name] = opened
	}
	answer.Browses = opened.at.Browses()
	answer.Subscribes = opened.at.Kind() == broker.Subscription && !answer.Browses
	return answer
}

// resume fills options from the durable subscription that they name.
func (c *client) resume(options *engine.ConsumerOptions) (StoredSubscription, *broker.Error) {
	stored, refusal := c.engine.FindSubscription(c.at, options.Subscription.Name, options.Subscription.Global)
	options.Address = broker.Address{Kind: broker.Topic, Name: stored.Topic}
	options.Selector = stored.Filter
	options.NoLocal = stored.NoLocal
	options.Subscription.Shared = stored.Shared
	return stored, refusal
}

// authorize sets the consumer's permit, and checks it.
func (k *consumer) authorize(request *OpenConsumer, options *engine.ConsumerOptions) *broker.Error {
	c, address, wish := k.client, request.Address, request.Subscription
	switch {
	case request.Resume:
	case request.Temporary:
		k.permit = auth.CreateTemporary
	case readsMany(address):
		return k.authorizeParts(options)
	case strings.HasPrefix(address.Name, broker.TemporaryPrefix):
		// The engine lets only its creator in.
	case c.engine.Browses(options):
		k.permit = auth.Permit{Action: auth.Browse, Name: address.Name}
	default:
		k.permit = auth.Permit{Action: auth.Consume, Name: address.Name}
	}
	if refusal := c.user.Check(k.permit); refusal != nil || !wish.Durable || address.Group != "" {
		return refusal
	}
	// A durable subscription's name reaches the one that has it now, on whatever topic: to resume it, to
	// replace it, or to take it over.
	existing := c.permitOf(wish)
	if request.Resume {
		k.permit = existing
	}
	holder := c.all.subscribers[k.name]
	if c.user.Check(existing) != nil || (holder != nil && c.user.Check(holder.permit) != nil) {
		return c.errForeignSubscription(wish.Name)
	}
	return nil
}

// permitOf returns what it takes to use the durable subscription that has a name now, if one does.
func (c *client) permitOf(named Subscription) auth.Permit {
	stored, missing := c.engine.FindSubscription(c.at, named.Name, named.Global)
	if missing != nil {
		return auth.Permit{}
	}
	return auth.Permit{Action: auth.Consume, Name: stored.Topic}
}

func (c *client) errForeignSubscription(name string) *broker.Error {
	return broker.Refuse(broker.Unauthorized, "the user %q has no consume permission for the topic of the subscription %.200q", c.user.Name(), name)
}

// displace evicts the consumer that has this one's durable subscription, unless this one would be refused anyway.
func (k *consumer) displace(options engine.ConsumerOptions) *broker.Error {
	c := k.client
	holder := c.all.subscribers[k.name]
	if holder == nil {
		return nil
	}
	if holder.client.user.Name() != c.user.Name() {
		return broker.Refuse(broker.InUse, "another user is attached to the subscription %.200q with this client id", options.Subscription.Name)
	}
	options.Subscription.Displaces = holder.at
	if refusal := c.engine.CheckConsumer(c.at, options); refusal != nil {
		return refusal
	}
	holder.unclaim()
	c.engine.Interrupt(holder.at, broker.ErrStolen)
	return nil
}

func (k *consumer) unclaim() {
	if subscribers := k.client.all.subscribers; subscribers[k.name] == k {
		delete(subscribers, k.name)
	}
}

// Unsubscribe deletes a durable subscription that has no consumer, if the client's user may consume from it.
type Unsubscribe struct{ Subscription Subscription }

func (r Unsubscribe) run(c *client) Answer {
	named := r.Subscription
	if c.user.Check(c.permitOf(named)) != nil {
		return Answer{Err: c.errForeignSubscription(named.Name)}
	}
	return Answer{Err: c.engine.Unsubscribe(c.at, named.Name, named.Global)}
}
