package simulation

import (
	"errors"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/store"
)

// ledgerTopic is at the hub, and is read by offset. Its bounds are so tight that only its groups keep much in it.
var ledgerTopic = broker.Address{Kind: broker.Topic, Name: "ledger"}

const (
	ledgerSteps      = 900
	ledgerPartitions = 2
)

func ledgerPolicy(at *node) policy.Policy {
	rules := policy.Default()
	if at != at.edge {
		rules.Retain, rules.RetainIsSet, rules.RetainMessages, rules.Partitions = 30*tickMillis*time.Millisecond, true, 4, ledgerPartitions
	}
	return rules
}

type place struct {
	partition int
	offset    uint64
}

// ledger is what clients have learnt of the topic.
type ledger struct {
	*world
	sent    []*message
	readers []*puller
	halves  []*ledgerHalf
	// at and placeOf have each place that a receipt or a pull has shown.
	at      map[place]*message
	placeOf map[*message]place
	// confirmedAfter has how many had been sent when each was confirmed.
	confirmedAfter map[*message]int
}

// runLedger follows the schedules, in a world that is empty and at rest. Its faults are the same.
func (w *world) runLedger() {
	if w.latest.store.Allows(store.Format2) != nil {
		if _, refusal := w.latest.engine.CreateLog(nil, ledgerTopic.Name, 0); refusal == nil {
			w.violate("%s made a log without format 2", w.latest.name)
		}
		return
	}
	l := &ledger{world: w, at: map[place]*message{}, placeOf: map[*message]place{}, confirmedAfter: map[*message]int{}}
	for _, group := range []string{"first", "second"} {
		l.addGroup(group)
	}
	operated := l.addOperatedGroup()
	for range ledgerSteps {
		at := pick(w.random, w.latest, w.latest, w.latest, w.edge)
		switch roll := w.random.IntN(60); {
		case roll == 0:
			w.strike()
		case roll < 5 && at.ready():
			l.send(at)
		case roll < 14 && w.latest.ready():
			pick(w.random, l.readers...).act()
		case roll == 14 && w.latest.ready():
			l.sendHalf()
		case roll == 15 && w.latest.ready():
			l.decideSome()
		case roll >= 16 && roll < 22 && w.latest.ready():
			operated.act()
		default:
			w.work()
		}
		w.conclude()
	}
	operated.end()
	l.finish()
}

// client returns a connection to a node that is ready.
func (l *ledger) client(at *node) *client {
	for _, each := range l.clientsOf(at) {
		if !each.connection.Occupied() {
			return each
		}
	}
	return l.connect(at, false, "")
}

func (l *ledger) invent(at *node) *message {
	m := l.inventPlain()
	m.fromEdge = at == l.edge
	m.large = !m.fromEdge && l.random.IntN(8) == 0
	m.durable = m.fromEdge || l.random.IntN(4) > 0
	m.group = pick(l.random, "", "", "a", "b")
	if l.random.IntN(6) == 0 {
		m.due = l.now + l.random.Int64N(20*tickMillis)
	}
	l.trace("%s takes %v", at.name, m)
	l.sent = append(l.sent, m)
	return m
}

// send sends one message, or several in a transaction.
func (l *ledger) send(at *node) {
	c := l.client(at)
	batch := []*message{l.invent(at)}
	answer := &reaction{judge: func(event *engine.Event) { l.hearAnswer(batch, event) }}
	var link any = answer
	var transaction *engine.Transaction
	if l.random.IntN(3) == 0 {
		link, transaction = ignoredLink{}, at.engine.Begin(c.connection, 0)
		for range l.random.IntN(5) {
			batch = append(batch, l.invent(at))
		}
	}
	producer, refusal := at.engine.OpenProducer(c.connection, link, ledgerTopic)
	l.allow(refusal)
	if at != l.edge && l.random.IntN(3) > 0 {
		producer.WantReceipts()
	}
	for _, m := range batch {
		send := l.prepare(at, m)
		send.Transaction, send.Partition = transaction, uint16(l.random.IntN(4))
		at.engine.Send(producer, send)
	}
	if transaction != nil {
		at.engine.Commit(transaction, answer, 0)
	}
	at.hurry()
}

