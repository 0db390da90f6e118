package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// network is what a client has more of when its peer is a broker.
type network struct {
	watchers []func()
	// pending is told of each lane that has messages for the peer. It is nil unless the client forwards.
	pending func(broker.Address)
}

func (n *network) forwards() bool { return n.pending != nil }

func (n *network) handle(event *core.Event) {
	if event.Kind == core.LanePending {
		n.pending(*event.Lane)
		return
	}
	for _, changed := range n.watchers {
		changed()
	}
}

// Forward has pending told of each lane that has messages for the peer, and no consumer. It comes before
// the request that makes the client a route.
func (c *Client) Forward(pending func(lane broker.Address)) { c.network.pending = pending }

// WatchNetwork has changed told of each change in what this broker would advertise.
func (c *Client) WatchNetwork(changed func()) {
	if len(c.network.watchers) == 0 {
		c.commands.tell(core.WatchNetwork{})
	}
	c.network.watchers = append(c.network.watchers, changed)
}

// Ask passes on one of the core's requests about routes, which the caller has the permit for, and calls
// then once that is stored.
func (c *Client) Ask(request core.Request, then func(*core.Answer)) { c.commands.ask(request, then) }

// Tell is Ask for a request whose answer nobody needs.
func (c *Client) Tell(request core.Request) { c.commands.tell(request) }

// OpenLane adds the consumer of a lane that is pending. Its deliveries have a Route. A fault on this side
// does not evict it, and is only passed to the receiver, which closes it once the peer has answered for all.
func (c *Client) OpenLane(lane broker.Address, resume ResumePoint, receiver Receiver) *Consumer {
	k := c.addConsumer(receiver, consumerSize)
	k.forwards = true
	k.opened = true
	k.resume = resume
	c.commands.ask(core.OpenLane{ID: k.id, Address: lane, Outflow: &k.outflow}, func(answer *core.Answer) {
		if answer.Err != nil {
			k.evict(answer.Err)
		}
	})
	return k
}

// RefuseForwarded settles a lane's delivery that the peer will never take.
func (k *Consumer) RefuseForwarded(position uint64, cause string) {
	k.client.commands.tell(core.RefuseForwarded{ID: k.id, Position: position, Cause: cause})
}
