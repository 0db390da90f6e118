package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTransactionIsAllOrNothing(t *testing.T) {
	run(t, "[[queue]]\nname = 'invoices'\n", func(t *testing.T, s scene) {
		s.subscribe(topic("events::audit")).close()
		s.send(work, s.message("order"))
		process := func() consumer {
			worker := s.subscribe(work)
			worker.begin()
			worker.consume("order")
			worker.send(queue("invoices"), s.message("invoice"))
			worker.send(topic("events"), s.message("event"))
			return worker
		}
		depths := func() []int {
			return []int{s.Queue("work").Depth, s.Queue("invoices").Depth, s.Queue("events::audit").Depth}
		}
		untouched := []int{1, 0, 0}

		worker := process()
		Equal(t, "the depths before the commit", depths(), untouched)
		worker.rollback()
		worker.close()
		Equal(t, "the depths after a rollback", depths(), untouched)

		process().drop()
		s.AwaitConsumers("work", 0)
		Equal(t, "the depths after a lost connection", depths(), untouched)

		process()
		s.Restart()
		Equal(t, "the depths after a kill", depths(), untouched)

		process().commit()
		s.Restart()
		Equal(t, "the depths after a commit and a kill", depths(), []int{0, 1, 1})
		s.subscribe(queue("invoices")).consume("invoice")
		s.subscribe(topic("events::audit")).consume("event")
	}, transactions)
}

func TestTransactedSendsTakeTheirPlacesAtCommit(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		worker := s.connect()
		worker.begin()
		worker.send(work, s.message("abandoned"))
		worker.rollback()
		worker.begin()
		worker.send(work, s.message("staged1"))
		s.send(work, s.message("plain"))
		worker.send(work, s.message("staged2"))
		worker.commit()
		s.subscribe(work).consume("plain", "staged1", "staged2")
	}, transactions)
}

func TestRefusedSendFailsItsTransaction(t *testing.T) {
	run(t, Policy("work", "max_messages = 1", "on_full = 'reject'"), func(t *testing.T, s scene) {
		s.send(work, s.message("filling"))
		worker := s.connect()
		worker.begin()
		worker.send(queue("other"), s.message("innocent"))
		Fails(t, worker.trySendAndCommit(work, s.message("refused")), "max_messages")
		s.send(queue("other"), s.message("next"))
		s.subscribe(queue("other")).consume("next")
	}, transactions)
}

func TestTransactionHasALimit(t *testing.T) {
	run(t, "limits.max_transaction_messages = 2\n", func(t *testing.T, s scene) {
		worker := s.connect()
		worker.begin()
		Fails(t, worker.trySendAndCommit(work, s.messages(Labels("m", 3))...), "max_transaction_messages")
		Equal(t, "the depth", s.Queue("work").Depth, 0)
	}, transactions)
}

func TestRollbackCountsAsAFailure(t *testing.T) {
	run(t, Policy("work", "max_deliveries = 2"), func(_ *testing.T, s scene) {
		s.send(work, s.message("poison"))
		worker := s.subscribe(work)
		for _, redelivered := range []bool{false, true} {
			worker.begin()
			worker.expect("poison").marked(redelivered).acknowledge()
			worker.rollback()
		}
		s.expectDeadLetter("poison")
	}, transactions, failingRollbacks)
}
