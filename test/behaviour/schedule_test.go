package behaviour

import (
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

const shortWait = 300 * time.Millisecond

func TestHigherPriorityGoesFirst(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(work, s.message("low", priority(0)), s.message("normal1"), s.message("top", priority(9)), s.message("normal2"))
		s.subscribe(work).consume("top", "normal1", "normal2", "low")
	})
}

func TestExpiredMessageGoesToTheExpiryQueue(t *testing.T) {
	run(t, Policy("work", "expiry_queue = 'stale'"), func(t *testing.T, s scene) {
		stale, began := s.subscribe(queue("stale")), time.Now()
		s.send(work, s.message("brief", expiresAt(began.Add(shortWait))), s.message("lasting", expiresAt(began.Add(time.Hour))))
		letter := stale.expect("brief")
		NotBefore(t, began, shortWait)
		Equal(t, "the reason", letter.text("TOWLINE_DEAD_REASON"), "expired")
		Equal(t, "the letter's expiry", letter.expires, time.Time{})
		s.subscribe(work).consume("lasting")
	})
}

func TestDelayedMessageWaitsAndHoldsUpNothing(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		reader := s.subscribe(work)
		s.send(work, s.message("tomorrow", delayed(24*time.Hour)), s.message("now"))
		reader.consume("now")
		began := time.Now()
		s.send(work, s.message("soon", delayed(shortWait)))
		reader.consume("soon")
		NotBefore(t, began, shortWait)

		reader.close()
		s.Restart()
		Equal(t, "delayed messages", s.Queue("work").Delayed, 1)
	})
}

func TestDelayedTopicMessageGoesToThoseSubscribedWhenItWasSent(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		news, both := topic("news"), s.connect()
		early := both.subscribe(news)
		both.send(news, s.message("delayed", delayed(shortWait)))
		late := both.subscribe(news)
		early.consume("delayed")
		both.send(news, s.message("next"))
		late.consume("next")
	})
}
