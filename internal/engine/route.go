package engine

import (
	"bytes"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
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

// routePrefix starts the names of relays and lanes.
const routePrefix = "$route"

// At its cap, a route that is up still takes messages for each lane that has
// less than this share of it, so that one full destination holds up no other.
const laneShare = 64

// route is the way to one target: what it has said, and a lane for each
// destination. It stays while it has lanes, configured or not.
type route struct {
	Target
	configured bool
	patterns   patterns
	// The last advert, as it is stored and parsed. Its first node is the target's.
	advert []byte
	nodes  []*node
	// unfit is why the target cannot be used.
	unfit *broker.Error

	lanes map[*destination]struct{}
	bytes int64
	// Copies that were left out at the cap because they travel another path.
	skipped uint64

	// The connection, if there is one, or else why there is none.
	client *Client
	cause  string
	since  int64
}

func (r *route) heard() bool { return len(r.nodes) > 0 }

func (r *route) id() BrokerID {
	if !r.heard() {
		return BrokerID{}
	}
	return r.nodes[0].id
}

func newRoute(name string) *route {
	return &route{Target: Target{Name: name}, lanes: map[*destination]struct{}{}}
}

// routeOf returns the route that an outbox belongs to.
func (e *Engine) routeOf(outbox *definition) *route {
	if outbox.isReplyCarrier() {
		return e.replyRoute(ownerOf(outbox.topic))
	}
	return e.routeNamed(outbox.target)
}

func (e *Engine) routeNamed(name string) *route {
	found := e.routes[name]
	if found == nil {
		found = newRoute(name)
		e.routes[name] = found
	}
	return found
}

func (r *Routing) patternsOf(target *Target) patterns {
	chosen := patterns{topics: target.Topics, queues: target.Queues}
	if chosen.topics == nil {
		chosen.topics = append([]string{}, r.Topics...)
	}
	if slices.Contains(chosen.topics, "#") {
		chosen.topics = nil
	}
	return chosen
}

// chooseRoutes finds the routes that messages may take.
func (e *Engine) chooseRoutes() {
	for _, each := range e.routes {
		each.configured = false
	}
	e.usable = nil
	for _, target := range e.Routing.Targets {
		each := e.routeNamed(target.Name)
		each.Target, each.configured, each.unfit = target, true, nil
		each.patterns = e.Routing.patternsOf(&target)
		twin := slices.IndexFunc(e.usable, func(other *route) bool { return other.heard() && other.id() == each.id() })
		switch {
		case each.id() == e.self:
			each.unfit = broker.Refuse(broker.NotAllowed, "the target %s is this broker itself", each.Name)
		case twin >= 0:
			each.unfit = broker.Refuse(broker.NotAllowed, "the targets %s and %s are the same broker", e.usable[twin].Name, each.Name)
		default:
			e.usable = append(e.usable, each)
		}
	}
	for _, each := range e.returns.routes {
		each.MaxBacklog = e.Routing.replyBacklog()
	}
	e.mergeAdverts()
	e.ownNodeChanged()
	e.waysChanged()
}

// Learn takes a target's latest advert. It fails if the target is this broker,
// or the same as an earlier one: its lanes must then not be opened.
func (e *Engine) Learn(name string, advert []byte) *broker.Error {
	found := e.routeNamed(name)
	if !bytes.Equal(advert, found.advert) {
		if err := e.learn(found, advert); err != nil {
			return err
		}
		e.append(e.begin(recordAdvert).text(name).bytes(advert), true)
	}
	return found.unfit
}

func (e *Engine) learn(from *route, advert []byte) *broker.Error {
	nodes, err := parseAdvert(advert)
	if err != nil {
		return err
	}
	before := from.id()
	if from.advert, from.nodes = bytes.Clone(advert), nodes; from.id() != before {
		e.chooseRoutes()
	} else {
		e.mergeAdverts()
	}
	return nil
}

func (e *Engine) applyAdvert(fields *decoder) error {
	name, advert := fields.text(), fields.bytes()
	if fields.err != nil {
		return fields.err
	}
	if err := e.learn(e.routeNamed(name), advert); err != nil {
		return err
	}
	return nil
}

// RouteUp says that client is the connection to a target, after Learn has
// succeeded on it. It gets Pending for each of the route's lanes that has
// messages and no consumer, now and until it disconnects.
func (e *Engine) RouteUp(name string, client *Client) {
	up := e.routeNamed(name)
	up.client, up.cause, up.since, client.route = client, "", e.now, up
	for _, each := range up.sortedLanes() {
		each.lane.offered = false
		each.Wake()
	}
	e.topologyChanged()
	e.waysChanged()
}

// leaveNetwork is the part of Disconnect for a connection between brokers.
func (e *Engine) leaveNetwork(client *Client) {
	if up := client.route; up != nil && up.client == client {
		up.client, up.since = nil, e.now
		e.topologyChanged()
		e.waysChanged()
	}
	e.forgetCaller(client)
	e.topology.watchers = slices.DeleteFunc(e.topology.watchers, func(each watcher) bool { return each.client == client })
}

// RouteDown records why a target is not connected.
func (e *Engine) RouteDown(name, cause string) { e.routeNamed(name).cause = cause }

func (r *route) sortedLanes() []*destination {
	lanes := make([]*destination, 0, len(r.lanes))
	for each := range r.lanes {
		lanes = append(lanes, each)
	}
	slices.SortFunc(lanes, byID)
	return lanes
}

// ID returns this broker's identity.
func (e *Engine) ID() BrokerID { return e.self }
