package suite

import (
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOneDeadlyMessageTakesNoOthersWithIt(t *testing.T) {
	everywhere(t, policy("max_deliveries = 3")+"[[queue]]\nname = 'DLQ'\n", func(t *testing.T, s scene) {
		labels := Labels("m", s.Scale(1000))
		deadly := labels[len(labels)/2]
		s.send(s.Messages(labels)...)
		processed, crashes := map[string]bool{}, 0
		consumer := s.consumer()
		for deadline := time.Now().Add(Patience); time.Now().Before(deadline) && crashes < 10; {
			if delivery := consumer.Poll(); delivery == nil {
				if s.Queue(s.queue).Depth == 0 {
					break
				}
			} else if delivery.Label == deadly {
				crashes++
				s.crash(consumer)
				consumer = s.consumer()
			} else {
				processed[delivery.Label], deadline = true, time.Now().Add(Patience)
				delivery.Accept()
			}
		}
		Equal(t, "messages processed", len(processed), len(labels)-1)
		Equal(t, "crashes", crashes, 3)
		s.AwaitDepth("DLQ", 1)
		s.deadLetter(t, deadly, "max-deliveries")
	})
}

func TestDeathRollbackAndFailureEachCount(t *testing.T) {
	everywhere(t, policy("max_deliveries = 3"), func(t *testing.T, s scene) {
		s.send(s.Message("m"))
		dying := s.consumer()
		dying.Expect("m").WithCount(0)
		s.crash(dying)

		worker := s.Worker()
		inbox := worker.Inbox(s.source)
		Equal(t, "earlier deliveries", inbox.Take("m"), 1)
		worker.Rollback()
		worker.Close()

		consumer := s.consumer()
		consumer.Expect("m").WithCount(2).Release()
		consumer.Expect("m").WithCount(2).Fail()
		s.deadLetter(t, "m", "max-deliveries")
		s.AwaitDepth(s.queue, 0)
	})
}

func TestOrderlyClosesCountAgainstNothing(t *testing.T) {
	everySize(t, policy("max_deliveries = 1", "max_releases = 1"), func(t *testing.T, s scene) {
		s.send(s.Message("m1"), s.Message("m2"))
		for _, end := range []func(*Receiver){
			(*Receiver).Close,
			func(r *Receiver) { Check(t, r.Peer.Session.Close(Context(t))) },
			func(r *Receiver) { Check(t, r.Peer.Conn.Close()) },
			func(r *Receiver) { r.Peer.Close() },
		} {
			consumer := s.consumer()
			consumer.Expect("m1").WithCount(0)
			consumer.Expect("m2").WithCount(0)
			end(consumer)
			s.AwaitConsumers("work", 0)
		}
		s.consumer().Consume("m1", "m2")
	})
}

func TestReleasesCountPastTheirLimit(t *testing.T) {
	everywhere(t, policy("max_deliveries = 2", "max_releases = 2"), func(t *testing.T, s scene) {
		s.send(s.Message("m"))
		consumer := s.consumer()
		for _, count := range []int{0, 0, 0, 1} {
			consumer.Expect("m").WithCount(count).Release()
		}
		s.deadLetter(t, "m", "max-deliveries")
	})
}

func TestBackOffAndCountsSurviveARestart(t *testing.T) {
	everySize(t, policy("max_deliveries = 4", "retry_delay = '100ms'", "retry_multiplier = 3"), func(t *testing.T, s scene) {
		s.send(s.Message("m"))
		// With credit for no more, it cannot be given the last retry before the restart.
		consumer := s.consumer(NoCredit)
		consumer.Grant(3)
		delivery := consumer.Expect("m")
		for failures, delay := range []time.Duration{100 * time.Millisecond, 300 * time.Millisecond, 900 * time.Millisecond} {
			failed := time.Now()
			delivery.Fail()
			if failures == 2 {
				consumer.Close()
				consumer.Peer.Sync()
				s.Restart()
				consumer = s.consumer()
			}
			delivery = consumer.Expect("m").WithCount(failures + 1)
			NotBefore(t, failed, delay)
		}
		delivery.Fail()
		s.deadLetter(t, "m", "max-deliveries")
	})
}

func TestRetryDelayIsCappedAndHoldsUpNothing(t *testing.T) {
	config := policy("retry_delay = '100ms'", "retry_multiplier = 1000", "max_retry_delay = '200ms'") + Policy("slow", "retry_delay = '1h'")
	s := start(t, config)
	peer := s.Connect()
	peer.Sender("slow").Send(s.Message("failing"), s.Message("behind"))
	slow := peer.Receiver("slow", Prefetch(1))
	slow.Expect("failing").Fail()
	slow.Consume("behind")
	Equal(t, "delayed messages", s.Queue("slow").Delayed, 1)

	s.send(s.Message("m"))
	consumer := s.consumer()
	for count := range 3 { // uncapped, the second wait outlasts the test's patience
		consumer.Expect("m").WithCount(count).Fail()
	}
}

func TestDeadLetterRecordsItsOriginAndSurvivesAKill(t *testing.T) {
	everywhere(t, policy("dead_letter_queue = 'morgue'"), func(t *testing.T, s scene) {
		began := time.Now()
		s.send(s.Message("m", Property("mine", int32(7)), TimeToLive(time.Hour)))
		consumer := s.consumer()
		consumer.Expect("m").Fail()
		consumer.Expect("m").Reject()
		consumer.Peer.Sync()

		s.Restart()
		Equal(t, "the depth at the origin", s.Queue(s.queue).Depth, 0)
		letter := s.Connect().Receiver("morgue").Expect("m").WithCount(0)
		for name, want := range map[string]any{"mine": int32(7), "_AMQ_ORIG_ADDRESS": "work", "_AMQ_ORIG_QUEUE": s.queue, "TOWLINE_DEAD_REASON": "rejected"} {
			Equal(t, name, letter.ApplicationProperties[name], want)
		}
		Equal(t, "the annotations", letter.Annotations, amqp.Annotations{"x-opt-ORIG-ADDRESS": "work", "x-opt-ORIG-QUEUE": s.queue})
		if died, _ := letter.ApplicationProperties["TOWLINE_DEAD_TIME"].(int64); died < began.UnixMilli() || died > time.Now().UnixMilli() {
			t.Fatalf("the time of death is %v", letter.ApplicationProperties["TOWLINE_DEAD_TIME"])
		}
		Equal(t, "the letter's time to live", letter.Header.TTL, 0)
	})
}

func TestWithNoDeadLetterQueueFailuresAreDroppedAndCounted(t *testing.T) {
	s := start(t, policy("dead_letter_queue = ''", "max_deliveries = 1"))
	s.send(s.Message("failed"), s.Message("rejected"))
	consumer := s.consumer()
	consumer.Expect("failed").Fail()
	consumer.Expect("rejected").Reject()
	s.AwaitRemoved("work", "max-deliveries", 1)
	s.AwaitRemoved("work", "rejected", 1)
	Equal(t, "a dead-letter queue exists", s.HasQueue("DLQ"), false)
}

func TestHoldLimitTakesAMessageFromAHungConsumer(t *testing.T) {
	everySize(t, policy("hold_limit = '1500ms'"), func(t *testing.T, s scene) {
		s.Connect().Sender("patient").Send(s.Message("kept"))
		unlimited := s.Worker()
		unlimited.Inbox("patient").Take("kept")
		standby := s.Connect().Receiver("patient")

		s.send(s.Message("m"))
		hung, began := s.Worker(), time.Now()
		hung.Inbox("work").Take("m")
		hung.Send("results", s.Message("result"))
		s.consumer().Expect("m").WithCount(1).Accept()
		NotBefore(t, began, 1500*time.Millisecond)
		Fails(t, hung.TryCommit(), "hold_limit")
		Equal(t, "results of the failed transaction", s.Queue("results").Depth, 0)

		standby.ExpectNothing()
		unlimited.Commit()
		s.AwaitDepth("patient", 0)
	})
}

func TestHoldLimitSparesASlowConsumerAndDetachesAnIdleOne(t *testing.T) {
	s := start(t, policy("hold_limit = '2s'"))
	labels := Labels("m", 12)
	s.send(s.Messages(labels)...)
	consumer := s.consumer()
	for _, delivery := range consumer.Hold(labels...)[:11] {
		time.Sleep(250 * time.Millisecond) // the work that it takes
		delivery.Accept()
	}
	Refused(t, consumer.ExpectEnd(), amqp.ErrCondDetachForced, "hold_limit")
	Equal(t, "acknowledged messages", s.Queue("work").Removed["acknowledged"], 11)
}
