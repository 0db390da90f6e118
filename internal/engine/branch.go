package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// Caller is who gives a command for a branch: a transaction that has a name, so that any client can work
// in it and end it.
type Caller struct {
	Client *Client
	// A branch is its first User's. A caller that Manages reaches every user's.
	User    string
	Manages bool
	// Reconnected says that the client repeats the branches whose end it has not heard of.
	Reconnected bool
	// Token is that of the answer.
	Token uint64
}

// Verdict is the Link of the event that answers a command for a branch, once that is stored. The event may have an Err instead.
type Verdict struct {
	// ReadOnly says that a prepare found no work, and has ended the branch.
	ReadOnly bool
	Err      *broker.Error
}

func (c *Caller) answerWith(verdict Verdict) answer {
	return answer{client: c.Client, kind: Confirmed, link: &verdict, token: c.Token}
}

func (c *Caller) mayReach(found *branch) bool { return c.Manages || c.User == found.owner }

// BranchEnd is how a branch has ended, for a client that worked in it.
type BranchEnd uint8

// The ends.
const (
	Committed BranchEnd = iota
	// RolledBack leaves the consumed messages that were Kept with their consumers.
	RolledBack
	// TakenBack is a rollback that has returned all of them to their queues.
	TakenBack
)

// branch is in one of three states:
//
//	open      it has a transaction, which its members share
//	prepared  it has that instead
//	over      it has an outcome, which its members have yet to ask for
type branch struct {
	name, owner string
	members     []*member

	transaction *Transaction
	// shared says that it has had more than one member.
	shared bool
	// finishing is the prepare or the commit that waits for blocked sends, or nil.
	finishing *finishing
	// half is for the prepare to log.
	half Half

	prepared *prepared
	// While it is withholding, other clients' commands wait in later.
	withholding bool
	later       []func()

	outcome record.Outcome
}

type finishing struct {
	caller   Caller
	prepares bool
}

// member is one client's part in a branch.
type member struct {
	id      uint64
	branch  *branch
	client  *Client
	link    any
	session uint64
	// repeats says that it joined once the work was done.
	repeats bool
}

// isRepeatedBy reports whether a client has joined after the prepare.
func (b *branch) isRepeatedBy(client *Client) bool {
	for _, each := range b.members {
		if each.client == client && each.repeats {
			return true
		}
	}
	return false
}

func (b *branch) hasWork() bool { return b.transaction.sends > 0 || len(b.transaction.taken) > 0 }

// Join returns the transaction for a client's work in a branch, which is begun if it is unknown. If the
// work is done already, the transaction takes sends and drops them. An Ended event for the link follows
// as soon as the branch's end is decided.
func (e *Engine) Join(caller Caller, name string, session uint64, link any) (*Transaction, *broker.Error) {
	return e.branches.join(&caller, name, session, link)
}

// Prepare makes a branch's commit certain to succeed, or else rolls it back. It waits for blocked sends.
func (e *Engine) Prepare(caller Caller, name string) {
	e.branches.serve(&caller, name, (*branches).prepare)
}

// CommitBranch commits a prepared branch, or with onePhase an open one.
func (e *Engine) CommitBranch(caller Caller, name string, onePhase bool) {
	if onePhase {
		e.branches.serve(&caller, name, (*branches).commitOpen)
	} else {
		e.branches.serve(&caller, name, (*branches).commitPrepared)
	}
}

// RollBackBranch rolls back a branch, prepared or not.
func (e *Engine) RollBackBranch(caller Caller, name string) {
	e.branches.serve(&caller, name, (*branches).rollBack)
}

// ForgetBranch drops the memory of an operator's decision, as does a commit or a rollback that agrees with it.
func (e *Engine) ForgetBranch(caller Caller, name string) {
	e.branches.serve(&caller, name, (*branches).forget)
}

// PreparedNames returns the prepared branches that a caller may reach, oldest first. It leaves out half
// messages, which a transaction manager would roll back as unknown.
func (e *Engine) PreparedNames(caller Caller) (names []string) {
	set := e.inDoubt
	e.meter.spend(set.all.Len() / namesPerUnit)
	for _, each := range set.all.All() {
		if each.checking == nil && (caller.Manages || caller.User == each.Owner) {
			names = append(names, each.Name)
		}
	}
	return names
}

// DecidedNames returns a caller's branches that an operator has decided, and that are not forgotten or begun again.
func (e *Engine) DecidedNames(caller Caller) (names []string) {
	all := e.branches.log.heuristics.current()
	e.meter.spend(len(all) / namesPerUnit)
	for _, each := range all {
		live := e.branches.byName[each.Name]
		begunAgain := live != nil && live.outcome == record.NoOutcome
		if !begunAgain && caller.sees(each.Decision) != record.NoOutcome {
			names = append(names, each.Name)
		}
	}
	return names
}
