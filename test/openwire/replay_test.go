package openwire

import (
	"errors"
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

// twoCopies returns a restored consumer, the messages that it had before the failover, and the same from after it.
func twoCopies(t *testing.T, broker *Broker) (next *OpenWirePeer, consumer WireConsumer, kept, again []*openwire.Message) {
	t.Helper()
	old := connectWithFailover(t, broker)
	old.Producer(work).Send("m1", "m2")
	consumer = old.Consumer(work, 10)
	kept = consumer.Expect("m1", "m2")
	next = old.Successor(broker.Address)
	consumer = restore(t, next, consumer)
	return next, consumer, kept, consumer.Expect("m1", "m2")
}

func commitAck(peer *OpenWirePeer, ack *openwire.MessageAck) error {
	id := begin(peer)
	peer.Post(ackIn(id, ack))
	return peer.TryDo(step(id, openwire.CommitOnePhase))
}

func TestSecondCopyInATransactionEndsTheSocketAndCommitsNothing(t *testing.T) {
	for name, batchOf := range map[string]func(kept, again []*openwire.Message) []*openwire.Message{
		"alone":            func(_, again []*openwire.Message) []*openwire.Message { return again[:1] },
		"before a new one": func(_, again []*openwire.Message) []*openwire.Message { return again },
		"beside its twin": func(kept, again []*openwire.Message) []*openwire.Message {
			return []*openwire.Message{kept[1], again[1]}
		},
	} {
		t.Run(name, func(t *testing.T) {
			broker := start(t, "")
			next, consumer, kept, again := twoCopies(t, broker)
			Check(t, commitAck(next, consumer.Ack(openwire.AckStandard, kept[0])))
			err := commitAck(next, consumer.Ack(openwire.AckStandard, batchOf(kept, again)...))
			Equal(t, "whether the socket ends with no error for the application", errors.Is(err, ErrHungUp), true)
			restore(t, next.Successor(broker.Address), consumer).Expect("m2")
		})
	}
}

func TestSecondCopyInABranchRollsItBack(t *testing.T) {
	next, consumer, kept, again := twoCopies(t, start(t, ""))
	Check(t, commitAck(next, consumer.Ack(openwire.AckStandard, kept[0])))
	branch := next.Branch("batch").Do(openwire.Begin)
	next.Post(ackIn(branch.ID, consumer.Ack(openwire.AckStandard, again...)))
	throwsXA(t, branch.Do(openwire.End).Try(openwire.Prepare), xaRolledBack)
}

func TestIndividualAckThatMayBeForAHiddenMessageCommitsOnlyAfterARollback(t *testing.T) {
	broker := start(t, "")
	next, consumer, _, again := twoCopies(t, broker)
	throws(t, commitAck(next, consumer.Ack(openwire.AckIndividual, again[0])), "javax.jms.TransactionRolledBackException", "without showing it")
	for _, each := range again {
		Check(t, commitAck(next, consumer.Ack(openwire.AckIndividual, each)))
	}
	broker.AwaitDepth(work.Name, 0)
}

func TestMessagesComeUnderNewIDsToAClientThatHadAnOpenTransaction(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	old.Producer(work).Send("m")
	consumer := old.Consumer(work, 1)
	before := consumer.Expect("m")[0]

	next := old.Successor(broker.Address)
	begin(next)
	again := restore(t, next, consumer).Expect("m")[0]
	Equal(t, "whether the client knows it", sameToClient(before, again), false)
	Equal(t, "JMSMessageID", again.TextView, before.TextView)
}

func TestTwinOfAMessageThatTheClientHasKeptComesUnderANewID(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	old.Producer(work).Send("m")
	consumer := old.Consumer(work, 0)
	pull := &openwire.MessagePull{Consumer: consumer.Info.Consumer}
	old.Post(pull)
	kept := consumer.Expect("m")[0]

	next := old.Successor(broker.Address)
	consumer = restore(t, next, consumer)
	next.Post(consumer.Ack(openwire.AckRedelivered, kept), pull)
	Equal(t, "whether the client knows it", sameToClient(kept, consumer.Expect("m")[0]), false)
}
