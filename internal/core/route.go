package core

import (
	"sync"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// lane is the engine's latest lane to an address, from its LanePending until its consumer closes. A
// client has one route, so the address is the lane's id.
type lane struct {
	at *engine.Lane
	// offered is set from LanePending until OpenLane.
	offered bool
}

func (c *client) offerLane(at *engine.Lane) *broker.Address {
	if c.lanes == nil {
		c.lanes = map[broker.Address]*lane{}
	}
	c.lanes[at.Address] = &lane{at: at, offered: true}
	return new(at.Address)
}

// releaseLane forgets a lane, which may be nil, unless it has been offered again.
func (c *client) releaseLane(at *engine.Lane) {
	if at == nil {
		return
	}
	if known := c.lanes[at.Address]; known != nil && !known.offered {
		delete(c.lanes, at.Address)
	}
}

// OpenLane adds the one consumer of a lane that is pending. It settles with Accept what the target has stored.
type OpenLane struct {
	ID      ID
	Address broker.Address
	Outflow *Outflow
}

func (r OpenLane) run(c *client) Answer {
	pending := c.lanes[r.Address]
	if pending == nil {
		return Answer{Err: broker.Refuse(broker.Deleted, "the backlog for %q is gone", r.Address.Name)}
	}
	pending.offered = false
	opened := &consumer{client: c, id: r.ID, outflow: r.Outflow, lane: pending.at}
	at, refusal := c.engine.OpenLane(c.at, pending.at, opened)
	if refusal != nil {
		c.releaseLane(pending.at)
		return Answer{Err: refusal}
	}
	opened.at = at
	c.consumers[r.ID] = opened
	return Answer{}
}

// StallLane records why the target takes nothing from a lane for now. An empty Cause clears it.
type StallLane struct {
	Address broker.Address
	Cause   string
}

func (r StallLane) run(c *client) Answer {
	if stalled := c.lanes[r.Address]; stalled != nil {
		c.engine.Stall(stalled.at, r.Cause)
	}
	return Answer{}
}

// RefuseForwarded settles a delivery of a lane's consumer that the target will never take.
type RefuseForwarded struct {
	ID       ID
	Position uint64
	Cause    string
}

func (r RefuseForwarded) run(c *client) Answer {
	if found := c.consumers[r.ID]; found != nil {
		c.engine.Refuse(found.at, r.Position, r.Cause)
	}
	return Answer{}
}

// WatchNetwork asks for a NetworkChanged event after each change in what this broker would advertise.
type WatchNetwork struct{}

func (WatchNetwork) run(c *client) Answer {
	c.engine.Watch(c.at, ID(0))
	return Answer{}
}

// DescribeNetwork answers with the Description of what lies downstream of this broker.
type DescribeNetwork struct{}

func (DescribeNetwork) run(c *client) Answer {
	latest := c.engine.Describe()
	if known := c.all.described; known == nil || known.of != latest {
		c.all.described = &Description{of: latest, Advert: sync.OnceValue(latest.Advert)}
	}
	return Answer{Description: c.all.described}
}

// Description is shared by all that ask while the network stays the same.
type Description struct {
	of *engine.Description
	// Advert takes as long as the network has queues, so it is not called under the core's lock. Its result must not be changed.
	Advert func() []byte
}

// DescribeReturnPaths answers with the Advert of the brokers whose replies this one takes.
type DescribeReturnPaths struct{}

func (DescribeReturnPaths) run(c *client) Answer { return Answer{Advert: c.engine.ReturnPaths()} }

// Reading an advert takes as long as the network is large, so it is not done under the core's lock.
type (
	// HeardAdvert is what ReadAdvert gives.
	HeardAdvert = engine.HeardAdvert
	// HeardPaths is what ReadReturnPaths gives.
	HeardPaths = engine.HeardPaths
)

// ReadAdvert decodes a target's advert, which it keeps.
func ReadAdvert(advert []byte) (*HeardAdvert, *broker.Error) { return engine.ReadAdvert(advert) }

// ReadReturnPaths decodes the advert of a broker that has dialled this one.
func ReadReturnPaths(advert []byte) (HeardPaths, *broker.Error) {
	return engine.ReadReturnPaths(advert)
}

// LearnNetwork takes a target's advert. Unless that shows the target to be unfit, the client becomes its route.
type LearnNetwork struct {
	Target string
	Advert *HeardAdvert
}

func (r LearnNetwork) run(c *client) Answer {
	unfit := c.engine.Learn(r.Target, r.Advert)
	if unfit == nil && !c.routeUp {
		c.routeUp = true
		c.engine.RouteUp(r.Target, c.at)
	}
	return Answer{Err: unfit}
}

// LearnReturnPaths takes the advert of a broker that has dialled this one, and sends it those replies.
type LearnReturnPaths struct{ Paths HeardPaths }

func (r LearnReturnPaths) run(c *client) Answer {
	return Answer{Err: c.engine.LearnReturnPaths(c.at, r.Paths)}
}

// ID returns this broker's identity.
func (c *Core) ID() BrokerID {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.engine.ID()
}

// RouteDown records why a target cannot be reached.
func (c *Core) RouteDown(target, cause string) {
	c.do(func(e *engine.Engine) { e.RouteDown(target, cause) })
}

// IsReplyLane reports whether an address is that of a lane for replies to temporary destinations.
func IsReplyLane(address broker.Address) bool {
	return address.Kind == broker.Queue && engine.IsReplyLane(address.Name)
}

// The largest that brokers tell each other.
const (
	MaxAdvertSize      = engine.MaxAdvertSize
	MaxReturnPathsSize = engine.MaxReturnPathsSize
	MaxRouteHeader     = engine.MaxRouteHeader
)
