package stomp

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// expectWindow requires that a subscriber gets that many messages, and one more once it acknowledges the first.
func expectWindow(t *testing.T, broker *Broker, header string, count int) {
	t.Helper()
	texts := Labels("m", count+2)
	broker.Stomp().Post(sends(texts...)...)
	broker.AwaitDepth("work", len(texts))
	peer := subscriber(broker, "ack:client-individual", header)
	first := hold(t, peer, texts[:count]...)[0]
	awaitCounts(broker, count, 2)
	peer.Do(peer.Settlement("ACK", first))
	peer.ExpectText(texts[count])
	awaitCounts(broker, count, 1)
}

func TestPrefetchBoundsUnacknowledgedMessages(t *testing.T) {
	t.Parallel()
	for header, count := range map[string]int{
		"unrelated:header": 1000, "activemq.prefetchSize:3": 3, "activemq.prefetchSize:0": 1, "activemq.prefetchSize:1500": 1500,
		"consumer-window-size:0": 1, "consumer-window-size:1": 1,
	} {
		t.Run(header, func(t *testing.T) { expectWindow(t, start(t, ""), header, count) })
	}
}

func TestConsumerWindowCountsBytes(t *testing.T) {
	const count, length = 10, 10_000
	broker := start(t, "")
	peer := broker.Stomp()
	for range count {
		peer.Do(sendBytes(Body("m", length)))
	}
	// The third message fills the window, whatever headers count for.
	peer.Do(subscribe("ack:client", "consumer-window-size:25000"))
	peer.Expect("MESSAGE")
	peer.Expect("MESSAGE")
	third := peer.Expect("MESSAGE")
	awaitCounts(broker, 3, count-3)
	peer.Do(peer.Settlement("ACK", third))
	awaitCounts(broker, 3, count-6)
}

func TestConsumerWindowOfMinusOneIsNoLimit(t *testing.T) {
	broker, texts := start(t, ""), Labels("m", 2500)
	broker.Stomp().Post(sends(texts...)...)
	hold(t, subscriber(broker, "ack:client", "consumer-window-size:-1"), texts...)
}
