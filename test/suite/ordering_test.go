package suite

import (
	"errors"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOrderingGroupHasOneMessageOutAtATime(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		s.send(s.Message("a1", Ordering("A"), Priority(0)), s.Message("a2", Ordering("A"), Priority(9), NonPersistent), s.Message("a3", Ordering("A")))
		first := s.consumer(NoCredit)
		first.Grant(1)
		head := first.Expect("a1")
		second := s.consumer()
		s.send(s.Message("b1", Ordering("B")))
		second.Consume("b1")
		second.ExpectNothing()

		head.Release()
		second.Expect("a1").WithCount(0).Accept()
		second.Expect("a2")
		second.ExpectNothing()
		first.Grant(2)
		second.Peer.Crash()
		first.Consume("a2", "a3")
	})
}

func TestRollbacksRetryTheHeadWhileOtherGroupsFinish(t *testing.T) {
	const delay = 700 * time.Millisecond
	everywhere(t, policy("retry_delay = '700ms'"), func(t *testing.T, s scene) {
		s.send(s.Messages(Labels("a", 3), Ordering("A"))...)
		worker := s.Worker()
		inbox := worker.InboxWithPrefetch(s.source, 0)
		Equal(t, "earlier deliveries", inbox.Take("a1"), 0)
		failed := time.Now()
		worker.Rollback()
		Equal(t, "earlier deliveries", inbox.Take("a1"), 1)
		NotBefore(t, failed, delay)
		failed = time.Now()
		worker.Rollback()
		worker.Close()
		s.Connect().Sync()

		s.Restart()
		worker = s.Worker()
		inbox = worker.Inbox(s.source)
		Equal(t, "earlier deliveries", inbox.Take("a1"), 2)
		NotBefore(t, failed, delay)
		for _, label := range []string{"a2", "a3"} {
			worker.Commit()
			Equal(t, "earlier deliveries", inbox.Take(label), 0)
		}
	})
}

func TestGroupInItsRetryDelayHoldsUpNoOther(t *testing.T) {
	everywhere(t, policy("retry_delay = '1h'"), func(t *testing.T, s scene) {
		s.send(s.Message("a1", Ordering("A")), s.Message("a2", Ordering("A")), s.Message("b1", Ordering("B")), s.Message("b2", Ordering("B")))
		worker := s.Worker()
		inbox := worker.Inbox(s.source)
		inbox.Take("a1")
		worker.Rollback()
		for _, label := range []string{"b1", "b2"} {
			inbox.Take(label)
			worker.Commit()
		}
		worker.Close()

		s.Restart()
		s.consumer().ExpectNothing()
		queue := s.Queue(s.queue)
		Equal(t, "delayed and blocked messages", []int{queue.Delayed, queue.Blocked}, []int{1, 1})
	})
}

// poison sends a1 to a4, and fails a2 twice.
func poison(s scene) *Receiver {
	s.send(s.Messages(Labels("a", 4), Ordering("A"))...)
	consumer := s.consumer()
	consumer.Consume("a1")
	consumer.Expect("a2").Fail()
	consumer.Expect("a2").Fail()
	return consumer
}

func TestPoisonIsDeadLetteredAndItsGroupGoesOn(t *testing.T) {
	everywhere(t, policy("max_deliveries = 2"), func(t *testing.T, s scene) {
		poison(s).Consume("a3", "a4")
		s.deadLetter(t, "a2", "max-deliveries")
	})
}

func TestPoisonHoldsOnlyItsGroupUntilAnOperatorRetries(t *testing.T) {
	everywhere(t, policy("max_deliveries = 2", "on_poison = 'hold'"), func(t *testing.T, s scene) {
		consumer := poison(s)
		s.send(s.Message("b1", Ordering("B")))
		consumer.Consume("b1")
		consumer.Peer.Sync()

		s.Restart()
		consumer = s.consumer()
		s.send(s.Message("b2", Ordering("B")))
		consumer.Consume("b2")
		consumer.ExpectNothing()
		Equal(t, "held messages", s.Queue(s.queue).Held, 1)
		s.Resume(s.queue, "A", "retry")
		consumer.Consume("a2", "a3", "a4")
	})
}

func TestOperatorSkipsAHeldHead(t *testing.T) {
	everywhere(t, policy("max_deliveries = 2", "on_poison = 'hold'"), func(t *testing.T, s scene) {
		consumer := poison(s)
		s.Await(s.queue, func(queue Destination) bool { return queue.Held == 1 })
		s.Resume(s.queue, "A", "skip")
		consumer.Consume("a3", "a4")
		s.deadLetter(t, "a2", "skipped")
	})
}

func TestExpiredHeadLetsItsGroupGoOn(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		consumer, began := s.consumer(), time.Now()
		s.send(s.Message("a1", Ordering("A"), Delay(time.Hour), TimeToLive(300*time.Millisecond)), s.Message("a2", Ordering("A")))
		consumer.Consume("a2")
		NotBefore(t, began, 300*time.Millisecond)
	})
}

func blueThenRed(size Size, delay time.Duration) []*amqp.Message {
	return []*amqp.Message{
		size.Message("a1", Ordering("A"), Property("colour", "blue"), Delay(delay)),
		size.Message("a2", Ordering("A"), Property("colour", "red"), Priority(9)),
	}
}

