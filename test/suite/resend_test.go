package suite

import (
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestALettersKeyDoesNotDropItsResend(t *testing.T) {
	everywhere(t, policy("expiry_queue = 'DLQ'"), func(t *testing.T, s scene) {
		letters, producer := s.Connect().Receiver("DLQ"), s.producer()
		producer.Send(s.Message("expired", DuplicateKey("first"), TimeToLive(time.Millisecond)))
		expired := letters.Expect("expired")
		consumer := s.consumer()
		producer.Send(s.Message("rejected", DuplicateKey("second")))
		consumer.Expect("rejected").Reject()
		rejected := letters.Expect("rejected")
		Equal[any](t, "the key that the sender chose", rejected.ApplicationProperties["TOWLINE_ORIG_DUPL_ID"], "second")

		producer.Send(s.Message("repeat", DuplicateKey("second")), expired.Message, rejected.Message)
		consumer.Consume("expired", "rejected")
	})
}

func TestAGeneratedKeyDropsItsSendersRepeatButNoConsumersResend(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		consumer, producer := s.consumer(), s.producer()
		sent := s.Message("m", DuplicateKey("towline-go:KEY"))
		producer.Send(sent)
		received := consumer.Expect("m")
		received.Accept()
		producer.Send(sent, received.Message, received.Message, s.Message("last"))
		consumer.Consume("m", "m", "last")
	})
}

func TestAKeyThatTheApplicationChoseStaysInForceOnAReceivedMessage(t *testing.T) {
	s := start(t, "")
	consumer, producer := s.consumer(), s.producer()
	producer.Send(s.Message("m", DuplicateKey("order-7")))
	producer.Send(consumer.Expect("m").Message, s.Message("last"))
	consumer.Consume("last")
}
