package stomp

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestSendIsPersistentUnlessItSaysFalse(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp()
	peer.Do(send("unsaid"), send("false", "persistent:false"), send("true", "persistent:true"), subscribe("browser:true"))
	peer.ExpectText("unsaid", "persistent:true")
	lacks(t, peer.ExpectText("false"), "persistent")
	broker.Restart()
	hold(t, subscriber(broker), "unsaid", "true")
}

func TestBareMessageGetsExactlyTheStandardHeaders(t *testing.T) {
	began := time.Now().UnixMilli()
	peer := subscriber(start(t, ""))
	peer.Do(send("m1"), send("m2", "expires:0"))
	first := peer.ExpectText("m1", "destination:/queue/work", "subscription:s", "expires:0", "priority:4", "persistent:true")
	second := peer.ExpectText("m2", "expires:0")
	Equal(t, "the number of headers in "+first.String(), len(first.Headers), 7)
	if id := first.Header("message-id"); id == "" || id == second.Header("message-id") {
		t.Fatalf("the id %q is empty or another's", id)
	}
	stamp, err := strconv.ParseInt(first.Header("timestamp"), 10, 64)
	Check(t, err)
	Equal(t, "the timestamp lies in the test", stamp >= began && stamp <= time.Now().UnixMilli(), true)
}

func TestHeadersBecomeAMQPFieldsAndStringProperties(t *testing.T) {
	broker, expiry := start(t, ""), time.Now().Add(time.Hour).UnixMilli()
	headers := []string{
		"priority:9", fmt.Sprint("expires:", expiry), "correlation-id:c7", "type:order", "content-type:text/plain;charset=utf-8",
		"JMSXGroupID:g", "JMSXGroupSeq:3", "reply-to:/topic/replies", "count:7",
	}
	peer := broker.Stomp()
	peer.Do(NewFrame("BEGIN", "transaction:t"))
	peer.Do(sendBytes([]byte("m"), append(headers, "transaction:t", "destination-type:ANYCAST", "amq-msg-type:text")...))
	peer.Do(NewFrame("COMMIT", "transaction:t"), subscribe("browser:true"))
	lacks(t, peer.ExpectText("m", headers...), "receipt", "transaction", "destination-type", "content-length")

	got := broker.Connect().Receiver("work", Browser).Next()
	fields := got.Properties
	Equal(t, "the fields",
		[]any{got.Header.Priority, fields.AbsoluteExpiryTime.UnixMilli(), fields.CorrelationID, *fields.Subject, *fields.ContentType, *fields.GroupID, *fields.GroupSequence},
		[]any{uint8(9), expiry, "c7", "order", "text/plain;charset=utf-8", "g", uint32(3)})
	Equal(t, "the properties", got.ApplicationProperties, map[string]any{"count": "7"})
	Equal(t, "it has an id and a creation time", fields.MessageID != nil && fields.CreationTime != nil, true)
}

func TestForwardedFrameIsANewMessage(t *testing.T) {
	broker := start(t, "")
	peer := subscriber(broker, "ack:client")
	peer.Do(send("m", "mine:kept"))
	peer.Do(peer.Settlement("NACK", peer.ExpectText("m")))
	received := peer.ExpectText("m", "redelivered:true")
	forwarded := send("m", "destination:onward")
	forwarded.Headers = append(forwarded.Headers, received.Headers...)
	peer.Do(forwarded)

	Equal(t, "the properties", broker.Connect().Receiver("onward", Browser).Next().ApplicationProperties, map[string]any{"mine": "kept"})
	again := subscriber(broker, "id:onward", "destination:onward").ExpectText("m", "subscription:onward", "destination:/queue/onward")
	lacks(t, again, "redelivered", "ack")
	Equal(t, "it kept its id", again.Header("message-id") == received.Header("message-id"), false)
}

func TestScheduledTimeDelaysAMessage(t *testing.T) {
	const wait = 300 * time.Millisecond
	peer, began := subscriber(start(t, "")), time.Now()
	at := func(wait time.Duration) string { return fmt.Sprint("AMQ_SCHEDULED_TIME:", began.Add(wait).UnixMilli()) }
	peer.Do(send("tomorrow", at(24*time.Hour)), send("soon", at(wait)))
	peer.ExpectText("soon")
	NotBefore(t, began, wait)
}

func TestMessageIDSelectsItsMessage(t *testing.T) {
	broker := start(t, "")
	peer := broker.Stomp()
	peer.Do(send("m1"), send("m2"), subscribe("browser:true"))
	id := hold(t, peer, "m1", "m2")[1].Header("message-id")
	subscriber(broker, "selector:JMSMessageID = '"+id+"'").ExpectText("m2", "message-id:"+id)
}
