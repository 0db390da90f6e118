package engine

import (
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
)

// undecidedSet has the prepared transactions, and the open ones that have a send for a log, by id.
type undecidedSet = ordered.Table[*Transaction]

// inclusion is the first part of filling a new subscription. A staged send names its queues, so one that is
// older than the subscription would pass it by, and is not yet retained either. Scans read those sends, and
// each appends a record.Inclusion. A transaction that commits before its turn is left to the merge.
type inclusion struct {
	rewind *Rewind
	// It has reached the send with this index, in the first transaction from this id on.
	transaction, index uint64
	// identity is that of the last send that it has dealt with. A fork has several sends, of which the subscription gets one.
	identity uint64
	buffer   record.Publication
}

// nextBatch lists one transaction's sends until the meter reaches end. The batch may be empty.
func (i *inclusion) nextBatch(end uint64) *replayBatch {
	r := i.rewind
	w, batch := r.rewinder, r.newBatch()
	id, transaction, found := w.undecided.Seek(i.transaction)
	if !found || id > r.backlog.ID {
		batch.last = true
		return batch
	}
	if id != i.transaction {
		i.transaction, i.index = id, 0
	}
	batch.transaction = transaction
	if !i.concerns(transaction) || !i.list(batch, end) {
		i.transaction, i.index = id+1, 0
	}
	return batch
}

func (i *inclusion) concerns(transaction *Transaction) bool {
	b := i.rewind.backlog
	b.host.meter.spend(1 + len(transaction.staged)/takenPerUnit)
	for each := range transaction.staged {
		if log := each.asLog(); log != nil && b.takesFrom(log) {
			return true
		}
	}
	return false
}

// list reports whether the transaction has more sends to look at.
func (i *inclusion) list(batch *replayBatch, end uint64) (more bool) {
	r, published := i.rewind, &i.buffer
	w := r.rewinder
	for index := range w.staged.from(i.transaction, i.index, published) {
		if published.Message.Position > r.backlog.ID {
			return false
		}
		i.index = index + 1
		w.meter.spend(mergeWork + len(published.Entries)/takenPerUnit)
		if missed, found := i.missedOf(published); found {
			item := r.itemFor(missed)
			item.index = index
			batch.add(item)
		}
		if batch.isFull() || w.meter.total >= end {
			return true
		}
	}
	return false
}

// missedOf describes a send that enters one of the subscription's logs, and not the subscription.
func (i *inclusion) missedOf(published *record.Publication) (missed merged, found bool) {
	b, sent := i.rewind.backlog, &published.Message
	missed.identity = sent.Position - sent.Displacement
	if missed.identity == i.identity {
		return missed, false
	}
	isIncluded := false
	for _, entry := range published.Entries {
		isIncluded = isIncluded || entry.Queue == b.ID
		if to := i.rewind.rewinder.catalog.backlogWithID(entry.Queue); to != nil && to.asLog() != nil && b.takesFrom(to.asLog()) {
			i.identity = missed.identity
			missed.retained = retained{log: to.asLog(), retainedAt: sent.Position, sender: sent.Sender, size: sent.Size, arrived: sent.Arrived, due: sent.Attempts.Due}
		}
	}
	return missed, missed.log != nil && !isIncluded
}

// include appends the record for a batch that has been read, and counts its sends as they were counted for their other queues.
func (i *inclusion) include(batch *replayBatch) {
	w, b, transaction := i.rewind.rewinder, i.rewind.backlog, batch.transaction
	if len(batch.items) == 0 {
		return
	}
	if _, undecided := w.undecided.Get(transaction.id); !undecided {
		return
	}
	logged := record.Inclusion{Transaction: transaction.id, Queue: b.ID}
	for index := range batch.items {
		if item := &batch.items[index]; item.matches {
			logged.Sends = append(logged.Sends, record.IncludedSend{Index: item.index, Key: item.described.LastValue.Key})
			b.coming.add(1, item.size)
			transaction.noteEntry(b, item.size)
		}
	}
	w.meter.spend(len(batch.items))
	if len(logged.Sends) == 0 {
		return
	}
	i.rewind.adds = true
	if transaction.prepared != nil {
		w.inDoubt.addPin(transaction.prepared, b)
	}
	// The record is durable whatever the subscription is, so that all members have the same staged sends.
	w.journal.append(logged.Append(w.journal.begin()), true)
	w.journal.incur(len(logged.Sends) + chunkWork)
}
