package core

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
)

// Names returns the topics, or with the kind Queue the queues and subscriptions,
// in no order. A route's backlog is listed while it has messages.
func (o Operator) Names(kind broker.Kind) (names []string) {
	o.core.do(func(e *engine.Engine) { names = e.Names(kind) })
	return names
}

// Status describes one topic, or with the kind Queue one queue or subscription.
func (o Operator) Status(kind broker.Kind, name string) (status Status, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		status, missing = e.Status(kind, name)
		return missing
	})
	return status, err
}

// AppendStatuses appends the status of each of the names that exists, in order.
func (o Operator) AppendStatuses(statuses []Status, kind broker.Kind, names []string) []Status {
	statuses = slices.Grow(statuses, len(names))
	o.visit(kind, names, func(_ *engine.Engine, status *Status) { statuses = append(statuses, *status) })
	return statuses
}

// Summaries describes each of the named queues and subscriptions that exists, in order.
func (o Operator) Summaries(names []string) []Summary {
	summaries := make([]Summary, 0, len(names))
	o.visit(broker.Queue, names, func(e *engine.Engine, status *Status) {
		summaries = append(summaries, Summary{*status, o.hasDeadLetters(e, status)})
	})
	return summaries
}

// Detail describes one destination in full.
func (o Operator) Detail(kind broker.Kind, name string) (detail Detail, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		detail.Status, missing = e.Status(kind, name)
		if missing != nil {
			return missing
		}
		detail.DeadLetters = o.hasDeadLetters(e, &detail.Status)
		detail.Contents, missing = e.Contents(kind, name)
		return missing
	})
	return detail, err
}

func (o Operator) hasDeadLetters(e *engine.Engine, status *Status) bool {
	if status.Kind != broker.Queue {
		return false
	}
	settings := o.core.settings.Load()
	if settings.TakesLetters(status.Name) || status.Name == settings.Routing.ErrorQueue {
		return true
	}
	oldest, _ := e.Inspect(status.Name, 0, 1)
	if len(oldest) == 0 {
		return false
	}
	oldest[0].Body.Release()
	return oldest[0].IsDeadLetter()
}

// Messages returns a queue's oldest messages from a position on: up to limit, and
// at most one slice. So only an empty result says that there are no more.
func (o Operator) Messages(name string, from uint64, limit int) (messages []Inspected, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		messages, missing = e.Inspect(name, from, min(limit, sliceSize))
		return missing
	})
	return messages, err
}

// HeadChanges returns how a message's head, as an operator sees it, differs from its stored bytes.
func HeadChanges(inspected *Inspected) message.Changes {
	return engine.ChangesOf(queue.Delivery{Origin: inspected.Origin, Deliveries: inspected.Attempts.Deliveries})
}

// Consumers describes the consumers and browsers of each of the named queues that exists.
func (o Operator) Consumers(names []string) (consumers []ConsumerStatus) {
	o.visit(broker.Queue, names, func(e *engine.Engine, status *Status) {
		attached, _ := e.Consumers(status.Name)
		consumers = append(consumers, attached...)
	})
	return consumers
}

// Groups describes up to limit of a queue's message groups, or of its ordering
// groups, in the order of their names, starting after a name.
func (o Operator) Groups(name string, ordering bool, after string, limit int) (groups []GroupStatus, err error) {
	err = o.do(func(e *engine.Engine) *broker.Error {
		found, missing := e.Groups(name, ordering, after, limit)
		// The engine's type also points at the live consumer, which must stay under the lock.
		for _, each := range found {
			groups = append(groups, GroupStatus{
				Name: each.Name, Waiting: each.Waiting, InFlight: each.InFlight, Head: each.Head, Held: each.Held, Owner: each.Owner,
			})
		}
		return missing
	})
	return groups, err
}

// Why explains the wait of one message, or with position 0 of the oldest that waits.
func (o Operator) Why(name string, position uint64) (why Explanation, err error) {
	err = o.do(func(e *engine.Engine) (missing *broker.Error) {
		why, missing = e.Why(name, position)
		return missing
	})
	return why, err
}

// Forwards reports whether the broker has targets, so that a queue unknown here may be another broker's.
func (o Operator) Forwards() bool { return len(o.core.settings.Load().Routing.Targets) > 0 }

// Routes describes the routes by name, and last that of replies if any was routed.
func (o Operator) Routes() (routes []RouteStatus) {
	o.core.do(func(e *engine.Engine) { routes = copyRoutes(e) })
	return routes
}

// Routing is Routes, with their counters and the brokers downstream.
func (o Operator) Routing() (routing RoutingStatus) {
	o.core.do(func(e *engine.Engine) {
		routing = RoutingStatus{ID: e.ID(), Routes: copyRoutes(e), Network: copyNetwork(e), Traffic: e.Traffic()}
	})
	return routing
}

// copyRoutes is Engine.Routes without the slices that the engine goes on using.
func copyRoutes(e *engine.Engine) []RouteStatus {
	routes := e.Routes()
	for index := range routes {
		each := &routes[index]
		each.Topics = slices.Clone(each.Topics)
		each.Queues = slices.Clone(each.Queues)
	}
	return routes
}

// copyNetwork is Engine.Network without the slices that the engine goes on using.
func copyNetwork(e *engine.Engine) []NodeStatus {
	nodes := e.Network()
	for index := range nodes {
		nodes[index].Targets = slices.Clone(nodes[index].Targets)
	}
	return nodes
}
