package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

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
	if to.kind != broker.Topic {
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
