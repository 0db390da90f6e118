package core

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// Totals describes the whole broker.
func (o Operator) Totals() (totals Totals) {
	o.core.do(func(e *engine.Engine) { totals = e.Totals() })
	return totals
}

// Traffic sums the counters of all the destinations of this run, deleted ones included.
func (o Operator) Traffic() (traffic Traffic) {
	o.core.do(func(e *engine.Engine) { traffic = e.Traffic() })
	return traffic
}

// TrafficWith returns Traffic and the status of each of the names that exists, all
// of one moment, so that the parts can be taken from the sum. It holds the lock
// throughout: keep to a few hundred names.
func (o Operator) TrafficWith(kind broker.Kind, names []string) (traffic Traffic, statuses []Status) {
	statuses = make([]Status, 0, len(names))
	o.core.do(func(e *engine.Engine) {
		for _, name := range names {
			status, missing := e.Status(kind, name)
			if missing == nil {
				statuses = append(statuses, status)
			}
		}
		traffic = e.Traffic()
	})
	return traffic, statuses
}

// Reading is what a destination's rates are worked out from.
type Reading struct {
	// Kind is Topic, or Queue for anything that stores messages.
	Kind broker.Kind
	Name string
	// In and Out count the messages that have entered and left in this run. A topic has only In.
	In, Out uint64
	Depth   int64
}

// AppendReadings appends a reading of every destination. That includes the empty
// backlogs of routes, whose whole past would otherwise show as a burst when they
// next have a message.
func (o Operator) AppendReadings(readings []Reading) []Reading {
	o.visit(broker.Topic, o.Names(broker.Topic), func(_ *engine.Engine, status *Status) {
		readings = append(readings, Reading{Kind: broker.Topic, Name: status.Name, In: status.Counters.Published})
	})
	var queues []string
	o.core.do(func(e *engine.Engine) { queues = e.AllQueueNames() })
	o.visit(broker.Queue, queues, func(_ *engine.Engine, status *Status) {
		readings = append(readings, Reading{
			Kind: broker.Queue, Name: status.Name, In: status.Counters.Enqueued, Out: status.Counters.Out(), Depth: status.Queue.Depth(),
		})
	})
	return readings
}
