package simulation

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// The edge forwards messages for these, and the hub has neither.
var (
	strayQueue = broker.Address{Kind: broker.Queue, Name: "nowhere"}
	strayTopic = broker.Address{Kind: broker.Topic, Name: "void"}
)

const (
	strayRelay = "$route::queue://nowhere"
	errorQueue = "errors"
)

// strayLink is the link of one message with nowhere to go.
type strayLink struct {
	to      broker.Address
	message *message
}

func (c *client) sendStray() {
	link := &strayLink{strayTopic, c.inventPlain()}
	// An edge that may create the queue would keep the message.
	if !c.rules.AutoCreateIsSet && c.random.IntN(2) == 0 {
		link.to, c.strays = strayQueue, append(c.strays, link.message)
	}
	c.trace("%s takes %d for %v", c.node.name, link.message.number, link.to)
	producer, err := c.node.engine.OpenProducer(c.connection, link, link.to)
	c.allow(err)
	c.node.engine.Send(producer, c.prepare(c.node, link.message))
}

func (l *strayLink) hear(c *client, event *engine.Event) {
	l.message.stored = no
	if event.Kind == engine.Confirmed {
		l.message.stored = yes
		c.tally.noteConfirmed(l.to.Name, false)
	}
}

// judgeStrays is for a hub at rest, whose error queue has each confirmed stray once.
func (n *node) judgeStrays() {
	all, whole := n.list(errorQueue)
	if !whole {
		return
	}
	for _, m := range n.strays {
		copies := len(all)
		all = slices.DeleteFunc(all, func(each listed) bool { return each.known == m && each.Origin.Reason == queue.Unroutable })
		copies -= len(all)
		if copies > 1 || (copies == 1 && m.stored == no) || (copies == 0 && m.stored == yes) {
			n.violate("the error queue has %d of %v", copies, m)
		}
	}
	if len(all) > 0 {
		n.violate("%v is in the error queue without a cause", all[0].known)
	}
}
