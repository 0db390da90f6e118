package simulation

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/store"
)

// lastValueQueue is made so by an address. It goes by colour, and has no consumer.
const lastValueQueue = "values"

// lastValues has the number of the last message of each colour, or 0.
type lastValues struct{ red, blue int }

func (v *lastValues) set(m *message) {
	if m.color == "red" {
		v.red = m.number
	} else {
		v.blue = m.number
	}
}

// sendLastValue leaves the option out once the queue must have kept it.
func (c *client) sendLastValue() {
	to := broker.Address{Kind: broker.Queue, Name: lastValueQueue}
	if slices.Contains(c.values.states(), lastValues{}) {
		to.Wants = &broker.QueueOptions{LastValueKey: "color"}
	}
	if c.node.store.Allows(store.Format2) != nil {
		if _, refusal := c.node.engine.OpenProducer(c.connection, ignoredLink{}, to); refusal == nil {
			c.violate("%s made a last-value queue without format 2", c.node.name)
		}
		return
	}
	if m := c.sendPlain(to); m != nil {
		c.tally.of(lastValueQueue).Enqueued++
		c.values.change(&c.history, func(state *lastValues) { state.set(m) })
	}
}

// judgeLastValues is for a hub that has applied all changes. Until it is at rest, it may still have older values.
func (n *node) judgeLastValues(atRest bool) {
	all, whole := n.list(lastValueQueue)
	if !whole {
		return
	}
	var found lastValues
	for _, each := range all {
		found.set(each.known)
	}
	if !n.values.narrow(func(state lastValues) bool { return state == found }) {
		n.violate("%s has the values %+v, and should have one of %+v", lastValueQueue, found, n.values.candidates)
	}
	if atRest && len(all) > min(found.red, 1)+min(found.blue, 1) {
		n.violate("%s keeps %d messages for the values %+v", lastValueQueue, len(all), found)
	}
}
