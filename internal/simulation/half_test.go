package simulation

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/store"
)

const halfGroup = "producers"

// makeHalf gives a branch the name of a half message. The engine treats it as one whatever work it has.
func (b *branch) makeHalf(number int) {
	b.name = broker.HalfID{Group: halfGroup, Number: uint64(number)}.String()
	b.half, b.onePhase, b.kept = true, false, false
}

// askToPrepare has a half message due for its first check at once.
func (b *branch) askToPrepare(e *engine.Engine, caller engine.Caller) {
	if b.half {
		e.PrepareHalf(caller, b.name, engine.Half{Topic: "topic of " + b.name})
	} else {
		e.Prepare(caller, b.name)
	}
}

// takeChecks judges all the checks that are due, and returns their half messages.
func (n *node) takeChecks() (checked []*branch) {
	group := engine.ProducerGroup{Name: halfGroup}
	for checks := n.engine.TakeHalfChecks(group); len(checks) > 0; checks = n.engine.TakeHalfChecks(group) {
		for _, each := range checks {
			index := slices.IndexFunc(n.branches, func(b *branch) bool { return b.name == each.ID.String() })
			if index < 0 || n.branches[index].decided != no || each.Topic != "topic of "+each.ID.String() {
				n.violate("%s, of %q, is checked and is not in doubt", each.ID, each.Topic)
			}
			n.judgeChecked(n.branches[index], &each.Body)
			checked = append(checked, n.branches[index])
		}
	}
	return checked
}

func (n *node) judgeChecked(b *branch, body *store.Body) {
	defer body.Release()
	n.count("check of a half message")
	m, err := n.read(body)
	isOwn := slices.Contains(b.sent, m) || len(b.replies) > 0
	if err == nil && !isOwn {
		n.violate("the check of %s has %v", b.name, m)
	}
}

// judgeHalves follows judgeBranches. A new run checks each half message that it has, and shows none to a manager's recovery.
func (w *world) judgeHalves() {
	checked := w.latest.takeChecks()
	for _, b := range w.branches {
		isKept := slices.ContainsFunc(b.sent, func(m *message) bool { return m.durable })
		if b.half && b.prepared == yes && b.decided == no && isKept && !slices.Contains(checked, b) {
			w.violate("%s has outlived its run, and is not checked", b.name)
		}
	}
	if slices.ContainsFunc(w.latest.engine.PreparedNames(engine.Caller{}), broker.IsHalf) {
		w.violate("a recovery finds a half message")
	}
}
