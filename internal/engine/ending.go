package engine

import "github.com/towline-mq/towline/internal/queue"

// ending is a commit that is too long for a turn, from when its record is appended until it is answered.
// It has two parts: as a job it settles what the transaction has taken, and a commitJob applies the
// record. The client is occupied meanwhile, so its next commands find both done.
type ending struct {
	*transactions
	transaction *Transaction
	// So many of the taken messages have been looked at for accepting, and for their other outcomes.
	accepted, settled int
	parts             int
}

func (t *transactions) beginEnding(transaction *Transaction) {
	begun := &ending{transactions: t, transaction: transaction, parts: 2}
	t.occupier.occupy(transaction.client)
	t.committer.endings[transaction.id] = begun
	t.jobs.add(begun)
}

func (e *ending) advance(limit int) (more bool) {
	end := e.jobs.meter.total + uint64(limit)
	if e.accept(end) || e.settleOthers(end) {
		return true
	}
	e.finishPart()
	return false
}

// accept takes the accepted messages from their consumers, which must come before their removal. It
// goes on until the meter reaches end, and reports whether more remain.
func (e *ending) accept(end uint64) (more bool) {
	return e.eachTaken(&e.accepted, end, func(each *takenMessage) {
		if each.isRemoved() {
			e.acceptTaken(each)
			each.consumer.source.host.noteSuccessor(each.position)
		}
	})
}

func (e *ending) settleOthers(end uint64) (more bool) {
	return e.eachTaken(&e.settled, end, func(each *takenMessage) {
		if each.consumer.source.deleted {
			each.forget()
		} else if each.outcome != queue.Accept {
			e.settleUnaccepted(each)
		}
	})
}

func (e *ending) eachTaken(done *int, end uint64, visit func(*takenMessage)) (more bool) {
	taken, work := e.transaction.taken, e.jobs.meter
	for *done < len(taken) {
		work.spend(1)
		visit(&taken[*done])
		*done++
		if work.total >= end {
			break
		}
	}
	return *done < len(taken)
}

func (e *ending) finishPart() {
	e.parts--
	if e.parts == 0 {
		e.transaction.claims.finish(e.memory)
		e.notifier.answerWhenApplied(e.transaction.confirmation)
		e.occupier.vacate(e.transaction.client)
	}
}
