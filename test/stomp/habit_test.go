package stomp

import (
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestVersion10IgnoresSpacesAroundValues(t *testing.T) {
	broker := start(t, "")
	peer := DialStomp(t, broker.Address)
	peer.Write("CONNECT \n\n\x00SEND\ndestination: /queue/work \ncolour: red\ncontent-length: 1\nreceipt: sent\n\nm\x00")
	peer.Expect("CONNECTED", "version:1.0")
	peer.Expect("RECEIPT", "receipt-id:sent")
	subscriber(broker).ExpectText("m", "colour:red")
}

func TestConnectedAnswersARequestID(t *testing.T) {
	peer := DialStomp(t, start(t, "").Address)
	peer.Write("CONNECT\nrequest-id:7\n\n\x00")
	peer.Expect("CONNECTED", "response-id:7")
}

func TestVirtualTopicsQueueNamesTheTopic(t *testing.T) {
	peer := subscriber(start(t, ""), "destination:/queue/Consumer.A.VirtualTopic.T")
	peer.Do(send("m", "destination:/topic/VirtualTopic.T"))
	peer.ExpectText("m", "destination:/queue/Consumer.A.VirtualTopic.T", "original-destination:/topic/VirtualTopic.T")
}

func TestWhatWouldSilentlyMeanSomethingElseIsRefused(t *testing.T) {
	broker := start(t, "")
	long := strings.Repeat("x", 1025)
	for cause, frame := range map[string]Frame{
		"starts with a space":     send("m", "destination: /queue/work"),
		"unknown option":          subscribe("destination:/queue/work?consumer.prefetch=1"),
		"transformation":          send("{}", "transformation:jms-map-json"),
		"anycast":                 subscribe("destination:address::queue", "subscription-type:ANYCAST"),
		"header receipt has 1025": send("m", "receipt:"+long),
		"header id has 1025":      subscribe("id:" + long),
		"header transaction has":  transaction("BEGIN", long),
	} {
		peer := broker.Stomp()
		peer.Post(frame)
		peer.ExpectError(cause)
	}
	lowerCase := DialStomp(t, broker.Address)
	lowerCase.Write("connect\n\n\x00")
	lowerCase.ExpectError("unknown command")
}

func TestAnycastAddressWithItsOwnQueueIsThatQueue(t *testing.T) {
	broker := start(t, "")
	peer := subscriber(broker, "destination:work::work", "subscription-type:ANYCAST")
	peer.Do(send("m", "destination:work", "destination-type:ANYCAST"))
	peer.ExpectText("m", "destination:/queue/work")
}

func TestLateReplyIsDroppedAndTheResponderGoesOn(t *testing.T) {
	broker := start(t, "")
	requester, responder := broker.Stomp(), subscriber(broker, "ack:client")
	requester.Do(send("request", "reply-to:/temp-queue/r"), NewFrame("DISCONNECT"))
	request := responder.ExpectText("request")
	reply := send("reply", "destination:"+request.Header("reply-to"))
	responder.Post(reply)
	responder.Do(responder.Settlement("ACK", request))
	responder.Post(reply.With("receipt", "untrue"))
	responder.ExpectError("is gone")
}

func TestAckThatLostARaceIsHarmlessButNeverConfirmedFalsely(t *testing.T) {
	broker := start(t, "")
	peer := subscriber(broker, "ack:client")
	peer.Do(sends("a", "b", "c", "d")...)
	messages := hold(t, peer, "a", "b", "c", "d")
	peer.Do(peer.Settlement("ACK", messages[1]), peer.Settlement("ACK", messages[0]), NewFrame("UNSUBSCRIBE", "id:s"))
	peer.Post(peer.Settlement("ACK", messages[2]))
	peer.Do(send("e"))
	peer.Post(peer.Settlement("ACK", messages[3]).With("receipt", "untrue"))
	peer.ExpectError("subscription has ended")
	hold(t, subscriber(broker), "c", "d", "e")
}

func TestWebSocketNeedsNoSubprotocol(t *testing.T) {
	broker := start(t, "")
	echo(t, NewStompPeer(t, dialWebSocket(t, "ws://"+broker.HTTPAddress, nil, []string{}...)).Connect())
}
