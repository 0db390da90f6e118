package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// routePlan is a topology.Plan, with the engine's routes and a sealed trail.
type routePlan struct {
	action topology.Action
	routes []*route
	next   *topology.Trail
	reason string
}

// planCache has one destination's plans by the trail that its messages came with,
// as of a version of the routes. So planning costs a message one lookup.
type planCache struct {
	version uint64
	byTrail map[*topology.Trail]*routePlan
}

const maxCachedPlans = 256

// planner asks the topology where messages go.
type planner struct {
	catalog   *catalog
	routes    *routeTable
	returns   *returnPaths
	standings *standings
}

func (p *planner) plan(cache *planCache, kind broker.Kind, name string, from *topology.Trail) *routePlan {
	if cache.version != p.routes.version || len(cache.byTrail) > maxCachedPlans {
		*cache = planCache{p.routes.version, map[*topology.Trail]*routePlan{}}
	}
	found := cache.byTrail[from]
	if found == nil {
		found = p.makePlan(kind, name, from)
		cache.byTrail[from] = found
	}
	return found
}

// planTransit plans for the messages of a transit queue.
func (p *planner) planTransit(transit *transitQueue, from *topology.Trail) *routePlan {
	return p.plan(&transit.plans, transit.Carries, transit.Topic, from)
}

func (p *planner) makePlan(kind broker.Kind, name string, from *topology.Trail) *routePlan {
	var plan topology.Plan
	var routes []*route
	network := p.routes.network
	switch {
	case kind == broker.Topic:
		plan = network.PlanTopic(name, from)
	case IsReplyLane(name):
		plan = network.PlanReply(from)
		if plan.Action == topology.Forward {
			routes = append(routes, p.returns.routeTo(ownerOf(name)))
		}
	default:
		plan = network.PlanQueue(name, from, p.takesHere(name, from))
	}
	for _, target := range plan.Via {
		routes = append(routes, p.routes.named(target.Name))
	}
	return &routePlan{action: plan.Action, routes: routes, next: record.Seal(plan.Next), reason: plan.Reason}
}

// takesHere reports whether this broker has a queue for a message. One that yields
// hands its messages over with no trail, and must not get them back.
func (p *planner) takesHere(name string, from *topology.Trail) bool {
	local := p.catalog.backlogs[name]
	return local != nil && (from != nil || !p.standings.yields(local.asPlain()))
}
