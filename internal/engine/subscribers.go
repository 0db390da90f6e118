package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// subscriberSet is the subscriptions to one topic name or pattern.
type subscriberSet struct {
	topic   string
	index   filter.Index[*subscription]
	members map[*subscription]struct{}
	// filtered counts those with a filter. With none, a message need not be decoded.
	filtered int
}

// subscriberIndex finds the subscriptions that a topic's messages may enter. No set in it is empty.
type subscriberIndex struct {
	byTopic  map[string]*subscriberSet // patterns too, by their text
	patterns []*subscriberSet
	// version changes when a set comes or goes.
	version uint64
}

// has reports whether anything subscribes to exactly this name.
func (x *subscriberIndex) has(topic string) bool { return x.byTopic[topic] != nil }

func (x *subscriberIndex) add(added *subscription) {
	set := x.byTopic[added.Topic]
	if set == nil {
		set = &subscriberSet{topic: added.Topic, members: map[*subscription]struct{}{}}
		x.byTopic[set.topic] = set
		x.version++
		if policy.IsPattern(set.topic) {
			x.patterns = append(x.patterns, set)
		}
	}
	set.members[added] = struct{}{}
	set.index.Add(added, added.filter)
	if added.filter != nil {
		set.filtered++
	}
}

func (x *subscriberIndex) remove(removed *subscription) {
	set := x.byTopic[removed.Topic]
	delete(set.members, removed)
	set.index.Remove(removed)
	if removed.filter != nil {
		set.filtered--
	}
	if len(set.members) > 0 {
		return
	}
	delete(x.byTopic, set.topic)
	x.version++
	if policy.IsPattern(set.topic) {
		x.patterns = without(x.patterns, set)
	}
}

// setTerms changes a subscription's filter, by which it is indexed.
func (x *subscriberIndex) setTerms(changed *subscription, next terms) {
	x.remove(changed)
	changed.terms = next
	x.add(changed)
}

// setsOf returns the sets that a topic's name matches. No pattern matches a temporary topic.
func (x *subscriberIndex) setsOf(t *topic) []*subscriberSet {
	if t.subscribersVersion == x.version {
		return t.subscribers
	}
	t.subscribersVersion = x.version
	t.subscribers = nil
	if exact := x.byTopic[t.Name]; exact != nil {
		t.subscribers = append(t.subscribers, exact)
	}
	for _, each := range x.patterns {
		if t.durable && policy.Match(each.topic, t.Name) {
			t.subscribers = append(t.subscribers, each)
		}
	}
	return t.subscribers
}

// backlogsOf returns those of the subscriptions to exactly this name, oldest first.
func (x *subscriberIndex) backlogsOf(topic string) (backlogs []*backlog) {
	if set := x.byTopic[topic]; set != nil {
		for each := range set.members {
			backlogs = append(backlogs, each.backlog)
		}
	}
	slices.SortFunc(backlogs, oldestFirst)
	return backlogs
}
