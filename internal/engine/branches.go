package engine

import (
	"math"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// branches keeps the branches by name, with the clients that work in them. Their commands are in twophase.go.
type branches struct {
	ids          *idSource
	journal      *journal
	notifier     *notifier
	occupier     *occupier
	transactions *transactions
	preparer     *preparer
	log          *preparedLog

	byName map[string]*branch
	// lost has the branches that were rolled back because a client left. A join cannot be told from a
	// begin, so without this a later one would start the branch afresh, and commit a part of its work.
	lost decisionWindow
}

// maxLost is how many lost branches are remembered.
const maxLost = 4096

// Besides RolledBack, which only a client that has reconnected is told, lost has these outcomes. They are never logged.
const (
	// lostWork is for every client, until one has been told.
	lostWork record.Outcome = math.MaxUint8 - iota
	// lostSends is that for one client's sends, all of which it repeats if it reconnects.
	lostSends
)

// repeatedWork stands for the work of a branch that is prepared or over.
func repeatedWork() *Transaction { return &Transaction{ended: true, repeated: true} }

// resume follows the start of a run.
func (s *branches) resume() {
	for _, each := range s.preparer.resume() {
		s.byName[each.Name] = &branch{name: each.Name, owner: each.Owner, prepared: each}
	}
}

func errOthersBranch(caller *Caller, name string) *broker.Error {
	return broker.Refuse(broker.Unauthorized, "the transaction %s is another user's, and the user %q has no manage permission for \"#\"", name, caller.User)
}

func (s *branches) join(caller *Caller, name string, session uint64, link any) (*Transaction, *broker.Error) {
	joined := s.byName[name]
	if joined == nil {
		joined = &branch{name: name, owner: caller.User, outcome: s.outcomeForJoin(caller, name)}
		s.byName[name] = joined
	} else if !caller.mayReach(joined) {
		return nil, errOthersBranch(caller, name)
	}

	added := &member{id: s.ids.next(), branch: joined, client: caller.Client, link: link, session: session}
	added.repeats = joined.prepared != nil || joined.outcome != record.NoOutcome
	joined.shared = joined.shared || len(joined.members) > 0
	joined.members = append(joined.members, added)
	caller.Client.branches.Put(added.id, added)
	if added.repeats {
		return repeatedWork(), nil
	}
	if joined.transaction == nil {
		joined.transaction = &Transaction{id: s.ids.next(), client: caller.Client, session: session, branch: joined}
	}
	caller.Client.transactions.Put(joined.transaction.id, joined.transaction)
	return joined.transaction, nil
}

// outcomeForJoin returns NoOutcome if a branch of this name may begin.
func (s *branches) outcomeForJoin(caller *Caller, name string) record.Outcome {
	if !caller.Reconnected && len(s.lost.all) == 0 {
		return record.NoOutcome
	}
	key := keyOf([]byte(name))
	switch lost := caller.sees(s.lost.find(key)); {
	case lost == lostSends && caller.Reconnected:
		s.lost.add(record.Decision{Name: key}, maxLost)
		return record.NoOutcome
	case lost == lostSends || lost == lostWork:
		return record.RolledBack
	case caller.Reconnected:
		return s.outcomeOf(caller, key)
	default:
		return record.NoOutcome
	}
}

// outcomeOf returns what a caller is told of a branch that is not in the table.
func (s *branches) outcomeOf(caller *Caller, key record.DuplicateKey) record.Outcome {
	lost, heuristic := caller.sees(s.lost.find(key)), caller.sees(s.log.heuristics.find(key))
	switch {
	case lost == lostWork || lost == lostSends:
		return record.RolledBack
	case heuristic != record.NoOutcome || !caller.Reconnected:
		return heuristic
	}
	if recent := caller.sees(s.log.recent.find(key)); recent != record.NoOutcome {
		return recent
	}
	return lost
}

// sees returns a decision's outcome, and hides other users'.
func (c *Caller) sees(found record.Decision) record.Outcome {
	if found.Outcome == record.NoOutcome || (!c.Manages && found.Owner != ownerDigest(c.User)) {
		return record.NoOutcome
	}
	return found.Outcome
}

// serve finds a branch for a command, which returns its refusal or else sees to its answer.
func (s *branches) serve(caller *Caller, name string, command func(*branches, *Caller, *branch) *broker.Error) {
	found := s.byName[name]
	if found == nil {
		found = &branch{name: name, owner: caller.User, outcome: s.outcomeOf(caller, keyOf([]byte(name)))}
	}
	var refusal *broker.Error
	switch {
	case !caller.mayReach(found):
		refusal = errOthersBranch(caller, name)
	case found.withholding:
		s.occupier.occupy(caller.Client)
		found.later = append(found.later, func() {
			s.serve(caller, name, command)
			s.occupier.vacate(caller.Client)
		})
	case found.transaction == nil && found.prepared == nil && found.outcome == record.NoOutcome:
		refusal = broker.Refuse(broker.UnknownTransaction, "there is no transaction %s: it has ended, or was lost before it was prepared", name)
	default:
		refusal = command(s, caller, found)
	}
	if refusal != nil {
		s.answer(caller, Verdict{Err: refusal})
	}
}

func (s *branches) answer(caller *Caller, verdict Verdict) {
	s.notifier.answerWhenApplied(caller.answerWith(verdict))
}

// close takes a branch out of the table, and tells its members at once, ahead of any message that returns.
func (s *branches) close(closed *branch, how BranchEnd) {
	delete(s.byName, closed.name)
	s.journal.meter.spend(len(closed.members))
	for _, each := range closed.members {
		each.client.branches.Delete(each.id)
		s.notifier.emit(each.client, each.link, Ended).Count = int(how)
	}
	closed.members = nil
}

// takeTransaction takes an open branch's transaction from its members, for the client that ends it.
func (s *branches) takeTransaction(from *branch, by *Client) *Transaction {
	taken := from.transaction
	from.transaction, from.finishing, taken.branch = nil, nil, nil
	taken.unattribute()
	taken.client, taken.session = by, math.MaxUint64
	for _, each := range from.members {
		each.client.transactions.Delete(taken.id)
		if each.client == by {
			taken.session = each.session
		}
	}
	return taken
}

// abort rolls back an open branch's work, and calls then once what it consumed is back in place.
func (s *branches) abort(open *branch, by *Client, then func()) {
	if waiting := open.finishing; waiting != nil {
		s.answer(&waiting.caller, Verdict{Err: broker.Refuse(broker.RolledBack, "the transaction was rolled back while its sends waited for room")})
	}
	s.transactions.rollBack(s.takeTransaction(open, by), then)
}

// leave takes a client that has gone out of its branches, and rolls back those that are open. The other
// members of such a branch stay in it, so that their further work fails too.
func (s *branches) leave(client *Client) {
	for _, each := range values(&client.branches) {
		left := each.branch
		if left.transaction != nil {
			s.noteLost(left)
			s.abort(left, client, func() {})
			left.outcome = record.RolledBack
		}
		client.branches.Delete(each.id)
		left.members = without(left.members, each)
		if len(left.members) == 0 && left.prepared == nil {
			delete(s.byName, left.name)
		}
	}
}

func (s *branches) noteLost(open *branch) {
	switch transaction := open.transaction; {
	case open.shared || len(transaction.taken) > 0 || transaction.failure != nil:
		s.lost.add(decisionOf(open.name, open.owner, lostWork), maxLost)
	case transaction.sends > 0 || transaction.blocked.Len() > 0:
		s.lost.add(decisionOf(open.name, open.owner, lostSends), maxLost)
	}
}

// noteTold frees the name of a lost branch for the clients that do not repeat it.
func (s *branches) noteTold(over *branch) {
	found := s.lost.find(keyOf([]byte(over.name)))
	if found.Outcome == lostWork || found.Outcome == lostSends {
		found.Outcome = record.RolledBack
		s.lost.add(found, maxLost)
	}
}
