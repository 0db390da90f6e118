package suite

import (
	"strings"
	"testing"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func rejectWith(t *testing.T, receiver *Receiver, label, condition, description string) {
	t.Helper()
	cause := &amqp.Error{Condition: amqp.ErrCond(condition), Description: description}
	Check(t, receiver.Link.RejectMessage(Context(t), receiver.Expect(label).Message, cause))
}

func rejectionOf(letter *Delivery) []any {
	properties := letter.ApplicationProperties
	return []any{properties["TOWLINE_DEAD_REASON"], properties["TOWLINE_REJECT_CONDITION"], properties["TOWLINE_REJECT_DESCRIPTION"]}
}

func TestALetterSaysWhyItWasRejected(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		s.send(s.Messages([]string{"silent", "wordy", "invalid"})...)
		consumer := s.consumer()
		consumer.Expect("silent").Reject()
		rejectWith(t, consumer, "wordy", strings.Repeat("c", 200), strings.Repeat("大", 2000))
		rejectWith(t, consumer, "invalid", "app:invalid", "no such customer")
		consumer.Close()
		s.Kill()
		s.Start()

		selected := s.Connect().Receiver("DLQ", Selector("TOWLINE_REJECT_CONDITION = 'app:invalid' AND TOWLINE_REJECT_DESCRIPTION LIKE '%customer'"))
		Equal(t, "the rejection", rejectionOf(selected.Expect("invalid")), []any{"rejected", "app:invalid", "no such customer"})
		rest := s.Connect().Receiver("DLQ")
		Equal(t, "a rejection without an error", rejectionOf(rest.Expect("silent")), []any{"rejected", nil, nil})
		Equal(t, "a long rejection", rejectionOf(rest.Expect("wordy")), []any{"rejected", strings.Repeat("c", 128), strings.Repeat("大", 341)})
	})
}

func TestALetterThatDiesAgainLosesItsEarlierRejection(t *testing.T) {
	s := start(t, "")
	s.send(s.Message("m"))
	consumer, letters := s.consumer(), s.Connect().Receiver("DLQ")
	rejectWith(t, consumer, "m", "app:invalid", "no such customer")
	s.send(letters.Expect("m").Message)
	consumer.Expect("m").Reject()
	Equal(t, "the second rejection", rejectionOf(letters.Expect("m")), []any{"rejected", nil, nil})
}

func TestASkippedHeadSaysWhyItWasRejected(t *testing.T) {
	s := start(t, policy("on_poison = 'hold'"))
	s.send(s.Message("head", Ordering("g")))
	consumer := s.consumer()
	rejectWith(t, consumer, "head", "app:invalid", "no such customer")
	consumer.Close()
	s.Restart()
	s.Resume("work", "g", "skip")
	Equal(t, "the rejection", rejectionOf(s.Connect().Receiver("DLQ").Expect("head")), []any{"skipped", "app:invalid", "no such customer"})
}

func TestAnnotationsInModifiedStayWithTheMessage(t *testing.T) {
	everywhere(t, policy("max_deliveries = 2"), func(t *testing.T, s scene) {
		s.send(s.Message("m", func(m *amqp.Message) { m.Annotations = amqp.Annotations{"x-opt-sent": "kept", "x-opt-step": int64(0)} }))
		consumer := s.consumer(NoCredit)
		consumer.Grant(2)
		consumer.Expect("m").Modify(amqp.ModifyMessageOptions{Annotations: amqp.Annotations{"x-opt-step": int64(1), "x-opt-first": true}})
		second := consumer.Expect("m").WithCount(0)
		Equal(t, "after a release", second.Annotations, amqp.Annotations{"x-opt-sent": "kept", "x-opt-step": int64(1), "x-opt-first": true})
		second.Modify(amqp.ModifyMessageOptions{DeliveryFailed: true, Annotations: amqp.Annotations{"x-opt-step": int64(2)}})
		consumer.Close()
		s.Kill()
		s.Start()

		third := s.consumer().Expect("m")
		Equal(t, "after a crash", third.Annotations, amqp.Annotations{"x-opt-sent": "kept", "x-opt-step": int64(2), "x-opt-first": true})
		third.Modify(amqp.ModifyMessageOptions{DeliveryFailed: true, Annotations: amqp.Annotations{"x-opt-step": int64(3), "x-opt-ORIG-QUEUE": "forged"}})
		s.AwaitRemoved(s.queue, "max-deliveries", 1)
		s.Restart()
		Equal(t, "on the letter", s.Connect().Receiver("DLQ").Expect("m").Annotations, amqp.Annotations{
			"x-opt-sent": "kept", "x-opt-step": int64(3), "x-opt-first": true, "x-opt-ORIG-ADDRESS": "work", "x-opt-ORIG-QUEUE": s.queue,
		})
	})
}

func TestAnnotationsOverTheLimitDetachTheConsumerAndLoseNoMessage(t *testing.T) {
	s := start(t, "")
	s.send(s.Message("m"))
	consumer, half := s.consumer(), strings.Repeat("x", 5000)
	consumer.Expect("m").Modify(amqp.ModifyMessageOptions{Annotations: amqp.Annotations{"x-opt-a": half}})
	tooMany := &amqp.ModifyMessageOptions{DeliveryFailed: true, Annotations: amqp.Annotations{"x-opt-b": half}}
	// The call may already see the detach that it causes.
	if err := consumer.Link.ModifyMessage(t.Context(), consumer.Expect("m").Message, tooMany); err != nil {
		Refused(t, err, amqp.ErrCondInvalidField, "annotations", "8192")
	}
	Refused(t, consumer.ExpectEnd(), amqp.ErrCondInvalidField, "annotations", "8192")
	Equal(t, "the annotations", s.consumer().Expect("m").WithCount(1).Annotations, amqp.Annotations{"x-opt-a": half})
}
