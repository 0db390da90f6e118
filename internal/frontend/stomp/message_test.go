package stompfront

import (
	"slices"
	"testing"

	"github.com/towline-mq/towline/internal/message"
)

// deliveredLines stores a head, and returns the lines of its MESSAGE.
func deliveredLines(t *testing.T, head message.Head, d delivery) (lines []string) {
	t.Helper()
	wire, err := head.Append(nil)
	if err != nil {
		t.Fatal(err)
	}
	var view message.View
	if err := view.Reset(wire); err != nil {
		t.Fatal(err)
	}
	var stored message.Head
	view.ReadHead(&stored)
	for _, header := range appendMessageHeaders(nil, &stored, &d) {
		lines = append(lines, header.Name+":"+header.Value)
	}
	return lines
}

// requireExtraLines checks the lines that a MESSAGE has beyond those of an empty one.
func requireExtraLines(t *testing.T, head message.Head, d delivery, want ...string) {
	t.Helper()
	always := deliveredLines(t, message.Head{}, delivery{})
	got := slices.DeleteFunc(deliveredLines(t, head, d), func(line string) bool { return slices.Contains(always, line) })
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMessageWithAnEmptyHead(t *testing.T) {
	got := deliveredLines(t, message.Head{Priority: 4}, delivery{from: queueNamed("q"), messageID: "7"})
	if want := []string{"destination:/queue/q", "message-id:7", "expires:0", "priority:4", "timestamp:0"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestHeadersOfASendArriveInItsMessage(t *testing.T) {
	sent := []string{
		"expires:9000", "priority:7", "timestamp:50", "persistent:true", "correlation-id:c", "reply-to:/topic/r", "type:order",
		"JMSXGroupID:g", "JMSXGroupSeq:-1", "content-type:text/plain", "region:eu", "empty:",
	}
	head := sentHead(t, envelope{to: topicNamed("t"), replyTo: topicNamed("r"), id: "ID:1", now: 50}, sent...)
	got := deliveredLines(t, head, delivery{from: topicNamed("t"), subscription: "s", ack: "a", body: message.TextBody, zeroFree: true})
	if want := append([]string{"destination:/topic/t", "message-id:ID:1", "subscription:s", "ack:a"}, sent...); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestIDsAreSpelledAsQpidJMSShowsThem(t *testing.T) {
	head := message.Head{ID: uint64(7), CorrelationID: []byte{0xab}}
	requireExtraLines(t, head, delivery{}, "message-id:ID:AMQP_ULONG:7", "correlation-id:ID:AMQP_BINARY:AB")
	requireExtraLines(t, message.Head{ID: "ID:1"}, delivery{messageID: "ID:1"}, "message-id:ID:1")
	requireExtraLines(t, message.Head{ID: "a"}, delivery{messageID: "9"}, "message-id:9", "amqp-message-id:ID:AMQP_NO_PREFIX:a")
}

func TestRedeliveryAndTimeToLive(t *testing.T) {
	requireExtraLines(t, message.Head{DeliveryCount: 1, TTL: 30}, delivery{now: 100}, "expires:130", "redelivered:true")
	requireExtraLines(t, message.Head{TTL: 30, Expires: 120}, delivery{now: 100}, "expires:120")
}

func TestReplyToOfAMessage(t *testing.T) {
	own := delivery{aliases: aliases{"$temp.own": {queueNamed("x"), true}}}
	for want, head := range map[string]message.Head{
		"/queue/r":                   {ReplyTo: "r"},
		"/topic/r":                   {ReplyTo: "r", ReplyToKind: message.Topic},
		"/topic/prefixed":            {ReplyTo: "topic://prefixed"},
		"/remote-temp-queue/$temp.1": {ReplyTo: "$temp.1"},
		"/remote-temp-topic/$temp.1": {ReplyTo: "$temp.1", ReplyToKind: message.TemporaryTopic},
		"/temp-queue/x":              {ReplyTo: "$temp.own", ReplyToKind: message.TemporaryQueue},
		"queue://":                   {ReplyTo: "queue://"},
	} {
		requireExtraLines(t, head, own, "reply-to:"+want)
	}
	own.from = queueNamed("$temp.own")
	requireExtraLines(t, message.Head{}, own, "destination:/temp-queue/x")
}

func TestMessageSaysWhereItWasSentIfThatIsElsewhere(t *testing.T) {
	for _, each := range []struct {
		head message.Head
		want []string
	}{
		{message.Head{To: "q"}, nil},
		{message.Head{To: "queue://q", ToKind: message.Topic}, nil},
		{message.Head{To: "q?no=option"}, nil},
		{message.Head{To: "q", ToKind: message.Topic}, []string{"original-destination:/topic/q"}},
		{message.Head{To: "work", ToKind: message.Queue}, []string{"original-destination:/queue/work"}},
		{message.Head{To: "VirtualTopic.T"}, []string{"original-destination:/topic/VirtualTopic.T"}},
		{message.Head{To: "work", Properties: []message.Property{{Name: "original-destination", Value: "own"}}}, []string{"original-destination:own"}},
	} {
		requireExtraLines(t, each.head, delivery{from: queueNamed("q")}, append([]string{"destination:/queue/q"}, each.want...)...)
	}
}

func TestMessageHasItsSendersUserID(t *testing.T) {
	requireExtraLines(t, message.Head{UserID: "ann"}, delivery{}, "JMSXUserID:ann")
	requireExtraLines(t, message.Head{UserID: "\xff"}, delivery{})
}

func TestHeadersOfEachKindOfBody(t *testing.T) {
	typed := message.Head{ContentType: "a/b"}
	requireExtraLines(t, typed, delivery{body: message.NoBody}, "content-type:a/b")
	requireExtraLines(t, typed, delivery{body: message.BytesBody, zeroFree: true}, "content-type:a/b", "content-length:0")
	requireExtraLines(t, typed, delivery{body: message.TextBody, size: 5, zeroFree: true}, "content-type:a/b")
	requireExtraLines(t, typed, delivery{body: message.TextBody, size: 5}, "content-type:a/b", "content-length:5", "amq-msg-type:text")
	requireExtraLines(t, typed, delivery{body: message.JSONBody, size: -1}, "content-type:application/json")
}

func TestTypedPropertiesArriveAsText(t *testing.T) {
	head := message.Head{Properties: []message.Property{
		{Name: "n", Value: int32(-2)}, {Name: "rate", Value: 0.5}, {Name: "rush", Value: true}, {Name: "raw", Value: []byte{0xff}}, {Name: "null"},
	}}
	requireExtraLines(t, head, delivery{}, "n:-2", "rate:0.5", "rush:true", "raw:/w==")
}

func TestPropertyCannotPassForAStandardHeader(t *testing.T) {
	var head message.Head
	for _, name := range []string{
		"destination", "message-id", "amqp-message-id", "subscription", "ack", "browser", "expires", "priority", "timestamp", "persistent",
		"redelivered", "correlation-id", "reply-to", "type", "content-type", "content-length", "amq-msg-type",
		" ack", "\ncontent-length\r", "\uFEFFreply-to", "JMSXGroupID ", "JMSXGroupID", "JMSXGroupSeq",
	} {
		head.Properties = append(head.Properties, message.Property{Name: name, Value: "3"})
	}
	requireExtraLines(t, head, delivery{}, "JMSXGroupID:3", "JMSXGroupSeq:3")
	head.GroupID, head.GroupSequence = "g", 1
	requireExtraLines(t, head, delivery{}, "JMSXGroupID:g", "JMSXGroupSeq:1")
}
