package stomp

import (
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAutoModeAcknowledgesWhatIsWritten(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		peer := broker.Stomp(accept)
		peer.Do(sends("m1", "m2", "m3")...)
		peer.Do(subscribe("activemq.prefetchSize:1"))
		lacks(t, hold(t, peer, "m1", "m2", "m3")[0], "ack")
		broker.AwaitRemoved("work", "acknowledged", 3)
	})
}

// An ordering group promises that a message is finished before the next goes out, and ack:auto cannot say that.
func TestAutoModeIsRefusedAnOrderedMessage(t *testing.T) {
	broker := start(t, "")
	peer := subscriber(broker)
	broker.Stomp().Do(send("m", "JBM_ORDERING_GROUP_ID:g"))
	peer.ExpectError("ordering group", "ack:client")
	lacks(t, subscriber(broker, "ack:client").ExpectText("m"), "redelivered")
}

func TestAutoModeKeepsAMessageThatWasNotWrittenWhole(t *testing.T) {
	broker := start(t, "")
	sendFiller(t, broker.Stomp())
	proxy := broker.Proxy()
	deaf := DialStomp(t, proxy.Address).Connect()
	proxy.ToClient.StallAfter(1 << 20)
	deaf.Post(subscribe("ack:auto"))
	proxy.ToClient.AwaitStall()
	proxy.Cut()
	expectFiller(t, subscriber(broker))
}

func TestAckIsCumulativeOnlyInClientModeAndOnlyInItsSubscription(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		for mode, left := range map[string][]string{"client": {"m3"}, "client-individual": {"m1", "m3"}} {
			peer, queue, other := broker.Stomp(accept), "destination:"+mode, "destination:other."+mode
			peer.Do(send("earlier", other), subscribe("id:other", "ack:"+mode, other))
			peer.ExpectText("earlier")
			peer.Do(send("m1", queue), send("m2", queue), send("m3", queue), subscribe("ack:"+mode, queue))
			second := hold(t, peer, "m1", "m2", "m3")[1]
			Equal(t, "it has an ack header", second.Has("ack"), peer.Version == "1.2")
			peer.Do(peer.Settlement("ACK", second), NewFrame("DISCONNECT"))

			hold(t, subscriber(broker, queue), left...)
			subscriber(broker, other).ExpectText("earlier")
		}
	})
}

func TestCopiesOfOneMessageAreAcknowledgedApart(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		peer := broker.Stomp(accept)
		peer.Do(subscribe("id:a", "ack:client", "destination:news::a"), subscribe("id:b", "ack:client", "destination:news::b"))
		peer.Do(send("m", "destination:/topic/news"))
		for index, message := range hold(t, peer, "m", "m") {
			peer.Do(peer.Settlement("ACK", message))
			Equal(t, "the copies left", broker.Queue("news::a").Depth+broker.Queue("news::b").Depth, 1-index)
		}
	})
}

// A sender may give several messages one id, and 1.0 and 1.1 acknowledge by it.
func TestMessagesWithTheSameIDOrNoneCanAllBeAcknowledged(t *testing.T) {
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		twin := &amqp.Message{Value: "m", Properties: &amqp.MessageProperties{MessageID: "same:\nid"}}
		broker.Connect().Sender("work").Send(twin, twin, amqpText("m", nil), amqpText("m", nil))
		peer := broker.Stomp(accept)
		peer.Do(subscribe("ack:client-individual"))
		for _, message := range hold(t, peer, "m", "m", "m", "m") {
			peer.Do(peer.Settlement("ACK", message))
		}
		Equal(t, "the depth", broker.Queue("work").Depth, 0)
	})
}

func TestSecondAckOfAMessageIsAnError(t *testing.T) {
	peer := subscriber(start(t, ""), "ack:client-individual")
	peer.Do(send("m"))
	ack := peer.Settlement("ACK", peer.ExpectText("m"))
	peer.Do(ack)
	peer.Post(ack)
	peer.ExpectError(ack.Header("id"))
}

func TestNackIsCountedAndCumulativeOnlyInClientMode(t *testing.T) {
	t.Parallel()
	for mode, failed := range map[string][]string{"client": {"m1", "m2"}, "client-individual": {"m2"}} {
		for _, version := range []string{"1.1", "1.2"} {
			t.Run(mode+"-"+version, func(t *testing.T) {
				broker := start(t, Policy("work", "max_deliveries = 2"))
				peer := broker.Stomp("accept-version:" + version)
				peer.Do(send("m1"), send("m2"), subscribe("ack:"+mode))
				last := hold(t, peer, "m1", "m2")[1]
				lacks(t, last, "redelivered")
				peer.Do(peer.Settlement("NACK", last))
				for _, text := range failed {
					last = peer.ExpectText(text, "redelivered:true")
				}
				peer.Do(peer.Settlement("NACK", last))

				letters := subscriber(broker, "destination:DLQ")
				for _, text := range failed {
					letters.ExpectText(text, "destination:/queue/DLQ", "TOWLINE_DEAD_REASON:max-deliveries")
				}
				awaitCounts(broker, 2-len(failed), 0)
			})
		}
	}
}

func TestWhatIsLeftUnacknowledgedReturnsMarkedAndUnfailed(t *testing.T) {
	broker := start(t, Policy("work", "max_deliveries = 1", "max_releases = 1"))
	for _, leave := range []Frame{NewFrame("UNSUBSCRIBE", "id:s"), NewFrame("DISCONNECT")} {
		broker.Stomp().Do(send("m"))
		for visit := range 3 {
			peer := subscriber(broker, "ack:client")
			Equal(t, "it is marked", peer.ExpectText("m").Has("redelivered"), visit > 0)
			peer.Do(leave)
		}
		Equal(t, "messages left after "+leave.Command, broker.Purge("work"), 1)
	}
}

func TestAutoModeKeepsWhatWasNotWrittenWhenTheBrokerIsKilled(t *testing.T) {
	broker := start(t, "")
	sendFiller(t, broker.Stomp())
	proxy := broker.Proxy()
	deaf := DialStomp(t, proxy.Address).Connect()
	proxy.ToClient.StallAfter(1 << 20)
	deaf.Post(subscribe("ack:auto"))
	proxy.ToClient.AwaitStall()
	broker.Restart()
	Equal(t, "the depth", broker.Queue("work").Depth, 1)
}
