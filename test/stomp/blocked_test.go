package stomp

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// manySends is more than a connection may have unanswered.
const manySends = 4200

func awaitBlocked(broker *Broker, count int) {
	broker.Await("work", func(queue Destination) bool { return queue.BlockedSends == count })
}

func awaitClientID(t *testing.T, broker *Broker, id string) {
	Eventually(t, func() error { return DialStomp(t, broker.Address).TryConnect("client-id:" + id) })
}

// The two sends that one purge lets in have consecutive numbers, each on its own connection.
func TestBlockedSendersEachGetTheirOwnReceipt(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 2"))
	first, second := broker.Stomp(), broker.Stomp()
	broker.Stomp().Do(send("fill"))
	second.Do(send("fill"))
	first.Post(send("a0", "receipt:a0"))
	awaitBlocked(broker, 1)
	second.Post(send("b1", "receipt:b1"))
	awaitBlocked(broker, 2)
	first.Post(send("a1", "receipt:a1"))
	awaitBlocked(broker, 3)
	broker.Purge("work")
	first.Expect("RECEIPT", "receipt-id:a0")
	second.Expect("RECEIPT", "receipt-id:b1")
	first.Post(NewFrame("COMMIT", "transaction:none"))
	Equal(t, "the frame that failed first", first.ExpectError("full").Header("receipt-id"), "a1")
}

func TestOneBlockedSendDoesNotStopSendsElsewhere(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1"))
	peer := broker.Stomp()
	peer.Post(sends("stored", "blocked")...)
	for range 2 * manySends {
		peer.Post(send("m", "destination:/queue/other"))
	}
	broker.AwaitDepth("other", 2*manySends)
}

func TestAbortOfABlockedSendKeepsTheConnection(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1"))
	peer := broker.Stomp()
	peer.Do(send("first"), transaction("BEGIN", "t"))
	peer.Post(send("second", "transaction:t"))
	awaitBlocked(broker, 1)
	peer.Do(transaction("ABORT", "t"))
	Equal(t, "the messages", broker.Purge("work"), 1)
}

func TestClientThatDiesBehindAFullQueueIsNoticed(t *testing.T) {
	broker := start(t, Policy("work", "max_messages = 1"))
	for id, frames := range map[string][]Frame{
		"disconnecting": append(sends("a", "b"), NewFrame("DISCONNECT")),
		"unread":        sends(Labels("m", manySends)...),
	} {
		peer := broker.Stomp("client-id:"+id, "heart-beat:500,0")
		peer.Post(frames...)
		peer.ExpectHeartBeat() // by which the broker looks for it
		peer.Crash()
		awaitClientID(t, broker, id)
	}
}

func TestConnectionThatBlocksItsOwnAcksIsTold(t *testing.T) {
	broker := start(t, "limits.idle_timeout = '1s'\n"+Policy("work", "max_messages = 1"))
	peer := subscriber(broker, "ack:client")
	peer.Do(send("first"))
	peer.ExpectText("first")
	peer.Post(sends(Labels("m", manySends)...)...)
	peer.ExpectError("full destination", "another connection")
	subscriber(broker).ExpectText("first", "redelivered:true")
}
