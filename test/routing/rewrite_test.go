package routing

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAGeneratedKeyCrossesARouteAndIsSpentAtTheConsumer(t *testing.T) {
	edge, hub, _ := pair(t, "", hosting("work"))
	consumer, sent := hub.Connect().Receiver("work"), Small.Message("m", DuplicateKey("towline-go:KEY"))
	edge.Connect().Sender("work").Send(sent)
	received := consumer.Expect("m")
	// The sender fails over to the hub, and repeats its send there.
	hub.Connect().Sender("work").Send(sent, Small.Message("between"))
	edge.Connect().Sender("work").Send(received.Message)
	consumer.Consume("between", "m")
}

func TestAnUnroutableLettersKeyDoesNotDropItsResend(t *testing.T) {
	edge, hub, _ := pair(t, "", "")
	producer := edge.Connect().Sender("late")
	producer.Send(Small.Message("m", DuplicateKey("order-7")))
	letter := hub.Connect().Receiver("routing.errors").Expect("m")
	consumer := hub.Connect().Receiver("late")
	producer.Send(letter.Message)
	consumer.Consume("m")
}

func TestARoutedMessageHasTheTimeThatRemains(t *testing.T) {
	const life, wait = time.Hour, 50 * time.Millisecond
	edge, hub, _ := pair(t, "", hosting("work"))
	slowClock := func(m *amqp.Message) { m.Properties.AbsoluteExpiryTime = new(time.Now().Add(-time.Minute)) }
	sent := time.Now()
	edge.Connect().Sender("work").Send(Small.Message("m", TimeToLive(life), Delay(wait), slowClock))
	remaining := hub.Connect().Receiver("work").Expect("m").Header.TTL
	if remaining >= life || remaining < life-time.Since(sent)-time.Second {
		t.Errorf("the ttl is %v, %v after the send", remaining, time.Since(sent))
	}
}
