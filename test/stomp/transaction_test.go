package stomp

import (
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func transaction(command, name string) Frame { return NewFrame(command, "transaction:"+name) }

func TestAfterAbortMessagesStayWithTheSubscriber(t *testing.T) {
	eachVersion(t, Policy("work", "max_deliveries = 1"), func(t *testing.T, broker *Broker, accept string) {
		peer := broker.Stomp(accept)
		peer.Do(send("m1"), send("m2"), subscribe("ack:client"))
		ack := peer.Settlement("ACK", hold(t, peer, "m1", "m2")[1])
		peer.Do(transaction("BEGIN", "t"), ack.With("transaction", "t"), send("abandoned", "transaction:t"), transaction("ABORT", "t"))
		peer.Do(send("m3"))
		peer.ExpectText("m3")
		awaitCounts(broker, 3, 0)

		peer.Do(transaction("BEGIN", "t"), ack.With("transaction", "t"), transaction("COMMIT", "t"))
		broker.Restart()
		subscriber(broker).ExpectText("m3")
	})
}

func TestNackInATransactionCountsOnlyAtCommit(t *testing.T) {
	broker := start(t, Policy("work", "max_deliveries = 1"))
	peer := subscriber(broker, "ack:client-individual")
	peer.Do(send("m"))
	nack := peer.Settlement("NACK", peer.ExpectText("m")).With("transaction", "t")
	peer.Do(transaction("BEGIN", "t"), nack, transaction("ABORT", "t"), transaction("BEGIN", "t"), nack)
	Equal(t, "the depth before the commit", broker.Queue("work").Depth, 1)
	peer.Do(transaction("COMMIT", "t"))
	subscriber(broker, "destination:DLQ").ExpectText("m")
}

func TestAcknowledgementsInATransactionFreePrefetch(t *testing.T) {
	broker, texts := start(t, ""), Labels("m", 3)
	peer := subscriber(broker, "ack:client-individual", "activemq.prefetchSize:1")
	peer.Do(sends(texts...)...)
	peer.Do(transaction("BEGIN", "t"))
	for _, text := range texts {
		peer.Do(peer.Settlement("ACK", peer.ExpectText(text)).With("transaction", "t"))
	}
	Equal(t, "the depth before the commit", broker.Queue("work").Depth, 3)
	peer.Do(transaction("COMMIT", "t"))
	Equal(t, "the depth after it", broker.Queue("work").Depth, 0)
}

func TestOneTransactionTakesAWindowOfAnOrderingGroup(t *testing.T) {
	broker := start(t, Policy("work", "ordering_group = 'all'", "ordering_window = 2"))
	peer := subscriber(broker, "ack:client-individual")
	peer.Do(send("m1"), send("m2"), transaction("BEGIN", "t"))
	for _, text := range []string{"m1", "m2"} {
		peer.Do(peer.Settlement("ACK", peer.ExpectText(text)).With("transaction", "t"))
	}
	peer.Do(transaction("COMMIT", "t"))
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestAcknowledgementCommitsAfterItsSubscriptionHasEnded(t *testing.T) {
	broker := start(t, "")
	peer := subscriber(broker, "ack:client")
	peer.Do(send("m"), transaction("BEGIN", "t"))
	peer.Do(peer.Settlement("ACK", peer.ExpectText("m")).With("transaction", "t"), NewFrame("UNSUBSCRIBE", "id:s"), transaction("COMMIT", "t"))
	Equal(t, "the depth", broker.Queue("work").Depth, 0)
}

func TestTransactionsInterleaveAndBelongToTheirConnection(t *testing.T) {
	broker := start(t, "")
	peer, other := broker.Stomp(), broker.Stomp()
	other.Do(transaction("BEGIN", "a"), send("another's", "transaction:a"))
	large := strings.Repeat("x", int(Large))
	peer.Post(transaction("BEGIN", "a"), transaction("BEGIN", "b"), transaction("BEGIN", "c"),
		send("a1", "transaction:a"), send("c1", "transaction:c"), send(large, "transaction:b"), transaction("COMMIT", "b"),
		send("a2", "transaction:a"), transaction("COMMIT", "a"))
	peer.Do(NewFrame("DISCONNECT"))
	other.Do(transaction("ABORT", "a"), send("end"))
	hold(t, subscriber(broker), large, "a1", "a2", "end")
}

func TestCommitBehindAFaultCommitsNothing(t *testing.T) {
	broker := start(t, Policy("full", "max_messages = 1", "on_full = 'reject'"))
	reader := subscriber(broker)
	reader.Do(send("filling", "destination:full"))
	for word, faulty := range map[string]string{"max_messages": "destination:full", "priority": "priority:high"} {
		peer := broker.Stomp()
		peer.Post(transaction("BEGIN", "t"), send("innocent", "transaction:t"), send("faulty", "transaction:t", faulty),
			transaction("COMMIT", "t").With("receipt", "committed"))
		peer.ExpectError(word)
	}
	reader.Do(send("end"))
	reader.ExpectText("end")
}
