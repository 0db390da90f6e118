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

// HeardPaths is another broker's ReturnPaths, decoded. Its zero value has none.
type HeardPaths struct {
	paths  topology.Caller
	memory int64
}

// About the memory, in bytes, of a path without its brokers, and of the best path to a broker.
const (
	pathBytes     = 32
	bestPathBytes = 128
)

// ReadReturnPaths needs no engine.
func ReadReturnPaths(listed []byte) (HeardPaths, *broker.Error) {
	paths, err := record.DecodePaths(listed)
	if err != nil {
		return HeardPaths{}, broker.Refuse(broker.Malformed, "%v", err)
	}
	size := 0
	for _, path := range paths {
		size += pathBytes + cap(path)*len(topology.BrokerID{})
	}
	return HeardPaths{paths, int64(size)}, nil
}

// LearnReturnPaths takes over the paths of a broker that has dialled this one, in place of its
// earlier ones, unless they have no room. Its client then gets Pending for the lanes of replies.
func (e *Engine) LearnReturnPaths(client *Client, heard HeardPaths) *broker.Error {
	return e.returns.learn(client, heard)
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
	// share is what the callers' paths may take, in bytes.
	share int64
	// evict closes the consumers of a lane.
	evict func(lane *backlog, cause *broker.Error)

	// callers are the connections that other brokers have made, oldest first.
	callers []caller
	// best is worked out from those and from the network, as of the routes' pathsVersion bestAt.
	best   map[broker.Tag]returnPath
	bestAt uint64
	// What callers and best have been charged.
	callerBytes, bestBytes int64
	// origins has the brokers from which a message has ever come.
	origins map[broker.Tag]struct{}
	// replyRoutes has a route for each broker that a reply has been sent to, until that is gone and none waits for it.
	replyRoutes map[broker.Tag]*route
}

type caller struct {
	client *Client
	HeardPaths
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
func (r *returnPaths) knows(owner broker.Tag) bool {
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

// learn always has room for a caller that speaks only for itself, so that no site is shut out by others.
func (r *returnPaths) learn(client *Client, heard HeardPaths) *broker.Error {
	if client.gone {
		return nil
	}
	index := r.indexOf(client)
	if index < 0 {
		index = len(r.callers)
		r.callers = append(r.callers, caller{client: client})
	}
	growth := heard.memory - r.callers[index].memory
	if len(heard.paths) > 1 && growth > 0 && r.callerBytes+growth > r.share {
		return errOverShare("the paths back for replies", r.share)
	}
	r.meter.spend(len(heard.paths))
	heard.paths = slices.DeleteFunc(heard.paths, func(path []topology.BrokerID) bool { return slices.Contains(path, r.routes.self) })
	r.callers[index].HeardPaths = heard
	r.memory.recharge(budget.Routing, &r.callerBytes, r.callerBytes+growth)
	r.routes.pathsChanged()
	return nil
}

func (r *returnPaths) indexOf(client *Client) int {
	return slices.IndexFunc(r.callers, func(each caller) bool { return each.client == client })
}

// disconnect takes any client that leaves.
func (r *returnPaths) disconnect(client *Client) {
	if index := r.indexOf(client); index >= 0 {
		r.memory.recharge(budget.Routing, &r.callerBytes, r.callerBytes-r.callers[index].memory)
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
		r.meter.spend(len(each.paths))
	}
	r.best = map[broker.Tag]returnPath{}
	for id, found := range r.routes.network.ReturnPaths(callers) {
		if found.Target != nil {
			r.best[tagOf(id)] = returnPath{client: r.routes.named(found.Target.Name).client}
		} else {
			r.best[tagOf(id)] = returnPath{client: r.callers[found.Caller].client, path: found.Path}
		}
	}
	r.bestAt = r.routes.pathsVersion
	r.memory.recharge(budget.Routing, &r.bestBytes, bestPathBytes*int64(len(r.best)))
	r.dropUnusedRoutes()
	r.catalog.version++
	for _, owner := range sortedKeys(r.replyRoutes) {
		r.redirect(r.replyRoutes[owner], r.best[owner].client)
	}
}

// dropUnusedRoutes removes the reply routes that have no lane and lead nowhere, and the plans that may name them.
func (r *returnPaths) dropUnusedRoutes() {
	for owner, each := range r.replyRoutes {
		if _, reached := r.best[owner]; !reached && each.lanes.Len() == 0 {
			delete(r.replyRoutes, owner)
			r.memory.Add(budget.Routing, -routeBytes)
			r.routes.plansChanged()
		}
	}
}

// routeTo returns the route of the replies for a broker, made now if there is none.
func (r *returnPaths) routeTo(owner broker.Tag) *route {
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
