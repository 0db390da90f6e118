package rocketmq

import (
	"fmt"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestAFailedMessageIsRetriedAndThenBecomesADeadLetter(t *testing.T) {
	broker := start(t, Policy("#", "auto_create = false")+"[[topic]]\nname = 'orders'\n")
	peer := broker.Rocket("a").Join("billing", "orders", "*")
	bodies := []string{"small", string(Body("large", 1<<20))}
	for _, body := range bodies {
		peer.Do(send(body, "UNIQ_KEY=id", "TAGS=A", "_AMQ_DUPL_ID="+body[:1]).With("h", 5))
	}
	failed := peer.Expect(orders.Pull(0), bodies...)
	first := failed[0].Position
	for attempt := range 2 {
		for _, each := range failed {
			peer.Do(each.SendBack("billing").With("delayLevel", 1).With("maxReconsumeTimes", 2))
		}
		failed = peer.Expect(retries.Pull(2*attempt), bodies...)
		Equal(t, "the count", failed[0].ReconsumeTimes, int32(attempt+1))
	}
	for _, each := range failed {
		peer.Do(each.SendBack("billing").With("maxReconsumeTimes", 2))
	}
	broker.Restart()
	letter := broker.Rocket("b").Expect(letters.Peek(0), bodies...)[0]
	Equal(t, "the letter", fmt.Sprint(letter.Flag, letter.ReconsumeTimes, letter.Properties["UNIQ_KEY"], letter.Properties["RETRY_TOPIC"]), fmt.Sprint(5, 3, "id", "orders"))
	Equal(t, "its origin", letter.Properties["ORIGIN_MESSAGE_ID"][16:], fmt.Sprintf("%016X", first))
}

func TestADeadLetterKeepsTheBodyThatAnotherProtocolSent(t *testing.T) {
	broker := start(t, "")
	peer := broker.Rocket("a").Join("billing", "orders", "*")
	other := broker.Connect()
	dead := other.Receiver("topic://%DLQ%billing::clerks")
	other.Sender("topic://orders").Send(&amqp.Message{Value: map[string]any{"n": int64(1)}, Annotations: amqp.Annotations{"x-opt-partition": 0}})
	peer.Do(peer.Expect(orders.Pull(0), `{"n":1}`)[0].SendBack("billing").With("delayLevel", -1))
	Equal(t, "the body", dead.Next().Value, any(map[string]any{"n": int64(1)}))
}

func TestAClientsOwnResendIsARetryUntilItsAttemptsRunOutOrItsGroupKeepsOrder(t *testing.T) {
	peer := start(t, "").Rocket("a").Join("billing", "orders", "*")
	peer.Start(RocketMessage{Topic: "orders"}.SendBack("billing")).Expect(17, "retains")
	resend := func(body string, count int) {
		peer.Do(RocketSend(retries.Topic, 0, body, "RETRY_TOPIC=orders", "_AMQ_DUPL_ID=same").With("j", count).With("l", 2))
	}
	resend("first", 1)
	resend("second", 2)
	resend("spent", 3)
	peer.Lock(orders)
	resend("orderly", 1)
	peer.Expect(retries.Peek(0), "first", "second")
	peer.Expect(letters.Peek(0), "spent", "orderly")
}
