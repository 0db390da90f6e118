package simulation

import (
	"errors"
	"slices"
	"strconv"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/store"
)

// timedQueue is at the hub, and gets the copies of the hub's schedules and the edge's.
var timedQueue = broker.Address{Kind: broker.Queue, Name: "timed"}

const scheduleSteps = 500

// schedule is a message that repeats, and the link of its send and its commit.
type schedule struct {
	*message
	copies int
	// staged says that the send is in a transaction, whose commit has the token 0.
	staged bool
}

func (s *schedule) hear(event *engine.Event) {
	switch {
	case event.Kind == engine.Refused:
		s.stored = no
	case event.Kind == engine.Confirmed && (!s.staged || event.Token == 0):
		s.stored = yes
	}
}

// runSchedules follows the main flow, in a world that is empty and at rest. Its faults are the same.
func (w *world) runSchedules() {
	for !slices.Contains(w.latest.queueNames(), timedQueue.Name) {
		w.allow(w.latest.engine.Declare(timedQueue.Kind, timedQueue.Name))
		w.rest()
	}
	var sent []*schedule
	for range scheduleSteps {
		at := pick(w.random, w.latest, w.latest, w.edge)
		switch {
		case w.random.IntN(50) == 0:
			w.strike()
		case w.random.IntN(25) == 0 && at.ready():
			sent = append(sent, w.sendSchedule(at))
		default:
			w.work()
		}
		w.conclude()
	}
	for rounds := 0; rounds == 0 || w.hasSchedules() || !w.judgeCopies(sent); rounds++ {
		if rounds == 100 {
			w.violate("the schedules do not end")
		}
		w.rest()
	}
	w.judgeAgreement()
	w.latest.judgeIdentity()
	for slices.Contains(w.latest.queueNames(), timedQueue.Name) {
		w.allow(w.latest.engine.Delete(timedQueue.Kind, timedQueue.Name))
		w.rest()
	}
	w.judgeDisks()
}

func (w *world) hasSchedules() bool {
	return len(positionsOf(w.latest, broker.TimetableName(timedQueue.Kind, timedQueue.Name))) > 0
}

func (w *world) sendSchedule(at *node) *schedule {
	s := &schedule{message: w.inventPlain(), copies: 1 + w.random.IntN(5), staged: w.random.IntN(3) == 0}
	s.large = at != w.edge && w.random.IntN(4) == 0
	period := pick[int64](w.random, 1, tickMillis, 3*tickMillis)
	w.trace("%s takes %d, to be sent %d times", at.name, s.number, s.copies)

	send := w.prepare(at, s.message)
	var encoded amqp.Message
	w.must(encoded.UnmarshalBinary(send.Wire))
	encoded.ApplicationProperties["AMQ_SCHEDULED_PERIOD"] = period
	encoded.ApplicationProperties["AMQ_SCHEDULED_REPEAT"] = strconv.Itoa(s.copies - 1)
	wire, err := encoded.MarshalBinary()
	w.must(err)
	send.Size += int64(len(wire) - len(send.Wire))
	send.Wire, send.Scheduled, send.Due = wire, true, w.now+period

	c := w.connect(at, false, "")
	producer, refusal := at.engine.OpenProducer(c.connection, s, timedQueue)
	w.allow(refusal)
	if s.staged {
		send.Transaction = at.engine.Begin(c.connection, 0)
	}
	at.engine.Send(producer, send)
	if s.staged {
		at.engine.Commit(send.Transaction, s, 0)
	}
	at.hurry()
	return s
}

// judgeCopies requires all of each schedule's copies or none, each with an id of its own. It reports false if damage interrupts it.
func (w *world) judgeCopies(sent []*schedule) bool {
	n := w.latest
	page, _ := n.engine.Inspect(timedQueue.Name, 0, 1<<20)
	copies, ids := map[*message]int{}, map[any]bool{}
	for index := range page {
		body := &page[index].Body
		m, err := w.read(body)
		if n.member || m == nil || !n.flipped || !errors.Is(err, store.ErrDamaged) {
			n.fail(err)
		}
		if m != nil {
			copies[m]++
			ids[[2]any{m, w.messageID(body)}] = true
		}
		body.Release()
	}
	w.conclude()
	if !n.alive() {
		return false
	}
	if len(ids) != len(page) {
		w.violate("%d copies have %d ids", len(page), len(ids))
	}
	for _, s := range sent {
		got := copies[s.message]
		if (got != s.copies || s.stored == no) && (got != 0 || s.stored == yes) {
			w.violate("%v was to be sent %d times, and is there %d times", s.message, s.copies, got)
		}
		w.counts["scheduled copy"] += got
	}
	return true
}

func (w *world) messageID(body *store.Body) any {
	wire, err := body.Bytes()
	w.must(err)
	var decoded amqp.Message
	w.must(decoded.UnmarshalBinary(wire))
	return decoded.Properties.MessageID
}
