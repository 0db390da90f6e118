package engine

import (
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
)

// SubscriptionOptions says which subscription of a topic a consumer wants. The
// zero value is a private one that ends with the consumer.
type SubscriptionOptions struct {
	Name    string // the link's name, up to its first bar
	Durable bool
	Shared  bool
	Global  bool // the client id is no part of its identity
	// AsIs never starts a subscription afresh, and with no selector joins one
	// whatever its filter.
	AsIs bool
	// Displaces is a consumer that the caller closes first, if the attach can succeed.
	Displaces *Consumer
}

// key identifies a JMS subscription. A consumer group's name has no bar, so
// the two cannot be confused.
func (o SubscriptionOptions) key(client *Client) string {
	key := o.Name
	if !o.Durable {
		key += "|volatile"
	}
	if o.Global {
		return key + "|global"
	}
	return key + "|client:" + client.ID
}

// subscriptionPlan is what an attach does about its subscription.
type subscriptionPlan struct {
	wanted  definition
	durable bool
	// current has the subscription's name now; it may be nil.
	current *destination
	// The subscription is current with these terms if keep is set, and else a new one.
	keep  bool
	terms terms
}

// planSubscription decides which subscription a topic's consumer reads, and changes nothing.
func (e *Engine) planSubscription(client *Client, options *ConsumerOptions, mayLast bool) (plan subscriptionPlan, err *broker.Error) {
	wish, topic := options.Subscription, options.Address.Name
	plan.wanted = definition{kind: broker.Subscription, topic: topic, shared: wish.Shared}
	plan.durable, plan.terms = wish.Durable, termsOf(options.Selector)
	switch {
	case options.Address.Group != "":
		plan.wanted.name, plan.wanted.shared, plan.durable = options.Address.GroupName(), true, true
		plan.current = e.queues[plan.wanted.name]
	case wish.Durable || wish.Shared:
		if err := broker.CheckName("subscription name", wish.Name); err != nil {
			return plan, err
		}
		plan.wanted.name = topic + broker.GroupSeparator + wish.key(client)
		plan.current = e.subscriptions[wish.key(client)]
	}
	switch {
	case plan.durable && !mayLast:
		return plan, broker.Refuse(broker.NotAllowed, "the temporary topic %q can have no durable subscription", topic)
	case options.NoLocal && plan.wanted.shared:
		return plan, broker.Refuse(broker.NotAllowed, "a shared subscription cannot be no-local")
	case options.NoLocal && plan.durable:
		plan.wanted.noLocalID = client.ID
	}
	if plan.current != nil {
		err = plan.reuse(options)
	}
	if err == nil && !plan.keep {
		err = e.destinationRoom()
	}
	return plan, err
}

// reuse decides whether the subscription that has the wanted name serves.
func (p *subscriptionPlan) reuse(options *ConsumerOptions) (err *broker.Error) {
	current, wish := p.current, options.Subscription
	busy := current.consumers > 0
	if wish.Displaces != nil && wish.Displaces.source == current && !wish.Displaces.closed {
		busy = current.consumers > 1
	}
	switch {
	case current.shared != p.wanted.shared:
		return broker.Refuse(broker.InUse, "a shared and an unshared subscription cannot have one name, and the %s exists", current)
	case busy && !current.shared:
		return broker.Refuse(broker.InUse, "the %s is not shared, and has a consumer", current)
	case wish.AsIs && options.Selector == nil && current.topic == p.wanted.topic:
		p.keep, p.terms = true, current.terms
		return nil
	case options.Address.Group != "":
		p.keep = true
		p.terms, err = current.termsForGroup(options.Selector, busy)
		return err
	}
	kept, serves := current.forJMS(options.Selector)
	// Neither a visitor nor one consumer among others changes the filter.
	serves = serves && (kept.filter == current.filter || (!busy && !wish.AsIs))
	switch {
	case serves && current.topic == p.wanted.topic && current.noLocalID == p.wanted.noLocalID:
		p.keep, p.terms = true, kept
		return nil
	case busy:
		return broker.Refuse(broker.InUse, "the %s has consumers, so its topic and filter cannot change; its filter is %s", current, quoteFilter(current.filter))
	case wish.AsIs:
		return broker.Refuse(broker.InUse, "the %s has the filter %s, and using it with another topic, selector or no-local setting would delete its messages",
			current, quoteFilter(current.filter))
	default:
		return nil
	}
}

