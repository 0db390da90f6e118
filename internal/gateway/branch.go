package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// A branch is the broker's part in a distributed transaction. Several clients of one user may work in it,
// and any of them may end it. It is rolled back if one that works in it leaves before the prepare.
//
// Every callback here runs under the client's mutex, and none before the call that was given it has returned.
// The refusals have these codes:
//
//	UnknownTransaction                  there is no such branch
//	OutOfOrder                          the branch is in the wrong state
//	RolledBack                          none of its work has happened, or will
//	HeuristicCommit, HeuristicRollback  an operator has decided otherwise
//	Unauthorized                        it is another user's
//	Invalid                             the id is too long

// BranchEnd is how a branch has ended, for a client that worked in it.
type BranchEnd = core.BranchEnd

// The ends.
const (
	// Committed includes a prepare that found no work.
	Committed = core.Committed
	// RolledBack leaves the messages that were settled as Kept with their consumers, where those are still open.
	RolledBack = core.RolledBack
	// TakenBack is an operator's rollback. The consumed messages are back in their queues, and the
	// front end hears of it before any of them is delivered again.
	TakenBack = core.TakenBack
)

// branchSize is about the memory of a client's part in a branch, here and in the core.
const branchSize = transactionSize + 1024

// ExpectReplays follows Connect on a connection that replaces a lost one, whose peer repeats each branch
// until its end is answered. From then on Join of a branch that has lately ended begins nothing and drops
// the work, and the other commands answer as they did the first time.
func (c *Client) ExpectReplays() { c.commands.tell(core.Reconnected{}) }

// Join returns the client's handle on a branch, which is begun if it is unknown. The handle serves at once
// for sends, settlements and Fail, and has Leave in the place of End. Only Accept may be settled in it.
// Its sends are answered before they are stored, since only the prepare or the commit promises that. If the
// branch is prepared already, they are answered and dropped.
//
// ended is called once, unless the client leaves first. That is as soon as the branch's end is decided,
// by whichever client or operator, and so before the answer to the command. A branch that is rolled back
// because another client has left ends only once a command has asked for it, and takes no work meanwhile.
func (c *Client) Join(xid broker.Xid, session uint64, ended func(BranchEnd)) (*Transaction, *broker.Error) {
	if refusal := xid.Check(); refusal != nil {
		return nil, refusal
	}
	return c.join(xid.String(), session, ended)
}

func (c *Client) join(name string, session uint64, ended func(BranchEnd)) (*Transaction, *broker.Error) {
	joined, refusal := c.addTransaction(branchSize)
	if refusal != nil {
		return nil, refusal
	}
	joined.ended = ended
	c.commands.tell(core.Join{ID: joined.id, Name: name, Session: session})
	return joined, nil
}

// Leave calls then once the core has all that the client has done in the branch so far, stored or not.
// The handle stays in use. If the branch is another user's, then gets the refusal, and the handle has ended.
func (t *Transaction) Leave(then func(refusal *broker.Error)) {
	c := t.client
	token := c.commands.await(func(answer *core.Answer) {
		if answer.Err != nil {
			t.endBranch(RolledBack)
		}
		then(answer.Err)
	})
	request := core.LeaveBranch{ID: t.id, Token: token, Receiver: t.receiver}
	t.afterWork(func() { c.commands.tell(request) })
}

// NoteAcks comes before Leave, if the peer has acknowledged in the branch and would not repeat that in a
// replay. The first such Leave of a connection's Instance waits for a sync.
func (t *Transaction) NoteAcks() { t.receiver = t.client.receiverName() }

// FailIfAcksNoted is Fail for a replayed branch. It does nothing unless NoteAcks has been called for
// the connection's Instance, by this client or an earlier one, in this run or another.
func (t *Transaction) FailIfAcksNoted(cause *broker.Error) {
	t.client.commands.tell(core.FailIfReceiver{FailTransaction: core.FailTransaction{ID: t.id, Cause: cause}, Receiver: t.client.receiverName()})
}

func (c *Client) receiverName() string {
	return c.login.instance.user + "\x00" + c.login.instance.name
}

// afterWork runs a step once the transaction's messages have arrived whole, and are with the core.
func (t *Transaction) afterWork(step func()) {
	t.steps = append(t.steps, step)
	t.proceed()
}

func (t *Transaction) takeSteps() {
	if t.receiving > 0 || t.client.life.leaving {
		return
	}
	for _, step := range t.steps {
		t.client.intake.afterUploads(step)
	}
	t.steps = nil
}

func (t *Transaction) endBranch(how BranchEnd) {
	c := t.client
	if c.links.transactions[t.id] == nil {
		return
	}
	delete(c.links.transactions, t.id)
	c.links.openTransactions--
	c.Unreserve(branchSize)
	t.ended(how)
}

// Prepare calls then once the branch is certain to commit if it is asked to. It waits for the sends that are
// blocked or whose files are being stored. With readOnly the branch had no work, and has ended.
func (c *Client) Prepare(xid broker.Xid, then func(readOnly bool, failure *broker.Error)) {
	c.stepBranch(xid, core.Prepare, func(answer *core.Answer) { then(answer.ReadOnly, answer.Err) })
}

// CommitBranch commits a prepared branch, or with onePhase one that is not, and calls then once that is stored.
func (c *Client) CommitBranch(xid broker.Xid, onePhase bool, then func(*broker.Error)) {
	step := core.CommitPrepared
	if onePhase {
		step = core.CommitOnePhase
	}
	c.stepBranch(xid, step, func(answer *core.Answer) { then(answer.Err) })
}

// RollBackBranch rolls back a branch, prepared or not, and calls then once that is stored.
func (c *Client) RollBackBranch(xid broker.Xid, then func(*broker.Error)) {
	c.stepBranch(xid, core.RollBack, func(answer *core.Answer) { then(answer.Err) })
}

// ForgetBranch drops the memory of an operator's decision, as does a commit or a rollback that agrees with it.
// It is refused for any other branch.
func (c *Client) ForgetBranch(xid broker.Xid, then func(*broker.Error)) {
	c.stepBranch(xid, core.Forget, func(answer *core.Answer) { then(answer.Err) })
}

func (c *Client) stepBranch(xid broker.Xid, step core.BranchStep, then func(*core.Answer)) {
	if refusal := xid.Check(); refusal != nil {
		c.commands.ask(nil, func(*core.Answer) { then(&core.Answer{Err: refusal}) })
		return
	}
	c.stepNamed(xid.String(), step, then)
}

func (c *Client) stepNamed(name string, step core.BranchStep, then func(*core.Answer)) {
	request := core.StepBranch{Name: name, Step: step, Token: c.commands.await(then)}
	c.intake.afterUploads(func() { c.commands.tell(request) })
}

// Recover calls then with the prepared branches that the client may end, and then those that an operator has decided.
func (c *Client) Recover(then func([]broker.Xid)) {
	c.commands.ask(core.ListBranches{}, func(answer *core.Answer) {
		found := make([]broker.Xid, 0, len(answer.Names))
		for _, name := range answer.Names {
			if xid, refusal := broker.ParseXid(name); refusal == nil {
				found = append(found, xid)
			}
		}
		then(found)
	})
}
