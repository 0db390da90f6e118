package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Begin opens a transaction for one of a client's sessions.
func (e *Engine) Begin(client *Client, session uint64) *Transaction {
	transaction := &Transaction{id: e.ids.next(), client: client, session: session}
	client.transactions.Put(transaction.id, transaction)
	return transaction
}

// Commit ends a transaction. It answers with Confirmed once all of it is
// stored, or rolls it back and answers with Refused and the code RolledBack.
func (e *Engine) Commit(transaction *Transaction, link any, token uint64) {
	transaction.confirmation = answer{client: transaction.client, kind: Confirmed, link: link, token: token, count: 1}
	e.transactions.commit(transaction)
}

// Rollback ends a transaction, and answers with Confirmed once what it consumed
// is back in place. With a nil link it answers nothing.
func (e *Engine) Rollback(transaction *Transaction, link any, token uint64) {
	e.transactions.rollBack(transaction, func() {
		if link != nil {
			e.notifier.answerWhenApplied(answer{client: transaction.client, kind: Confirmed, link: link, token: token, count: 1})
		}
	})
}

// transactions takes settlements into transactions, and ends transactions. What
// their applied records do is in committer.
type transactions struct {
	clock     *clock
	ids       *idSource
	memory    *memoryBudget
	counters  *brokerCounters
	journal   *journal
	notifier  *notifier
	blocked   *blockedSends
	consumers *consumers
	committer *committer
	occupier  *occupier
	jobs      *jobs
	undecided *undecidedSet
	turnSize  int

	// Buffers.
	record record.Commit
	found  queue.Message
}

// enlist keeps a settlement until its transaction ends.
func (t *transactions) enlist(consumer *Consumer, position uint64, settlement Settlement) {
	transaction, source := settlement.Transaction, consumer.source
	if source.deleted {
		return
	}
	source.refreshPolicy()
	source.wake()
	var fault *broker.Error
	settlement.Remarks, fault = boundRemarks(settlement.Remarks, source, position, t.memory)
	transaction.Fail(fault)
	accepts := settlement.Outcome == queue.Accept
	if transaction.ended || !consumer.maySettle() || !source.queue.Enlist(consumer.at, position, transaction.id, accepts, t.clock.now) {
		transaction.Fail(broker.Refuse(broker.OutOfOrder, "it settled a message of %s that had been taken back, or out of its group's order", source))
		return
	}
	if accepts && source.rules().Limited() && source.queue.Lookup(position, &t.found) {
		transaction.freed.add(source, t.found.Size)
		transaction.tookRoomIn(source)
		source.mayHaveRoom()
	}
	if consumer.enlistedIn != transaction.id {
		consumer.enlistedIn = transaction.id
		transaction.sources = append(transaction.sources, source)
	}
	transaction.taken = append(transaction.taken, takenMessage{consumer, position, settlement.Outcome, settlement.Bar, settlement.Kept, settlement.Remarks})
	transaction.remarkMemory += settlement.Remarks.Memory()
	t.memory.remarks += settlement.Remarks.Memory()
}

// commit is called again for a transaction whose blocked sends it has to wait for.
func (t *transactions) commit(transaction *Transaction) {
	if transaction.awaitsBlocked() {
		return
	}
	entered := transaction.staged.backlogs()
	transaction.failIfDeleted(entered)
	confirmation := transaction.confirmation
	if transaction.failure != nil {
		cause := transaction.errRolledBack()
		t.rollBack(transaction, func() { t.notifier.refuse(transaction.client, confirmation.link, confirmation.token, cause) })
		return
	}
	t.end(transaction)
	switch {
	case t.isLarge(transaction.work()):
		t.commitInSlices(transaction, entered)
	case transaction.work() > 0:
		t.commitAtOnce(transaction, entered)
	default:
		t.notifier.answerWhenApplied(confirmation)
	}
}

// isLarge reports whether so much work must go in slices. Less is while the engine is behind, or many
// commits together would make a long turn.
func (t *transactions) isLarge(work int) bool {
	return work > t.turnSize || (work > debtPrecision && t.journal.isBehind())
}