func (l *ledger) hearAnswer(batch []*message, event *engine.Event) {
	for _, m := range batch {
		switch {
		case event.Kind == engine.Confirmed:
			m.stored = yes
			l.confirmedAfter[m] = len(l.sent)
		case event.Kind == engine.Refused && m.stored == yes:
			l.violate("%v was refused, and is retained", m)
		case event.Kind == engine.Refused:
			m.stored = no
		}
	}
	if receipt := event.Receipt; receipt != nil && batch[0].due == 0 {
		l.count("receipt")
		l.judgePlace(batch[0], place{receipt.Partition, receipt.Offset})
	}
}

// judgePlace requires one place for each message, and one message for each place, whatever has failed in between.
func (l *ledger) judgePlace(m *message, shown place) {
	known, placed := l.placeOf[m]
	switch other := l.at[shown]; {
	case m.stored == no:
		l.violate("%v was refused, and is at %v", m, shown)
	case other != nil && other != m:
		l.violate("%v has had both %v and %v", shown, other, m)
	case placed && known != shown:
		l.violate("%v has been at %v and at %v", m, known, shown)
	}
	m.stored = yes
	l.at[shown], l.placeOf[m] = m, shown
}

// readRetained returns nil if damage has ended the node.
func (l *ledger) readRetained(n *node, body *store.Body) *message {
	defer body.Release()
	m, err := l.read(body)
	if n.member || m == nil || !n.flipped || !errors.Is(err, store.ErrDamaged) {
		n.fail(err)
	}
	return m
}

// finish has the groups read all, and requires that they got every message and that the log then lets go of them.
func (l *ledger) finish() {
	l.endHalves()
	l.now += 30 * tickMillis
	for rounds := 0; !l.drain(); rounds++ {
		if rounds == 200 {
			l.violate("the groups do not reach the end of the log")
		}
	}
	l.judgeOrder()
	for _, each := range l.readers {
		for _, m := range l.sent {
			if m.stored == yes && !each.got[m] && l.placeOf[m].partition == each.Partition {
				l.violate("%v never reached %v", m, each.Reader)
			}
		}
	}
	l.judgeAgreement()
	for len(l.clients) > 0 {
		l.clients[0].leave(engine.Orderly)
	}
	// By then all is too old.
	l.now += 2000
	l.judgeDisks()
	l.judgeAgreement()
}

// drain reports whether every group was at the end already, and has stored that.
func (l *ledger) drain() (done bool) {
	l.rest()
	done = true
	for _, each := range l.readers {
		if !l.latest.ready() {
			return false
		}
		offsets, refusal := l.latest.engine.Offsets(each.Reader, 0)
		l.allow(refusal)
		if cursor := each.judgeCursor(); cursor < offsets.Next {
			done = false
			each.pull(false)
			each.commit()
		}
	}
	return done
}

// judgeOrder requires a group's messages in one partition, each behind those that its origin had confirmed and not delayed.
func (l *ledger) judgeOrder() {
	for index, m := range l.sent {
		own, placed := l.placeOf[m]
		for _, earlier := range l.sent[:index] {
			other, bothPlaced := l.placeOf[earlier]
			if !placed || !bothPlaced || m.group == "" || m.group != earlier.group {
				continue
			}
			after, confirmed := l.confirmedAfter[earlier]
			follows := confirmed && after <= index && earlier.due == 0 && m.fromEdge == earlier.fromEdge
			if own.partition != other.partition || (follows && own.offset < other.offset) {
				l.violate("%v is at %v, and the earlier %v at %v", m, own, earlier, other)
			}
		}
	}
}
