package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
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

// planCache is where a destination's last plan lies in the planner. So planning costs most messages no lookup.
type planCache struct {
	generation uint64
	index      int
}

// planKey has the trail that the messages came with.
type planKey struct {
	kind broker.Kind
	name string
	from *topology.Trail
}

type keptPlan struct {
	from *topology.Trail
	plan *routePlan
}

const (
	// About the memory, in bytes, of a kept plan without its name and its routes, and of a trail without its encoding.
	planBytes  = 224
	trailBytes = 256
	// planWork is the units of work of planning for each target.
	planWork = 12
)

// planner asks the topology where messages go. It keeps the answers until the
// routes change or they fill their share of the memory, and then starts a new generation.
type planner struct {
	memory    *memoryBudget
	meter     *meter
	catalog   *catalog
	routes    *routeTable
	returns   *returnPaths
	standings *standings
	share     int64

	kept    []keptPlan
	indexes map[planKey]int
	// version is that of the routes.
	generation, version uint64
	bytes               int64
}

func (p *planner) plan(cache *planCache, kind broker.Kind, name string, from *topology.Trail) *routePlan {
	if p.version != p.routes.version {
		p.forget()
	}
	if cache.generation != p.generation || p.kept[cache.index].from != from {
		cache.index = p.indexOf(planKey{kind, name, from})
		cache.generation = p.generation
	}
	return p.kept[cache.index].plan
}

// indexOf returns where a plan is kept, made now if it is new.
func (p *planner) indexOf(key planKey) int {
	if index, found := p.indexes[key]; found {
		return index
	}
	if p.bytes > p.share {
		p.forget()
	}
	p.meter.spend(planWork * (1 + len(p.routes.settings.Routing.Targets)))
	made := p.makePlan(key.kind, key.name, key.from)
	p.indexes[key] = len(p.kept)
	p.kept = append(p.kept, keptPlan{key.from, made})
	size := int64(planBytes+len(key.name)+8*cap(made.routes)) + trailMemory(made.next)
	p.memory.recharge(budget.Routing, &p.bytes, p.bytes+size)
	return len(p.kept) - 1
}

func (p *planner) forget() {
	p.kept = nil
	p.indexes = map[planKey]int{}
	p.generation++
	p.version = p.routes.version
	p.memory.recharge(budget.Routing, &p.bytes, 0)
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
