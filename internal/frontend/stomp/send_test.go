package stompfront

import (
	"reflect"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/stomp"
)

func sentHead(t *testing.T, added envelope, lines ...string) (head message.Head) {
	t.Helper()
	if _, refusal := translateSend(&head, frameOf(stomp.Send, lines...), added); refusal != nil {
		t.Fatal(refusal)
	}
	return head
}

func TestSendWithNoOptionsIsPersistentText(t *testing.T) {
	want := message.Head{Durable: true, Priority: 4, Class: message.TextMessage, ID: "ID:1", Created: 50, To: "q", ToKind: message.Queue}
	got := sentHead(t, envelope{to: queueNamed("q"), id: "ID:1", now: 50},
		"destination:q", "destination-type:ANYCAST", "receipt:1", "transaction:t", "amq-msg-type:text", "content-length:0", "expires:0",
		"message-id:m", "amqp-message-id:m", "subscription:s", "ack:a", "redelivered:true", "timestamp:0")
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestEveryHeaderOfASend(t *testing.T) {
	want := message.Head{
		Priority: 0, Class: message.TextMessage, ID: "ID:1", Created: 50, Expires: 9000, DeliveryTime: 70,
		To: "t", ToKind: message.Topic, ReplyTo: "$temp.1", ReplyToKind: message.TemporaryQueue,
		CorrelationID: uint64(7), Subject: "order", ContentType: "text/plain", GroupID: "g", GroupSequence: -1,
		Properties: []message.Property{
			{Name: "AMQ_SCHEDULED_DELAY", Value: int64(20)}, {Name: "JBM_ORDERING_GROUP_ID", Value: "o"}, {Name: "_AMQ_DUPL_ID", Value: "k"}, {Name: "amount", Value: "20"}, {Name: "empty", Value: ""},
		},
	}
	got := sentHead(t, envelope{to: topicNamed("t"), replyTo: queueNamed("$temp.1"), id: "ID:1", now: 50},
		"persistent:false", "priority:0", "expires:9000", "AMQ_SCHEDULED_DELAY:20", "AMQ_SCHEDULED_TIME:70", "reply-to:/temp-queue/x",
		"correlation-id:ID:AMQP_ULONG:7", "type:order", "content-type:text/plain", "JMSXGroupID:g", "JMSXGroupSeq:-1",
		"JBM_ORDERING_GROUP_ID:o", "_AMQ_DUPL_ID:k", "amount:20", "empty:")
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func TestHeadersHaveTheirJMSNamesToo(t *testing.T) {
	added := envelope{now: 50}
	want := sentHead(t, added, "persistent:false", "priority:7", "expires:9000", "timestamp:9", "correlation-id:c", "type:order")
	got := sentHead(t, added,
		"JMSDeliveryMode:NON_PERSISTENT", "JMSPriority:7", "JMSExpiration:9000", "JMSTimestamp:9", "JMSCorrelationID:c", "JMSType:order", "JMSReplyTo:r")
	if !reflect.DeepEqual(got, want) || got.Created != 9 {
		t.Errorf("got %+v", got)
	}
	if replyTo, refusal := replyToOf(frameOf(stomp.Send, "JMSReplyTo:topic://r")); refusal != nil || replyTo.Address != topicNamed("r") {
		t.Errorf("the reply goes to %v, %v", replyTo, refusal)
	}
}

func TestKindOfASendsBody(t *testing.T) {
	for _, c := range []struct {
		length int64
		header string
		kind   message.BodyKind
		class  message.Class
	}{
		{stomp.NoLength, "a:b", message.TextBody, message.TextMessage},
		{0, "a:b", message.BytesBody, message.BytesMessage},
		{5, "amq-msg-type:text", message.TextBody, message.TextMessage},
		{stomp.NoLength, "amq-msg-type:bytes", message.BytesBody, message.BytesMessage},
	} {
		var head message.Head
		frame := frameOf(stomp.Send, c.header)
		frame.ContentLength = c.length
		if kind, refusal := translateSend(&head, frame, envelope{}); refusal != nil || kind != c.kind || head.Class != c.class {
			t.Errorf("%+v: got kind %d and class %d, %v", c, kind, head.Class, refusal)
		}
	}
}

func TestJMSSeesTheKindAndBareNameOfADestination(t *testing.T) {
	for _, c := range []struct {
		address broker.Address
		name    string
		kind    message.DestinationKind
	}{
		{queueNamed("q"), "q", message.Queue},
		{topicNamed("t"), "t", message.Topic},
		{queueNamed("$temp.1"), "$temp.1", message.TemporaryQueue},
		{topicNamed("$temp.1"), "$temp.1", message.TemporaryTopic},
		{broker.Address{Kind: broker.Topic, Name: "t", Group: "g"}, "t::g", message.Topic},
	} {
		head := sentHead(t, envelope{to: c.address, replyTo: c.address})
		if head.To != c.name || head.ToKind != c.kind || head.ReplyTo != c.name || head.ReplyToKind != c.kind {
			t.Errorf("%v: got %+v", c.address, head)
		}
	}
}

func TestRefusedSendNamesItsHeader(t *testing.T) {
	for _, line := range []string{
		"persistent:yes", "priority:10", "priority:-1", "priority:high", "expires:soon", "expires:-5", "JMSXGroupSeq:2147483648",
		"AMQ_SCHEDULED_DELAY:5s", "AMQ_SCHEDULED_TIME:",
		"timestamp:noon", "JMSDeliveryMode:0", "JMSPriority:10", "amq-msg-type:map", "content-type:é",
	} {
		name, _, _ := strings.Cut(line, ":")
		_, refusal := translateSend(new(message.Head), frameOf(stomp.Send, line), envelope{})
		requireRefusal(t, refusal, broker.Invalid, name)
	}
}

func TestReusedHeadKeepsNothingOfTheLastSend(t *testing.T) {
	head := sentHead(t, envelope{}, "a:1", "type:order")
	_, refusal := translateSend(&head, frameOf(stomp.Send, "b:2"), envelope{})
	if refusal != nil || head.Subject != "" || !reflect.DeepEqual(head.Properties, []message.Property{{Name: "b", Value: "2"}}) {
		t.Errorf("got %+v, %v", head, refusal)
	}
}
