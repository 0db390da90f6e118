package engine

import "github.com/towline-mq/towline/internal/queue"

// rollBackWork is what giving back one taken message costs, apart from its records.
const rollBackWork = 3

// rollBack ends a transaction, and calls answer once what it had taken is back in place.
//
// That may take many turns. The queues are suspended meanwhile and the client is occupied, so order and
// counts are those of a rollback done at once. It counts as a recall, so the client's leaving and the
// broker's stop come after it.
func (t *transactions) rollBack(transaction *Transaction, answer func()) {
	if transaction.ended {
		answer()
		return
	}
	client, sources := transaction.client, transaction.sources
	taken := t.abandon(transaction)
	t.excuseSession(client, transaction.session)
	if len(taken) == 0 {
		answer()
		return
	}
	t.occupier.occupy(client)
	for _, source := range sources {
		source.queue.Suspend()
	}
	finish := func(uint64) bool {
		for _, source := range sources {
			source.queue.Proceed()
		}
		t.jobs.meter.spend(len(sources))
		answer()
		t.occupier.vacate(client)
		return false
	}
	returning := &recall{consumers: t.consumers, client: client}
	returning.start(eachOf(t.jobs.meter, &taken, t.giveBack), finish)
}

// excuseSession lets a session's consumers release what they had only prefetched.
func (t *transactions) excuseSession(client *Client, session uint64) {
	t.jobs.meter.spend(client.consumers.Len() / takenPerUnit)
	for _, consumer := range client.consumers.All() {
		if consumer.session == session {
			consumer.at.Excuse()
		}
	}
}

// giveBack returns a taken message to its consumer if the client has kept it, and else to its queue.
func (t *transactions) giveBack(taken takenMessage, _ uint64) (more bool) {
	consumer := taken.consumer
	if consumer.source.deleted {
		taken.forget()
		return false
	}
	t.jobs.meter.spend(rollBackWork)
	consumer.source.queue.Unenlist(consumer.at, taken.position, true)
	if !taken.kept || consumer.closed {
		t.consumers.settle(consumer, taken.position, Settlement{Outcome: queue.Fail})
	}
	return false
}
