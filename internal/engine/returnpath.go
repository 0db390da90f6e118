package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// MaxReturnPathsSize bounds what ReturnPaths gives and LearnReturnPaths takes, in bytes.
const MaxReturnPathsSize = 8 << 20

// replyTargetName stands in the place of a target's name for the lanes of replies.
const replyTargetName = "replies"

// ReturnPaths lists this broker and those that reach it by dialling, for a target.
func (e *Engine) ReturnPaths() []byte { return e.returns.list() }

// LearnReturnPaths takes the ReturnPaths of a broker that has dialled this one,
// in place of its earlier ones. Its client then gets Pending for the lanes of replies.
func (e *Engine) LearnReturnPaths(client *Client, listed []byte) *broker.Error {
	return e.returns.learn(client, listed)
}

// returnPaths knows which connection leads to each broker whose temporary
// destinations may get replies. None of this is logged: it lasts as long as the
// connections do.
type returnPaths struct {
	settings *Settings
	clock    *clock
	memory   *memoryBudget
	meter    *meter
	catalog  *catalog
	routes   *routeTable
	// evict closes the consumers of a lane.
	evict func(lane *backlog, cause *broker.Error)

	// callers are the connections that other brokers have made, oldest first.
	callers []caller
	// best is worked out from those and from the network, as of the routes' pathsVersion bestAt.
	best   map[brokerTag]returnPath
	bestAt uint64
	// bytes is what callers and best have been charged.
	bytes int64
	// origins has the brokers from which a message has ever come.
	origins map[brokerTag]struct{}
	// replyRoutes has a route for each broker that a reply has been sent to.
	replyRoutes map[brokerTag]*route
}

type caller struct {
	client *Client
	paths  topology.Caller
}

type returnPath struct {
	// client is nil while the connection is down.
	client *Client
	// path is nil if the broker is downstream.
	path []topology.BrokerID
}

func (r *returnPaths) configure() {
	for _, each := range r.replyRoutes {
		each.MaxBacklog = r.settings.Routing.replyBacklog()
	}
}

// knows reports whether a reply may be stored for another broker.
func (r *returnPaths) knows(owner brokerTag) bool {
	r.refresh()
	_, hasSent := r.origins[owner]
	_, reached := r.best[owner]
	return (hasSent || reached) && owner != tagOf(r.routes.self)
}

func (r *returnPaths) list() []byte {
	r.refresh()
	self := r.routes.self
	listed := record.AppendPath(nil, []topology.BrokerID{self})
	for _, owner := range sortedKeys(r.best) {
		path := r.best[owner].path
		if path == nil || len(path)+1 >= topology.MaxHops {
			continue
		}
		longer := record.AppendPath(listed, append(slices.Clip(path), self))
		if len(longer) > MaxReturnPathsSize {
			break
		}
		listed = longer
	}
	return listed
}

func (r *returnPaths) learn(client *Client, listed []byte) *broker.Error {
	paths, err := record.DecodePaths(listed)
	if err != nil {
		return broker.Refuse(broker.Malformed, "%v", err)
	}
	paths = slices.DeleteFunc(paths, func(path []topology.BrokerID) bool { return slices.Contains(path, r.routes.self) })
	if index := r.indexOf(client); index >= 0 {
		r.callers[index].paths = paths
	} else if !client.gone {
		r.callers = append(r.callers, caller{client, paths})
	}
	r.routes.pathsChanged()
	return nil
}

func (r *returnPaths) indexOf(client *Client) int {
	return slices.IndexFunc(r.callers, func(each caller) bool { return each.client == client })
}

// disconnect takes any client that leaves.
func (r *returnPaths) disconnect(client *Client) {
	if index := r.indexOf(client); index >= 0 {
		r.callers = slices.Delete(r.callers, index, index+1)
		r.routes.pathsChanged()
	}
}

// refresh works the best paths out if they are stale, and moves the reply routes onto them.
func (r *returnPaths) refresh() {
	if r.bestAt == r.routes.pathsVersion {
		return
	}
	callers := make([]topology.Caller, len(r.callers))
	for index, each := range r.callers {
		callers[index] = each.paths
	}
	r.best = map[brokerTag]returnPath{}
	for id, found := range r.routes.network.ReturnPaths(callers) {
		if found.Target != nil {
			r.best[tagOf(id)] = returnPath{client: r.routes.named(found.Target.Name).client}
		} else {
			r.best[tagOf(id)] = returnPath{client: r.callers[found.Caller].client, path: found.Path}
		}
	}
	r.bestAt = r.routes.pathsVersion
	r.recharge()
	r.catalog.version++
	for _, owner := range sortedKeys(r.replyRoutes) {
		r.redirect(r.replyRoutes[owner], r.best[owner].client)
	}
}

func (r *returnPaths) recharge() {
	const bestBytes, pathBytes = 128, 32
	size := bestBytes * len(r.best)
	for _, each := range r.callers {
		r.meter.spend(len(each.paths))
		for _, path := range each.paths {
			size += pathBytes + cap(path)*len(topology.BrokerID{})
		}
	}
	r.memory.recharge(budget.Routing, &r.bytes, int64(size))
}

// routeTo returns the route of the replies for a broker, made now if there is none.
func (r *returnPaths) routeTo(owner brokerTag) *route {
	if found := r.replyRoutes[owner]; found != nil {
		return found
	}
	made := r.routes.newRoute(replyTargetName)
	made.MaxBacklog = r.settings.Routing.replyBacklog()
	made.configured = true
	made.client = r.best[owner].client
	made.cause = "the requester's broker is not connected"
	made.since = r.clock.now
	r.replyRoutes[owner] = made
	return made
}

// redirect gives a reply route to another connection, which may be nil.
func (r *returnPaths) redirect(replies *route, client *Client) {
	if replies.client == client {
		return
	}
	for _, lane := range replies.lanes.All() {
		r.evict(lane.backlog, broker.Refuse(broker.Forced, "the replies take another path"))
	}
	replies.setClient(client, r.clock.now)
}
