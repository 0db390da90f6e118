package core

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// BranchEnd is how a branch has ended, for a client that worked in it.
type BranchEnd = engine.BranchEnd

// The ends.
const (
	Committed  = engine.Committed
	RolledBack = engine.RolledBack
	TakenBack  = engine.TakenBack
)

// Reconnected says that the client repeats the branches whose end it has not heard of.
type Reconnected struct{}

func (Reconnected) run(c *client) Answer {
	c.reconnected = true
	return Answer{}
}

func (c *client) caller(token uint64) engine.Caller {
	return engine.Caller{Client: c.at, User: c.user.Name(), Manages: c.user.May(auth.Manage, "#"), Reconnected: c.reconnected, Token: token}
}

// Join makes ID the client's transaction in a named branch, until an Ended event for it. If that is
// refused, so is all work under the ID, and LeaveBranch says why.
type Join struct {
	ID      ID
	Name    string
	Session uint64
}

func (r Join) run(c *client) Answer {
	joined, refusal := c.engine.Join(c.caller(0), r.Name, r.Session, r.ID)
	if refusal == nil {
		c.transactions[r.ID] = joined
		return Answer{}
	}
	if c.refusedJoins == nil {
		c.refusedJoins = map[ID]*broker.Error{}
	}
	c.refusedJoins[r.ID] = refusal
	return Answer{}
}

// LeaveBranch is Answered with the Token at once, whatever is not yet stored. A refusal is that of the Join, and ends the ID.
type LeaveBranch struct {
	ID    ID
	Token uint64
	// Receiver, unless it is empty, names a client that has acknowledged in the branch. The answer waits
	// until that is stored, which for most branches of the client it is already.
	Receiver string
}

func (r LeaveBranch) run(c *client) Answer {
	answer := &Answer{Err: c.refusedJoins[r.ID]}
	delete(c.refusedJoins, r.ID)
	if r.Receiver == "" || c.engine.NoteReceiver(r.Receiver) {
		c.mailbox.postOne(Event{Kind: Answered, Token: r.Token, Answer: answer})
	} else {
		c.engine.Barrier(c.at, answer, r.Token)
	}
	return Answer{}
}

// FailIfReceiver is a FailTransaction that acts only if any LeaveBranch may have had this Receiver.
type FailIfReceiver struct {
	FailTransaction
	Receiver string
}

func (r FailIfReceiver) run(c *client) Answer {
	if c.engine.MayHaveReceived(r.Receiver) {
		return r.FailTransaction.run(c)
	}
	return Answer{}
}

// BranchStep is a command of a transaction manager's.
type BranchStep uint8

// The steps.
const (
	// Prepare also answers with ReadOnly.
	Prepare BranchStep = iota
	CommitOnePhase
	CommitPrepared
	RollBack
	Forget
)

// StepBranch is Answered with the Token once the step is stored.
type StepBranch struct {
	Name  string
	Step  BranchStep
	Token uint64
}

func (r StepBranch) run(c *client) Answer {
	caller := c.caller(r.Token)
	switch r.Step {
	case Prepare:
		c.engine.Prepare(caller, r.Name)
	case CommitOnePhase, CommitPrepared:
		c.engine.CommitBranch(caller, r.Name, r.Step == CommitOnePhase)
	case RollBack:
		c.engine.RollBackBranch(caller, r.Name)
	case Forget:
		c.engine.ForgetBranch(caller, r.Name)
	}
	return Answer{}
}

// ListBranches answers with the Names of the branches that wait for the client as their manager: the prepared
// ones, and then those that an operator has decided.
type ListBranches struct{}

func (ListBranches) run(c *client) Answer {
	caller := c.caller(0)
	return Answer{Names: append(c.engine.PreparedNames(caller), c.engine.DecidedNames(caller)...)}
}
