package engine

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/topology"
)

// Routing says where a broker forwards messages.
type Routing struct {
	Targets []Target
	// Topics are the patterns of the topics that are forwarded to a target without its own.
	Topics []string
	// ErrorQueue takes the messages with nowhere to go; "" discards them.
	ErrorQueue string
	// ReplyBacklog caps the replies that wait for each broker, in bytes; 0 is 1 GiB.
	ReplyBacklog int64
}

// Target is one broker to forward to.
type Target struct {
	// Name identifies the target's backlog across restarts.
	Name string
	// MaxBacklog caps that backlog, in bytes.
	MaxBacklog int64
	// Topics and Queues are the patterns of what is forwarded to it. If they are
	// nil, Routing.Topics applies, and every queue may be.
	Topics, Queues []string
}

func (r *Routing) replyBacklog() int64 { return cmp.Or(r.ReplyBacklog, 1<<30) }

func (r *Routing) patternsOf(target *Target) topology.Patterns {
	chosen := topology.Patterns{Topics: target.Topics, Queues: target.Queues}
	if chosen.Topics == nil {
		chosen.Topics = append([]string{}, r.Topics...)
	}
	if slices.Contains(chosen.Topics, "#") {
		chosen.Topics = nil
	}
	return chosen
}

// routePrefix starts the names of transit queues and lanes.
const routePrefix = "$route"

// route is the way to one target, or back to one requester's broker: what that
// has said, the connection, and a lane for each destination. It stays while it has
// lanes, configured or not.
type route struct {
	Target
	configured bool
	patterns   topology.Patterns
	// heard is the target's last advert. It is empty until there has been one.
	heard HeardAdvert
	// unfit is why the target cannot be used.
	unfit *broker.Error

	// lanes is by id, and offering wakes them for a new connection.
	lanes    ordered.Table[*Lane]
	offering walk[*Lane]
	// bytes is the sum of the lanes'.
	bytes int64
	// skipped counts the copies that were left out at the cap because they travel another path.
	skipped uint64

	// client is the connection. If it is nil, cause says why. since is when it last changed.
	client *Client
	cause  string
	since  int64
	// connections counts the changes of client.
	connections uint64
}

// routeBytes is about the memory of a route without its lanes and its advert.
const routeBytes = 512

func newRoute(name string, work *jobs) *route {
	made := &route{Target: Target{Name: name}}
	made.offering = walk[*Lane]{jobs: work, table: &made.lanes, visit: func(each *Lane) { each.backlog.wake() }}
	return made
}

// setClient gives the route to another connection, or with nil to none. A connection is offered every lane.
func (r *route) setClient(client *Client, now int64) {
	r.client = client
	r.since = now
	r.connections++
	if client != nil {
		r.offering.start()
	}
}

// target describes the route as it is now, for planning.
func (r *route) target() *topology.Target {
	return &topology.Target{Name: r.Name, Patterns: r.patterns, Advert: r.heard.nodes, Connected: r.client != nil}
}

// brokerName returns the target's own name for itself, or "" until it has been heard.
func (r *route) brokerName() string {
	if len(r.heard.nodes) == 0 {
		return ""
	}
	return r.heard.nodes[0].Name
}

func (r *route) addLane(lane *Lane) { r.lanes.Put(lane.backlog.ID, lane) }

func (r *route) removeLane(lane *Lane) {
	r.lanes.Delete(lane.backlog.ID)
	r.bytes -= lane.bytes
}
