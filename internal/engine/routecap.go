package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/topology"
)

// At its cap, a route that is up still takes messages for each lane that has
// less than this share of it, so that one full destination holds up no other.
const laneShare = 64

// routeCaps holds what waits for each target to routing.max_backlog, and each lane to its policy's limits.
type routeCaps struct {
	settings  *Settings
	routes    *routeTable
	planner   *planner
	registrar *registrar
}

// check refuses a send that a transit queue could not pass on.
func (c *routeCaps) check(to *transitQueue, from *topology.Trail) *broker.Error {
	pending := to.depth().plus(to.coming)
	plan := c.planner.planTransit(to, from)
	if plan.action == topology.Wait {
		for _, each := range c.settings.Routing.Targets {
			if pending.bytes >= each.MaxBacklog || to.rules().Exceeded(pending.messages+1, pending.bytes+1) {
				return broker.Refuse(broker.LimitExceeded, "the backlog for the queue %q is at its limit, and %s", to.Topic, plan.reason)
			}
		}
	}
	if _, full := c.choose(to, plan, pending); full != nil {
		return broker.Refuse(broker.LimitExceeded, "the backlog for the target %s is at its limit (routing.max_backlog, or the policy's max_messages or max_bytes)", full.Name)
	}
	return nil
}

// choose returns the routes of a plan that take a copy, with pending still to
// come. A route at its cap is left out if the copy travels another path to where
// that route leads. The first that is at its cap and needed is returned as full.
func (c *routeCaps) choose(from *transitQueue, plan *routePlan, pending amount) (chosen []*route, full *route) {
	atCap := func(via *route) bool { return c.atCap(from, via, pending) }
	if !slices.ContainsFunc(plan.routes, atCap) {
		return plan.routes, nil
	}
	var open []*topology.Target
	for _, via := range plan.routes {
		if !atCap(via) {
			open = append(open, via.target())
		}
	}
	for _, via := range plan.routes {
		capped := atCap(via)
		if capped && c.routes.network.Covers(from.carried(), plan.next, open, via.target()) {
			continue
		}
		if capped && full == nil {
			full = via
		}
		chosen = append(chosen, via)
	}
	return chosen, full
}

func (c *routeCaps) atCap(from *transitQueue, via *route, pending amount) bool {
	if from.rules().OnFull == policy.DropOldest {
		return false
	}
	lane := c.registrar.laneFor(from, via).depth().plus(pending)
	if from.rules().Exceeded(lane.messages+1, lane.bytes+1) {
		return true
	}
	return via.bytes+pending.bytes >= via.MaxBacklog && (via.client == nil || lane.bytes >= via.MaxBacklog/laneShare)
}
