package openwire

import (
	"testing"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

// restore opens a consumer again on the socket that has replaced its own.
func restore(t *testing.T, peer *OpenWirePeer, earlier WireConsumer) WireConsumer {
	t.Helper()
	restored, err := peer.TryConsumer(earlier.Info)
	Check(t, err)
	return restored
}

func poison(consumer WireConsumer, cause string, messages ...*openwire.Message) *openwire.MessageAck {
	ack := consumer.Ack(openwire.AckPoison, messages...)
	ack.PoisonCause = openwire.Exception{Class: "java.lang.Throwable", Text: cause}
	return ack
}

// sameToClient reports whether the client's check for duplicates takes two messages for one.
func sameToClient(a, b *openwire.Message) bool {
	return a.ID.Producer == b.ID.Producer && a.ID.Sequence == b.ID.Sequence
}

const suppressed = "Suppressing duplicate delivery on connection, consumer ID:x"

func TestReconnectReplacesASocketThatSeemsAlive(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	replies := newTemporary(old, openwire.TypeTemporaryQueue)
	old.Producer(work).Send("m")
	consumer := old.Consumer(work, 1)
	consumer.Expect("m")

	next := old.Successor(broker.Address)
	next.Do(&openwire.DestinationInfo{Destination: replies})
	restore(t, next, consumer).Expect("m")
	broker.OpenWire().Producer(replies).Send("reply")
	next.Consumer(replies, 1).Expect("reply")
}

func TestSendThatComesAgainAfterAKillIsStoredOnce(t *testing.T) {
	broker := start(t, "")
	old := connectWithFailover(t, broker)
	producer := old.Producer(work)
	first := producer.Stamp(WireText("m1"))
	old.Do(first)
	broker.Restart()

	next := old.Successor(broker.Address)
	producer, err := next.TryProducer(producer.Info)
	Check(t, err)
	next.Do(first)
	producer.Send("m2")
	next.Consumer(work, 10).Expect("m1", "m2")
}

func TestMessageThatTheClientDiscardsUnseenComesAgainUnderANewID(t *testing.T) {
	for name, cause := range map[string]string{"as a duplicate": suppressed, "for its count": "Dispatch[1] to ID:x exceeds redelivery policy limit:0"} {
		t.Run(name, func(t *testing.T) {
			broker := start(t, "")
			old := connectWithFailover(t, broker)
			old.Producer(work).Send("m")
			consumer := old.Consumer(work, 1)
			before := consumer.Expect("m")[0]
			broker.Restart()

			next := old.Successor(broker.Address)
			consumer = restore(t, next, consumer)
			discarded := consumer.Expect("m")[0]
			Equal(t, "whether the client knows it at first", sameToClient(before, discarded), true)
			next.Post(poison(consumer, cause, discarded))
			again := consumer.Next()
			if cause != suppressed {
				// A client that has not had it on the earlier socket now takes it for a duplicate.
				Equal(t, "the count", again.RedeliveryCounter, 0)
				next.Post(poison(consumer, suppressed, again.Message))
				again = consumer.Next()
			}
			Equal(t, "whether the client knows it", sameToClient(discarded, again.Message), false)
			Equal(t, "JMSMessageID", again.Message.TextView, discarded.TextView)
			Equal(t, "whether it is marked", again.RedeliveryCounter > 0, cause == suppressed)
		})
	}
}

func TestRetriedDeadLetterIsNewToTheClient(t *testing.T) {
	broker := start(t, "")
	peer := connectWithFailover(t, broker)
	peer.Producer(work).Send("m")
	consumer := peer.Consumer(work, 1)
	failed := consumer.Expect("m")[0]
	peer.Do(poison(consumer, "Delivery[7] exceeds redelivery policy limit", failed))
	broker.AwaitDepth("DLQ", 1)
	_, err := broker.Run("message", "retry", "DLQ", "--all", "--yes")
	Check(t, err)
	again := consumer.Next()
	Equal(t, "whether the client knows it", sameToClient(failed, again.Message), false)
	Equal(t, "the count", again.RedeliveryCounter, 0)
}

func TestReplayedTransactionCommitsOnlyIfItCannotHaveLostAcks(t *testing.T) {
	for name, consumes := range map[string]bool{"a sender's": false, "a worker's": true} {
		t.Run(name, func(t *testing.T) {
			broker := start(t, "")
			next := connectWithFailover(t, broker).Successor(broker.Address)
			producer := next.Producer(WireQueue("results"))
			if consumes {
				next.Consumer(work, 1)
			}
			next.Do(step(begin(next), openwire.Rollback))
			id := begin(next)
			next.Post(sendIn(id, producer.Stamp(WireText("result"))))
			err := next.TryDo(step(id, openwire.CommitOnePhase))
			if consumes {
				throws(t, err, "javax.jms.TransactionRolledBackException", "connection was lost")
				id = begin(next)
				next.Post(sendIn(id, producer.Stamp(WireText("result"))))
				err = next.TryDo(step(id, openwire.CommitOnePhase))
			}
			Check(t, err)
			Equal(t, "the results", broker.Queue("results").Depth, 1)
		})
	}
}

func TestReplayedBranchIsRolledBackUnlessItWasPrepared(t *testing.T) {
	for name, prepared := range map[string]bool{"ended": false, "prepared": true} {
		t.Run(name, func(t *testing.T) {
			broker := start(t, "")
			old := connectWithFailover(t, broker)
			old.Producer(work).Send("m")
			producer, consumer := old.Producer(WireQueue("results")), old.Consumer(work, 1)
			id := openwire.TransactionID{Kind: openwire.TypeXATransactionID, Format: 1, Global: "global", Branch: "branch"}
			result := sendIn(id, producer.Stamp(WireText("result")))
			old.Do(step(id, openwire.Begin), result, ackIn(id, consumer.Ack(openwire.AckStandard, consumer.Expect("m")...)), step(id, openwire.End))
			if prepared {
				old.Do(step(id, openwire.Prepare))
			}
			broker.Restart()

			next := old.Successor(broker.Address)
			_, err := next.TryProducer(producer.Info)
			Check(t, err)
			next.Post(step(id, openwire.Begin), result, step(id, openwire.End))
			err = next.TryDo(step(id, openwire.Prepare))
			want := []int{1, 0}
			if prepared {
				Check(t, err)
				next.Do(step(id, openwire.CommitTwoPhase))
				want = []int{0, 1}
			} else {
				throws(t, err, "javax.transaction.xa.XAException", "xaErrorCode:100")
			}
			Equal(t, "the depths", []int{broker.Queue("work").Depth, broker.Queue("results").Depth}, want)
		})
	}
}
