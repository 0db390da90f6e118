package openwire

import (
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestReplayGoesOnPastAClosedProducer(t *testing.T) {
	broker := start(t, "")
	results := WireQueue("results")
	old := connectWithFailover(t, broker)
	old.Producer(work).Send("m")
	old.Branch("first").Do(openwire.Begin).Send(results, "first").Do(openwire.End, openwire.Prepare)
	old.Branch("second").Do(openwire.Begin).Consume(old.Consumer(work, 1), "m").Send(results, "second").Do(openwire.End)
	broker.Kill()
	broker.Start()

	next := old.Successor(broker.Address)
	closed, open := next.Producer(results), next.Producer(results)
	first, second := next.Branch("first"), next.Branch("second")
	next.Post(
		first.Step(openwire.Begin), sendIn(first.ID, closed.Stamp(WireText("first"))), first.Step(openwire.End), first.Step(openwire.Prepare),
		&openwire.RemoveInfo{Object: closed.Info.Producer},
		second.Step(openwire.Begin), sendIn(second.ID, open.Stamp(WireText("second"))), second.Step(openwire.End),
	)
	throwsXA(t, second.Try(openwire.Prepare), xaRolledBack)
}

func TestReplayGoesOnPastARollback(t *testing.T) {
	broker := start(t, "")
	next := connectWithFailover(t, broker).Successor(broker.Address)
	producer := next.Producer(WireQueue("results"))
	next.Consumer(work, 1)
	next.Post(step(begin(next), openwire.Rollback))
	id := begin(next)
	next.Post(sendIn(id, producer.Stamp(WireText("result"))))
	throws(t, next.TryDo(step(id, openwire.CommitOnePhase)), "javax.jms.TransactionRolledBackException", "connection was lost")
}

func TestPullWhoseMessageTheClientHidesIsAnsweredAgain(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	old.Producer(work).Send("m1", "m2")
	consumer := old.Consumer(work, 0)
	old.Post(&openwire.MessagePull{Consumer: consumer.Info.Consumer})
	consumer.Expect("m1")

	next := old.Successor(broker.Address)
	consumer = restore(t, next, consumer)
	next.Post(&openwire.MessagePull{Consumer: consumer.Info.Consumer})
	next.Post(poison(consumer, suppressed, consumer.Expect("m1")...))
	consumer.Expect("m1")
}

func TestOnlyOneOfAClientsTwoCopiesCommits(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	old.Producer(work).Send("m")
	consumer := old.Consumer(work, 1)
	kept := consumer.Expect("m")[0]

	next := old.Successor(broker.Address)
	consumer = restore(t, next, consumer)
	again := consumer.Expect("m")[0]
	commit := func(processed *openwire.Message) error {
		id := begin(next)
		next.Post(ackIn(id, consumer.Ack(openwire.AckStandard, processed)))
		return next.TryDo(step(id, openwire.CommitOnePhase))
	}
	Check(t, commit(kept))
	throws(t, commit(again), "javax.jms.TransactionRolledBackException", "had returned")
}
