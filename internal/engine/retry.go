package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Retry sends chosen dead letters back to the one queue or subscription that
// each came from, and has those of a route's backlog routed afresh. It goes in
// order, each atomically, and stops at one that has no place to go back to.
func (e *Engine) Retry(name string, chosen []Chosen) (int, *broker.Error) {
	return e.intervene(name, chosen, func(from *backlog, each *Chosen) *broker.Error {
		if from.asLane() != nil {
			hop := from.hopAt(each.Position)
			each.Attempts.Due = hop.Due
			transit := e.registrar.transitFor(from.Carries, from.Topic)
			e.mover.transfer(from, transit.backlog, each, record.Hop{Trail: hop.Trail, Number: hop.Number}, queue.Moved)
			return nil
		}
		if each.Origin == nil || each.Origin.Reason == queue.Moved {
			return broker.Refuse(broker.Invalid, "message %d of the %s is no dead letter", each.Position, from)
		}
		to := e.catalog.backlogs[each.Origin.Queue]
		if each.Origin.Queue == logName(each.Origin.Address) || e.catalog.pullGroups[each.Origin.Queue] != nil {
			return broker.Refuse(broker.Invalid, "message %d was set aside by a pull, and has no queue to go back to: move it instead", each.Position)
		}
		if to == nil {
			return broker.Refuse(broker.NotFound, "message %d came from %q, which is gone: move it instead", each.Position, each.Origin.Queue)
		}
		if to.isOutbound() {
			to = e.registrar.transitFor(to.Carries, to.Topic).backlog
		}
		// The origin that remains only has the old expiry cleared on delivery.
		each.Origin = &queue.Origin{Reason: queue.Moved}
		each.Attempts = queue.Attempts{}
		each.Arrived = e.clock.now
		e.mover.transfer(from, to, each, record.Hop{}, queue.Moved)
		return nil
	})
}
