package suite

import (
	"slices"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestQueueKeepsOrderWhateverThePersistence(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		labels := Labels("m", s.Scale(2500))
		messages := s.Messages(labels)
		for index := 1; index < len(messages); index += 3 {
			NonPersistent(messages[index])
		}
		s.send(messages...)
		s.consumer().Consume(labels...)
		s.AwaitRemoved("work", "acknowledged", len(labels))
		s.AwaitDepth("work", 0)
	})
}

func TestConsumersTakeTurns(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		consumers := []*Receiver{s.consumer(), s.consumer(), s.consumer()}
		labels := Labels("m", 6)
		s.send(s.Messages(labels)...)
		for _, consumer := range consumers {
			got := consumer.Take(2)
			Equal(t, "the distance between a consumer's messages", slices.Index(labels, got[1])-slices.Index(labels, got[0]), 3)
		}
		s.AwaitDepth(s.queue, 0)
	})
}

func TestReturnedMessagesRegainTheirPlace(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		s.send(s.Messages(Labels("m", 5))...)
		first := s.consumer(NoCredit)
		first.Grant(4)
		held := first.Hold("m1", "m2", "m3", "m4")
		held[3].Release()
		held[1].Accept()
		held[0].Fail()
		first.Close()
		s.consumer().Consume("m1", "m3", "m4", "m5")
	})
}

func TestCreditBoundsDeliveries(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		s.send(s.Messages(Labels("m", 4))...)
		consumer := s.consumer(NoCredit)
		consumer.ExpectNothing()
		consumer.Grant(2)
		consumer.Consume("m1", "m2")
		consumer.ExpectNothing()
		Equal(t, "waiting messages", s.Queue("work").Ready, 2)
		consumer.Grant(1)
		consumer.Consume("m3")
	})
}

func TestDrainEndsUnusedCredit(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		producer := s.producer()
		producer.Send(s.Messages(Labels("m", 3))...)
		consumer := s.consumer(NoCredit)
		consumer.Grant(10)
		// go-amqp's drain has no credit, so it would stop deliveries that have not begun.
		consumer.Consume("m1", "m2", "m3")
		Check(t, consumer.Link.DrainCredit(Context(t), nil))
		producer.Send(s.Message("late"))
		consumer.ExpectNothing()
		consumer.Grant(1)
		consumer.Consume("late")
		Check(t, consumer.Link.DrainCredit(Context(t), nil))
	})
}

func TestOutcomes(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		producer, consumer := s.producer(), s.consumer()
		producer.Send(s.Message("m"))
		consumer.Expect("m").WithCount(0).Release()
		consumer.Expect("m").WithCount(0).Modify(amqp.ModifyMessageOptions{})
		consumer.Expect("m").WithCount(0).Fail()
		consumer.Expect("m").WithCount(1).Modify(amqp.ModifyMessageOptions{DeliveryFailed: true, UndeliverableHere: true})

		producer.Send(s.Message("next"))
		consumer.Consume("next")
		consumer.ExpectNothing()
		s.consumer().Expect("m").WithCount(2).Reject()
		s.deadLetter(t, "m", "rejected")
		s.AwaitDepth(s.queue, 0)
	})
}

func TestPresettledSendsAndDeliveries(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		sender, err := s.Connect().TrySender("work", &amqp.SenderOptions{SettlementMode: amqp.SenderSettleModeSettled.Ptr()})
		Check(t, err)
		labels := Labels("m", s.Scale(2500))
		for _, label := range labels {
			Check(t, sender.Link.Send(Context(t), s.Message(label), nil))
		}
		s.AwaitDepth("work", len(labels))
		consumer := s.consumer(Presettled)
		consumer.Hold(labels...)
		s.crash(consumer)
		s.AwaitDepth("work", 0)
	})
}

func TestReceiverThatSettlesSecondIsAnswered(t *testing.T) {
	s := start(t, "")
	s.send(s.Message("m"))
	s.consumer(func(o *amqp.ReceiverOptions) { o.SettlementMode = amqp.ReceiverSettleModeSecond.Ptr() }).Consume("m")
	s.AwaitDepth("work", 0)
}

