package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func ranked(priority int) subscribeOption { return func(o *subscribeOptions) { o.priority = priority } }

func TestHigherConsumerIsServedWhileItHasCredit(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		low, high := s.subscribe(work, ranked(-3)), s.subscribe(work, ranked(10), prefetch(2))
		s.send(work, s.messages(Labels("m", 4))...)
		high.hold("m1", "m2")
		low.hold("m3", "m4")
		listed, err := s.Run("consumer", "list", "work")
		Check(t, err)
		Mentions(t, listed, "(priority 10)", "(priority -3)")
	})
}

func TestExclusiveConsumerHasTheQueueUntilItLeaves(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		alone := queue("work?consumer.exclusive=true")
		plain, first, second := s.subscribe(work), s.subscribe(alone), s.subscribe(alone)
		s.send(work, s.messages(Labels("m", 3))...)
		first.hold("m1", "m2", "m3")
		listed, err := s.Run("consumer", "list", "work")
		Check(t, err)
		Mentions(t, listed, "(standby)", "(exclusive)", "(exclusive, standby)")

		first.drop()
		s.send(work, s.message("m4"))
		second.consume("m1", "m2", "m3", "m4")
		second.close()
		s.send(work, s.message("m5"))
		plain.consume("m5")
	})
}

func TestHigherExclusiveConsumerWaitsForTheHoldersMessages(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(work, s.message("m1"))
		held := s.subscribe(queue("work?consumer.exclusive=true")).expect("m1")
		higher := s.subscribe(queue("work?consumer.exclusive=true&consumer.priority=10"))
		s.send(work, s.message("m2"))
		s.awaitCause("exclusive-handover")
		held.acknowledge()
		higher.consume("m2")
	})
}

func TestWildcardConsumerKeepsItsAgeAtAQueueThatIsMadeLater(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		older := s.subscribe(queue("p.*?consumer.exclusive=true"))
		younger := s.subscribe(queue("p.a?consumer.exclusive=true"))
		// A wildcard joins queues in the order of their making, so it has the first once it reads the second.
		s.send(queue("p.b"), s.message("joined"))
		older.consume("joined")
		s.send(queue("p.a"), s.message("m"))
		older.consume("m")
		older.close()
		s.send(queue("p.a"), s.message("n"))
		younger.consume("n")
	})
}
