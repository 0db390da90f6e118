package engine

import "github.com/towline-mq/towline/internal/broker"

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
	ID       BrokerID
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
	for _, name := range sortedKeys(e.routes) {
		if status := e.routes[name].status(); status.Configured || status.Messages > 0 {
			routes = append(routes, status)
		}
	}
	if len(e.returns.routes) > 0 {
		routes = append(routes, e.replyStatus())
	}
	return routes
}

func (r *route) status() RouteStatus {
	status := RouteStatus{
		Target: r.Target, Configured: r.configured, Connected: r.client != nil,
		Cause: r.cause, Since: r.since, ID: r.id(), Skipped: r.skipped,
	}
	if r.heard() {
		status.Broker = r.nodes[0].name
	}
	for _, outbox := range r.sortedLanes() {
		if messages, bytes := outbox.queue.Depth(); messages > 0 {
			status.Messages, status.Bytes = status.Messages+messages, status.Bytes+bytes
			status.Lanes = append(status.Lanes, LaneStatus{outbox.name, outbox.lane.Address, messages, bytes, outbox.lane.cause, outbox.lane.since})
		}
	}
	return status
}

// replyStatus describes the routes of all replies as one, which is down while
// some wait for a broker that is away.
func (e *Engine) replyStatus() RouteStatus {
	all := RouteStatus{Target: Target{Name: replyTargetName, MaxBacklog: e.Routing.replyBacklog()}, Configured: true, Connected: true}
	for _, owner := range sortedKeys(e.returns.routes) {
		each := e.returns.routes[owner].status()
		all.Messages, all.Bytes = all.Messages+each.Messages, all.Bytes+each.Bytes
		all.Lanes = append(all.Lanes, each.Lanes...)
		switch {
		case each.Messages > 0 && !each.Connected:
			all.Connected, all.Cause, all.Since = false, each.Cause, each.Since
		case all.Connected:
			all.Since = max(all.Since, each.Since)
		}
	}
	return all
}

// NodeStatus describes a broker downstream, as last heard.
type NodeStatus struct {
	ID      BrokerID
	Name    string
	Targets []BrokerID
	Queues  int
}

// Network describes the brokers downstream, nearest first.
func (e *Engine) Network() (nodes []NodeStatus) {
	for _, each := range e.downstream() {
		nodes = append(nodes, NodeStatus{each.id, each.name, each.targets, len(each.queues)})
	}
	return nodes
}
