package simulation

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// Clients use this name as a queue, as a topic and as neither, in any order.
const (
	contested      = "contested"
	contestedGroup = "contested::readers"
)

// firmness is how firmly a queue holds its name.
type firmness uint8

const (
	absent firmness = iota
	guessed
	sentTo
	claimed
)

type nameState struct {
	queue        firmness
	topic, group bool
	queued       backlog
	published    backlog
}

// meansTopic reports whether a sender that names no kind reaches the topic.
func (s nameState) meansTopic() bool {
	return s.topic && (s.queue == absent || (s.queue == guessed && s.group))
}

// useContestedName does one thing with the name, from a client of a ready hub.
func (c *client) useContestedName() {
	e := c.node.engine
	switch roll := c.random.IntN(16); {
	case roll < 6:
		c.sendToContested(broker.AnyKind)
	case roll < 7:
		c.sendToContested(broker.Queue)
	case roll < 8:
		c.trace("%s: a consumer claims %s", c.node.name, contested)
		c.attachBriefly(broker.Address{Kind: broker.Queue, Name: contested})
		c.namesakes.change(&c.history, func(state *nameState) { state.queue = claimed })
	case roll < 11:
		c.subscribeToContested()
	case roll < 14:
		c.trace("%s: an operator deletes the queue %s", c.node.name, contested)
		if e.Delete(broker.Queue, contested) == nil {
			c.tally.noteDeletion(contested, c.namesakes.states()[0].queued.length())
		}
		c.namesakes.change(&c.history, func(state *nameState) { state.queue, state.queued = absent, "" })
	default:
		c.trace("%s: an operator deletes the topic %s", c.node.name, contested)
		if e.Delete(broker.Topic, contested) == nil {
			c.tally.noteDeletion(contestedGroup, c.namesakes.states()[0].published.length())
		}
		c.namesakes.change(&c.history, func(state *nameState) { state.group, state.published = false, "" })
		c.namesakes.change(&c.history, func(state *nameState) { state.topic = false })
	}
	c.node.step()
	c.node.judgeNamesakes()
}

func (c *client) attachBriefly(address broker.Address) {
	consumer, err := c.node.engine.OpenConsumer(c.connection, engine.ConsumerOptions{Link: ignoredLink{}, Address: address})
	c.allow(err)
	c.allow(c.node.engine.CloseConsumer(consumer, false))
}

func (c *client) sendToContested(kind broker.Kind) {
	published := func() uint64 {
		status, _ := c.node.engine.Status(broker.Topic, contested)
		return status.Counters.Published + status.Counters.Unrouted + status.Counters.Refused
	}
	before := published()
	m := c.sendPlain(broker.Address{Kind: kind, Name: contested})
	toTopic := published() > before
	if !c.namesakes.narrow(func(state nameState) bool { return toTopic == (kind == broker.AnyKind && state.meansTopic()) }) {
		c.violate("a send to the %s %s reached the topic: %t, and it was one of %+v", kind, contested, toTopic, c.namesakes.candidates)
	}
	if !toTopic {
		wanted := map[broker.Kind]firmness{broker.AnyKind: guessed, broker.Queue: sentTo}[kind]
		c.namesakes.change(&c.history, func(state *nameState) { state.queue = max(state.queue, wanted) })
	} else if c.namesakes.states()[0].queue == guessed {
		c.count("queue gave way to a topic")
	}
	switch {
	case m == nil:
	case !toTopic:
		c.tally.of(contested).Enqueued++
		c.namesakes.change(&c.history, func(state *nameState) { state.queued.add(m) })
	case c.namesakes.states()[0].group:
		c.tally.of(contestedGroup).Enqueued++
		c.namesakes.change(&c.history, func(state *nameState) { state.published.add(m) })
	}
}

func (c *client) subscribeToContested() {
	c.trace("%s: a consumer subscribes to %s", c.node.name, contested)
	c.attachBriefly(broker.Address{Kind: broker.Topic, Name: contested, Group: "readers"})
	joined := c.namesakes.states()[0].group
	c.namesakes.change(&c.history, func(state *nameState) { state.topic = true })
	c.namesakes.change(&c.history, func(state *nameState) { state.group = true })
	c.namesakes.change(&c.history, func(state *nameState) {
		if !joined && state.queue == guessed && state.queued == "" {
			state.queue = absent
		}
	})
}

func (n *node) judgeNamesakes() {
	exists := func(kind broker.Kind, name string) bool {
		_, err := n.engine.Status(kind, name)
		return err == nil
	}
	queue, topic, group := exists(broker.Queue, contested), exists(broker.Topic, contested), exists(broker.Queue, contestedGroup)
	if !n.namesakes.narrow(func(state nameState) bool {
		return (state.queue != absent) == queue && state.topic == topic && state.group == group
	}) {
		n.violate("%s is a queue: %t, a topic: %t, with a group: %t, and should be one of %+v", contested, queue, topic, group, n.namesakes.candidates)
	}
}

// judgeContestedName is for a hub that has applied all changes.
func (n *node) judgeContestedName() {
	n.judgeNamesakes()
	queued, _ := n.backlogOf(contested)
	published, whole := n.backlogOf(contestedGroup)
	if whole && !n.namesakes.narrow(func(state nameState) bool { return state.queued == queued && state.published == published }) {
		n.violate("%s has queued %q and published %q, and should be one of %+v", contested, queued, published, n.namesakes.candidates)
	}
}

// judgeClaim is for a world at rest. An edge that may create queues lets a
// consumer do so unless the hub has claimed the name, which shows the hub's claim.
func (w *world) judgeClaim() {
	if !w.rules.AutoCreateIsSet {
		return
	}
	err := w.edge.engine.CheckConsumer(new(engine.Client), engine.ConsumerOptions{Address: broker.Address{Kind: broker.Queue, Name: contested}})
	if !w.namesakes.narrow(func(state nameState) bool { return (state.queue == claimed) == (err != nil) }) {
		w.violate("a consumer of %s at the edge would get %v, and at the hub it is one of %+v", contested, err, w.namesakes.candidates)
	}
}
