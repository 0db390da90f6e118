package simulation

import (
	"slices"
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// branch is a transaction with a name, as its manager knows it.
type branch struct {
	*transaction
	name string
	// worker has done its work. With kept, the worker's consumer has the consumed messages again after a rollback.
	worker         *client
	onePhase, kept bool
	half           bool

	// prepared is yes once a prepare has been confirmed, or a later run has listed it. Only then is it decided.
	prepared fact
	// decided is maybe from the command until its answer, or until a later run shows its fate.
	decided             fact
	commits, byOperator bool
	// forgotten is maybe from when a manager lets go of an operator's decision until the answer, or a later run.
	forgotten fact
}

// reaction is the link of a command whose answer is judged by a function.
type reaction struct{ judge func(*engine.Event) }

// joinBranch makes the client's next transaction a branch.
func (c *client) joinBranch() {
	b := &branch{transaction: c.open, name: "branch" + strconv.Itoa(c.lastBranch), worker: c, onePhase: c.random.IntN(5) == 0}
	b.kept = !b.onePhase && c.random.IntN(2) == 0
	if c.lastBranch%4 == 3 {
		b.makeHalf(c.lastBranch)
	}
	c.lastBranch++
	var err *broker.Error
	c.transaction, err = c.node.engine.Join(c.caller(false, nil), b.name, 0, ignoredLink{})
	c.allow(err)
	c.branch = b
}

// caller has judge take the command's answer, or its refusal.
func (c *client) caller(reconnected bool, judge func(verdict engine.Verdict)) engine.Caller {
	c.verdicts = append(c.verdicts, judge)
	return engine.Caller{Client: c.connection, Reconnected: reconnected, Token: uint64(len(c.verdicts) - 1)}
}

func (c *client) hearVerdict(verdict *engine.Verdict, event *engine.Event) {
	if event.Err != nil {
		verdict.Err = event.Err
	}
	c.verdicts[event.Token](*verdict)
}

// expect returns the judge of a command that must succeed, or else with a code be refused so.
func (b *branch) expect(what string, code broker.Code) func(engine.Verdict) {
	return func(verdict engine.Verdict) {
		if (verdict.Err == nil) != (code == 0) || (code != 0 && verdict.Err.Code != code) {
			b.worker.violate("%s of %s was answered with %v, and not with the code %d", what, b.name, verdict.Err, code)
		}
	}
}

func (n *node) lists(b *branch) bool {
	if b.half {
		_, missing := n.engine.DescribeInDoubt(b.name)
		return missing == nil
	}
	return slices.Contains(n.engine.PreparedNames(engine.Caller{}), b.name)
}

// endBranch is discharge for a branch.
func (c *client) endBranch(commit bool) {
	b, e := c.branch, c.node.engine
	if len(b.taken) > 0 {
		c.noteReceiver()
	}
	switch {
	case !commit:
		e.RollBackBranch(c.caller(false, b.expect("a rollback", 0)), b.name)
		b.returnToWorker(c.node)
	case b.onePhase:
		for _, m := range b.taken {
			c.giveBack(m)
		}
		c.expectCommit(b.transaction)
		e.CommitBranch(c.caller(false, func(verdict engine.Verdict) {
			c.count("commit in one phase")
			c.hearCommit(b.transaction, verdict.Err)
		}), b.name, true)
	default:
		c.prepareBranch(b)
	}
}

// noteReceiver does what a client's leaving of a branch does, for one of a few names.
func (c *client) noteReceiver() {
	name := "receiver" + strconv.Itoa(c.random.IntN(8))
	allowed := c.node.store.Allows(store.Format2) == nil
	if c.node.engine.NoteReceiver(name) && allowed && !slices.Contains(c.receivers, name) {
		c.receivers = append(c.receivers, name)
	}
}

func (c *client) prepareBranch(b *branch) {
	c.trace("%s prepares %s, with %d sends and %d acknowledgements", c.node.name, b.name, len(b.sent), len(b.taken))
	var listed bool
	b.askToPrepare(c.node.engine, c.caller(false, func(verdict engine.Verdict) {
		if listed != (verdict.Err == nil && !verdict.ReadOnly) {
			c.violate("the prepare of %s was answered with %+v, and it was listed: %t", b.name, verdict, listed)
		}
		if verdict.ReadOnly && len(b.sent)+len(b.taken) > 0 {
			c.violate("%s has work, and was taken for read-only", b.name)
		}
		if listed {
			c.count("prepare")
			b.prepared = yes
		}
	}))
	listed = c.node.lists(b)
	if !listed {
		b.returnToWorker(c.node)
		return
	}
	if c.node.store.Allows(store.Format2) != nil {
		c.violate("%s was prepared before format 2 was in force", b.name)
	}
	b.prepared = maybe
	c.branches = append(c.branches, b)
	for _, m := range b.taken {
		c.giveBack(m)
		m.withheldBy = b
	}
}

// returnToWorker follows a client's rollback at a node.
func (b *branch) returnToWorker(n *node) {
	// The model does not know when a slice has come to each message.
	n.step()
	for _, m := range b.taken {
		b.worker.giveBack(m)
		if b.kept && !b.worker.gone && b.worker.node == n {
			n.count("message kept after a rollback")
			m.holder = b.worker
		}
	}
}

// manage does one thing that a transaction manager or an operator does about a prepared branch.
func (c *client) manage() {
	inDoubt := slices.DeleteFunc(slices.Clone(c.branches), func(b *branch) bool { return b.prepared != yes || b.decided != no })
	known := slices.DeleteFunc(slices.Clone(c.branches), func(b *branch) bool { return b.prepared != yes })
	overruled := slices.DeleteFunc(slices.Clone(known), func(b *branch) bool { return !b.byOperator || b.decided == no || b.forgotten != no })
	switch roll := c.random.IntN(10); {
	case roll == 0 && len(overruled) > 0:
		c.recoverBranch(pick(c.random, overruled...))
	case roll == 3:
		c.node.takeChecks()
	case roll < 3 && len(known) > 0:
		c.repeatBranch(pick(c.random, known[max(len(known)-4, 0):]...))
	case len(inDoubt) > 0:
		c.decideBranch(pick(c.random, inDoubt...), c.random.IntN(3) > 0, roll >= 8)
	}
}

func (c *client) decideBranch(b *branch, commits, byOperator bool) {
	c.trace("%s decides %s: commits %t, by an operator %t", c.node.name, b.name, commits, byOperator)
	b.decided, b.commits, b.byOperator = maybe, commits, byOperator && !b.half
	for _, m := range b.taken {
		m.withheldBy = nil
	}
	if commits {
		c.expectCommit(b.transaction)
	}
	confirmed := func(verdict engine.Verdict) {
		b.expect("the decision", 0)(verdict)
		c.hearDecision(b, commits)
	}
	switch e := c.node.engine; {
	case byOperator:
		c.count("operator's decision")
		c.allow(e.Decide(b.name, commits, c.connection))
		c.judgeListing(c.node, b)
		e.Barrier(c.connection, &reaction{func(*engine.Event) { confirmed(engine.Verdict{}) }}, 0)
	case commits:
		e.CommitBranch(c.caller(false, confirmed), b.name, false)
	default:
		e.RollBackBranch(c.caller(false, confirmed), b.name)
		if b.kept {
			b.returnToWorker(c.node)
		}
	}
}

// hearDecision tallies what a commit has brought in this run, which lacks what an earlier one had only in memory.
func (c *client) hearDecision(b *branch, commits bool) {
	b.conclude()
	if !commits {
		c.count("rollback after a prepare")
		return
	}
	c.count("commit after a prepare")
	sameRun := b.worker.tally == c.tally
	isLost := func(m *message) bool { return !sameRun && !m.durable && !c.node.member }
	c.tally.sentTo(c.target.Name).fresh += uint64(len(slices.DeleteFunc(slices.Clone(b.sent), isLost)))
	c.tally.of(c.queue).Removed[queue.Acknowledged] += uint64(len(slices.DeleteFunc(slices.Clone(b.taken), isLost)))
	for _, each := range b.replies {
		if !isLost(each.message) && (sameRun || each.to.isRemote()) {
			each.hearCommit(c, nil)
		}
	}
}

// conclude follows the proof that a decision is stored.
func (b *branch) conclude() {
	b.decided = yes
	if !b.commits {
		return
	}
	if b.settled && !b.committed {
		b.worker.violate("%s is committed, and a message that it consumed has come again", b.name)
	}
	b.decide(true)
}

// repeatBranch replays one as a client does that has lost its answers. Its sends must not happen again.
func (c *client) repeatBranch(b *branch) {
	c.trace("%s: a replay of %s", c.node.name, b.name)
	c.count(map[bool]string{true: "replay of a prepared branch", false: "replay of a decided branch"}[b.decided == no])
	e := c.node.engine
	repeated, err := e.Join(c.caller(true, nil), b.name, 0, ignoredLink{})
	c.allow(err)
	for _, m := range b.sent {
		send := c.prepare(c.node, m)
		send.Transaction = repeated
		e.Send(c.producer, send)
	}
	switch {
	case b.decided == no:
		e.Prepare(c.caller(true, b.expect("a repeated prepare", 0)), b.name)
	case b.commits:
		e.Prepare(c.caller(true, b.expect("a repeated prepare", 0)), b.name)
		e.CommitBranch(c.caller(true, b.expectForgetting("a repeated commit")), b.name, false)
	case b.byOperator:
		e.CommitBranch(c.caller(true, b.expect("a commit after an operator's rollback", broker.HeuristicRollback)), b.name, false)
	default:
		e.Prepare(c.caller(true, b.expect("a prepare after the rollback", broker.RolledBack)), b.name)
	}
}

// judgeWithheld takes a message that is being delivered.
func (w *world) judgeWithheld(m *message) {
	if m.withheldBy != nil && !w.forgettable(m) {
		w.violate("%v came, though %s has consumed it and is prepared", m, m.withheldBy.name)
	}
}

// judgeGroupBehind takes a message that is being delivered, and one that came before it.
func (w *world) judgeGroupBehind(m, earlier *message) {
	b := earlier.withheldBy
	shared := (m.group != "" && m.group == earlier.group) || (m.ordering != "" && m.ordering == earlier.ordering)
	// A delivery that was made before the prepare may reach its client until that is answered.
	if b != nil && b.prepared == yes && shared && (earlier.durable || len(w.hub) > 1) {
		w.violate("%v passed %v, which %s has consumed", m, earlier, b.name)
	}
}

// judgeBranches follows the start of a run, whose list shows the fate of each command that was not answered.
func (w *world) judgeBranches() {
	for _, name := range w.receivers {
		if !w.latest.engine.MayHaveReceived(name) {
			w.violate("%s was noted as a receiver, and is forgotten", name)
		}
	}
	for _, b := range w.branches {
		switch listed := w.latest.lists(b); {
		case listed && (b.decided == yes || b.prepared == no):
			w.violate("%s is prepared again after its end", b.name)
		case listed:
			w.count("prepared branch outlived its run")
			w.resumeDoubt(b)
		case b.decided != no:
			b.conclude()
		case b.prepared == yes:
			w.violate("%s was prepared, and is lost", b.name)
		case b.prepared == maybe:
			b.prepared = no
			for _, m := range b.taken {
				m.withheldBy = nil
			}
		}
		w.resolveForgetting(b)
		w.judgeListing(w.latest, b)
	}
	w.judgeHalves()
}

// resumeDoubt undoes a decision that was not stored.
func (w *world) resumeDoubt(b *branch) {
	if b.settled {
		w.violate("%s is still prepared, and has taken effect in part", b.name)
	}
	if b.decided == maybe {
		w.count("decision lost in a crash")
	}
	b.prepared, b.decided = yes, no
	for _, m := range b.sent {
		m.stored, m.sentIn = no, nil
	}
	w.messages = slices.DeleteFunc(w.messages, func(m *message) bool { return slices.Contains(b.sent, m) })
	for _, each := range b.replies {
		each.stored, each.sentIn = no, nil
	}
	for _, m := range b.taken {
		m.takenIn, m.withheldBy = nil, b
	}
}

// decideAll ends every doubt, in a world that has no clients and is left with none.
func (w *world) decideAll() {
	isOpen := func(b *branch) bool { return b.prepared != no && b.decided != yes }
	for w.rest(); slices.ContainsFunc(w.branches, isOpen); w.rest() {
		c := w.connect(w.latest, false, "")
		for _, b := range w.branches {
			if b.prepared == yes && b.decided == no {
				c.decideBranch(b, w.random.IntN(2) == 0, false)
				c.node.step()
			}
		}
		c.leave(engine.Orderly)
	}
}
