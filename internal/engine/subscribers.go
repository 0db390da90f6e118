package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// subscriberSet is the subscriptions to one topic name or pattern.
type subscriberSet struct {
	topic string
	index filter.Index[*subscription]
	// filtered counts those with a filter. With none, a message need not be decoded.
	filtered int

	// node is where a pattern ends in the tree, and foundAt is the step at which the last search that found it began.
	node    *patternNode
	foundAt uint64
}

// subscriberIndex finds the subscriptions that a topic's messages may enter, and
// charges itself and their filters to the budget. No set in it is empty.
type subscriberIndex struct {
	memory *memoryBudget
	meter  *meter

	byTopic  map[string]*subscriberSet // patterns too, by their text
	patterns patternTree
	found    []*subscriberSet
}

// has reports whether anything subscribes to exactly this name.
func (x *subscriberIndex) has(topic string) bool { return x.byTopic[topic] != nil }

// count returns how many subscribe to exactly this name.
func (x *subscriberIndex) count(topic string) int {
	if set := x.byTopic[topic]; set != nil {
		return set.index.Len()
	}
	return 0
}

func (x *subscriberIndex) add(added *subscription) { x.addAt(added.Topic, added) }

func (x *subscriberIndex) addAt(topic string, added *subscription) {
	set := x.byTopic[topic]
	if set == nil {
		set = &subscriberSet{topic: topic}
		x.byTopic[set.topic] = set
	}
	before := set.index.Memory() + x.patterns.memory
	if set.node == nil && policy.IsPattern(set.topic) {
		set.node = x.patterns.add(set)
	}
	x.meter.spend(set.index.Add(added, added.filter))
	if added.filter != nil {
		set.filtered++
	}
	x.memory.addFilters(set.index.Memory() + x.patterns.memory - before + added.filterMemory())
}

func (x *subscriberIndex) remove(removed *subscription) { x.removeAt(removed.Topic, removed) }

func (x *subscriberIndex) removeAt(topic string, removed *subscription) {
	set := x.byTopic[topic]
	before := set.index.Memory() + x.patterns.memory
	x.meter.spend(set.index.Remove(removed))
	if removed.filter != nil {
		set.filtered--
	}
	if set.index.Len() == 0 {
		delete(x.byTopic, set.topic)
		if set.node != nil {
			x.patterns.remove(set.node)
		}
	}
	x.memory.addFilters(set.index.Memory() + x.patterns.memory - before - removed.filterMemory())
}

// setTerms changes a subscription's filter, by which it is indexed.
func (x *subscriberIndex) setTerms(changed *subscription, next terms) {
	x.remove(changed)
	changed.terms = next
	x.add(changed)
}

// setsOf returns the sets that a topic's name matches, until the next call. No pattern matches a temporary topic, or retries.
func (x *subscriberIndex) setsOf(t *topic) []*subscriberSet {
	x.found = x.found[:0]
	if exact := x.byTopic[t.Name]; exact != nil {
		x.found = append(x.found, exact)
	}
	if t.durable && !x.patterns.isEmpty() && !broker.HasRetries(t.Name) {
		x.found = x.appendPatternSets(x.found, t.Name)
	}
	return x.found
}

// appendPatternSets appends the sets whose patterns match a topic's name.
func (x *subscriberIndex) appendPatternSets(sets []*subscriberSet, topic string) []*subscriberSet {
	sets, visited := x.patterns.appendMatches(sets, topic)
	x.meter.spend(visited / 2)
	return sets
}

// backlogsOf returns those of the subscriptions to exactly this name, oldest first.
func (x *subscriberIndex) backlogsOf(topic string) (backlogs []*backlog) {
	if set := x.byTopic[topic]; set != nil {
		for each := range set.index.Items {
			backlogs = append(backlogs, each.backlog)
		}
	}
	slices.SortFunc(backlogs, oldestFirst)
	return backlogs
}
