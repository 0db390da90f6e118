package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
)

// plan is what becomes of the messages that have one destination and one trail.
type plan struct {
	action action
	routes []*route
	// next is the trail that they leave with.
	next   *trail
	reason string // why they wait, or have nowhere to go
}

type action uint8

const (
	forward action = iota
	deliverHere
	keepWaiting
	giveUp
	// giveUpLater is giveUp for the messages that have waited advertPatienceMillis.
	giveUpLater
)

// advertPatienceMillis is how long a message waits for the news of a queue that
// was made just before it was sent.
const advertPatienceMillis = 3000

const (
	reasonUnheard  = "no target has reported the queue, and not every broker downstream has been heard from"
	reasonAway     = "no target has reported the queue, and one that may have it by now is not connected"
	reasonUnhosted = "no broker on its way hosts the queue"
)

type plans struct {
	version uint64
	byTrail map[*trail]*plan
}

// planFor is cached, so that it costs a message one lookup.
func (e *Engine) planFor(cache *plans, kind broker.Kind, name string, from *trail) *plan {
	if cache.version != e.topology.version || cache.byTrail == nil || len(cache.byTrail) > 256 {
		*cache = plans{e.topology.version, map[*trail]*plan{}}
	}
	if found := cache.byTrail[from]; found != nil {
		return found
	}
	to, next := broker.Address{Kind: kind, Name: name}, e.extended(from)
	var candidates []*route
	for _, each := range e.usable {
		if len(next.path) < MaxHops && !from.passed(each.id()) && each.patterns.admit(to) {
			candidates = append(candidates, each)
		}
	}
	var made *plan
	switch {
	case kind == broker.Topic:
		made = &plan{routes: candidates}
	case IsReplyLane(name):
		made = e.planReply(name, &next)
	default:
		made = e.planQueue(to, from, &next, candidates)
	}
	made.next = next.sealed()
	cache.byTrail[from] = made
	return made
}

// planQueue may choose next's host.
func (e *Engine) planQueue(to broker.Address, from, next *trail, candidates []*route) *plan {
	ahead := e.reach(to, from, candidates...)
	complete := !slices.ContainsFunc(candidates, func(each *route) bool { return !each.heard() }) && allComplete(ahead)
	// A queue that yields hands its messages over with no trail, and must not get them back.
	local := e.queues[to.Name]
	hosted := local != nil && (from != nil || !e.yields(local))
	switch {
	case next.host == e.self && !hosted && hostAmong(ahead, to.Name) != nil:
		// Its queue gave way to one further on.
		next.host = BrokerID{}
	case next.host != e.self && e.topology.nodes[next.host] == nil && complete:
		// It was wiped, or taken out of the network.
		next.host = BrokerID{}
	}
	if hosted && (next.host == e.self || next.host == BrokerID{}) {
		return &plan{action: deliverHere}
	}
	if nearest := hostAmong(ahead, to.Name); nearest != nil && next.host == (BrokerID{}) {
		next.host = nearest.id
	}
	hasHost := next.host != BrokerID{}
	toHost := slices.DeleteFunc(slices.Clone(candidates), func(each *route) bool { return !includes(e.reach(to, from, each), next.host) })
	sole := len(candidates) == 1 && len(e.usable) == 1
	switch {
	case next.host == e.self:
		return &plan{action: giveUp, reason: "its host no longer has the queue"}
	case len(toHost) > 0:
		return &plan{routes: toHost}
	case sole && hasHost && !complete, sole && !hasHost && e.takesUnhosted(candidates[0]):
		return &plan{routes: candidates}
	case !complete || (len(e.usable) == 0 && len(e.Routing.Targets) > 0):
		return &plan{action: keepWaiting, reason: reasonUnheard}
	case hasHost:
		return &plan{action: giveUp, reason: "no path leads on to its host, " + cmp.Or(e.topology.nodes[next.host].name, next.host.String())}
	case len(candidates) == 0:
		return &plan{action: giveUp, reason: reasonUnhosted}
	case slices.ContainsFunc(candidates, func(each *route) bool { return each.client == nil }):
		return &plan{action: keepWaiting, reason: reasonAway}
	default:
		return &plan{action: giveUpLater, reason: reasonUnhosted}
	}
}

func allComplete(nodes []*node) bool {
	return !slices.ContainsFunc(nodes, func(each *node) bool { return !each.complete })
}

// hostAmong returns the first broker that has claimed a queue, or else the first that has it, or nil.
func hostAmong(nodes []*node, name string) (host *node) {
	for _, each := range nodes {
		if each.claims(name) {
			return each
		}
		if host == nil && each.hosts(name) {
			host = each
		}
	}
	return host
}

// remoteHost returns the broker downstream that a message for a queue would go to, or nil.
func (e *Engine) remoteHost(name string) *node {
	return hostAmong(e.reach(broker.Address{Kind: broker.Queue, Name: name}, nil, e.usable...), name)
}

// takesUnhosted reports whether messages for a queue that nobody hosts go to a
// route. They go up to a hub, and never down to a site: so only to a sole target
// that does not list this broker. For one that has not been heard yet they enter
// the lane, which screen checks before any leaves.
func (e *Engine) takesUnhosted(via *route) bool {
	if len(e.usable) != 1 {
		return false
	}
	if !via.heard() {
		return true
	}
	target := via.nodes[0]
	return target.complete && !slices.Contains(target.targets, e.self)
}

// screen reports whether a lane may be opened. Its messages that have no host
// entered it on older news of the target. If it turns out not to take them, they
// go to the error queue here, a slice at a time.
func (e *Engine) screen(lane *Lane) (passed bool) {
	source := lane.self
	if lane.Address.Kind != broker.Queue || source.isReplyCarrier() || e.takesUnhosted(lane.route) {
		return true
	}
	ahead := e.reach(lane.Address, nil, lane.route)
	if hostAmong(ahead, lane.Address.Name) != nil {
		return true
	}
	looked, unhosted := 0, e.run[:0]
	passed = true
	for position := range source.queue.Waiting(lane.screened) {
		if looked == sliceSize {
			passed = false
			break
		}
		looked++
		lane.screened = position + 1
		if place, _ := source.hops.Get(position); place.trail != nil && place.trail.host == (BrokerID{}) {
			unhosted = append(unhosted, position)
		}
	}
	e.run = unhosted
	if len(unhosted) > 0 && !allComplete(ahead) {
		lane.screened = unhosted[0]
		e.Stall(lane, reasonUnheard)
		e.stall(source)
		return false
	}
	for _, position := range unhosted {
		e.fail(source, position, reasonUnhosted, source.queue.Claim(position))
	}
	if !passed {
		source.Wake()
	}
	return passed
}

// whereMessagesGo explains to a consumer of a queue that is not hosted here.
func (e *Engine) whereMessagesGo(name string) *broker.Error {
	to, host := broker.Address{Kind: broker.Queue, Name: name}, e.remoteHost(name)
	var targets []string
	for _, each := range e.Routing.Targets {
		via := e.routes[each.Name]
		if via.patterns.admit(to) && (host == nil || includes(e.reach(to, nil, via), host.id)) {
			targets = append(targets, each.Name)
		}
	}
	if len(targets) == 0 {
		return broker.Refuse(broker.NotFound, "the queue %q is not hosted here, and matches no target's queues: declare it, or set auto_create = true", name)
	}
	where := strings.Join(targets, ", ")
	if host != nil {
		where = "the broker " + host.name + ", by way of " + where
	}
	return broker.Refuse(broker.NotFound, "the queue %q is not hosted here: its messages are forwarded to %s", name, where)
}
