package suite

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestHigherPriorityGoesFirstAcrossARestart(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		s.send(s.Message("low", Priority(0)), s.Message("normal1"), s.Message("top1", Priority(9)),
			s.Message("normal2"), s.Message("top2", Priority(200)))
		s.consumer().Hold("top1", "top2", "normal1", "normal2", "low")
		s.Restart()
		s.consumer().Consume("top1", "top2", "normal1", "normal2", "low")
	})
}

func expiresAt(moment time.Time) Option {
	return func(m *amqp.Message) { m.Properties.AbsoluteExpiryTime = &moment }
}

func TestMessagesExpireWithNoConsumer(t *testing.T) {
	everywhere(t, "", func(_ *testing.T, s scene) {
		s.send(s.Message("lasting", TimeToLive(time.Hour)), s.Message("relative", TimeToLive(50*time.Millisecond)),
			s.Message("absolute", expiresAt(time.Now().Add(50*time.Millisecond))),
			s.Message("never due", Delay(time.Hour), TimeToLive(50*time.Millisecond)), s.Message("plain"))
		s.AwaitRemoved(s.queue, "expired", 3)
		s.consumer().Consume("lasting", "plain")
		s.AwaitDepth(s.queue, 0)
	})
}

func TestMessageThatExpiresWhileTheBrokerIsDownReachesTheExpiryQueue(t *testing.T) {
	everySize(t, policy("expiry_queue = 'stale'"), func(t *testing.T, s scene) {
		expiry := time.Now().Add(500 * time.Millisecond)
		s.send(s.Message("m", expiresAt(expiry)))
		s.Kill()
		time.Sleep(time.Until(expiry))
		s.Start()
		consumer := s.consumer()
		letter := s.Connect().Receiver("stale").Expect("m")
		Equal[any](t, "the reason", letter.ApplicationProperties["TOWLINE_DEAD_REASON"], "expired")
		Equal(t, "the letter's expiry", letter.Properties.AbsoluteExpiryTime, nil)
		consumer.ExpectNothing()
	})
}

func TestMessageInFlightDoesNotExpire(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		const life = 2 * time.Second
		consumer := s.consumer()
		s.send(s.Message("accepted", TimeToLive(life)), s.Message("released", TimeToLive(life)))
		held := consumer.Hold("accepted", "released")
		// When this one has expired, so would they have.
		s.Connect().Sender("clock").Send(Small.Message("tick", TimeToLive(life)))
		s.AwaitRemoved("clock", "expired", 1)
		Equal(t, "messages in flight", s.Queue("work").InFlight, 2)

		held[0].Accept()
		held[1].Release()
		s.AwaitRemoved("work", "acknowledged", 1)
		s.AwaitRemoved("work", "expired", 1)
		consumer.ExpectNothing()
	})
}

func TestDelayInEachSpelling(t *testing.T) {
	const delay = 400 * time.Millisecond
	everywhere(t, "", func(t *testing.T, s scene) {
		producer, consumer := s.producer(), s.consumer()
		producer.Send(s.Message("tomorrow", Delay(24*time.Hour)), s.Message("now"))
		consumer.Consume("now")

		sent := map[string]time.Time{}
		for name, spell := range map[string]func(due time.Time) Option{
			"time as a long":      func(due time.Time) Option { return Annotation("x-opt-delivery-time", due.UnixMilli()) },
			"time as a timestamp": func(due time.Time) Option { return Annotation("x-opt-delivery-time", due) },
			"annotated delay":     func(time.Time) Option { return Delay(delay) },
			"property":            func(time.Time) Option { return Property("AMQ_SCHEDULED_DELAY", delay.Milliseconds()) },
		} {
			sent[name] = time.Now()
			producer.Send(s.Message(name, spell(sent[name].Add(delay))))
		}
		for len(sent) > 0 {
			delivery := consumer.Next()
			began, found := sent[delivery.Label]
			Equal(t, delivery.Label+" is expected", found, true)
			NotBefore(t, began, delay)
			delete(sent, delivery.Label)
		}
	})
}

func TestDelaySurvivesARestart(t *testing.T) {
	everySize(t, "", func(t *testing.T, s scene) {
		began := time.Now()
		s.send(s.Message("tomorrow", Delay(24*time.Hour)), s.Message("soon", Delay(800*time.Millisecond)))
		s.Restart()
		s.consumer().Expect("soon").WithCount(0)
		NotBefore(t, began, 800*time.Millisecond)
		Equal(t, "delayed messages", s.Queue("work").Delayed, 1)
	})
}
