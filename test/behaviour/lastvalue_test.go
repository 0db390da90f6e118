package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestOnlyTheLastValueOfAKeyWaitsAcrossAKill(t *testing.T) {
	run(t, Policy("work", "last_value_key = 'symbol'"), func(_ *testing.T, s scene) {
		a, b := property("symbol", "A"), property("symbol", "B")
		s.send(work, s.message("a1", a), s.message("b1", b), s.message("plain1"), s.message("a2", a), s.message("plain2"), s.message("a3", a))
		s.AwaitRemoved("work", "replaced", 2)
		s.Restart()
		s.send(work, s.message("b2", b))
		s.subscribe(work).consume("plain1", "plain2", "a3", "b2")
	})
}

func TestValueThatReturnsGivesWayToANewerOne(t *testing.T) {
	run(t, Policy("work", "last_value_key = 'symbol'"), func(_ *testing.T, s scene) {
		a := property("symbol", "A")
		s.send(work, s.message("a1", a))
		reader := s.subscribe(work, prefetch(1))
		reader.expect("a1")
		s.send(work, s.message("a2", a))
		reader.drop()
		s.AwaitRemoved("work", "replaced", 1)
		s.subscribe(work).consume("a2")
	})
}
