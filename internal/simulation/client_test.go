package simulation

import (
	"errors"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// client is a connection with a producer, and at the hub a consumer and an open transaction.
type client struct {
	*world
	node  *node
	since int64
	gone  bool
	// tally is that of the run that it connected to.
	tally *tally

	connection  *engine.Client
	producer    *engine.Producer
	consumer    *engine.Consumer
	transaction *engine.Transaction
	open        *transaction
	// branch is set if the open transaction is one. verdicts has the judges of its commands, by token.
	branch    *branch
	verdicts  []func(engine.Verdict)
	color     string
	granted   uint64
	credit    int
	browsers  []*browser
	requester *requester
}

// Each command's link says what its answer means.
type (
	sendLink    struct{}
	ignoredLink struct{}
	barrierLink struct {
		acknowledged []*message
		changes      int
	}
)

func (w *world) connect(at *node, consumes bool, color string) *client {
	c := &client{world: w, node: at, since: w.now, tally: w.tallies[at], color: color}
	var err *broker.Error
	c.connection, err = at.engine.Connect(engine.ClientOptions{ID: "client", Sink: c})
	w.allow(err)
	c.producer, err = at.engine.OpenProducer(c.connection, sendLink{}, w.target)
	w.allow(err)
	if consumes {
		c.consumer, err = at.engine.OpenConsumer(c.connection, engine.ConsumerOptions{Address: w.source, Selector: w.selector(color), Priority: int32(len(w.clients) % 3)})
		w.allow(err)
		c.begin()
	}
	w.clients = append(w.clients, c)
	return c
}

func (c *client) begin() {
	c.open, c.branch = new(transaction), nil
	if c.random.IntN(2) == 0 {
		c.joinBranch()
	} else {
		c.transaction = c.node.engine.Begin(c.connection, 0)
	}
}

func (c *client) accepts(m *message) bool { return c.color == "" || c.color == m.color }

func (c *client) held() (messages []*message) {
	for _, each := range c.messages {
		if each.holder == c {
			messages = append(messages, each)
		}
	}
	return messages
}

// Post must not call the engine, so the events wait for the end of the action.
func (c *client) Post(events []engine.Event) []engine.Event {
	for _, event := range events {
		c.posted = append(c.posted, posting{c, event, c.node.alive()})
	}
	return events
}

type posting struct {
	to    *client
	event engine.Event
	// heard is false if the power went first.
	heard bool
}

func (c *client) hear(event *engine.Event, heard bool) {
	defer event.Body.Release()
	if event.Kind == engine.Abandoned {
		event.Blob.Abort()
	}
	if !heard {
		return
	}
	switch link := event.Link.(type) {
	case sendLink:
		for number := range event.Count {
			c.answered(c.byNumber[int(event.Token)+number], event)
		}
	case *transaction:
		c.hearCommit(link, event.Err)
	case *engine.Verdict:
		c.hearVerdict(link, event)
	case *reaction:
		link.judge(event)
	case *reply:
		link.hear(c, event)
	case *requester:
		link.hear(event)
	case *engine.Pull:
		if reader := c.pulls[link]; reader != nil {
			reader.hearPull(c, link)
		}
	case ignoredLink:
	case *plainLink:
		link.refused = event.Kind == engine.Refused
	case *schedule:
		link.hear(event)
	case *strayLink:
		link.hear(c, event)
	case *browser:
		link.hear(event)
	case barrierLink:
		c.stored = max(c.stored, link.changes)
		for _, m := range link.acknowledged {
			if m.acknowledged == maybe {
				m.acknowledged = yes
			}
		}
	default:
		if event.Kind == engine.Delivered && !c.gone && c.node.err == nil {
			c.receive(event)
		}
	}
}

// hearCommit takes the answer to a commit in one phase.
func (c *client) hearCommit(t *transaction, refusal *broker.Error) {
	committed := refusal == nil
	c.count(map[bool]string{true: "commit", false: "refused commit"}[committed])
	if t.settled && len(t.sent) > 0 && (t.sent[0].stored == yes) != committed {
		c.violate("a commit's answer contradicts %v", t.sent[0])
	}
	t.decide(committed)
	if committed {
		c.tally.sentTo(c.target.Name).fresh += uint64(len(t.sent))
		c.tally.of(c.queue).Removed[queue.Acknowledged] += uint64(len(t.taken))
	}
	for _, each := range t.replies {
		each.hearCommit(c, refusal)
	}
}

func (c *client) answered(m *message, event *engine.Event) {
	switch {
	case m.sends == 0: // it is staged
	case event.Kind == engine.Confirmed:
		c.count("confirmed")
		c.tally.noteConfirmed(c.target.Name, m.sends > 1)
		m.stored = yes
	case event.Kind == engine.Refused && m.sends == 1:
		if c.count("refused"); m.stored == yes {
			c.violate("%v was refused, and is there", m)
		}
		m.stored = no
	}
}

func (c *client) receive(event *engine.Event) {
	c.credit--
	m, err := c.read(&event.Body)
	switch {
	case err == nil:
		c.count("delivered")
		c.trace("%s delivers %d, with the count %d", c.node.name, m.number, event.Delivery.Deliveries)
		c.judgeDelivery(c, m, &event.Delivery)
	case errors.Is(err, store.ErrDamaged) && c.node.flipped && !c.node.member && m != nil:
		c.count("damaged body")
		m.excused = true
		c.tally.of(c.queue).Removed[queue.Damaged]++
		c.node.engine.Settle(c.consumer, event.Delivery.Position, engine.Settlement{Outcome: queue.Unreadable})
	default:
		c.node.fail(err)
	}
}

func (c *client) invent() *message {
	r := c.random
	m := &message{
		number: len(c.byNumber) + 1, priority: pick(r, 4, 4, 4, 0, 9), color: pick(r, "red", "blue"), fromEdge: c.node == c.edge,
		size: pick(r, 10, 10, 10, 3000, 20_000), large: r.IntN(10) == 0, durable: r.IntN(6) > 0,
		group: pick(r, "", "", "", "a", "b", "c"), ordering: pick(r, "", "", "", "x", "y", "z"),
	}
	if r.IntN(8) == 0 {
		m.due = c.now + r.Int64N(500)
	}
	if r.IntN(10) == 0 {
		m.expires = c.now + 1 + r.Int64N(pick[int64](r, 100, 1500))
	}
	if m.large {
		m.size = pick(r, 10, 70_000)
	}
	m.excused = !m.durable && !c.node.member
	c.byNumber[m.number] = m
	return m
}

func (c *client) send() *message {
	m := c.invent()
	m.keyed = m.durable && m.group+m.ordering == "" && c.random.IntN(2) == 0
	if c.random.IntN(4) == 0 {
		m.replyTo = c.replyTo()
	}
	c.messages = append(c.messages, m)
	c.resend(m)
	return m
}

func (c *client) resend(m *message) {
	c.trace("%s takes %v", c.node.name, m)
	m.sends++
	m.stored = max(m.stored, maybe)
	c.sendAudited(m, c.prepare(c.node, m))
}

// repeat sends a message with a duplicate key again, whatever became of it.
func (c *client) repeat() {
	keyed := slices.DeleteFunc(slices.Clone(c.messages), func(m *message) bool { return !m.keyed || m.fromEdge != (c.node == c.edge) })
	if len(keyed) > 0 {
		c.count("repeated send")
		c.resend(pick(c.random, keyed...))
	}
}

func (c *client) stage() {
	m := c.invent()
	send := c.prepare(c.node, m)
	send.Transaction, c.open.sent = c.transaction, append(c.open.sent, m)
	c.node.engine.Send(c.producer, send)
}

func (c *client) grant(credit int) {
	c.granted, c.credit = c.granted+uint64(credit), c.credit+credit
	c.node.engine.Flow(c.consumer, queue.Grant{Messages: c.granted, Window: 1 << 60}, 0)
}

// giveBack counts each return as a failure, since the model need only know when a dead letter is allowed.
func (c *client) giveBack(m *message) {
	m.holder = nil
	m.failures++
	m.doomed = m.doomed || m.failures >= c.rules.MaxDeliveries
}

func (c *client) settle(m *message, outcome queue.Outcome) {
	c.trace("%s settles %d as %v", c.node.name, m.number, outcome)
	c.node.engine.Settle(c.consumer, m.position, engine.Settlement{Outcome: outcome, Remarks: c.remark(m, outcome)})
	switch {
	case outcome == queue.Release:
		m.count--
	case outcome == queue.Accept:
		c.tally.of(c.queue).Removed[queue.Acknowledged]++
		c.respond(m.replyTo, false)
	case outcome == queue.Reject && (m.ordering == "" || !c.rules.HoldPoison):
		c.tally.of(c.queue).Removed[queue.Rejected]++
	}
	if m.doomed = m.doomed || outcome == queue.Reject; outcome != queue.Accept {
		c.giveBack(m)
		return
	}
	if m.holder, m.acknowledged = nil, maybe; c.random.IntN(2) == 0 {
		c.barrier(m)
	}
}

// replay reports a failure, and keeps the message.
func (c *client) replay(m *message) {
	c.count("replayed")
	c.trace("%s replays %d", c.node.name, m.number)
	c.node.engine.Settle(c.consumer, m.position, engine.Settlement{Outcome: queue.Replay})
	m.failures++
}

// barrier asks to be told when all that the hub has been asked so far is stored.
func (c *client) barrier(acknowledged ...*message) {
	c.node.engine.Barrier(c.connection, barrierLink{acknowledged, c.changes}, 0)
}

func (c *client) enlist(m *message) {
	c.open.taken = append(c.open.taken, m)
	c.node.engine.Settle(c.consumer, m.position, engine.Settlement{Transaction: c.transaction, Kept: c.branch != nil && c.branch.kept})
	c.respond(m.replyTo, true)
}

func (c *client) discharge(commit bool) {
	defer c.begin()
	if c.branch != nil {
		c.endBranch(commit)
		return
	}
	for _, m := range c.open.taken {
		c.giveBack(m)
	}
	if commit {
		c.expectCommit(c.open)
		c.node.engine.Commit(c.transaction, c.open, 0)
	} else {
		c.node.engine.Rollback(c.transaction, nil, 0)
	}
}

// expectCommit comes before the command, from which on the transaction may take effect.
func (c *client) expectCommit(t *transaction) {
	c.trace("%s commits %d sends and %d acknowledgements", c.node.name, len(t.sent), len(t.taken))
	for _, m := range t.taken {
		m.takenIn = t
	}
	for _, m := range t.sent {
		m.stored, m.sentIn, c.messages = maybe, t, append(c.messages, m)
	}
	for _, each := range t.replies {
		each.stored, each.sentIn, each.missed = maybe, t, each.lacksRequesterAt(c.node)
	}
}

func (c *client) leave(how engine.Departure) {
	c.trace("a client leaves %s as %v", c.node.name, how)
	if c.node.alive() {
		c.node.engine.Disconnect(c.connection, how)
	}
	for _, m := range c.held() {
		if c.giveBack(m); how == engine.Orderly {
			m.count--
		}
	}
	c.gone = true
	c.clients = slices.DeleteFunc(c.clients, func(each *client) bool { return each == c })
}

func (c *client) act() {
	unsettled := c.held()
	if c.open != nil {
		unsettled = slices.DeleteFunc(unsettled, func(m *message) bool { return slices.Contains(c.open.taken, m) })
	}
	switch roll := c.random.IntN(100); {
	case roll < 2 && (c.requester == nil || c.node.responsive()):
		c.leave(pick(c.random, c.departures...))
		if c.requester != nil {
			// The model takes its temporary queue for gone, which is the last slice of its leaving. A leader without its lease does none.
			c.node.step()
		}
	case roll < 6:
		c.repeat()
	case roll < 20 || (c.consumer == nil && roll < 50):
		c.send()
	case c.consumer == nil && roll < 58:
		c.sendStray()
	case c.consumer == nil:
	case roll < 24:
		c.manage()
	case roll < 34:
		c.grant(pick(c.random, 1, 2, 10))
	case roll < 40:
		c.stage()
	case roll < 50:
		c.discharge(c.random.IntN(4) > 0)
	case len(unsettled) == 0 && roll < 75:
		c.respondEarly()
	case len(unsettled) == 0:
	case c.rules.HoldPoison && unsettled[0].ordering != "" && roll%2 == 0:
		c.settle(unsettled[0], queue.Reject)
	case roll > 96:
		c.replay(unsettled[0])
	case roll < 65:
		c.enlist(unsettled[0])
	default:
		c.settle(pick(c.random, unsettled...), pick(c.random, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Accept, queue.Release, queue.Fail, queue.Reject))
	}
	c.node.hurry()
}
