package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

// These bound a share however large the budget, since work that is done in one turn grows with it.
const (
	maxSeriesShare      = 32 << 20
	maxReturnPathsShare = 4 << 20
)

// routingShares is the bytes that each sort of routing state may take. Consuming frees none of it, so none may fill the capacity.
type routingShares struct {
	// Past these, what routing can do without is removed.
	series, plans, emptyCarriers int64
	// Past these, more is refused. numbers is for the series and their origins together.
	numbers, adverts, returnPaths int64
}

func (o *Options) routingShares() routingShares {
	capacity := o.Memory.Capacity
	return routingShares{
		series:        cmp.Or(o.RoutingShare, min(capacity/8, maxSeriesShare)),
		plans:         cmp.Or(o.RoutingShare, capacity/32),
		emptyCarriers: cmp.Or(o.RoutingShare, capacity/8),
		numbers:       capacity / 4,
		adverts:       capacity / 4,
		returnPaths:   min(capacity/16, maxReturnPathsShare),
	}
}

func errOverShare(what string, share int64) *broker.Error {
	return broker.Refuse(broker.LimitExceeded, "%s would take more than the %d KiB of memory that they may (limits.memory)", what, share>>10)
}

func (e *Engine) hasRoutingToTidy() bool { return e.reaper.hasWork() || e.trimmer.hasWork() }

// tidyRouting removes what routing has no more need of, for about limit units of work.
func (e *Engine) tidyRouting(limit int) {
	if e.hasRoutingToTidy() {
		e.reaper.advance(max(limit/2, 1))
		e.trimmer.advance(max(limit/2, 1))
	}
	e.memory.recharge(budget.Routing, &e.memory.knownTrails, knownTrailBytes*int64(len(e.receiver.trails)))
}

// knownTrailBytes is about the memory of a decoded trail of a few brokers, in the table of those.
const knownTrailBytes = 512
