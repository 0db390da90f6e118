package simulation

import (
	"slices"
	"strconv"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

// replayTopic is at the hub, retains all, and has one ordering group.
var replayTopic = broker.Address{Kind: broker.Topic, Name: "replay"}

const (
	rewindSteps = 900
	// The groups: one that is consumed and rewound, one that is left alone, and one that starts from the earliest message.
	rewound, bystander, latecomer = "rewound", "bystander", "latecomer"
)

func replayPolicy() policy.Policy {
	rules := policy.Default()
	rules.Retain, rules.RetainIsSet, rules.Partitions, rules.OrderingGroup, rules.MaxDeliveries = time.Hour, true, 3, "all", 0
	return rules
}

func replayGroup(name string) broker.Address {
	group := replayTopic
	group.Group = name
	return group
}

// rewinds judges the groups by the bystander, which has every stored message in order.
type rewinds struct {
	*world
	sent []*message
	// positions has the bystander's.
	positions map[*message]uint64
	// branches has the messages of each transaction that was to be prepared.
	branches map[string][]*message

	client   *client
	consumer *engine.Consumer
	// held is the position of the consumer's message, or 0. While a rewind is unanswered, only one that it had before is settled.
	held                uint64
	unanswered, heldNew bool
}

// runRewinds follows the ledger, in a world that is empty and at rest.
func (w *world) runRewinds() {
	if w.latest.store.Allows(store.Format2) != nil {
		return
	}
	r := &rewinds{world: w, positions: map[*message]uint64{}, branches: map[string][]*message{}}
	for !r.has(rewound) || !r.has(bystander) {
		w.allow(w.latest.engine.DeclareGroup(replayGroup(bystander), nil))
		w.allow(w.latest.engine.DeclareGroup(replayGroup(rewound), nil))
		w.rest()
	}
	for range rewindSteps {
		switch roll := w.random.IntN(80); {
		case roll == 0:
			r.strikeButLeaveRoom()
		case roll < 20 && w.latest.responsive():
			r.act()
		default:
			w.work()
		}
		w.conclude()
	}
	r.finish()
}

// strikeButLeaveRoom fills no disk, since the retained messages would give way.
func (r *rewinds) strikeButLeaveRoom() {
	r.strike()
	for _, each := range r.nodes {
		each.disk.SetCapacity(simdisk.DefaultCapacity)
	}
}

func (r *rewinds) has(group string) bool {
	_, missing := r.latest.engine.Status(broker.Queue, replayGroup(group).GroupName())
	return missing == nil
}

func (r *rewinds) act() {
	n := r.latest
	r.attachIfGone()
	switch roll := r.random.IntN(20); {
	case r.client.connection.Occupied():
	case roll < 4:
		r.send()
	case roll < 6:
		r.rewind()
	case roll < 7:
		r.toggleLatecomer()
	case roll < 9:
		r.judge()
	case roll < 10:
		r.commitPrepared()
	case r.held != 0 && (!r.unanswered || !r.heldNew):
		n.engine.Settle(r.consumer, r.held, engine.Settlement{Outcome: pick(r.random, queue.Accept, queue.Accept, queue.Accept, queue.Fail)})
		r.held = 0
	}
	n.hurry()
}

func (r *rewinds) attachIfGone() {
	if r.client != nil && !r.client.gone && r.client.node == r.latest {
		return
	}
	c := r.connect(r.latest, false, "")
	r.client, r.held, r.unanswered = c, 0, false
	link := &reaction{judge: func(event *engine.Event) {
		if event.Kind == engine.Delivered && c == r.client && !c.gone {
			r.receive(event)
		}
	}}
	var refusal *broker.Error
	r.consumer, refusal = c.node.engine.OpenConsumer(c.connection, engine.ConsumerOptions{Link: link, Address: replayGroup(rewound)})
	r.allow(refusal)
	c.node.engine.Flow(r.consumer, queue.Grant{Messages: 1 << 30, Window: 1 << 60}, 0)
}

func (r *rewinds) receive(event *engine.Event) {
	m, _, err := r.identify(&event.Body)
	r.client.node.fail(err)
	switch {
	case r.held != 0:
		r.violate("%v came while its ordering group had a message in flight", m)
	case m != nil && m.due > r.now:
		r.violate("%v came early", m)
	}
	r.held, r.heldNew = event.Delivery.Position, true
}

// send sends one message, or several in a transaction, which may stay prepared.
func (r *rewinds) send() {
	n, c := r.latest, r.client
	var batch []*message
	answer := &reaction{judge: func(event *engine.Event) {
		for _, m := range batch {
			if event.Kind == engine.Confirmed {
				m.stored = yes
			}
		}
	}}
	var link any = answer
	var transaction *engine.Transaction
	count, name := pick(r.random, 1, 1, 2, 3), "replay"+strconv.Itoa(len(r.sent))
	switch count {
	case 2:
		var refusal *broker.Error
		link = ignoredLink{}
		transaction, refusal = n.engine.Join(c.caller(false, nil), name, 0, link)
		r.allow(refusal)
	case 3:
		link, transaction = ignoredLink{}, n.engine.Begin(c.connection, 0)
	}
	producer, refusal := n.engine.OpenProducer(c.connection, link, replayTopic)
	r.allow(refusal)
	for range count {
		m := r.inventPlain()
		m.large = r.random.IntN(12) == 0
		if r.random.IntN(6) == 0 {
			m.due = r.now + r.random.Int64N(5*tickMillis)
		}
		batch = append(batch, m)
		send := r.prepare(n, m)
		send.Transaction = transaction
		n.engine.Send(producer, send)
	}
	r.sent = append(r.sent, batch...)
	switch count {
	case 2:
		r.branches[name] = batch
		n.engine.Prepare(c.caller(false, func(engine.Verdict) {}), name)
	case 3:
		n.engine.Commit(transaction, answer, 0)
	}
}

// commitPrepared commits the oldest prepared transaction, if there is one.
func (r *rewinds) commitPrepared() {
	e := r.latest.engine
	names := e.PreparedNames(engine.Caller{})
	if len(names) == 0 {
		return
	}
	e.CommitBranch(r.client.caller(false, func(verdict engine.Verdict) {
		for _, m := range r.branches[names[0]] {
			if verdict.Err == nil {
				m.stored = yes
			}
		}
	}), names[0], false)
}

// operatorSink gives an operator's answer to a reaction, by way of a client of the same node.
type operatorSink struct {
	client *client
	answer *reaction
}

func (s operatorSink) Post(events []engine.Event) []engine.Event {
	for index := range events {
		events[index].Link = s.answer
	}
	return s.client.Post(events)
}

func (r *rewinds) operator(judge func(*engine.Event)) *engine.Client {
	return &engine.Client{ClientOptions: engine.ClientOptions{Sink: operatorSink{r.client, &reaction{judge: judge}}}}
}

func (r *rewinds) rewind() {
	if r.unanswered {
		return
	}
	c := r.client
	var begun *engine.Rewind
	answered := func(*engine.Event) {
		result, refusal := begun.Outcome()
		if c != r.client || c.node != r.latest || !c.node.alive() {
			return
		}
		r.allow(refusal)
		r.trace("%s has rewound: %+v", c.node.name, result)
		if result.Replayed > 0 && result.Waiting > 0 {
			r.count("rewind")
		}
		if skipped := r.judge(); skipped > 0 {
			r.violate("a rewind has left out %d messages", skipped)
		}
		r.unanswered = false
	}
	// It is refused until the topic has a log, and while a new leader's is under way.
	begun, refusal := c.node.engine.Rewind(replayGroup(rewound).GroupName(), 0, nil, r.operator(answered))
	if refusal == nil {
		r.trace("%s begins a rewind", c.node.name)
		r.unanswered, r.heldNew = true, false
	}
}

func (r *rewinds) toggleLatecomer() {
	e := r.latest.engine
	if r.has(latecomer) {
		refusal := e.Delete(broker.Queue, replayGroup(latecomer).GroupName())
		if refusal != nil && refusal.Code != broker.InUse {
			r.allow(refusal)
		}
		return
	}
	if len(e.PreparedNames(engine.Caller{})) > 0 {
		r.count("group made while a transaction is prepared")
	}
	_, refusal := e.DeclareGroupFromEarliest(replayGroup(latecomer), nil, r.operator(func(*engine.Event) {}))
	r.allow(refusal)
}

// contents returns nil if damage has ended the node.
func (r *rewinds) contents(group string) (messages []*message, whole bool) {
	all, whole := r.latest.list(replayGroup(group).GroupName())
	for _, each := range all {
		messages = append(messages, each.known)
		if known := r.positions[each.known]; group == bystander && whole && known != 0 && known != each.Position {
			r.violate("%v has moved in a group that nobody rewinds", each.known)
		} else if group == bystander && whole {
			r.positions[each.known] = each.Position
		}
	}
	return messages, whole
}

// judge requires of the rewound group all the messages from some point on, each once and in order, and returns how many come before that.
func (r *rewinds) judge() (skipped int) {
	e := r.latest.engine
	if e.Applying() {
		return 0
	}
	all, _ := r.contents(bystander)
	got, whole := r.contents(rewound)
	if !whole {
		return 0
	}
	if len(got) > 1 && slices.Contains(got[1:], got[0]) {
		r.count("superseded message")
		got = got[1:]
	}
	if skipped = len(all) - len(got); skipped < 0 || !slices.Equal(got, all[skipped:]) {
		r.violate("the rewound group has %v of %v", numbersOf(got), numbersOf(all))
	}
	if why, missing := e.Why(replayGroup(latecomer).GroupName(), 0); missing == nil && why.Cause != queue.Rewinding {
		r.count("group from the earliest message")
		if late, whole := r.contents(latecomer); whole && !slices.Equal(late, all) {
			r.violate("a group that started from the earliest message has %v of %v", numbersOf(late), numbersOf(all))
		}
	}
	return skipped
}

func numbersOf(messages []*message) (numbers []int) {
	for _, m := range messages {
		numbers = append(numbers, m.number)
	}
	return numbers
}

// finish requires one state of all members, no confirmed message lost, and no body kept once the topic is gone.
func (r *rewinds) finish() {
	for judged := false; !judged; judged = r.latest.alive() {
		r.rest()
		for len(r.latest.engine.PreparedNames(engine.Caller{})) > 0 {
			r.attachIfGone()
			r.commitPrepared()
			r.rest()
		}
		r.judgeAgreement()
		r.judge()
	}
	for _, m := range r.sent {
		if m.stored == yes && r.positions[m] == 0 {
			r.violate("%v is lost", m)
		}
	}
	for len(r.clients) > 0 {
		r.clients[0].leave(engine.Orderly)
	}
	for r.has(bystander) {
		r.allow(r.latest.engine.Delete(broker.Topic, replayTopic.Name))
		r.rest()
	}
	r.judgeDisks()
}
