package core

import (
	"context"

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

// Sample renews every Status.Rates, and visits only the destinations that have had traffic lately.
// perSecond turns a count since the last call into a rate. It returns up to limit of the queues that had any.
func (o Operator) Sample(ctx context.Context, perSecond float32, limit int) (busy []string, err error) {
	round := engine.Sampling{PerSecond: perSecond, BusyLimit: limit}
	err = o.inSlices(ctx, sliced{hold: func(e *engine.Engine) (bool, *broker.Error) { return e.Sample(&round), nil }})
	return round.Busy, err
}