func TestBrowserTakesNothing(t *testing.T) {
	everySize(t, "", func(_ *testing.T, s scene) {
		s.send(s.Messages(Labels("m", 3))...)
		browser := s.consumer(Browser)
		browser.Hold("m1", "m2", "m3")
		browser.ExpectNothing()
		consumer := s.consumer()
		consumer.Expect("m1").WithCount(0).Accept()
		consumer.Consume("m2", "m3")
	})
}

func TestAnonymousSenderRoutesByEachMessage(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		peer := s.Connect()
		subscriber := peer.Receiver("topic://news")
		sender := peer.Sender("")
		sender.Send(s.Message("a", To("one")), s.Message("b", To("queue://two")), s.Message("c", To("topic://news")),
			s.Message("d", To("news"), Annotation("x-opt-jms-dest", int8(1))))
		Refused(t, sender.TrySend(s.Message("nowhere")), amqp.ErrCondInvalidField, "address")
		sender.Send(s.Message("e", To("one")))
		peer.Receiver("one").Consume("a", "e")
		peer.Receiver("two").Consume("b")
		subscriber.Consume("c", "d")
	})
}

func TestAddressSpellings(t *testing.T) {
	s := start(t, "")
	peer := s.Connect()
	queue, topic := peer.Receiver("queue://same"), peer.Receiver("topic://same")
	for _, address := range []string{"queue://same", "/queue/same", "/queues/same"} {
		peer.Sender(address).Send(s.Message(address))
		queue.Consume(address)
	}
	for _, address := range []string{"topic://same", "/topic/same"} {
		peer.Sender(address).Send(s.Message(address))
		topic.Consume(address)
	}
	for capability, receiver := range map[string]*Receiver{"queue": queue, "topic": topic} {
		sender, err := peer.TrySender("same", &amqp.SenderOptions{TargetCapabilities: []string{capability}})
		Check(t, err)
		sender.Send(s.Message(capability))
		receiver.Consume(capability)
	}

	only := peer.Receiver("topic://only")
	peer.Sender("only").Send(s.Message("bare"))
	only.Consume("bare")
	Equal(t, "a queue was made beside the topic", s.HasQueue("only"), false)
}

func TestUnknownDestinations(t *testing.T) {
	everySize(t, Policy("closed.#", "auto_create = false")+"[[queue]]\nname = 'closed.listed'\n", func(t *testing.T, s scene) {
		peer := s.Connect()
		anonymous := peer.Sender("")
		peer.Sender("open.named").Send(s.Message("named"))
		anonymous.Send(s.Message("anonymous", To("open.anonymous")), s.Message("listed", To("closed.listed")))

		_, err := peer.TrySender("closed.named", nil)
		Refused(t, err, amqp.ErrCondNotFound, "closed.named")
		_, err = peer.TryReceiver("closed.named")
		Refused(t, err, amqp.ErrCondNotFound, "closed.named")
		Refused(t, anonymous.TrySend(s.Message("lost", To("closed.anonymous"))), amqp.ErrCondNotFound, "closed.anonymous")
		Equal(t, "a refused send made its queue", s.HasQueue("closed.anonymous"), false)

		peer.Sender("topic://empty").Send(s.Message("unheard"))
		Equal(t, "unrouted messages", s.Topic("empty").Unrouted, 1)

		s.Restart()
		peer = s.Connect()
		peer.Receiver("open.named").Consume("named")
		peer.Receiver("open.anonymous").Consume("anonymous")
		peer.Receiver("closed.listed").Consume("listed")
	})
}

func TestDynamicQueueEndsWithItsLink(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		replies := s.Connect().Receiver("", func(o *amqp.ReceiverOptions) { o.DynamicAddress = true })
		address, server := replies.Link.Address(), s.Connect()
		sender := server.Sender("")
		sender.Send(s.Message("reply", To(address)))
		replies.Consume("reply")
		_, err := server.TryReceiver(address)
		Refused(t, err, amqp.ErrCondNotAllowed, "temporary")
		replies.Close()
		Refused(t, sender.TrySend(s.Message("late", To(address))), amqp.ErrCondNotFound)
	})
}

func TestRabbitMQsAddressFormIsPercentDecoded(t *testing.T) {
	t.Parallel()
	peer := Start(t, "").Connect()
	peer.Sender("/queues/site%201%2Forders").Send(Small.Message("encoded"))
	peer.Sender("/queues/100%").Send(Small.Message("plain"))
	peer.Receiver("site 1/orders").Consume("encoded")
	peer.Receiver("100%").Consume("plain")
}
