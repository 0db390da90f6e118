package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// This file tells whether sends to two names may enter one backlog, where they must keep their order.

// namedPart is one destination of a send. It has names only, since the destination may be replaced while the send waits.
type namedPart struct {
	kind broker.Kind
	name string
	// feed is the topic or the pattern whose messages a consumer group or a virtual topic's queue also gets, or "".
	feed string
}

func partOf(to *destination) namedPart {
	switch {
	case to.isOutbound():
		return partNamed(to.Carries, to.Topic)
	case to.Kind == broker.Queue:
		return partNamed(to.Kind, to.Name)
	default:
		return namedPart{kind: to.Kind, name: to.Name, feed: to.Topic}
	}
}

// partNamed takes a queue or a topic.
func partNamed(kind broker.Kind, name string) namedPart {
	made := namedPart{kind: kind, name: name}
	if kind == broker.Queue {
		made.feed = broker.VirtualTopicOf(name)
	}
	return made
}

// parts returns those of a composite, or else the destination itself.
func (d *destination) parts() []namedPart {
	if whole, isComposite := d.outer.(*composite); isComposite {
		return whole.named
	}
	return []namedPart{partOf(d)}
}

func (p namedPart) takesFrom(topic namedPart) bool {
	return p.feed != "" && topic.kind == broker.Topic && policy.Match(p.feed, topic.name)
}

// involvesTopic is false for a part whose backlog no other name leads to.
func (p namedPart) involvesTopic() bool { return p.kind == broker.Topic || p.feed != "" }

// reach is a part, with the wildcards under which subscriptions and virtual topics' queues get its messages.
type reach struct {
	own      namedPart
	patterns []string
}

func (c *catalog) reachOf(own namedPart) reach {
	made := reach{own: own}
	if own.kind != broker.Topic || broker.IsTemporary(own.name) {
		return made
	}
	for _, index := range [...]*subscriberIndex{&c.subscribers, &c.taps} {
		for _, each := range index.appendPatternSets(nil, own.name) {
			made.patterns = append(made.patterns, each.topic)
		}
	}
	return made
}

// meets reports whether another part shares a backlog with this one by way of a topic.
func (r *reach) meets(other namedPart) bool {
	takesOther := func(pattern string) bool { return namedPart{feed: pattern}.takesFrom(other) }
	return r.own.takesFrom(other) || other.takesFrom(r.own) || slices.ContainsFunc(r.patterns, takesOther)
}

// work returns the units that one call of meets takes.
func (r *reach) work() int { return 1 + len(r.patterns) }
