package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// A queue named Consumer.A.VirtualTopic.T is a plainQueue that also takes its topic's messages, once it is
// claimed: see broker.VirtualTopicOf. That follows from its name and its standing, so nothing more is logged.
// It is in an index of its own, since it outlives its topic and is none of that topic's subscriptions.

// tap has a virtual topic's queue take copies from now on, if it is claimed. It passes over any other queue.
func (c *catalog) tap(changed *plainQueue) {
	if changed.tap != nil || changed.standing != record.Claimed {
		return
	}
	if topic := broker.VirtualTopicOf(changed.Name); topic != "" {
		changed.tap = &subscription{backlog: changed.backlog}
		c.taps.addAt(topic, changed.tap)
	}
}

func (c *catalog) untap(removed *plainQueue) {
	if removed.tap != nil {
		c.taps.removeAt(broker.VirtualTopicOf(removed.Name), removed.tap)
		removed.tap = nil
	}
}

// appendTaps adds the virtual topic's queues that a topic's message enters.
func (m *matcher) appendTaps(matched []*backlog, to *topic) []*backlog {
	for _, set := range m.taps.setsOf(to) {
		m.meter.spend(set.index.Len())
		for each := range set.index.Items {
			matched = append(matched, each.backlog)
			own := each.rules().OrderingGroup
			m.orderedTap = m.orderedTap || (own != "" && own != to.rules().OrderingGroup)
		}
	}
	return matched
}
