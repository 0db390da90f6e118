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
