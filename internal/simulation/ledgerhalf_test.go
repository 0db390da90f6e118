package simulation

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// ledgerHalf is a half message for the ledger, as its producer knows it. The message counts as refused until
// its commit is asked for, so judgePlace finds one that has an offset early, after a rollback, or twice.
type ledgerHalf struct {
	*message
	name string
	// commits is set at the confirmation, so one that has none is rolled back.
	commits  bool
	answered bool
	// asked says that a decision has been sent, and ended that one has been answered.
	asked, ended bool
}

func (l *ledger) sendHalf() {
	at, c := l.latest, l.client(l.latest)
	h := &ledgerHalf{message: l.invent(at)}
	h.name = broker.HalfID{Group: "ledger", Number: uint64(h.number)}.String()
	h.durable, h.stored = true, no
	l.halves = append(l.halves, h)

	producer, refusal := at.engine.OpenProducer(c.connection, ignoredLink{}, ledgerTopic)
	l.allow(refusal)
	send := l.prepare(at, h.message)
	send.Transaction, refusal = at.engine.Join(c.caller(false, nil), h.name, 0, ignoredLink{})
	l.allow(refusal)
	at.engine.Send(producer, send)
	at.engine.PrepareHalf(c.caller(false, func(verdict engine.Verdict) {
		h.answered = true
		h.commits = verdict.Err == nil && !h.asked && l.random.IntN(4) > 0
	}), h.name, engine.Half{Topic: ledgerTopic.Name})
	at.hurry()
}

// decideSome gives the decision about a half message that has been answered, which may be a repeat.
func (l *ledger) decideSome() {
	answered := slices.DeleteFunc(slices.Clone(l.halves), func(h *ledgerHalf) bool { return !h.answered })
	if len(answered) > 0 {
		l.decideHalf(pick(l.random, answered[max(len(answered)-3, 0):]...))
	}
}

func (l *ledger) decideHalf(h *ledgerHalf) {
	l.trace("%s decides %s: commits %t", l.latest.name, h.name, h.commits)
	repeats := h.asked
	h.asked = true
	caller := l.client(l.latest).caller(false, func(verdict engine.Verdict) {
		unknown := verdict.Err != nil && verdict.Err.Code == broker.UnknownTransaction
		if unknown && h.commits && !repeats {
			l.violate("%s was confirmed, and is lost", h.name)
		}
		h.ended = h.ended || verdict.Err == nil || unknown
		if h.ended && h.commits {
			l.count("half message committed to a log")
			h.stored = yes
		}
	})
	if !h.commits {
		l.latest.engine.RollBackBranch(caller, h.name)
		return
	}
	if h.stored == no {
		h.stored = maybe
	}
	l.latest.engine.CommitBranch(caller, h.name, false)
}

// endHalves leaves none in doubt.
func (l *ledger) endHalves() {
	for _, h := range l.halves {
		for l.rest(); !h.ended; l.rest() {
			l.decideHalf(h)
		}
	}
}
