package simulation

import (
	"fmt"
	"slices"

	"github.com/towline-mq/towline/internal/queue"
)

// fact is what the clients can know of something that a fault may have undone.
type fact uint8

const (
	no fact = iota
	maybe
	yes
)

// model is a naive judge: one list of all that was ever sent, searched from the start for every question.
// It knows only what clients have done and been told.
type model struct {
	// messages is in the order of sending, or of the commit.
	messages []*message
	byNumber map[int]*message
	// strays were sent to a queue that no broker has.
	strays         []*message
	replies        []*reply
	temporaryNames map[string]bool
	// branches has those that a prepare has accepted.
	branches   []*branch
	lastBranch int
	// receivers has the names whose notes are stored.
	receivers []string

	history
	subscriptions []*subscription
	namesakes     belief[nameState]
	values        belief[lastValues]
	forked        belief[digest]
	// tallies has that of each node's latest run.
	tallies map[*node]*tally
	// ended is set once all is accounted for, and the queues are deleted behind the model's back.
	ended bool
}

type message struct {
	number, priority, size int
	color, group, ordering string
	keyed, durable, large  bool
	due, expires           int64
	// Order holds among the messages of one origin.
	fromEdge bool
	// A request has replyTo, and a reply asReply.
	replyTo *requester
	asReply *reply

	stored fact
	sends  int
	// sentIn and takenIn are transactions whose outcome is not yet known.
	sentIn, takenIn *transaction
	// withheldBy is a prepared branch that has consumed it, and that nobody has decided.
	withheldBy   *branch
	acknowledged fact
	// excused lets it vanish, and doomed lets it move to the dead letters or aside.
	excused, doomed bool
	// passed is set once a successor in its ordering group has come.
	passed bool

	seen, failures int
	// count is the least that the next delivery may say of earlier ones.
	count    int
	holder   *client
	position uint64
	found    bool
	remarks  belief[remarks]
	// forwards counts the times that the route has carried it.
	forwards int
}

func (m *message) String() string {
	type plain message
	shown := plain(*m)
	shown.holder, shown.sentIn, shown.takenIn, shown.replyTo, shown.asReply = nil, nil, nil, nil, nil
	shown.withheldBy = nil
	return fmt.Sprintf("%+v", shown)
}

type transaction struct {
	sent, taken []*message
	replies     []*reply
	// committed is known once it is settled.
	settled, committed bool
}

func (m *message) mayVanish(now int64) bool {
	return m.excused || m.acknowledged != no || (m.expires != 0 && m.expires <= now)
}

// waits reports whether the message must be in the queue, or on its way there.
func (m *message) waits(now int64) bool {
	return m.stored == yes && m.takenIn == nil && m.withheldBy == nil && !m.mayVanish(now) && !m.doomed && !m.passed
}

// decide takes what has shown a transaction's outcome.
func (t *transaction) decide(committed bool) {
	if t == nil || t.settled {
		return
	}
	t.settled, t.committed = true, committed
	outcome := map[bool]fact{true: yes, false: no}[committed]
	for _, each := range t.sent {
		each.stored, each.sentIn = outcome, nil
	}
	for _, each := range t.replies {
		each.stored, each.sentIn = outcome, nil
	}
	for _, each := range t.taken {
		each.acknowledged, each.takenIn = outcome, nil
	}
}

// forgettable reports whether a crash can make the hub forget a message, and take it again from the edge.
func (w *world) forgettable(m *message) bool { return m.fromEdge && !m.durable && len(w.hub) == 1 }

// appear judges a message that has turned up anywhere.
func (w *world) appear(m *message) {
	m.sentIn.decide(true)
	m.takenIn.decide(false)
	switch {
	case m.stored == no:
		w.violate("%v was refused or rolled back, and is there", m)
	case m.acknowledged == yes && !w.forgettable(m):
		w.violate("%v is there after its acknowledgement was stored", m)
	}
	m.stored, m.acknowledged = yes, no
}

