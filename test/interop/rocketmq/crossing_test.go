//go:build interop

package rocketmq

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	"github.com/towline-mq/towline/internal/openwire"
	. "github.com/towline-mq/towline/test/harness"
)

func TestMessagesCrossToAndFromEveryOtherProtocol(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		broker, app := Start(t, ""), c.application(t)
		topic := openwire.Destination{Kind: openwire.TypeTopic, Name: orders}
		overAMQP := broker.Connect().Receiver("topic://"+orders, Selector("TAGS = 'paid' and colour = 'red'"))
		overStomp, overOpenWire := broker.Stomp(), broker.OpenWire()
		overStomp.Do(NewFrame("SUBSCRIBE", "id:1", "destination:/topic/"+orders))
		wireConsumer := overOpenWire.Consumer(topic, 100)

		// It is compressed on its way in.
		long := strings.Repeat("tea ", 5000)
		app.producer(at(broker)).do("sync", order(long, "TAGS", "paid", "colour", "red"))
		received, err := overAMQP.Link.Receive(Context(t), nil)
		Check(t, err)
		Equal(t, "the body over AMQP", string(received.GetData()), long)
		frame, err := overStomp.TryMessage("1")
		Check(t, err)
		Equal(t, "the body and the tag over STOMP", []string{string(frame.Body), frame.Header("TAGS")}, []string{long, "paid"})
		Equal(t, "the body over OpenWire", string(wireConsumer.Next().Message.Content), long)

		everything := app.consumer(at(broker))
		tagged := app.consumer(settings{Server: broker.Address, Group: "audit", Tags: "sent"})
		sender := broker.Connect().Sender("topic://" + orders)
		for _, body := range Labels("grouped", 6) {
			sender.Send(&amqp.Message{Data: [][]byte{[]byte(body)}, Properties: &amqp.MessageProperties{GroupID: new("order-7")}})
		}
		sender.Send(&amqp.Message{Value: "amqp", ApplicationProperties: map[string]any{"TAGS": "sent", "amount": int32(12)}})
		broker.Stomp().Do(NewFrame("SEND", "destination:/topic/"+orders, "TAGS:sent").WithText("stomp"))
		overOpenWire.Producer(topic).Send("openwire")

		got := everything.expect(append(Labels("grouped", 6), long, "amqp", "stomp", "openwire")...)
		for _, body := range Labels("grouped", 6) {
			Equal(t, "the partition of a group's message", got[body].Queue, got[Labels("grouped", 1)[0]].Queue)
		}
		Equal(t, "a number", tagged.expect("amqp", "stomp")["amqp"].Properties["amount"], "12")
	})
}

func TestMessagesAreRoutedToAConsumerAtAnotherBroker(t *testing.T) {
	withEveryClient(t, func(t *testing.T, c *client) {
		hub := Start(t, "name = 'hub'\n[[topic]]\nname = 'orders'")
		consumer := c.application(t).consumer(settings{Server: hub.Address, SQL: grayFilter})
		hub.AwaitDepth(billingOfOrders, 0)
		edge := Start(t, fmt.Sprintf("name = 'edge'\n[routing]\ntargets = [%q]", hub.Address))
		producer := c.application(t).producer(settings{Server: edge.Address, Orderly: true})
		places := producer.do("keyed", order("plain", "order", "7"), order("first", "order", "7", "gray", "dev1"), order("second", "order", "7", "gray", "dev1"))
		got := consumer.expect("first", "second")
		Equal(t, "the partitions", []int{got["first"].Queue, got["second"].Queue}, []int{places[0].Queue, places[0].Queue})
	})
}
