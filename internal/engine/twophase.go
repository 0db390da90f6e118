package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// This file has what each command does to a branch in each state. Each returns its refusal, or else sees to its answer.

func (s *branches) prepare(caller *Caller, found *branch) *broker.Error {
	switch {
	case found.transaction != nil:
		return s.finish(found, &finishing{*caller, true})
	case found.prepared != nil && !caller.Reconnected && !found.isRepeatedBy(caller.Client):
		return broker.Refuse(broker.OutOfOrder, "the transaction %s is prepared already", found.name)
	case found.outcome == record.RolledBack:
		return s.report(caller, found, true)
	default:
		// The answer that was lost comes again. What has happened since is told to the commit.
		s.answer(caller, Verdict{})
		return nil
	}
}

func (s *branches) commitOpen(caller *Caller, found *branch) *broker.Error {
	switch {
	case found.transaction != nil:
		return s.finish(found, &finishing{*caller, false})
	case found.prepared != nil:
		return broker.Refuse(broker.OutOfOrder, "the transaction %s is prepared, so it cannot be committed in one phase", found.name)
	default:
		return s.report(caller, found, true)
	}
}

func (s *branches) commitPrepared(caller *Caller, found *branch) *broker.Error {
	switch {
	case found.transaction != nil:
		return broker.Refuse(broker.OutOfOrder, "the transaction %s is not prepared: prepare it, or commit it in one phase", found.name)
	case found.prepared != nil:
		s.decide(found, record.Committed, caller.answerWith(Verdict{}))
		return nil
	default:
		return s.report(caller, found, true)
	}
}

func (s *branches) rollBack(caller *Caller, found *branch) *broker.Error {
	switch {
	case found.transaction != nil:
		s.rollBackOpen(caller, found, nil)
	case found.prepared != nil:
		s.decide(found, record.RolledBack, caller.answerWith(Verdict{}))
	default:
		return s.report(caller, found, false)
	}
	return nil
}

func (s *branches) forget(caller *Caller, found *branch) *broker.Error {
	if !found.outcome.IsHeuristic() {
		return broker.Refuse(broker.OutOfOrder, "no operator has decided the transaction %s, so there is nothing to forget; commit it or roll it back", found.name)
	}
	s.unlist(found)
	s.close(found, endOf(found.outcome))
	s.answer(caller, Verdict{})
	return nil
}

// unlist ends the wait of an operator's decision for its manager, unless that has ended.
func (s *branches) unlist(over *branch) {
	decision := s.log.heuristics.find(keyOf([]byte(over.name)))
	if decision.Outcome == record.NoOutcome {
		return
	}
	s.log.heuristics.expectRemoval(decision.Name)
	forget := record.Forget{Decision: decision, Window: s.log.expect(decision)}
	s.journal.append(forget.Append(s.journal.begin()), true)
}

func endOf(outcome record.Outcome) BranchEnd {
	switch {
	case outcome.Commits():
		return Committed
	case outcome.IsHeuristic():
		return TakenBack
	default:
		return RolledBack
	}
}

// report answers a commit or a rollback of a branch that is over.
func (s *branches) report(caller *Caller, over *branch, commits bool) *broker.Error {
	s.noteTold(over)
	s.close(over, endOf(over.outcome))
	switch outcome := over.outcome; {
	case outcome.Commits() == commits:
		// A manager that gets no error calls no forget, and would find the branch again in each recovery.
		if outcome.IsHeuristic() {
			s.unlist(over)
		}
		s.answer(caller, Verdict{})
		return nil
	case outcome == record.HeuristicCommit:
		return broker.Refuse(broker.HeuristicCommit, "an operator has committed the transaction %s", over.name)
	case outcome == record.HeuristicRollback:
		return broker.Refuse(broker.HeuristicRollback, "an operator has rolled back the transaction %s", over.name)
	case outcome == record.Committed:
		return broker.Refuse(broker.OutOfOrder, "the transaction %s has been committed", over.name)
	default:
		return broker.Refuse(broker.RolledBack, "the transaction %s was rolled back, by its manager or because a connection that worked in it ended", over.name)
	}
}

// decide ends a prepared branch.
func (s *branches) decide(decided *branch, outcome record.Outcome, confirmation answer) {
	s.close(decided, endOf(outcome))
	if outcome.Commits() {
		s.preparer.commit(decided.prepared, outcome, confirmation)
	} else {
		s.preparer.undo(decided.prepared, outcome, confirmation)
	}
}

// rollBackOpen answers with the refusal, which may be nil.
func (s *branches) rollBackOpen(caller *Caller, open *branch, refusal *broker.Error) {
	s.abort(open, caller.Client, func() { s.answer(caller, Verdict{Err: refusal}) })
	s.close(open, RolledBack)
}

// finish prepares an open branch, or commits it in one phase.
func (s *branches) finish(open *branch, how *finishing) *broker.Error {
	if open.finishing != nil {
		return broker.Refuse(broker.OutOfOrder, "the transaction %s is being ended already, and its sends wait for room", open.name)
	}
	open.finishing = how
	s.proceed(open)
	return nil
}

// proceed is called again for a branch whose blocked sends it has to wait for.
func (s *branches) proceed(open *branch) {
	transaction, how := open.transaction, open.finishing
	if transaction.awaitsBlocked() {
		return
	}
	open.finishing = nil
	caller := &how.caller
	transaction.failIfDeleted(transaction.staged.backlogs())
	var planned *prepared
	if how.prepares && transaction.failure == nil && open.hasWork() {
		var refusal *broker.Error
		planned, refusal = s.preparer.plan(open)
		transaction.Fail(refusal)
	}

	switch {
	case transaction.failure != nil:
		s.rollBackOpen(caller, open, transaction.errRolledBack())
	case planned != nil:
		s.beginPrepare(caller, open, planned)
	default:
		s.takeTransaction(open, caller.Client)
		s.close(open, Committed)
		transaction.confirmation = caller.answerWith(Verdict{ReadOnly: how.prepares})
		s.transactions.commit(transaction)
	}
}

func (s *branches) beginPrepare(caller *Caller, open *branch, planned *prepared) {
	s.takeTransaction(open, caller.Client)
	open.prepared = planned
	open.withholding = true
	s.preparer.prepare(planned, func() {
		s.answer(caller, Verdict{})
		later := open.later
		open.withholding, open.later = false, nil
		for _, command := range later {
			command()
		}
	})
}

// goOn continues whichever end has waited for a transaction's blocked sends.
func (s *branches) goOn(transaction *Transaction) {
	if transaction.branch != nil {
		s.proceed(transaction.branch)
	} else {
		s.transactions.commit(transaction)
	}
}
