package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/budget"
)

// routingShares is the bytes that routing may keep of what it could do without.
type routingShares struct{ series, plans, emptyCarriers int64 }

func (o *Options) routingShares() routingShares {
	capacity := o.Memory.Capacity
	return routingShares{
		series:        cmp.Or(o.RoutingShare, min(capacity/8, maxSeriesShare)),
		plans:         cmp.Or(o.RoutingShare, capacity/32),
		emptyCarriers: cmp.Or(o.RoutingShare, capacity/8),
	}
}

func (e *Engine) hasRoutingToTidy() bool { return e.reaper.hasWork() || e.trimmer.hasWork() }

// tidyRouting removes what routing has no more need of, for about limit units of work.
func (e *Engine) tidyRouting(limit int) {
	if e.hasRoutingToTidy() {
		e.reaper.advance(max(limit/2, 1))
		e.trimmer.advance(max(limit/2, 1))
	}
	e.memory.recharge(budget.Routing, &e.memory.trails, knownTrailBytes*int64(len(e.receiver.trails)))
}

// knownTrailBytes is about the memory of a decoded trail of a few brokers, in the table of those.
const knownTrailBytes = 512
