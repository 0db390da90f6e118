package core

import (
	"context"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
)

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
		summaries = append(summaries, Summary{*status, oldestIsDeadLetter(e, status)})
	})
	for index := range summaries {
		each := &summaries[index]
		each.DeadLetters = each.DeadLetters || o.takesDeadLetters(&each.Status)
	}
	return summaries
}

// ForDeadLetters returns the Summary.DeadLetters of each of the queues.
func (o Operator) ForDeadLetters(queues []Status) []bool {
	verdicts := make([]bool, 0, len(queues))
	// Only the end of the core can fail this.
	_ = o.inSlices(context.Background(), sliced{hold: func(e *engine.Engine) (bool, *broker.Error) {
		for end := min(len(verdicts)+sliceSize, len(queues)); len(verdicts) < end; {
			verdicts = append(verdicts, oldestIsDeadLetter(e, &queues[len(verdicts)]))
		}
		return len(verdicts) < len(queues), nil
	}})
	for index := range verdicts {
		verdicts[index] = verdicts[index] || o.takesDeadLetters(&queues[index])
	}
	return verdicts
}

// Detail describes one destination in full.
func (o Operator) Detail(ctx context.Context, kind broker.Kind, name string) (detail Detail, err error) {
	var inventory engine.Inventory
	err = o.inSlices(ctx, sliced{hold: func(e *engine.Engine) (more bool, missing *broker.Error) {
		more, missing = e.TakeInventory(kind, name, &inventory)
		if more || missing != nil {
			return more, missing
		}
		detail.Status, missing = e.Status(kind, name)
		detail.DeadLetters = oldestIsDeadLetter(e, &detail.Status)
		detail.Contents = inventory.Contents
		detail.Partitions = e.PartitionsOf(kind, name)
		return false, missing
	}})
	detail.DeadLetters = detail.DeadLetters || o.takesDeadLetters(&detail.Status)
	return detail, err
}

// takesDeadLetters asks every rule, so it is called without the lock.
func (o Operator) takesDeadLetters(status *Status) bool {
	settings := o.core.settings.Load()
	return status.Kind == broker.Queue && (settings.TakesLetters(status.Name) || status.Name == settings.Routing.ErrorQueue)
}

func oldestIsDeadLetter(e *engine.Engine, status *Status) bool {
	if status.Kind != broker.Queue || status.Stored == 0 {
		return false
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
func HeadChanges(inspected *Inspected) (changes message.Changes) {
	engine.NoteChanges(&changes, &queue.Delivery{Origin: inspected.Origin, Deliveries: inspected.Attempts.Deliveries})
	return changes
}

// Why explains the wait of one message, or with position 0 of the oldest that waits.
func (o Operator) Why(name string, position uint64) (why Explanation, err error) {
	seeking := position == 0
	err = o.inSlices(context.Background(), sliced{hold: func(e *engine.Engine) (more bool, missing *broker.Error) {
		if seeking {
			position, seeking = e.SeekWaiting(name, position)
		}
		if !seeking {
			why, missing = e.Why(name, position)
		}
		return seeking, missing
	}})
	return why, err
}

// Forwards reports whether the broker has targets, so that a queue unknown here may be another broker's.
func (o Operator) Forwards() bool { return len(o.core.settings.Load().Routing.Targets) > 0 }

// Routing describes the routes by name, and last that of replies if any was routed, with their
// counters and the brokers downstream.
func (o Operator) Routing(ctx context.Context) (routing RoutingStatus, err error) {
	var survey engine.RouteSurvey
	err = o.inSlices(ctx, sliced{hold: func(e *engine.Engine) (bool, *broker.Error) {
		more := e.SurveyRoutes(&survey)
		if !more {
			routing = RoutingStatus{ID: e.ID(), Routes: copyRoutes(e.SurveyedRoutes(&survey)), Network: copyNetwork(e), Traffic: e.Traffic()}
		}
		return more, nil
	}})
	return routing, err
}

// copyRoutes replaces the slices that the engine goes on using.
func copyRoutes(routes []RouteStatus) []RouteStatus {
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
