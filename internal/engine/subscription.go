package engine

import (
	"cmp"
	"log/slog"
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/record"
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

// subscription is the role of a backlog that takes a topic's messages: a JMS
// subscription, a consumer group, or one consumer's private subscription.
type subscription struct {
	*backlog
	// The terms change as soon as their record is appended.
	terms
	// noLocalTo is the connection whose messages stay out of one that is not durable.
	noLocalTo *Client
}

// excludes reports whether no-local keeps a client's messages out.
func (s *subscription) excludes(sender *Client) bool {
	return s.noLocalTo == sender || (s.NoLocalID != "" && s.NoLocalID == sender.ID)
}

// subscriptions makes, changes and ends subscriptions, by the rules of JMS and of consumer groups.
type subscriptions struct {
	memory    *memoryBudget
	logger    *slog.Logger
	ids       *idSource
	journal   *journal
	catalog   *catalog
	registrar *registrar
	resolver  *resolver
	deleter   *deleter
	inDoubt   *preparedSet
}

// subscriptionPlan is what an attach does about its subscription.
type subscriptionPlan struct {
	wanted  record.Definition
	durable bool
	// current has the subscription's name now; it may be nil.
	current *subscription
	// The subscription is current with these terms if keep is set, and else a new one.
	keep  bool
	terms terms
}

// plan decides which subscription a topic's consumer reads, and changes nothing.
func (s *subscriptions) plan(client *Client, options *ConsumerOptions, mayBeDurable bool) (plan subscriptionPlan, err *broker.Error) {
	wish, topic := options.Subscription, options.Address.Name
	plan = subscriptionPlan{
		wanted:  record.Definition{Kind: broker.Subscription, Topic: topic, Shared: wish.Shared},
		durable: wish.Durable,
		terms:   termsOf(options.Selector),
	}
	switch {
	case options.Address.Group != "":
		plan.wanted.Name = options.Address.GroupName()
		plan.wanted.Shared = true
		plan.durable = true
		plan.current = s.catalog.backlogs[plan.wanted.Name].asSubscription()
	case wish.Durable || wish.Shared:
		if err := broker.CheckName("subscription name", wish.Name); err != nil {
			return plan, err
		}
		plan.wanted.Name = topic + broker.GroupSeparator + wish.key(client)
		plan.current = s.catalog.jmsSubscriptions[wish.key(client)]
	}
	switch {
	case plan.durable && !mayBeDurable:
		return plan, broker.Refuse(broker.NotAllowed, "the temporary topic %q can have no durable subscription", topic)
	case options.NoLocal && plan.wanted.Shared:
		return plan, broker.Refuse(broker.NotAllowed, "a shared subscription cannot be no-local")
	case options.NoLocal && plan.durable:
		plan.wanted.NoLocalID = client.ID
	}
	if plan.durable {
		err = cmp.Or(checkStorable(options.Selector, s.journal.store), s.catalog.checkNoPullGroup(plan.wanted.Name))
	}
	if err == nil && plan.current != nil {
		err = plan.reuse(options)
	}
	if err == nil && !plan.keep && plan.current != nil {
		err = s.inDoubt.checkDeletion(plan.current.base())
	}
	if err == nil && !plan.keep {
		err = s.resolver.room()
	}
	if err == nil {
		err = s.memory.roomForFilter(plan.growth())
	}
	return plan, err
}

// growth returns about what the plan adds to the filters and their index.
func (p *subscriptionPlan) growth() (size int64) {
	if !p.keep && isTopicPattern(p.wanted.Topic) {
		size = patternMemory(p.wanted.Topic)
	}
	if p.current == nil {
		return size + p.terms.growthFrom(terms{})
	}
	return size + p.terms.growthFrom(p.current.terms)
}

// reuse decides whether the subscription that has the wanted name serves.
func (p *subscriptionPlan) reuse(options *ConsumerOptions) (err *broker.Error) {
	current, wish := p.current, options.Subscription
	busy := current.consumers > 0
	if wish.Displaces != nil && wish.Displaces.source == current.backlog && !wish.Displaces.closed {
		busy = current.consumers > 1
	}
	switch {
	case current.Shared != p.wanted.Shared:
		return broker.Refuse(broker.InUse, "a shared and an unshared subscription cannot have one name, and the %s exists", current)
	case busy && !current.Shared:
		return broker.Refuse(broker.InUse, "the %s is not shared, and has a consumer", current)
	case wish.AsIs && options.Selector == nil && current.Topic == p.wanted.Topic:
		p.keep = true
		p.terms = current.terms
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
	case serves && current.Topic == p.wanted.Topic && current.NoLocalID == p.wanted.NoLocalID:
		p.keep = true
		p.terms = kept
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

// open carries out a plan.
func (s *subscriptions) open(client *Client, options *ConsumerOptions, plan *subscriptionPlan) *subscription {
	current := plan.current
	if plan.keep {
		if plan.terms.filter != current.filter {
			s.logger.Warn("a consumer replaced a subscription's filter", "subscription", current.Name, "client", client.ID,
				"old", abridged(current.filter.String()), "new", abridged(plan.terms.filter.String()))
		}
		// A look from the command line is not the application's last word.
		if plan.terms != current.terms && (plan.terms.filter != current.filter || !options.Subscription.AsIs) {
			s.changeTerms(current, plan.terms)
		}
		return current
	}
	if current != nil {
		s.logger.Warn("a durable subscription starts afresh, since its topic, selector or no-local setting has changed",
			"subscription", current.Name, "client", client.ID)
		s.deleter.delete(current.base())
	}
	if plan.wanted.Name == "" {
		plan.wanted.Name = plan.wanted.Topic + broker.GroupSeparator + "|" + strconv.FormatUint(s.ids.next(), 36)
	}
	created := s.registrar.createSubscription(plan.wanted, plan.terms, plan.durable)
	if options.NoLocal && !plan.durable {
		created.noLocalTo = client
	}
	if plan.durable {
		s.deleteNamesake(created.Topic)
	}
	return created
}

// deleteNamesake deletes the unused queue that a sender guessed at, once its topic has a durable subscription.
func (s *subscriptions) deleteNamesake(topic string) {
	if namesake := s.catalog.backlogs[topic]; namesake.isGuessed() && namesake.isUnused() {
		s.deleter.delete(namesake.base())
	}
}

// changeTerms changes what enters a subscription from now on, and logs that.
func (s *subscriptions) changeTerms(changed *subscription, next terms) {
	s.catalog.subscribers.setTerms(changed, next)
	changed.mayHaveRoom()
	amend := record.Amend{Destination: changed.ID, IsSubscription: true, Selector: next.filter.String(), HasTraits: true, Traits: next.traits()}
	s.journal.append(amend.Append(s.journal.begin()), changed.durable)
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
	found, err := e.subscriptions.findDurable(client, name, global)
	if err != nil {
		return StoredSubscription{}, err
	}
	return StoredSubscription{found.Topic, found.Shared, found.filter, found.NoLocalID != ""}, nil
}

// Unsubscribe deletes a durable subscription that has no consumer.
func (e *Engine) Unsubscribe(client *Client, name string, global bool) *broker.Error {
	found, err := e.subscriptions.findDurable(client, name, global)
	if err != nil {
		return err
	}
	return e.subscriptions.unsubscribe(found.backlog)
}

func (s *subscriptions) findDurable(client *Client, name string, global bool) (*subscription, *broker.Error) {
	key := SubscriptionOptions{Name: name, Durable: true, Global: global}.key(client)
	if found := s.catalog.jmsSubscriptions[key]; found != nil {
		return found, nil
	}
	return nil, broker.Refuse(broker.NotFound, "there is no durable subscription %q", abridged(name))
}

func (s *subscriptions) unsubscribe(subscription *backlog) *broker.Error {
	if err := s.inDoubt.checkDeletion(subscription.base()); err != nil {
		return err
	}
	if subscription.consumers > 0 || subscription.queue.Status().InFlight > 0 {
		return broker.Refuse(broker.InUse, "the %s still has a consumer, or messages in an open transaction", subscription)
	}
	s.deleter.delete(subscription.base())
	return nil
}