func (w *world) judgeDelivery(c *client, m *message, delivery *queue.Delivery) {
	w.judgeWithheld(m)
	w.appear(m)
	switch {
	case c.node != w.latest:
		w.violate("%v came from %s, after %s had taken over", m, c.node.name, w.latest.name)
	case m.holder != nil:
		w.violate("%v is with two consumers", m)
	case m.passed:
		w.violate("%v came after its successor", m)
	case m.due > w.now:
		w.violate("%v came early", m)
	case m.expires != 0 && m.expires+expirySlack < c.since:
		w.violate("%v came after its expiry", m)
	case !c.accepts(m):
		w.violate("%v does not match the selector", m)
	case int(delivery.Deliveries) < m.count && !w.forgettable(m):
		w.violate("%v came again, with the count %d", m, delivery.Deliveries)
	}
	w.judgeAnnotations(m, delivery.Remarks)
	m.remarks.change(&w.history, func(said *remarks) { said.rejection = 0 })
	earlier := true
	for _, other := range w.messages {
		if earlier = earlier && other != m; other == m {
			continue
		}
		ahead := earlier && other.fromEdge == m.fromEdge
		if ahead {
			w.judgeGroupBehind(m, other)
		}
		if m.group != "" && other.group == m.group && ((other.holder != nil && other.holder != c) || (ahead && other.seen == 0 && other.waits(w.now))) {
			w.violate("%v broke its message group's rules towards %v", m, other)
		}
		if m.ordering != "" && other.ordering == m.ordering {
			if other.holder != nil || (ahead && other.waits(w.now)) {
				w.violate("%v came before %v was finished", m, other)
			}
			other.passed = other.passed || (ahead && !w.forgettable(other))
		}
	}
	m.seen, m.count = m.seen+1, int(delivery.Deliveries)+1
	m.holder, m.position = c, delivery.Position
}

// judgeRecovery follows the start of a run of the hub, which may have undone what was not stored.
func (w *world) judgeRecovery() {
	for _, m := range w.messages {
		m.remarks.doubt(&w.history)
	}
	for _, s := range w.subscriptions {
		s.doubt(&w.history)
	}
	w.namesakes.doubt(&w.history)
	w.judgeBranches()
	w.values.doubt(&w.history)
	w.forked.doubt(&w.history)
	if !w.ended {
		w.judgeLoggedState()
	}
}

// judgeLoggedState is for a hub that has applied all changes.
func (w *world) judgeLoggedState() {
	n := w.latest
	for _, s := range w.subscriptions {
		n.judgeSubscription(s)
	}
	n.judgeContestedName()
	n.judgeLastValues(false)
	for _, name := range []string{w.queue, deadLetters, aside} {
		all, whole := n.list(name)
		if !whole {
			return
		}
		for index := range all {
			w.judgeRemarks(&all[index])
		}
	}
}

// judgeProgress is for a world at rest: no message may wait that an idle consumer could have.
func (w *world) judgeProgress() {
	for _, m := range w.messages {
		if !m.waits(w.now) || m.holder != nil || m.due > w.now || m.group != "" {
			continue
		}
		behind := m.ordering != "" && slices.ContainsFunc(w.messages, func(other *message) bool {
			unfinished := other.stored != no && other.acknowledged != yes && !other.passed
			return other != m && other.ordering == m.ordering && unfinished && (other.fromEdge != m.fromEdge || slices.Index(w.messages, other) < slices.Index(w.messages, m))
		})
		if !behind && slices.ContainsFunc(w.clients, func(c *client) bool { return c.node == w.latest && c.credit > 0 && c.accepts(m) }) {
			w.violate("%v could be delivered, and is not", m)
		}
	}
}

// judgeEnd follows the draining of every queue.
func (w *world) judgeEnd() {
	lost := func(m *message) bool { return !m.found && !m.mayVanish(w.now) }
	for _, m := range w.messages {
		if t := m.sentIn; t != nil && slices.ContainsFunc(t.sent, lost) && slices.ContainsFunc(t.taken, lost) {
			w.violate("the transaction that sent %v took effect in part", m)
		}
		if m.stored == yes && m.takenIn == nil && lost(m) {
			w.violate("%v is lost", m)
		}
	}
}
