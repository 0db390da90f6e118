package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// Transaction is a client's open local transaction. Its sends are logged as
// they come, and its commit is one record that gives them their places and
// removes what it consumed.
type Transaction struct {
	id      uint64
	client  *Client
	session uint64
	// failure is why it can only be rolled back.
	failure *broker.Error
	ended   bool

	sends   uint64
	durable bool
	staged  map[*destination]amount
	freed   map[*destination]amount // in those that have a limit
	keys    []stagedKey
	taken   []takenMessage
	// remarkMemory is its part of the engine's.
	remarkMemory int64

	// A commit waits for the sends that full destinations block.
	blocked    int
	committing bool
	link       any
	token      uint64
}

type stagedKey struct {
	owner *destination
	key   duplicateKey
	index uint64
}

type takenMessage struct {
	consumer *Consumer
	position uint64
	outcome  queue.Outcome
	bar      bool
	kept     bool
	remarks  *queue.Remarks
}

// ID is never used again, by this run or a later one.
func (t *Transaction) ID() uint64 { return t.id }

// Fail makes the transaction's commit fail, for the first cause given that is not nil.
func (t *Transaction) Fail(cause *broker.Error) {
	if t.failure == nil {
		t.failure = cause
	}
}

func (t *Transaction) checkSend(limit int) *broker.Error {
	switch {
	case t.failure != nil:
		return broker.Refuse(t.failure.Code, "the transaction has failed: %s", t.failure)
	case t.ended:
		return broker.Refuse(broker.NotAllowed, "the transaction has ended")
	case t.sends >= uint64(limit):
		return broker.Refuse(broker.LimitExceeded, "the transaction has its limit of %d messages (limits.max_transaction_messages)", limit)
	}
	return nil
}

// Begin opens a transaction for one of a client's sessions.
func (e *Engine) Begin(client *Client, session uint64) *Transaction {
	transaction := &Transaction{id: e.newID(), client: client, session: session}
	client.transactions.Put(transaction.id, transaction)
	return transaction
}

func (e *Engine) noteStaged(transaction *Transaction, to *destination, p *publication) {
	if p.keyOwner != 0 {
		transaction.keys = append(transaction.keys, stagedKey{to, p.key, transaction.sends})
	}
	for _, each := range e.targets {
		each.staging.add(1, p.message.Size)
		transaction.staged = tally(transaction.staged, each, p.message.Size)
	}
	to.counters.Published++
	transaction.sends++
	transaction.durable = transaction.durable || p.message.Durable
}

func tally(amounts map[*destination]amount, of *destination, size int64) map[*destination]amount {
	if amounts == nil {
		amounts = map[*destination]amount{}
	}
	sum := amounts[of]
	sum.add(1, size)
	amounts[of] = sum
	return amounts
}

func (e *Engine) enlist(consumer *Consumer, position uint64, settlement Settlement) {
	transaction := settlement.Transaction
	if transaction.ended || !consumer.source.queue.Enlist(consumer.at, position, transaction.id, settlement.Outcome == queue.Accept, e.now) {
		transaction.Fail(broker.Refuse(broker.OutOfOrder, "it settled a message of %s that had been taken back, or out of its group's order", consumer.source))
		return
	}
	if source := consumer.source; source.policy.Limited() && settlement.Outcome == queue.Accept && source.queue.Lookup(position, &e.lookup) {
		transaction.freed = tally(transaction.freed, source, e.lookup.Size)
	}
	transaction.taken = append(transaction.taken, takenMessage{consumer, position, settlement.Outcome, settlement.Bar, settlement.Kept, settlement.Remarks})
	transaction.remarkMemory += settlement.Remarks.Memory()
	e.remarkMemory += settlement.Remarks.Memory()
}

// Commit ends a transaction. It answers with Confirmed once all of it is
// stored, or rolls it back and answers with Refused and the code RolledBack.
//
// The record is: transaction, first position, time, sends; the indexes of the
// sends that are repeats; the destinations whose new messages are marked; and
// for each destination consumed from, what a removal record has.
func (e *Engine) Commit(transaction *Transaction, link any, token uint64) {
	transaction.link, transaction.token = link, token
	if transaction.committing = transaction.blocked > 0 && transaction.failure == nil; transaction.committing {
		return
	}
	targets := transaction.targets()
	for _, each := range targets {
		if each.deleted && each.kind != broker.Subscription && each.owner == nil {
			transaction.Fail(broker.Refuse(broker.Deleted, "the %s was deleted", each))
		}
	}
	if transaction.failure != nil {
		e.rollBack(transaction)
		e.emitRefusal(transaction.client, link, token, broker.Refuse(broker.RolledBack, "the transaction was rolled back: %s", transaction.failure))
		return
	}
	e.end(transaction)
	if transaction.sends > 0 || len(transaction.taken) > 0 {
		e.appendCommit(transaction, targets)
	}
	e.wait(waiter{client: transaction.client, kind: Confirmed, link: link, token: token, count: 1})
}

