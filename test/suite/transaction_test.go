package suite

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestTransactionIsAllOrNothingAcrossAKill(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		s.subscribe("topic://events::audit")
		s.send(s.Message("order"))
		process := func() *Worker {
			worker := s.Worker()
			worker.Inbox("work").Take("order")
			worker.Send("invoices", s.Message("invoice"))
			worker.Send("topic://events", s.Message("event"))
			return worker
		}
		depths := func() []int {
			return []int{s.Queue("work").Depth, s.Queue("invoices").Depth, s.Queue("events::audit").Depth}
		}

		worker := process()
		Equal(t, "the depths before the commit", depths(), []int{1, 0, 0})
		worker.Rollback()
		worker.Close()
		Equal(t, "the depths after a rollback", depths(), []int{1, 0, 0})

		process()
		s.Restart()
		Equal(t, "the depths after a kill", depths(), []int{1, 0, 0})

		process().Commit()
		s.Restart()
		Equal(t, "the depths after a commit and a kill", depths(), []int{0, 1, 1})
		s.Connect().Receiver("invoices").Consume("invoice")
		s.Connect().Receiver("topic://events::audit").Consume("event")
	})
}

func TestTransactedSendsTakeTheirPlacesAtCommit(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		worker := s.Worker()
		worker.Send(s.target, s.Message("staged1", Ordering("A")))
		s.send(s.Message("plain", Ordering("A")))
		worker.Send(s.target, s.Message("staged2", Ordering("A")))
		worker.Commit()
		s.Restart()
		s.consumer().Consume("plain", "staged1", "staged2")
	})
}

func TestCommitAfterARefusedSendFails(t *testing.T) {
	everySize(t, policy("max_messages = 1", "on_full = 'reject'"), func(t *testing.T, s scene) {
		s.send(s.Message("filling"))
		worker := s.Worker()
		worker.Send("other", s.Message("innocent"))
		worker.Send("work", s.Message("refused"))
		Fails(t, worker.TryCommit(), "max_messages")

		worker.Send("other", s.Message("next"))
		worker.Commit()
		s.Connect().Receiver("other").Consume("next")
	})
}
