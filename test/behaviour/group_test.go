package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

const firstForConsumer = "JMSXGroupFirstForConsumer"

func TestMessageGroupStaysWithItsConsumerAndHoldsUpNoOther(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		owner := s.subscribe(work, prefetch(1))
		s.send(work, s.messages(Labels("a", 4), inGroup("A"))...)
		head := owner.expect("a1")
		Equal(t, "a1 is the first for its consumer", head.text(firstForConsumer), "true")
		other := s.subscribe(work)
		s.send(work, s.message("b1", inGroup("B")), s.message("ungrouped"))
		other.consume("b1", "ungrouped")

		head.acknowledge()
		Equal(t, "a2's mark as the first", owner.expect("a2").properties[firstForConsumer], nil)
		owner.drop()
		Equal(t, "a2 is the first for its new consumer", other.expect("a2").again().text(firstForConsumer), "true")
		other.consume("a3", "a4")
	})
}

func TestClosedMessageGroupIsBoundAfresh(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		s.send(work, s.message("a1", inGroup("A")), s.message("a2", inGroup("A"), closesGroup), s.message("a3", inGroup("A")))
		owner := s.subscribe(work)
		owner.consume("a1", "a2")
		Equal(t, "a3 starts a binding", owner.expect("a3").text(firstForConsumer), "true")
	})
}

func TestOrderingGroupHasOneMessageOutAtATime(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(work, s.message("a1", orderedIn("A"), priority(0)), s.message("a2", orderedIn("A"), priority(9)), s.message("a3", orderedIn("A")))
		first := s.subscribe(work)
		head := first.expect("a1")
		s.send(work, s.message("b1", orderedIn("B")))
		first.consume("b1")

		head.fail()
		first.expect("a1").again().acknowledge()
		first.expect("a2")
		second := s.subscribe(work)
		first.drop()
		second.expect("a2").again().acknowledge()
		second.consume("a3")
	})
}

func TestPoisonHoldsOnlyItsOrderingGroupUntilAnOperatorRetries(t *testing.T) {
	run(t, Policy("work", "max_deliveries = 1", "on_poison = 'hold'"), func(_ *testing.T, s scene) {
		s.send(work, s.messages(Labels("a", 2), orderedIn("A"))...)
		reader := s.subscribe(work)
		reader.expect("a1").fail()
		s.Await("work", func(state Destination) bool { return state.Held == 1 })
		s.send(work, s.message("b1", orderedIn("B")))
		reader.consume("b1")
		s.Resume("work", "A", "retry")
		reader.consume("a1", "a2")
	})
}
