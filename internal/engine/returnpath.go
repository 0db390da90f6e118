package engine

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// MaxReturnPathsSize bounds what ReturnPaths gives and LearnReturnPaths takes, in bytes.
const MaxReturnPathsSize = 8 << 20

// replyTargetName stands in the place of a target's name for the lanes of replies.
const replyTargetName = "replies"

// returnPaths knows which connection leads to each broker whose temporary
// destinations may get replies. A broker that dials says which brokers have
// dialled it in turn, so a reply can retrace any request's steps. None of this is
// logged: it lasts as long as the connections do.
type returnPaths struct {
	// callers are the connections that other brokers have made, oldest first.
	callers []caller
	// ways is worked out from those and from the network downstream, unless it is stale.
	ways  map[brokerTag]way
	stale bool
	// origins has the brokers from which a message has ever come.
	origins map[brokerTag]struct{}
	// routes has a route for each broker that a reply has been sent to.
	routes map[brokerTag]*route
	// carriers counts the relays and lanes for replies.
	carriers int
}

type caller struct {
	client *Client
	// Each path runs from a broker to the caller, both included.
	paths [][]BrokerID
}

type way struct {
	// client is nil while the connection is down.
	client *Client
	// path is nil if the broker is downstream.
	path []BrokerID
}

// knows reports whether a reply may be stored for another broker.
func (e *Engine) knows(owner brokerTag) bool {
	e.refreshWays()
	_, hasSent := e.returns.origins[owner]
	_, reached := e.returns.ways[owner]
	return (hasSent || reached) && owner != tagOf(e.self)
}

// ReturnPaths lists this broker and those that reach it by dialling, for a target.
func (e *Engine) ReturnPaths() []byte {
	e.refreshWays()
	listed := encoder(nil).brokers([]BrokerID{e.self})
	for _, owner := range sortedKeys(e.returns.ways) {
		path := e.returns.ways[owner].path
		if path == nil || len(path)+1 >= MaxHops {
			continue
		}
		longer := listed.brokers(append(slices.Clip(path), e.self))
		if len(longer) > MaxReturnPathsSize {
			break
		}
		listed = longer
	}
	return listed
}

// LearnReturnPaths takes the ReturnPaths of a broker that has dialled this one,
// in place of its earlier ones. Its client then gets Pending for the lanes of replies.
func (e *Engine) LearnReturnPaths(client *Client, listed []byte) *broker.Error {
	var paths [][]BrokerID
	for fields := (decoder{rest: listed}); len(fields.rest) > 0; {
		path := fields.brokers()
		if fields.err != nil || len(path) == 0 || len(path) >= MaxHops {
			return broker.Refuse(broker.Malformed, "the list of brokers that take replies is malformed")
		}
		if !slices.Contains(path, e.self) {
			paths = append(paths, path)
		}
	}
	if index := e.returns.indexOf(client); index >= 0 {
		e.returns.callers[index].paths = paths
	} else if !client.gone {
		e.returns.callers = append(e.returns.callers, caller{client, paths})
	}
	e.waysChanged()
	return nil
}

func (r *returnPaths) indexOf(client *Client) int {
	return slices.IndexFunc(r.callers, func(each caller) bool { return each.client == client })
}

// forgetCaller is a part of Disconnect.
func (e *Engine) forgetCaller(client *Client) {
	if index := e.returns.indexOf(client); index >= 0 {
		e.returns.callers = slices.Delete(e.returns.callers, index, index+1)
		e.waysChanged()
	}
}

// waysChanged has the next Step work the ways out, and tell the watchers.
func (e *Engine) waysChanged() { e.returns.stale, e.topology.changed = true, true }

// refreshWays prefers a path back through a caller: the shortest, and of those
// the newest, since an older connection from the same broker may be dead.
func (e *Engine) refreshWays() {
	if !e.returns.stale {
		return
	}
	ways := e.waysDownstream()
	for _, each := range e.returns.callers {
		for _, path := range each.paths {
			owner := tagOf(path[0])
			if best := ways[owner].path; best == nil || len(path) <= len(best) {
				ways[owner] = way{each.client, path}
			}
		}
	}
	e.returns.ways, e.returns.stale = ways, false
	e.namesVersion++
	for _, owner := range sortedKeys(e.returns.routes) {
		e.lead(e.returns.routes[owner], ways[owner].client)
	}
}

// waysDownstream gives each broker downstream the first step of a shortest path,
// so that no reply goes in a circle. Among equals it takes a route that is up.
func (e *Engine) waysDownstream() map[brokerTag]way {
	type step struct {
		to  BrokerID
		via *Client
	}
	var steps []step
	for _, up := range [...]bool{true, false} {
		for _, each := range e.usable {
			if (each.client != nil) == up {
				steps = append(steps, step{each.id(), each.client})
			}
		}
	}
	ways, seen := map[brokerTag]way{}, map[BrokerID]bool{}
	for index := 0; index < len(steps); index++ {
		current := steps[index]
		reached := e.topology.nodes[current.to]
		if reached == nil || seen[current.to] {
			continue
		}
		seen[current.to] = true
		ways[tagOf(current.to)] = way{client: current.via}
		for _, next := range reached.targets {
			steps = append(steps, step{next, current.via})
		}
	}
	return ways
}

// replyRoute returns the route of the replies for a broker.
func (e *Engine) replyRoute(owner brokerTag) *route {
	found := e.returns.routes[owner]
	if found == nil {
		found = newRoute(replyTargetName)
		found.MaxBacklog, found.configured = e.Routing.replyBacklog(), true
		found.client, found.cause, found.since = e.returns.ways[owner].client, "the requester's broker is not connected", e.now
		e.returns.routes[owner] = found
	}
	return found
}

func (r *Routing) replyBacklog() int64 { return cmp.Or(r.ReplyBacklog, 1<<30) }

// lead gives a route for replies to another connection, which may be nil.
func (e *Engine) lead(replies *route, client *Client) {
	if replies.client == client {
		return
	}
	replies.client, replies.since = client, e.now
	for _, each := range replies.sortedLanes() {
		for _, consumer := range each.queue.Consumers() {
			e.expelConsumer(consumerOf(consumer), Orderly, broker.Refuse(broker.Forced, "the replies take another path"))
		}
		each.lane.offered = false
		each.Wake()
	}
}
