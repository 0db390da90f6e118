package rocketmq

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOtherProtocolsReadTagsPropertiesAndHeaders(t *testing.T) {
	broker := start(t, "")
	receiver := broker.Connect().Receiver("topic://orders::jms", Selector("TAGS = 'A' AND JMSPriority = 7"))
	stomp := broker.Stomp()
	stomp.Do(NewFrame("SUBSCRIBE", "id:s", "destination:/topic/orders", "selector:tag:A"))
	peer := broker.Rocket("a")
	peer.Do(send("other", "TAGS=B"))
	peer.Do(send("m", "TAGS=A", "KEYS=k", "UNIQ_KEY=id", "JMSXGroupID=g", "JMSCorrelationID=c", "JMSPriority=7", "JMSReplyTo=answers").With("g", 1234))
	got := receiver.Next()
	Equal(t, "the properties", []any{got.ApplicationProperties["TAGS"], got.ApplicationProperties["KEYS"]}, []any{"A", "k"})
	fields := got.Properties
	Equal(t, "the headers", []any{fields.MessageID, fields.CorrelationID, *fields.GroupID, *fields.ReplyTo, *fields.To, fields.CreationTime.UnixMilli()},
		[]any{"id", "c", "g", "answers", "orders", int64(1234)})
	Equal(t, "the key over STOMP", stomp.ExpectText("m").Header("KEYS"), "k")
}

func TestRocketMQReadsWhatOtherProtocolsSend(t *testing.T) {
	broker := start(t, Policy("orders", "partitions = 1"))
	peer := broker.Rocket("a").Join("billing", "orders", "sql:n > 1")
	typed := map[string]any{"n": int32(2), "ok": true, "rate": 1.5, "bytes": []byte{1, 2}, "none": nil, "TAGS": "A"}
	expires := time.Now().Add(time.Hour)
	large := strings.Repeat("größe ", 200_000)
	sender := broker.Connect().Sender("topic://orders")
	for _, body := range []any{"text", map[string]any{"a": []any{int64(1)}}, nil, large, []any{large}} {
		sender.Send(&amqp.Message{
			Header: &amqp.MessageHeader{Durable: true, Priority: 9}, ApplicationProperties: typed, Value: body,
			Properties: &amqp.MessageProperties{MessageID: "ID:1", CorrelationID: "c", Subject: new("kind"), ReplyTo: new("answers"), AbsoluteExpiryTime: &expires},
		})
	}
	broker.Stomp().Do(NewFrame("SEND", "destination:/topic/orders", "n:3", "persistent:false").WithText("stomp"))
	got := peer.Expect(orders.Pull(0), "text", `{"a":[1]}`, "", large, `["`+large+`"]`, "stomp")
	Equal(t, "the properties", got[0].Properties, map[string]string{
		"n": "2", "ok": "true", "rate": "1.5", "bytes": "AQI=", "TAGS": "A", "UNIQ_KEY": "ID:1", "CLUSTER": "DefaultCluster", "JMSCorrelationID": "c",
		"JMSType": "kind", "JMSReplyTo": "queue://answers", "JMSPriority": "9", "JMSExpiration": fmt.Sprint(expires.UnixMilli()),
	})
	Equal(t, "a map's type", got[1].Properties["contentType"], "application/json")
}

func TestAGroupKeepsToOnePartitionWhoeverSends(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a")
	queue := peer.Do(send("m0", "JMSXGroupID=g")).Number("queueId")
	for number := 1; number < 4; number++ {
		Equal(t, "the queue", peer.Do(RocketSend("orders", number, "m", "JMSXGroupID=g")).Number("queueId"), queue)
	}
	broker.Stomp().Do(NewFrame("SEND", "destination:/topic/orders", "JMSXGroupID:g").WithText("stomp"))
	Equal(t, "the group", peer.Expect(numbered(orders, queue).Peek(4), "stomp")[0].Properties["JMSXGroupID"], "g")
}

func TestARoutedMessageKeepsItsQueueAndItsFieldsAndARetryIsNotRouted(t *testing.T) {
	hub := start(t, "name = 'hub'\n")
	edge := Start(t, fmt.Sprintf("name = 'edge'\n[routing]\ntargets = [%q]\ntopics = ['#']\n", hub.Address))
	consumer := hub.Rocket("a").Join("billing", "orders", "*")
	consumer.Start(retries.Peek(0)).Expect(19)
	consumer.Start(letters.Peek(0)).Expect(19)
	edge.AwaitLog("a route is up", 1)
	maker := edge.Rocket("maker")
	bodies := []string{"small", string(Body("large", 1<<20))}
	for _, body := range bodies {
		maker.Do(RocketSend("orders", 3, body, "UNIQ_KEY=id").With("h", 5))
	}
	got := consumer.Expect(numbered(orders, 3).Pull(0), bodies...)[1]
	Equal(t, "the flag and the key", fmt.Sprint(got.Flag, got.Properties["UNIQ_KEY"]), "5id")

	// Lanes take turns, so a retry that was routed would be there by the time of the later letter.
	maker.Do(RocketSend(retries.Topic, 0, "stays at the edge"))
	maker.Do(RocketSend(letters.Topic, 0, "letter"))
	consumer.Expect(letters.LitePull(0, "*"), "letter")
	consumer.Start(retries.Peek(0)).Expect(19)
	maker.Expect(retries.Peek(0), "stays at the edge")
}
