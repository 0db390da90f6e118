package behaviour

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func (s scene) expectDeadLetter(label string) held {
	s.t.Helper()
	letter := s.subscribe(queue("DLQ")).expect(label).first()
	Equal(s.t, "the reason", letter.text("TOWLINE_DEAD_REASON"), "max-deliveries")
	Equal(s.t, "the origin", letter.text("_AMQ_ORIG_QUEUE"), "work")
	return letter
}

func TestFailuresAreCountedAcrossAKillAndEndInADeadLetter(t *testing.T) {
	run(t, Policy("work", "max_deliveries = 3"), func(t *testing.T, s scene) {
		s.send(work, s.message("poison", property("mine", "kept")))
		reader := s.subscribe(work)
		reader.expect("poison").first().fail()
		reader.expect("poison").again()
		reader.close()

		s.Restart()
		reader = s.subscribe(work)
		reader.expect("poison").again().fail()
		reader.expect("poison").again().fail()
		Equal(t, "the letter's own property", s.expectDeadLetter("poison").text("mine"), "kept")
		s.AwaitDepth("work", 0)
	})
}

func TestConsumerThatDiesWithAMessageFailsIt(t *testing.T) {
	run(t, Policy("work", "max_deliveries = 2"), func(_ *testing.T, s scene) {
		s.send(work, s.message("deadly"))
		for _, redelivered := range []bool{false, true} {
			dying := s.subscribe(work)
			dying.expect("deadly").marked(redelivered)
			dying.drop()
		}
		s.expectDeadLetter("deadly")
	})
}

func TestFailedMessageWaitsOutTheRetryDelay(t *testing.T) {
	run(t, Policy("work", fmt.Sprintf("retry_delay = '%v'", shortWait)), func(t *testing.T, s scene) {
		s.send(work, s.message("m"))
		reader := s.subscribe(work)
		failing, began := reader.expect("m"), time.Now()
		failing.fail()
		reader.expect("m").again()
		NotBefore(t, began, shortWait)
	})
}

func TestLetterHasActiveMQsPropertiesUntilItIsRetried(t *testing.T) {
	run(t, Policy("work", "max_deliveries = 1"), func(t *testing.T, s scene) {
		s.send(work, s.message("poison", expiresAt(time.Now().Add(time.Hour))))
		reader := s.subscribe(work)
		failed := reader.expect("poison")
		failed.fail()
		letters := s.subscribe(queue("DLQ"), selecting("dlqDeliveryFailureCause LIKE '_%'"))
		letter := letters.expect("poison")
		Equal(t, "whether it has a cause", letter.properties["dlqDeliveryFailureCause"] != nil, true)
		Equal(t, "the original expiry", letter.text("originalExpiration"), strconv.FormatInt(failed.expires.UnixMilli(), 10))
		letters.close()

		_, err := s.Run("message", "retry", "DLQ", "--all", "--yes")
		Check(t, err)
		Equal(t, "the cause after a retry", reader.expect("poison").properties["dlqDeliveryFailureCause"], nil)
	})
}