// targets returns the queues that the transaction sends to, oldest first.
func (t *Transaction) targets() []*destination {
	targets := make([]*destination, 0, len(t.staged))
	for each := range t.staged {
		targets = append(targets, each)
	}
	slices.SortFunc(targets, byID)
	return targets
}

func (e *Engine) appendCommit(transaction *Transaction, targets []*destination) {
	var repeats, marked []uint64
	for _, each := range transaction.keys {
		if each.owner.keys.has(each.key) {
			each.owner.counters.Duplicates++
			repeats = append(repeats, each.index)
		}
		each.owner.keys.claim(each.key)
	}
	for _, each := range targets {
		if each.deleted && each.owner != nil {
			e.counters.droppedReplies += uint64(transaction.staged[each].messages)
		}
		if each.expectsDelivery() {
			marked = append(marked, each.id)
		}
	}
	record := e.begin(recordCommit).number(transaction.id).number(e.nextID + 1).signed(e.now).number(transaction.sends)
	record = record.positions(repeats).positions(marked)
	e.nextID += transaction.sends

	durable, taken := transaction.durable, transaction.taken
	var accepted []uint64
	for index, each := range taken {
		source := each.consumer.source
		if each.outcome == queue.Accept && !source.deleted {
			durable = source.queue.Commit(each.consumer.at, each.position, e.now) || durable
			accepted = append(accepted, each.position)
		}
		if len(accepted) > 0 && (index+1 == len(taken) || taken[index+1].consumer.source != source) {
			record = record.number(source.id).number(uint64(queue.Acknowledged)).positions(accepted)
			accepted = accepted[:0]
			source.Wake()
		}
	}
	e.append(record, durable)
	for _, each := range taken {
		if source := each.consumer.source; each.outcome != queue.Accept && !source.deleted {
			source.queue.Unenlist(each.consumer.at, each.position, false)
			e.settleWithRemarks(each.consumer, each.position, Settlement{Outcome: each.outcome, Bar: each.bar, Remarks: each.remarks})
			source.Wake()
		} else if !source.deleted {
			source.markSuccessor(each.position)
		}
	}
}

// Rollback ends a transaction, and answers with Confirmed once what it consumed
// is back in place. With a nil link it answers nothing.
func (e *Engine) Rollback(transaction *Transaction, link any, token uint64) {
	e.rollBack(transaction)
	if link != nil {
		e.wait(waiter{client: transaction.client, kind: Confirmed, link: link, token: token, count: 1})
	}
}

func (e *Engine) rollBack(transaction *Transaction) {
	if transaction.ended {
		return
	}
	e.discard(transaction)
	for _, each := range transaction.taken {
		if source := each.consumer.source; !source.deleted {
			source.queue.Unenlist(each.consumer.at, each.position, true)
			if source.Wake(); !each.kept || each.consumer.closed {
				e.Settle(each.consumer, each.position, Settlement{Outcome: queue.Fail})
			}
		}
	}
	transaction.taken = nil
	for _, consumer := range transaction.client.consumers.All() {
		if consumer.session == transaction.session {
			consumer.at.Excuse()
		}
	}
}

// abandon ends the transaction of a client that is leaving, and returns the
// consumers that now have its messages back.
func (e *Engine) abandon(transaction *Transaction, how Departure) []*Consumer {
	e.discard(transaction)
	return transaction.giveBack(nil, how == Orderly)
}

// giveBack returns messages to their consumers: those of one, or with nil all.
func (t *Transaction) giveBack(to *Consumer, rolledBack bool) (consumers []*Consumer) {
	t.taken = slices.DeleteFunc(t.taken, func(each takenMessage) bool {
		if to != nil && each.consumer != to {
			return false
		}
		if !each.consumer.source.deleted {
			each.consumer.source.queue.Unenlist(each.consumer.at, each.position, rolledBack)
		}
		if !slices.Contains(consumers, each.consumer) {
			consumers = append(consumers, each.consumer)
		}
		return true
	})
	return consumers
}

// failTransactionsOf takes a consumer's messages out of the transactions that
// have them, and fails those and any other of its session.
func (e *Engine) failTransactionsOf(consumer *Consumer, cause *broker.Error) {
	for _, transaction := range consumer.client.transactions.All() {
		if len(transaction.giveBack(consumer, false)) > 0 || transaction.session == consumer.session {
			transaction.Fail(cause)
		}
	}
}

func (e *Engine) discard(transaction *Transaction) {
	transaction.committing = false
	e.dropBlocked(func(send *blockedSend) bool { return send.Transaction == transaction }, broker.Refuse(broker.RolledBack, "the transaction was rolled back"))
	if e.end(transaction); transaction.sends > 0 {
		e.append(e.begin(recordDiscard).number(transaction.id), transaction.durable)
	}
}

func (e *Engine) end(transaction *Transaction) {
	transaction.ended = true
	e.remarkMemory -= transaction.remarkMemory
	transaction.client.transactions.Delete(transaction.id)
	for each, staged := range transaction.staged {
		each.staging.messages -= staged.messages
		each.staging.bytes -= staged.bytes
	}
}
