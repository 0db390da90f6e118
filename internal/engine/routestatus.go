package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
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
	// Lanes are the longest of those with a backlog, longest first, and Stalled counts all of those that have a Cause.
	Lanes   []LaneStatus
	Stalled int
}

// LaneStatus describes a lane. Queue is its name for Status, Inspect and the like.
type LaneStatus struct {
	Queue           string
	Address         broker.Address
	Messages, Bytes int64
	Cause           string
	Since           int64
}

// maxListedLanes bounds the lanes in a RouteStatus.
const maxListedLanes = 100

// RouteSurvey sums the routes' lanes, a slice at a time.
type RouteSurvey struct {
	pass Pass
	// The lanes of all replies are summed under nil.
	sums map[*route]*laneSum
	// replying has the routes of replies that have messages.
	replying map[*route]bool
}

type laneSum struct {
	depth   amount
	stalled int
	longest *ordered.Least[LaneStatus]
}

// SurveyRoutes does a slice, and reports whether more remain.
func (e *Engine) SurveyRoutes(survey *RouteSurvey) (more bool) {
	if len(e.routes.byName)+len(e.returns.replyRoutes) == 0 {
		return false
	}
	for each := range e.slice(&survey.pass) {
		if each.Kind == broker.Outbox && each.storedMessages() > 0 {
			e.meter.spend(statusCost)
			survey.add(each.asBacklog().asLane())
		}
	}
	return !survey.pass.Done
}

func (s *RouteSurvey) add(lane *Lane) {
	if s.sums == nil {
		s.sums, s.replying = map[*route]*laneSum{}, map[*route]bool{}
	}
	key := lane.route
	if lane.backlog.carriesReplies() {
		s.replying[key] = true
		key = nil
	}
	sum := s.sums[key]
	if sum == nil {
		sum = &laneSum{longest: ordered.NewLeast(maxListedLanes, func(a, b LaneStatus) int { return cmp.Compare(b.Messages, a.Messages) })}
		s.sums[key] = sum
	}
	depth := lane.backlog.depth()
	sum.depth = sum.depth.plus(depth)
	if lane.cause != "" {
		sum.stalled++
	}
	sum.longest.Offer(LaneStatus{lane.backlog.Name, lane.Address, depth.messages, depth.bytes, lane.cause, lane.since})
}

// fill takes nil for a route without messages.
func (s *laneSum) fill(status *RouteStatus) {
	if s != nil {
		status.Messages, status.Bytes = s.depth.messages, s.depth.bytes
		status.Lanes, status.Stalled = s.longest.Sorted(), s.stalled
	}
}

// Routes is SurveyedRoutes in one go.
func (e *Engine) Routes() []RouteStatus {
	var survey RouteSurvey
	for more := true; more; {
		more = e.SurveyRoutes(&survey)
	}
	return e.SurveyedRoutes(&survey)
}

// SurveyedRoutes describes the routes by name, and last that of replies if any was routed.
func (e *Engine) SurveyedRoutes(survey *RouteSurvey) (routes []RouteStatus) {
	for _, name := range sortedKeys(e.routes.byName) {
		each := e.routes.byName[name]
		status := each.status()
		survey.sums[each].fill(&status)
		if status.Configured || status.Messages > 0 {
			routes = append(routes, status)
		}
	}
	if len(e.returns.replyRoutes) > 0 {
		status := e.returns.status(survey.replying)
		survey.sums[nil].fill(&status)
		routes = append(routes, status)
	}
	return routes
}

// status leaves out the lanes.
func (r *route) status() RouteStatus {
	return RouteStatus{
		Target: r.Target, Configured: r.configured, Connected: r.client != nil,
		Cause: r.cause, Since: r.since, Broker: r.brokerName(), ID: r.target().ID(), Skipped: r.skipped,
	}
}

// status describes the routes of all replies as one, which is down while
// some wait for a broker that is away.
func (r *returnPaths) status(replying map[*route]bool) RouteStatus {
	all := RouteStatus{Target: Target{Name: replyTargetName, MaxBacklog: r.settings.Routing.replyBacklog()}, Configured: true, Connected: true}
	for _, owner := range sortedKeys(r.replyRoutes) {
		each := r.replyRoutes[owner].status()
		switch {
		case replying[r.replyRoutes[owner]] && !each.Connected:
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
