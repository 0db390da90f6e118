package suite

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestASlowClockExpiresNothingAndADeliveryHasTheTimeThatRemains(t *testing.T) {
	everywhere(t, "", func(t *testing.T, s scene) {
		const life, wait = time.Hour, 50 * time.Millisecond
		sent := time.Now().Truncate(time.Millisecond)
		s.send(s.Message("m", TimeToLive(life), Delay(wait), func(m *amqp.Message) { m.Properties.AbsoluteExpiryTime = new(sent.Add(-time.Minute)) }))
		check := func(delivery *Delivery) {
			if remaining := delivery.Header.TTL; remaining > life-wait || remaining < life-time.Since(sent)-time.Millisecond {
				t.Errorf("the ttl is %v, %v after the send", remaining, time.Since(sent))
			}
			if absolute := *delivery.Properties.AbsoluteExpiryTime; absolute.Before(sent.Add(life)) || absolute.After(time.Now().Add(life)) {
				t.Errorf("the absolute expiry is %v after the send", absolute.Sub(sent))
			}
		}
		consumer := s.consumer()
		check(consumer.Expect("m"))
		consumer.Close()
		s.Restart()
		elsewhere := s.Connect().Receiver("elsewhere")
		if output, err := Command(t, "message", "move", s.queue, "--to", "elsewhere", "--all", "--yes", "--url", s.HTTPAddress).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		check(elsewhere.Expect("m"))
	})
}

func TestFirstAcquirerIsFalseAfterAnyReturn(t *testing.T) {
	for name, giveBack := range map[string]func(scene, *Receiver, *Delivery){
		"release": func(_ scene, _ *Receiver, d *Delivery) { d.Release() },
		"modify":  func(_ scene, _ *Receiver, d *Delivery) { d.Modify(amqp.ModifyMessageOptions{UndeliverableHere: true}) },
		"detach":  func(_ scene, r *Receiver, _ *Delivery) { r.Close() },
		"detach and restart": func(s scene, r *Receiver, _ *Delivery) {
			r.Close()
			s.Restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, "")
			first := func(m *amqp.Message) { m.Header.FirstAcquirer = true }
			s.send(s.Message("m", first))
			consumer := s.consumer(NoCredit)
			consumer.Grant(1)
			delivery := consumer.Expect("m")
			Equal(t, "first-acquirer at first", delivery.Header.FirstAcquirer, true)
			giveBack(s, consumer, delivery)

			other := s.consumer()
			Equal(t, "first-acquirer after the return", other.Expect("m").WithCount(0).Header.FirstAcquirer, false)
			s.send(s.Message("later", first))
			Equal(t, "first-acquirer of a later message", other.Expect("later").Header.FirstAcquirer, true)
		})
	}
}
