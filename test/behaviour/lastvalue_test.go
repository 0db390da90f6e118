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

func TestQueueKeepsTheOptionsOfTheAddressThatMadeIt(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		a := property("_AMQ_LVQ_NAME", "A")
		s.send(queue("work?last-value=true&exclusive=true"), s.messages(Labels("a", 3), a)...)
		s.AwaitRemoved("work", "replaced", 2)
		s.Restart()
		s.send(work, s.message("a4", a))
		first := s.subscribe(work)
		s.subscribe(work)
		s.send(work, s.messages(Labels("m", 2))...)
		first.consume("a4", "m1", "m2")
	})
}

func TestAddressCannotMakeALastValueQueueOfABacklog(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		a := property("symbol", "A")
		s.send(work, s.messages(Labels("a", 2), a)...)
		Fails(t, s.connect().trySend(queue("work?last-value-key=symbol"), s.message("a3", a)), "has messages", "last_value_key")
		s.subscribe(work).consume("a1", "a2")
	})
}
