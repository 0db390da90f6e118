package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/topology"
)

// matcher finds the backlogs that a message enters.
type matcher struct {
	meter       *meter
	subscribers *subscriberIndex
	taps        *subscriberIndex
	routes      *routeTable
	planner     *planner
	registrar   *registrar
	logs        *logs

	// orderedTap says that the last match has a virtual topic's queue whose policy has another ordering_group than the topic's.
	orderedTap bool

	view   message.View
	buffer []*backlog
}

// match returns a list that is valid until the next call.
func (m *matcher) match(to *destination, send *submission) []*backlog {
	m.orderedTap = false
	if topic := to.asTopic(); topic != nil {
		m.buffer = m.appendSubscriptions(m.buffer[:0], topic, send)
		if len(m.taps.byTopic) > 0 {
			m.buffer = m.appendTaps(m.buffer, topic)
		}
		if log := m.logs.forSending(topic, send); log != nil {
			// An offset must outlive a crash, or it would be used again.
			send.Durable = true
			m.buffer = append(m.buffer, log.backlog)
		}
		if transit := m.transitOf(topic, send.hop.Trail); transit != nil {
			m.buffer = append(m.buffer, transit.backlog)
		}
	} else {
		m.buffer = append(m.buffer[:0], to.asBacklog())
		if to.Kind == broker.Subscription && !m.passesFilter(to.asBacklog().asSubscription(), send.Wire) {
			m.buffer = m.buffer[:0]
		}
	}
	return m.buffer
}

// passesFilter is for a message that is sent to one consumer group.
func (m *matcher) passesFilter(group *subscription, wire []byte) bool {
	if group.filter == nil || m.view.Reset(wire) != nil {
		return true
	}
	result, work := group.filter.Weigh(&m.view, filter.Unlimited)
	m.meter.spend(work)
	if result == filter.Failed {
		group.counters.addFilterFailures(1)
	}
	return result == filter.Match
}

func (m *matcher) appendSubscriptions(matched []*backlog, to *topic, send *submission) []*backlog {
	visit := func(each *subscription, result filter.Result) {
		switch {
		case result == filter.Failed:
			each.counters.addFilterFailures(1)
		case each.excludes(send.producer.client):
			send.keptLocal = true
		default:
			matched = append(matched, each.backlog)
		}
	}
	decoded := false
	for _, set := range m.subscribers.setsOf(to) {
		if set.filtered > 0 && !decoded {
			decoded = m.view.Reset(send.Wire) == nil
			m.view.Home = to.home()
		}
		m.meter.spend(set.index.Match(&m.view, filter.Unlimited, visit))
	}
	return matched
}

// matchedByWildcard reports whether one of the backlogs that match has listed subscribes to a pattern, or is
// a log, from which such a subscription may take the message later.
func (m *matcher) matchedByWildcard(to *destination, backlogs []*backlog) bool {
	if m.subscribers.patterns.isEmpty() && len(m.logs.catalog.logs) == 0 {
		return false
	}
	return slices.ContainsFunc(backlogs, func(each *backlog) bool {
		return each.Kind == broker.Log || (each.Kind == broker.Subscription && each.Topic != to.address())
	})
}

// transitOf returns the transit queue that a topic's message also enters, or nil.
func (m *matcher) transitOf(t *topic, from *topology.Trail) *transitQueue {
	if !m.routes.network.Forwards() || !t.durable {
		return nil
	}
	// A retry is for this broker's group. Another's of the same name has been sent the original, and would get it twice.
	if broker.HasRetries(t.Name) {
		return nil
	}
	if plan := m.planner.plan(&t.plans, broker.Topic, t.Name, from); len(plan.routes) == 0 {
		return nil
	}
	if t.transit == nil || t.transit.deleted {
		t.transit = m.registrar.transitFor(broker.Topic, t.Name)
	}
	return t.transit
}