func TestOnAQueueNeitherSelectorNorPriorityPassesTheHead(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		red, began := s.consumer(Selector("colour = 'red'")), time.Now()
		s.send(blueThenRed(s.Size, 300*time.Millisecond)...)
		red.ExpectNothing()
		s.Await("work", func(queue Destination) bool { return queue.Delayed == 0 })
		red.ExpectNothing()
		head := s.consumer(Selector("colour = 'blue'")).Expect("a1")
		NotBefore(t, began, 300*time.Millisecond)
		red.ExpectNothing()
		head.Accept()
		red.Consume("a2")
	})
}

func TestEachSubscriptionOrdersOnlyWhatItSelects(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		peer := s.Connect()
		red, all := peer.Receiver("topic://work::red", Selector("colour = 'red'")), peer.Receiver("topic://work::all")
		peer.Sender("topic://work").Send(blueThenRed(s.Size, time.Hour)...)
		red.Consume("a2")
		all.ExpectNothing()
	})
}

func TestPresettledConsumerIsDetachedAtAnOrderedMessage(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		consumer, producer := s.consumer(Presettled), s.producer()
		producer.Send(s.Message("plain"))
		consumer.Expect("plain")
		producer.Send(s.Message("a1", Ordering("A")))
		Refused(t, consumer.ExpectEnd(), amqp.ErrCondNotAllowed, "ordering group", "pre-settled")
		s.consumer().Expect("a1").WithCount(0)
	})
}

func TestBrowserSeesAWholeOrderingGroup(t *testing.T) {
	s := start(t, "")
	s.send(s.Messages(Labels("a", 3), Ordering("A"))...)
	s.consumer(Browser).Hold("a1", "a2", "a3")
}

func TestDestinationOrdersMessagesThatNameNoGroup(t *testing.T) {
	everywhere(t, policy("ordering_group = 'all'"), func(_ *testing.T, s scene) {
		s.send(s.Message("m1"), s.Message("m2", Priority(9)), s.Message("named", Ordering("all")), s.Message("own", Ordering("B")))
		consumer := s.consumer()
		held := consumer.Hold("m1", "own")
		consumer.ExpectNothing()
		accept(held)
		consumer.Consume("m2", "named")
	})
}

func TestMessageInBothKindsOfGroupObeysBoth(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		owner := s.consumer()
		s.send(s.Messages(Labels("m", 3), Group("G"), Ordering("A"))...)
		head := owner.Expect("m1")
		other := s.consumer()
		owner.ExpectNothing()
		head.Accept()
		owner.Consume("m2", "m3")
		other.ExpectNothing()
	})
}

func TestRefusedSendLeavesNoHoleInItsGroup(t *testing.T) {
	everywhere(t, policy("max_messages = 2", "on_full = 'reject'"), func(t *testing.T, s scene) {
		peer := s.Connect()
		producer, messages := peer.Sender(s.target), s.Messages(Labels("a", 4), Ordering("A"))
		results := producer.TryAll(messages[:3]...)
		Check(t, errors.Join(results[:2]...))
		Refused(t, results[2], exceeded, "max_messages")
		consumer := s.consumer()
		consumer.Consume("a1", "a2")
		consumer.Peer.Sync()

		// There is room now, but this one might have been sent in ignorance.
		Refused(t, producer.TrySend(messages[3]), amqp.ErrCondPreconditionFailed, `"A"`, "max_messages")
		lookalike := s.Message("a3", Ordering("A"))
		lookalike.Data[0][0]++
		Refused(t, producer.TrySend(lookalike), amqp.ErrCondPreconditionFailed)
		producer.Send(s.Message("b1", Ordering("B")))
		consumer.Consume("b1")
		consumer.Peer.Sync()
		producer.Send(messages[2:]...)
		consumer.Consume("a3", "a4")
	})
}

func TestPipelinedSendsDoNotPassARefusedOne(t *testing.T) {
	everywhere(t, policy("max_bytes = '10MiB'"), func(t *testing.T, s scene) {
		producer := s.producer()
		results := producer.TryAll(s.Message("a1", Ordering("A")), Size(11<<20).Message("a2", Ordering("A")), s.Message("a3", Ordering("A")))
		Check(t, results[0])
		Refused(t, results[1], amqp.ErrCondMessageSizeExceeded, "max_bytes")
		Refused(t, results[2], amqp.ErrCondPreconditionFailed)

		s.send(s.Message("reopened", Ordering("A")))
		s.consumer().Consume("a1", "reopened")
	})
}

func TestOrderingWindowLetsOneTransactionTakeSeveral(t *testing.T) {
	everywhere(t, policy("ordering_window = 3"), func(t *testing.T, s scene) {
		s.send(s.Messages(Labels("a", 4), Ordering("A"))...)
		worker := s.Worker()
		inbox := worker.Inbox(s.source)
		for count := range 2 {
			for _, label := range Labels("a", 3) {
				Equal(t, "earlier deliveries of "+label, inbox.Take(label), count)
			}
			other := s.consumer()
			other.ExpectNothing()
			Equal(t, "messages in flight", s.Queue(s.queue).InFlight, 3)
			other.Close()
			if count == 0 {
				worker.Rollback()
			}
		}
		worker.Commit()
		inbox.Take("a4")
	})
}

func TestOrderingWindowIsOneOutsideATransaction(t *testing.T) {
	queueAndSubscription(t, policy("ordering_window = 3"), func(_ *testing.T, s scene) {
		s.send(s.Messages(Labels("a", 2), Ordering("A"))...)
		consumer := s.consumer()
		head := consumer.Expect("a1")
		consumer.ExpectNothing()
		head.Accept()
		consumer.Consume("a2")
	})
}