func (t *transactions) commitAtOnce(transaction *Transaction, entered []*backlog) {
	commit := t.describeCommit(transaction, entered)
	transaction.claims.claimEach()
	transaction.claims.finish(t.memory)
	durable := transaction.durable
	for index := range transaction.taken {
		if each := &transaction.taken[index]; each.isRemoved() && t.acceptTaken(each) {
			durable = true
		}
	}
	t.journal.append(commit.Append(t.journal.begin()), durable)
	t.journal.incur(transaction.work())
	t.jobs.meter.spend(len(transaction.taken))
	for index := range transaction.taken {
		switch each := &transaction.taken[index]; {
		case each.isRemoved():
			each.consumer.source.host.noteSuccessor(each.position)
		case each.consumer.source.deleted:
			each.forget()
		default:
			t.settleUnaccepted(each)
		}
	}
	t.notifier.answerWhenApplied(transaction.confirmation)
}

func (t *transactions) commitInSlices(transaction *Transaction, entered []*backlog) {
	commit := t.describeCommit(transaction, entered)
	transaction.claims.lend()
	// Which of the consumed messages are durable is known only once each has been looked at.
	durable := transaction.durable || len(commit.Removals) > 0
	t.beginEnding(transaction)
	t.journal.append(commit.Append(t.journal.begin()), durable)
}

// describeCommit returns a transaction's record, which is valid until the next call.
func (t *transactions) describeCommit(transaction *Transaction, entered []*backlog) *record.Commit {
	commit := &t.record
	*commit = record.Commit{
		Transaction: transaction.id, FirstPosition: t.ids.reserve(transaction.sends), Time: t.clock.now, Sends: transaction.sends,
		Repeats: commit.Repeats[:0], Marked: commit.Marked[:0], Removals: commit.Removals[:0],
	}
	if receipt := transaction.receipt; receipt != nil {
		receipt.Position = commit.FirstPosition + receipt.index
		transaction.confirmation.receipt = receipt
	}
	for _, index := range transaction.claims.findRepeats() {
		commit.Repeats.Add(index)
	}
	for _, each := range entered {
		if each.deleted && each.owner != nil {
			t.counters.droppedReplies += uint64(transaction.staged[each].messages)
		}
		if each.expectsDelivery() {
			commit.Marked.Add(each.ID)
		}
	}
	addRemovals(commit, transaction.taken)
	t.jobs.meter.spend(len(entered))
	return commit
}

// addRemovals lists the accepted messages. Neighbours from one backlog share a removal.
func addRemovals(commit *record.Commit, taken []takenMessage) {
	var current *record.Removal
	for index := range taken {
		each := &taken[index]
		if !each.isRemoved() {
			continue
		}
		if source := each.consumer.source; current == nil || current.Queue != source.ID {
			current = commit.AddRemoval()
			current.Queue = source.ID
			current.Reason = queue.Acknowledged
		}
		current.Positions.Add(each.position)
	}
}

// acceptTaken takes an accepted message from its consumer, and reports whether it is durable.
func (t *transactions) acceptTaken(taken *takenMessage) (durable bool) {
	source := taken.consumer.source
	source.wake()
	return source.queue.Commit(taken.consumer.at, taken.position, t.clock.now)
}

// settleUnaccepted follows the commit's record.
func (t *transactions) settleUnaccepted(taken *takenMessage) {
	source := taken.consumer.source
	source.queue.Unenlist(taken.consumer.at, taken.position, false)
	taken.consumer.settleInQueue(taken.position, &Settlement{Outcome: taken.outcome, Bar: taken.bar, Remarks: taken.remarks}, t.clock.now)
	source.wake()
}

// abandon ends a transaction that is not committed, and returns what it had taken.
func (t *transactions) abandon(transaction *Transaction) (taken []takenMessage) {
	t.discard(transaction)
	taken, transaction.taken = transaction.taken, nil
	return taken
}

// discard ends a transaction, and drops its sends.
func (t *transactions) discard(transaction *Transaction) {
	transaction.committing = false
	t.end(transaction)
	t.blocked.dismiss(&transaction.blocked, transaction.client)
	transaction.claims.finish(t.memory)
	if transaction.sends > 0 {
		discard := record.Discard{Transaction: transaction.id}
		t.journal.append(discard.Append(t.journal.begin()), transaction.durable)
	}
}

func (t *transactions) end(transaction *Transaction) {
	transaction.ended = true
	transaction.client.transactions.Delete(transaction.id)
	t.undecided.Delete(transaction.id)
	t.memory.remarks -= transaction.remarkMemory
	transaction.unattribute()
	for each, staged := range transaction.staged {
		each.staging = each.staging.minus(staged)
	}
}