// subscribe carries out a plan.
func (e *Engine) subscribe(client *Client, options *ConsumerOptions, plan *subscriptionPlan) *destination {
	current := plan.current
	if plan.keep {
		if plan.terms.filter != current.filter {
			e.Logger.Warn("a consumer replaced a subscription's filter", "subscription", current.name, "client", client.ID,
				"old", abridged(current.filter.String()), "new", abridged(plan.terms.filter.String()))
		}
		// A look from the command line is not the application's last word.
		if plan.terms != current.terms && (plan.terms.filter != current.filter || !options.Subscription.AsIs) {
			e.changeTerms(current, plan.terms)
		}
		return current
	}
	if current != nil {
		e.Logger.Warn("a durable subscription starts afresh, since its topic, selector or no-local setting has changed",
			"subscription", current.name, "client", client.ID)
		e.delete(current)
	}
	if plan.wanted.name == "" {
		plan.wanted.name = plan.wanted.topic + broker.GroupSeparator + "|" + strconv.FormatUint(e.newID(), 36)
	}
	created := e.create(plan.wanted, &plan.terms, plan.durable)
	if options.NoLocal && !plan.durable {
		created.noLocalTo = client
	}
	if plan.durable {
		e.retireNamesake(created.topic)
	}
	return created
}

// DeclareGroup creates a topic's consumer group for an operator, unless it exists.
func (e *Engine) DeclareGroup(address broker.Address, selector *filter.Filter) *broker.Error {
	if e.queues[address.GroupName()] != nil {
		return nil
	}
	client, options := new(Client), &ConsumerOptions{Address: address, Selector: selector}
	plan, err := e.planSource(client, options)
	if err == nil {
		plan.subscription.terms.byOperator = true
		e.openSource(client, options, &plan)
	}
	return err
}

// StoredSubscription describes a durable subscription to a client that knows only its name.
type StoredSubscription struct {
	Topic  string
	Shared bool
	Filter *filter.Filter
	// NoLocal is as it was subscribed.
	NoLocal bool
}

// FindSubscription looks up a durable subscription, as the first step of a JMS unsubscribe.
func (e *Engine) FindSubscription(client *Client, name string, global bool) (StoredSubscription, *broker.Error) {
	found, err := e.durableSubscription(client, name, global)
	if err != nil {
		return StoredSubscription{}, err
	}
	return StoredSubscription{found.topic, found.shared, found.filter, found.noLocalID != ""}, nil
}

// Unsubscribe deletes a durable subscription that has no consumer.
func (e *Engine) Unsubscribe(client *Client, name string, global bool) *broker.Error {
	found, err := e.durableSubscription(client, name, global)
	if err != nil {
		return err
	}
	return e.unsubscribe(found)
}

func (e *Engine) durableSubscription(client *Client, name string, global bool) (*destination, *broker.Error) {
	if found := e.subscriptions[SubscriptionOptions{Name: name, Durable: true, Global: global}.key(client)]; found != nil {
		return found, nil
	}
	return nil, broker.Refuse(broker.NotFound, "there is no durable subscription %q", abridged(name))
}

func (e *Engine) unsubscribe(subscription *destination) *broker.Error {
	if subscription.consumers > 0 || subscription.queue.Status().InFlight > 0 {
		return broker.Refuse(broker.InUse, "the %s still has a consumer, or messages in an open transaction", subscription)
	}
	e.delete(subscription)
	return nil
}
