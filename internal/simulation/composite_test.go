package simulation

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/store"
)

// A composite has a queue, and a virtual topic that fills another. Neither has a consumer.
const (
	directPart  = "left"
	virtualPart = "Consumer.a.VirtualTopic.right"
	bothParts   = directPart + ",topic://VirtualTopic.right"
)

// digest stands for a list of messages.
type digest struct {
	count int
	hash  uint64
}

func (d *digest) add(m *message) {
	d.count++
	d.hash = d.hash*1_000_003 + uint64(m.number)
}

func (c *client) sendComposite() {
	to, refusal := broker.ParseAddress(bothParts, broker.Queue)
	c.allow(refusal)
	if c.node.store.Allows(store.Format2) != nil {
		if _, refusal := c.node.engine.OpenProducer(c.connection, ignoredLink{}, to); refusal == nil {
			c.violate("%s took a composite without format 2", c.node.name)
		}
		return
	}
	c.allow(c.node.engine.Declare(broker.Queue, virtualPart))
	if m := c.sendPlain(to); m != nil {
		c.count("composite send")
		c.tally.of(directPart).Enqueued++
		c.tally.of(virtualPart).Enqueued++
		c.forked.change(&c.history, func(state *digest) { state.add(m) })
	}
}

// judgeComposite is for a hub that has applied all changes. Each part has all the sends that are stored, and no other.
func (n *node) judgeComposite() {
	for _, name := range []string{directPart, virtualPart} {
		all, whole := n.list(name)
		if !whole {
			return
		}
		var found digest
		for _, each := range all {
			found.add(each.known)
		}
		if !n.forked.narrow(func(state digest) bool { return state == found }) {
			n.violate("%s has %+v, and should have one of %+v", name, found, n.forked.candidates)
		}
	}
}
