package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/topology"
)

// RouteStatus describes a route.
type RouteStatus struct {
	Target
	// Configured is false for a target that was removed and has a backlog.
	Configured, Connected bool
	// Cause is why it is not connected, and Since when that last changed.
	Cause string
	Since int64
	// Broker and ID are the target's own name and identity, once heard.
	Broker   string
	ID       topology.BrokerID
	Messages int64
	Bytes    int64
	Skipped  uint64
	// Lanes are those with a backlog.
	Lanes []LaneStatus
}

// LaneStatus describes a lane. Queue is its name for Status, Inspect and the like.
type LaneStatus struct {
	Queue           string
	Address         broker.Address
	Messages, Bytes int64
	Cause           string
	Since           int64
}

// Routes describes the routes by name, and last that of replies if any was routed.
func (e *Engine) Routes() (routes []RouteStatus) {
	for _, name := range sortedKeys(e.routes.byName) {
		if status := e.routes.byName[name].status(); status.Configured || status.Messages > 0 {
			routes = append(routes, status)
		}
	}
	if len(e.returns.replyRoutes) > 0 {
		routes = append(routes, e.returns.status())
	}
	return routes
}

func (r *route) status() RouteStatus {
	status := RouteStatus{
		Target: r.Target, Configured: r.configured, Connected: r.client != nil,
		Cause: r.cause, Since: r.since, Broker: r.brokerName(), ID: r.target().ID(), Skipped: r.skipped,
	}
	for _, lane := range r.sortedLanes() {
		if depth := lane.backlog.depth(); depth.messages > 0 {
			status.Messages += depth.messages
			status.Bytes += depth.bytes
			status.Lanes = append(status.Lanes, LaneStatus{lane.backlog.Name, lane.Address, depth.messages, depth.bytes, lane.cause, lane.since})
		}
	}
	return status
}

// status describes the routes of all replies as one, which is down while
// some wait for a broker that is away.
func (r *returnPaths) status() RouteStatus {
	all := RouteStatus{Target: Target{Name: replyTargetName, MaxBacklog: r.settings.Routing.replyBacklog()}, Configured: true, Connected: true}
	for _, owner := range sortedKeys(r.replyRoutes) {
		each := r.replyRoutes[owner].status()
		all.Messages += each.Messages
		all.Bytes += each.Bytes
		all.Lanes = append(all.Lanes, each.Lanes...)
		switch {
		case each.Messages > 0 && !each.Connected:
			all.Connected = false
			all.Cause, all.Since = each.Cause, each.Since
		case all.Connected:
			all.Since = max(all.Since, each.Since)
		}
	}
	return all
}

// NodeStatus describes a broker downstream, as last heard.
type NodeStatus struct {
	ID      topology.BrokerID
	Name    string
	Targets []topology.BrokerID
	Queues  int
}

// Network describes the brokers downstream, nearest first.
func (e *Engine) Network() (nodes []NodeStatus) {
	for _, each := range e.routes.network.Downstream() {
		nodes = append(nodes, NodeStatus{each.ID, each.Name, each.Targets, len(each.Queues)})
	}
	return nodes
}
