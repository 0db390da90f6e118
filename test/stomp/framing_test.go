package stomp

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

// amqpText returns a text message with properties, for a client that has no escapes to lose.
func amqpText(text string, properties map[string]any) *amqp.Message {
	return &amqp.Message{Value: text, ApplicationProperties: properties}
}

func TestEachVersionUnescapesItsOwnWay(t *testing.T) {
	broker := start(t, "")
	receiver := broker.Connect().Receiver("work")
	for _, each := range []struct{ version, line, name, value string }{
		{"1.0", `a\cb:c:\n\t\`, `a\cb`, `c:\n\t\`},
		{"1.1", `a\cb\n:\\n\c\n`, "a:b\n", "\\n:\n"},
		{"1.2", `a\r:\\r\c\n\r`, "a\r", "\\r:\n\r"},
		{"1.2", "crlf:value\r", "crlf", "value"},
		{"1.2", "time:12:30", "time", "12:30"},
		{"1.2", " padded : value ", " padded ", " value "},
		{"1.2", "twice:first\ntwice:second", "twice", "first"},
		{"1.2", "empty:", "empty", ""},
	} {
		broker.Stomp("accept-version:" + each.version).Write("SEND\ndestination:work\n" + each.line + "\n\nm\x00")
		delivery := receiver.Next()
		Equal(t, each.version+" with "+each.line, delivery.ApplicationProperties, map[string]any{each.name: each.value})
		delivery.Accept()
	}
}

func TestPropertyCannotInjectAHeaderOrAFrame(t *testing.T) {
	const name, value = "a:b\nforged", "x\r\ninjected:true\n\nbody\\n"
	eachVersion(t, "", func(t *testing.T, broker *Broker, accept string) {
		message := amqpText("m", map[string]any{name: value})
		message.Properties = &amqp.MessageProperties{Subject: new(value), CorrelationID: value, GroupID: new(value)}
		zero := amqpText("zero", map[string]any{"zero\x00": "x\x00RECEIPT\nreceipt-id:forged\n\n\x00"})
		broker.Connect().Sender("work").Send(message, zero, amqpText("end", nil))

		peer := broker.Stomp(accept)
		peer.Do(subscribe())
		wantName, wantValue := name, value
		switch peer.Version {
		case "1.0":
			wantName, wantValue = "a_b forged", `x  injected:true  body\n`
		case "1.1": // which has no escape for a carriage return, though some clients take one for a line end
			wantValue = strings.ReplaceAll(value, "\r", " ")
		}
		frame := peer.ExpectText("m", "type:"+wantValue, "correlation-id:"+wantValue, "JMSXGroupID:"+wantValue)
		Equal(t, "the property", frame.Header(wantName), wantValue)
		lacks(t, frame, "injected", "forged", "a")
		lacks(t, peer.ExpectText("zero"), "receipt-id")
		peer.ExpectText("end")
	})
}

func TestPropertyCannotStandInForAStandardHeader(t *testing.T) {
	broker, forged := start(t, ""), map[string]any{}
	for _, name := range []string{
		"destination", "message-id", "subscription", "ack", "expires", "priority", "timestamp", "persistent", "redelivered",
		"content-length", "amq-msg-type", "reply-to", "browser",
	} {
		forged[name] = "end"
	}
	broker.Connect().Sender("work").Send(amqpText("m", forged))
	frame := subscriber(broker).ExpectText("m")
	for _, header := range frame.Headers {
		if header[1] == "end" {
			t.Errorf("a property set the header %s", header[0])
		}
	}
}

func TestErrorCannotCarryAnInjectedHeader(t *testing.T) {
	peer := start(t, "").Stomp()
	peer.Post(NewFrame("COMMIT", "transaction:x\ninjected:true", "receipt:r\ninjected:true"))
	refusal := peer.ExpectError("transaction")
	Equal(t, "the receipt id", refusal.Header("receipt-id"), "r\ninjected:true")
	lacks(t, refusal, "injected")
}

// conversation has each kind of line end, body and escape, and heart-beats between its frames.
const conversation = "\nCONNECT\r\naccept-version:1.2\r\n\r\n\x00\r\n" +
	"SUBSCRIBE\nid:s\ndestination:/temp-queue/own\n\n\x00" +
	"SEND\r\ndestination:/temp-queue/own\r\nnote:a\\cb\\\\\r\n\r\ngröße 🙂\x00\n\n" +
	"SEND\ndestination:/temp-queue/own\ncontent-length:3\n\n\x00\n\x00\x00"

func expectConversation(peer *StompPeer) {
	peer.Expect("CONNECTED", "version:1.2")
	peer.ExpectText("größe 🙂", `note:a:b\`)
	peer.ExpectText("\x00\n\x00", "content-length:3")
	peer.Crash()
}

func TestFramesMayBeCutAtEveryByte(t *testing.T) {
	broker := start(t, "")
	clock := broker.Stomp()
	for cut := 1; cut < len(conversation); cut++ {
		peer := DialStomp(t, broker.Address)
		peer.Write(conversation[:cut])
		// A round trip on another connection gives the broker time to read the first part by itself.
		clock.Do(NewFrame("BEGIN", "transaction:t"), NewFrame("ABORT", "transaction:t"))
		peer.Write(conversation[cut:])
		expectConversation(peer)
	}
}

func TestFramesMayComeOneByteToAWebSocketMessage(t *testing.T) {
	peer := NewStompPeer(t, dialWebSocket(t, "ws://"+start(t, "").HTTPAddress, nil))
	for index := range len(conversation) {
		peer.Write(conversation[index : index+1])
	}
	expectConversation(peer)
}

func TestFrameThatIsCutOffLeavesNothing(t *testing.T) {
	broker := start(t, "")
	large := strings.Repeat("x", int(Large))
	for _, frame := range []Frame{send("small"), sendBytes([]byte("small")), send(large), sendBytes([]byte(large))} {
		peer, encoded := subscriber(broker, "destination:presence"), frame.Encode("1.2")
		Check(t, peer.TryWrite(encoded[:len(encoded)-1]))
		peer.Crash()
		broker.AwaitConsumers("presence", 0)
	}
	peer := subscriber(broker)
	peer.Do(send("whole"))
	peer.ExpectText("whole")
	broker.AwaitNoFiles("*.blob")
}
