package engine

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// SubscriptionOptions says which subscription of a topic a consumer wants. The
// zero value is a private one that ends with the consumer.
type SubscriptionOptions struct {
	Name    string // the link's name, up to its first bar
	Durable bool
	Shared  bool
	Global  bool // the client id is no part of its identity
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

func filterText(selector *filter.Filter) string {
	if selector == nil {
		return ""
	}
	return selector.String()
}

// subscribe finds or makes the subscription that a topic's consumer reads.
func (e *Engine) subscribe(client *Client, options *ConsumerOptions, mayLast bool) (*destination, *Error) {
	wish, topic := options.Subscription, options.Address.Name
	wanted := definition{kind: Subscription, topic: topic, selector: filterText(options.Selector), shared: wish.Shared}
	var current *destination
	var suffix string
	switch {
	case options.Address.Group != "":
		suffix, wanted.shared, wish.Durable = options.Address.Group, true, true
		current = e.queues[topic+groupSeparator+suffix]
	case wish.Durable || wish.Shared:
		if err := checkName("subscription name", wish.Name); err != nil {
			return nil, err
		}
		suffix = wish.key(client)
		current = e.subscriptions[suffix]
	default:
		suffix = "|" + strconv.FormatUint(e.newID(), 36)
	}
	wanted.name = topic + groupSeparator + suffix
	switch {
	case wish.Durable && !mayLast:
		return nil, refuse(NotAllowed, "the temporary topic %q can have no durable subscription", topic)
	case options.NoLocal && wanted.shared:
		return nil, refuse(NotAllowed, "a shared subscription cannot be no-local")
	case options.NoLocal && wish.Durable:
		wanted.noLocalID = client.ID
	}
	if current != nil {
		if keep, err := e.reuse(current, wanted, options.Selector); keep || err != nil {
			return current, err
		}
	}
	if err := e.destinationRoom(); err != nil {
		return nil, err
	}
	if current != nil {
		e.delete(current)
	}
	created := e.create(wanted, options.Selector, wish.Durable)
	if options.NoLocal && !wish.Durable {
		created.noLocalTo = client
	}
	return created, nil
}

// reuse reports whether an existing subscription serves. JMS has one that has
// changed start afresh; a consumer group keeps its backlog.
func (e *Engine) reuse(current *destination, wanted definition, selector *filter.Filter) (bool, *Error) {
	same := current.topic == wanted.topic && filterText(current.filter) == wanted.selector && current.noLocalID == wanted.noLocalID
	switch {
	case current.shared != wanted.shared:
		return false, refuse(InUse, "a shared and an unshared subscription cannot have one name, and the %s exists", current)
	case current.consumers > 0 && !current.shared:
		return false, refuse(InUse, "the %s is not shared, and has a consumer", current)
	case current.consumers > 0 && !same:
		return false, refuse(InUse, "the %s has consumers, so its topic and filter cannot change; its filter is %s",
			current, cmp.Or(abridged(filterText(current.filter)), "none"))
	case !same && current.subscriptionKey() == "":
		e.changeFilter(current, selector)
		return true, nil
	default:
		return same, nil
	}
}

func abridged(text string) string {
	if letters := []rune(text); len(letters) > 200 {
		return string(letters[:200]) + "..."
	}
	return text
}

func (e *Engine) changeFilter(subscription *destination, selector *filter.Filter) {
	e.append(e.begin(recordRefilter).number(subscription.id).text(filterText(selector)), subscription.durable)
	e.refilter(subscription, selector)
}

func (e *Engine) refilter(subscription *destination, selector *filter.Filter) {
	e.feeds.remove(subscription)
	subscription.filter = selector
	e.feeds.add(subscription)
}

func (e *Engine) applyRefilter(fields *decoder, live bool) error {
	subscription, text := e.destination(fields.number()), fields.text()
	if subscription == nil || fields.err != nil {
		return fields.err
	}
	if subscription.selector = text; live {
		return nil
	}
	selector, err := storedFilter(&subscription.definition, text)
	if err == nil {
		e.refilter(subscription, selector)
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
func (e *Engine) FindSubscription(client *Client, name string, global bool) (StoredSubscription, *Error) {
	found, err := e.durableSubscription(client, name, global)
	if err != nil {
		return StoredSubscription{}, err
	}
	return StoredSubscription{found.topic, found.shared, found.filter, found.noLocalID != ""}, nil
}

// Unsubscribe deletes a durable subscription that has no consumer.
func (e *Engine) Unsubscribe(client *Client, name string, global bool) *Error {
	found, err := e.durableSubscription(client, name, global)
	if err != nil {
		return err
	}
	return e.unsubscribe(found)
}

func (e *Engine) durableSubscription(client *Client, name string, global bool) (*destination, *Error) {
	if found := e.subscriptions[SubscriptionOptions{Name: name, Durable: true, Global: global}.key(client)]; found != nil {
		return found, nil
	}
	return nil, refuse(NotFound, "there is no durable subscription %q", abridged(name))
}

func (e *Engine) unsubscribe(subscription *destination) *Error {
	if subscription.consumers > 0 || subscription.queue.Status().InFlight > 0 {
		return refuse(InUse, "the %s still has a consumer, or messages in an open transaction", subscription)
	}
	e.delete(subscription)
	return nil
}

// feed is the subscriptions to one topic name or pattern.
type feed struct {
	topic   string
	index   filter.Index[*destination]
	members map[*destination]struct{}
	// How many have a filter. With none, a message need not be decoded.
	filtered int
}

type feeds struct {
	exact    map[string]*feed // patterns too, by their text
	patterns []*feed
	// version changes when a feed comes or goes.
	version uint64
}

func (f *feeds) add(subscription *destination) {
	found := f.exact[subscription.topic]
	if found == nil {
		found = &feed{topic: subscription.topic, members: map[*destination]struct{}{}}
		f.exact[found.topic] = found
		if f.version++; policy.IsPattern(found.topic) {
			f.patterns = append(f.patterns, found)
		}
	}
	found.members[subscription] = struct{}{}
	if found.index.Add(subscription, subscription.filter); subscription.filter != nil {
		found.filtered++
	}
}

func (f *feeds) remove(subscription *destination) {
	found := f.exact[subscription.topic]
	delete(found.members, subscription)
	if found.index.Remove(subscription); subscription.filter != nil {
		found.filtered--
	}
	if len(found.members) == 0 {
		delete(f.exact, found.topic)
		if f.version++; policy.IsPattern(found.topic) {
			f.patterns = without(f.patterns, found)
		}
	}
}

// of returns the feeds that a topic's messages enter. No pattern matches a temporary topic.
func (f *feeds) of(topic *destination) []*feed {
	if topic.feedsVersion != f.version {
		topic.feedsVersion, topic.feeds = f.version, nil
		if found := f.exact[topic.name]; found != nil {
			topic.feeds = append(topic.feeds, found)
		}
		for _, each := range f.patterns {
			if topic.durable && policy.Match(each.topic, topic.name) {
				topic.feeds = append(topic.feeds, each)
			}
		}
	}
	return topic.feeds
}

// subscriptionsOf returns the subscriptions to exactly this name, oldest first.
func (f *feeds) subscriptionsOf(topic string) (subscriptions []*destination) {
	if found := f.exact[topic]; found != nil {
		for each := range found.members {
			subscriptions = append(subscriptions, each)
		}
	}
	slices.SortFunc(subscriptions, byID)
	return subscriptions
}

type matchVisitor = func(*destination, filter.Result)

// route fills e.targets with the queues that a message enters.
func (e *Engine) route(to *destination, publisher *Client, send *Send) {
	e.targets = e.targets[:0]
	if to.kind != Topic {
		e.targets = append(e.targets, to)
		return
	}
	e.publisher = publisher
	decoded := false
	for _, each := range e.feeds.of(to) {
		if each.filtered > 0 && !decoded {
			decoded = e.view.Reset(send.Wire) == nil
		}
		each.index.Match(&e.view, e.visitTarget)
	}
	e.publisher = nil
	if relay := e.relayOf(to, send.hop.trail); relay != nil {
		e.targets = append(e.targets, relay)
	}
}

func (e *Engine) noteTarget(subscription *destination, result filter.Result) {
	switch {
	case result == filter.Failed:
		subscription.counters.FilterFailures++
	case subscription.noLocalTo == e.publisher:
	case subscription.noLocalID != "" && subscription.noLocalID == e.publisher.ID:
	default:
		e.targets = append(e.targets, subscription)
	}
}

// Refilter changes what enters a subscription from now on, and keeps its
// backlog. A consumer that later attaches with the old filter changes it back,
// and in JMS that starts the subscription afresh.
func (e *Engine) Refilter(name string, selector *filter.Filter) *Error {
	found, err := e.named(Queue, name)
	if err != nil {
		return err
	}
	if found.kind != Subscription {
		return refuse(Invalid, "the %s has no filter of its own: only a subscription has", found)
	}
	e.changeFilter(found, selector)
	return nil
}

// DeclareGroup creates a topic's consumer group, unless it exists.
func (e *Engine) DeclareGroup(address Address, selector *filter.Filter) *Error {
	if e.queues[address.Name+groupSeparator+address.Group] != nil {
		return nil
	}
	_, err := e.sourceOf(new(Client), &ConsumerOptions{Address: address, Selector: selector})
	return err
}
