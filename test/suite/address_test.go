package suite

import (
	"fmt"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

const jmsQueue, jmsTopic = int8(0), int8(1)

func addressed(size Size, to string, kind int8, options ...Option) *amqp.Message {
	return size.Message("m", append(options, To(to), Annotation("x-opt-jms-dest", kind))...)
}

func expectAddress(t *testing.T, from *Receiver, to string, kind int8) *Delivery {
	t.Helper()
	got := from.Expect("m")
	Equal(t, "the address", *got.Properties.To, to)
	Equal(t, "the kind of "+to, got.Annotations["x-opt-jms-dest"], any(kind))
	Equal(t, "the delivery annotations", len(got.DeliveryAnnotations), 0)
	return got
}

func TestAConsumerIsShownItsOwnPartOfAComposite(t *testing.T) {
	t.Parallel()
	const whole = "a,b,c,topic://t.x"
	peer := Start(t, "").Connect()
	queue, several, topic, pattern := peer.Receiver("a"), peer.Receiver("b,other"), peer.Receiver("topic://t.x"), peer.Receiver("topic://t.*")
	failing, letters, sender := peer.Receiver("c"), peer.Receiver("DLQ"), peer.Sender(whole)
	for _, sent := range []*amqp.Message{
		addressed(Small, whole, jmsQueue), addressed(Large, whole, jmsQueue), addressed(Small, whole, jmsQueue, TimeToLive(time.Hour)),
		addressed(Small, whole, jmsQueue, Property("AMQ_SCHEDULED_PERIOD", int64(1)), Property("AMQ_SCHEDULED_REPEAT", int32(0))),
	} {
		sender.Send(sent)
		expectAddress(t, queue, "a", jmsQueue).Accept()
		expectAddress(t, several, "b", jmsQueue).Accept()
		expectAddress(t, topic, "t.x", jmsTopic).Accept()
		expectAddress(t, pattern, "t.x", jmsTopic).Accept()
		failing.Expect("m").Reject()
		expectAddress(t, letters, "c", jmsQueue).Accept()
	}

	peer.Sender("a").Send(addressed(Small, "any,text", jmsTopic))
	expectAddress(t, queue, "any,text", jmsTopic).Release()
	expectAddress(t, queue, "any,text", jmsTopic)
}

func TestAConsumerIsShownItsOwnQueueOfAVirtualTopic(t *testing.T) {
	t.Parallel()
	const topic, first, second = "VirtualTopic.t", "Consumer.a.VirtualTopic.t", "Consumer.b.VirtualTopic.t"
	peer := Start(t, "").Connect()
	plain, several, subscriber := peer.Receiver(first), peer.Receiver("other,"+second), peer.Receiver("topic://"+topic)
	peer.Sender("topic://" + topic).Send(addressed(Small, topic, jmsTopic))
	expectAddress(t, subscriber, topic, jmsTopic)
	expectAddress(t, plain, first, jmsQueue)
	expectAddress(t, several, second, jmsQueue).Reject()
	expectAddress(t, peer.Receiver("DLQ"), second, jmsQueue)
}

func TestAPartOfACompositeIsShownBeyondARoute(t *testing.T) {
	t.Parallel()
	const whole = "work,topic://news.a"
	hub := Start(t, "name = 'hub'\n[[queue]]\nname = 'work'\n")
	site := Start(t, fmt.Sprintf("name = 'site'\nrouting.targets = [%q]\n", hub.Address))
	site.AwaitLog("a route is up", 1)
	queue, pattern := hub.Connect().Receiver("work"), hub.Connect().Receiver("topic://news.*")
	for _, size := range []Size{Small, Large} {
		site.Connect().Sender(whole).Send(addressed(size, whole, jmsQueue))
		expectAddress(t, queue, "work", jmsQueue).Accept()
		expectAddress(t, pattern, "news.a", jmsTopic).Accept()
	}
}
