package simulation

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

func (n *node) listsAsDecided(b *branch) bool {
	return slices.Contains(n.engine.DecidedNames(engine.Caller{}), b.name)
}

// judgeListing requires that a recovery finds a branch from an operator's decision until its manager lets go of it.
func (w *world) judgeListing(n *node, b *branch) {
	awaitsManager := b.byOperator && b.decided != no && b.forgotten == no
	if listed := n.listsAsDecided(b); listed != awaitsManager {
		w.violate("%s is listed as an operator's decision: %t, and should be: %t", b.name, listed, awaitsManager)
	}
}

// recoverBranch is a manager that finds an operator's decision. It agrees, or else is refused and forgets.
func (c *client) recoverBranch(b *branch) {
	e, agrees := c.node.engine, c.random.IntN(2) == 0
	c.trace("%s recovers %s: agrees %t", c.node.name, b.name, agrees)
	c.count("operator's decision recovered")
	c.judgeListing(c.node, b)
	switch {
	case agrees && b.commits:
		e.CommitBranch(c.caller(false, b.expectForgetting("a commit after an operator's")), b.name, false)
	case agrees:
		e.RollBackBranch(c.caller(false, b.expectForgetting("a rollback after an operator's")), b.name)
	case b.commits:
		e.RollBackBranch(c.caller(false, b.expect("a rollback after an operator's commit", broker.HeuristicCommit)), b.name)
	default:
		e.CommitBranch(c.caller(false, b.expect("a commit after an operator's rollback", broker.HeuristicRollback)), b.name, false)
	}
	if !agrees {
		c.judgeListing(c.node, b)
		e.ForgetBranch(c.caller(false, b.expectForgetting("a forget")), b.name)
	}
	c.judgeListing(c.node, b)
}

// expectForgetting returns the judge of a command that must succeed, and that lets go of an operator's decision if there is one.
func (b *branch) expectForgetting(what string) func(engine.Verdict) {
	if !b.byOperator || b.forgotten == yes {
		return b.expect(what, 0)
	}
	b.forgotten = maybe
	return func(verdict engine.Verdict) {
		b.expect(what, 0)(verdict)
		b.forgotten = yes
	}
}

// resolveForgetting follows the start of a run, which shows whether a command without an answer was stored.
func (w *world) resolveForgetting(b *branch) {
	switch listed := w.latest.listsAsDecided(b); {
	case listed && b.forgotten != yes:
		w.count("operator's decision outlived its run")
		b.forgotten = no
	case b.forgotten == maybe && b.decided == no:
		b.forgotten = no
	case b.forgotten == maybe:
		b.forgotten = yes
	}
}
