package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// Retry sends chosen dead letters back to the one queue or subscription that
// each came from, and has those of a route's backlog routed afresh. It goes in
// order, each atomically, and stops at one that has no place to go back to.
func (e *Engine) Retry(name string, chosen []Chosen) (int, *broker.Error) {
	return e.intervene(name, chosen, func(from *destination, each *Chosen) *broker.Error {
		if from.lane != nil {
			place, _ := from.hops.Get(each.Position)
			each.Attempts.Due = place.due
			e.transfer(from, e.relayFor(from.carries, from.topic), each, hop{trail: place.trail, number: place.number}, queue.Moved)
			return nil
		}
		if each.Origin == nil || each.Origin.Reason == queue.Moved {
			return broker.Refuse(broker.Invalid, "message %d of the %s is no dead letter", each.Position, from)
		}
		to := e.queues[each.Origin.Queue]
		if to == nil {
			return broker.Refuse(broker.NotFound, "message %d came from %q, which is gone: move it instead", each.Position, each.Origin.Queue)
		}
		if to.carries != broker.AnyKind {
			to = e.relayFor(to.carries, to.topic)
		}
		// The origin that remains only has the old expiry cleared on delivery.
		each.Origin, each.Attempts, each.Arrived = &queue.Origin{Reason: queue.Moved}, queue.Attempts{}, e.now
		e.transfer(from, to, each, hop{}, queue.Moved)
		return nil
	})
}
