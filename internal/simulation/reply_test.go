package simulation

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// requester is a client's temporary queue, at the edge or the hub, with a consumer that accepts all at once.
// A request is an ordinary message that names one, and the consumer that takes it replies.
type requester struct {
	client   *client
	name     string
	consumer *engine.Consumer
	deleted  bool
	// entered counts the replies that its broker has confirmed for it.
	entered, received uint64
}

// reply is also the link of its send.
type reply struct {
	*message
	to *requester
	// dropped is set if a transacted reply had no requester when it was sent, and missed if it had none at the commit.
	transacted, dropped, missed bool
	entered                     bool
}

func (r *requester) gone() bool { return r.deleted || r.client.gone }

func (r *requester) isRemote() bool { return r.client.node == r.client.edge }

// replyTo returns the client's temporary queue, which it sometimes replaces.
func (c *client) replyTo() *requester {
	e := c.node.engine
	if old := c.requester; old != nil {
		if c.random.IntN(10) > 0 {
			return old
		}
		c.trace("%s deletes %s", c.node.name, old.name)
		e.DeleteTemporary(c.connection, old.name)
		old.deleted = true
	}
	r := &requester{client: c}
	var err *broker.Error
	r.name, err = e.CreateTemporary(c.connection, broker.Queue)
	c.allow(err)
	if c.temporaryNames[r.name] {
		c.violate("%s has given out %s, which another requester has had", c.node.name, r.name)
	}
	r.consumer, err = e.OpenConsumer(c.connection, engine.ConsumerOptions{Link: r, Address: broker.Address{Kind: broker.Queue, Name: r.name}})
	c.allow(err)
	e.Flow(r.consumer, queue.Grant{Messages: 1 << 40, Window: 1 << 60}, 0)
	c.temporaryNames[r.name], c.requester, c.tally.requesters = true, r, append(c.tally.requesters, r)
	return r
}

// respondEarly replies to a requester that is still there. Most have gone by the time that their request's turn comes.
func (c *client) respondEarly() {
	other := pick(c.random, c.clients...)
	// With no request from the edge, only the route tells the hub of it.
	if other.node != c.edge || (c.route != nil && c.node.ready()) {
		c.respond(other.requester, c.random.IntN(3) == 0)
	}
}

// respond does nothing without a requester.
func (c *client) respond(to *requester, transacted bool) {
	if to == nil {
		return
	}
	r := &reply{message: c.inventPlain(), to: to, transacted: transacted}
	r.size, r.durable = pick(c.random, 10, 3000), c.random.IntN(6) > 0
	r.excused = !r.durable && !c.node.member
	r.asReply, c.replies = r, append(c.replies, r)
	c.trace("%s takes the reply %d for %s, transacted: %t", c.node.name, r.number, to.name, transacted)
	producer, err := c.node.engine.OpenProducer(c.connection, r, broker.Address{Kind: broker.Queue, Name: to.name})
	c.allow(err)
	send := c.prepare(c.node, r.message)
	if transacted {
		r.stored, r.dropped = no, r.lacksRequesterAt(c.node)
		send.Transaction, c.open.replies = c.transaction, append(c.open.replies, r)
	}
	c.node.engine.Send(producer, send)
}

// lacksRequesterAt reports whether a node of the hub can tell that nobody waits for the reply.
func (r *reply) lacksRequesterAt(n *node) bool {
	return !r.to.isRemote() && (r.to.gone() || r.to.client.node != n)
}

// hear takes the answer to the reply's send.
func (r *reply) hear(c *client, event *engine.Event) {
	switch refused := event.Kind == engine.Refused; {
	case refused && event.Err.Code == broker.NotFound && (r.transacted || !r.lacksRequesterAt(c.node)):
		c.violate("the reply %v was refused: %v", r.message, event.Err)
	case refused:
		r.stored = no
	case r.dropped:
		c.tally.droppedReplies++
	case !r.transacted:
		r.stored = yes
		r.noteStored(c.tally)
	}
}

// hearCommit takes the answer to the commit of the reply's transaction.
func (r *reply) hearCommit(c *client, refusal *broker.Error) {
	switch {
	case refusal != nil && strings.Contains(refusal.Text, r.to.name):
		c.violate("a commit failed for the sake of the reply %v: %v", r.message, refusal)
	case refusal != nil || r.dropped:
	case r.missed:
		c.tally.droppedReplies++
	default:
		r.noteStored(c.tally)
	}
}

func (r *reply) noteStored(hub *tally) {
	if r.to.isRemote() {
		hub.routedReplies++
	} else {
		r.to.entered++
	}
}

// noteArrival takes the edge's confirmation of a reply that came over the route.
func (r *reply) noteArrival(edge *tally, carried passage) {
	switch {
	case carried.unwanted:
		edge.noteConfirmed(goneRequester, carried.repeat)
	case r.entered:
		edge.repeatedReplies++
	default:
		r.entered = true
		r.to.entered++
	}
}

// goneRequester stands in a tally for the temporary queues that were gone when a reply came.
const goneRequester = "$gone"

func (r *requester) hear(event *engine.Event) {
	c := r.client
	if event.Kind != engine.Delivered || r.gone() {
		return
	}
	m, err := c.read(&event.Body)
	if err != nil {
		c.node.fail(err)
		return
	}
	c.count(map[bool]string{true: "reply over the route", false: "reply at the hub"}[r.isRemote()])
	c.appear(m)
	m.seen++
	switch {
	case m.asReply == nil || m.asReply.to != r:
		c.violate("%v reached %s, and is not for it", m, r.name)
	case m.seen > 1:
		c.violate("the reply %v came twice", m)
	}
	r.received++
	c.node.engine.Settle(r.consumer, event.Delivery.Position, engine.Settlement{})
}

// judgeReplies is for a world at rest. A reply is with its requester, or else has reached the broker that counts it.
func (w *world) judgeReplies() {
	for _, r := range w.replies {
		switch {
		case r.stored != yes || r.excused || r.seen > 0:
		case !r.to.gone():
			w.violate("the reply %v has not reached its requester", r.message)
		case r.to.isRemote() && r.forwards == 0:
			w.violate("the reply %v has vanished at the hub", r.message)
		}
	}
}

// counted returns what the temporary queue should have counted, once its broker is at rest.
func (r *requester) counted() *engine.Counters {
	want := &engine.Counters{Enqueued: r.entered}
	want.Removed[queue.Acknowledged] = r.received
	if r.gone() {
		want.Deleted = r.entered - r.received
	}
	return want
}
