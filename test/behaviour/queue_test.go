package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestConfirmedSendsAndAcknowledgementsSurviveAKill(t *testing.T) {
	// With one delivery allowed, a kill that counted as a failure would dead-letter.
	run(t, Policy("work", "max_deliveries = 1"), func(t *testing.T, s scene) {
		s.send(work, s.message("done"))
		finished := s.subscribe(work)
		finished.consume("done")
		finished.close()
		s.send(work, s.message("busy"))
		s.subscribe(work, prefetch(1)).expect("busy").first()
		s.send(work, s.message("fleeting", nonPersistent), s.message("waiting"))

		s.Restart()
		Equal(t, "the depth", s.Queue("work").Depth, 2)
		reader := s.subscribe(work)
		reader.expect("busy").again()
		reader.expect("waiting")
	})
}

func TestQueueKeepsOrderWhateverThePersistence(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		labels := Labels("m", 20)
		messages := s.messages(labels)
		for index := 1; index < len(messages); index += 3 {
			nonPersistent(&messages[index])
		}
		s.send(work, messages...)
		s.subscribe(work, prefetch(3)).consume(labels...)
		s.AwaitRemoved("work", "acknowledged", len(labels))
	})
}

func TestPrefetchLeavesTheRestToOtherConsumers(t *testing.T) {
	run(t, "", func(_ *testing.T, s scene) {
		s.send(work, s.messages(Labels("m", 5))...)
		first := s.subscribe(work, prefetch(2))
		taken := first.hold("m1", "m2")
		second := s.subscribe(work, prefetch(1))
		third := second.expect("m3")
		taken[0].acknowledge()
		first.expect("m4")
		third.acknowledge()
		second.expect("m5")
	})
}

func TestUnacknowledgedMessagesRegainTheirPlaceAndCountAsNoFailure(t *testing.T) {
	run(t, Policy("work", "max_deliveries = 1"), func(_ *testing.T, s scene) {
		s.send(work, s.messages(Labels("m", 3))...)
		leaving := s.subscribe(work)
		leaving.hold("m1", "m2", "m3")[1].acknowledge()
		leaving.unsubscribe()
		closing := s.subscribe(work, prefetch(1))
		closing.expect("m1")
		closing.close()
		s.subscribe(work).consume("m1", "m3")
		s.AwaitRemoved("work", "acknowledged", 3)
	})
}

func TestBrowserTakesNothing(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		s.subscribe(work, browsing).browse()
		Equal(t, "browsing made the queue", s.HasQueue("work"), false)

		s.send(work, s.message("m1"), s.message("m2", property("colour", "red")), s.message("m3"))
		s.subscribe(work, browsing, prefetch(2)).browse("m1", "m2", "m3")
		s.subscribe(work, browsing, selecting("colour = 'red'")).browse("m2")
		reader := s.subscribe(work)
		for _, label := range Labels("m", 3) {
			reader.expect(label).first()
		}
	}, browsers)
}

func TestDeletingAQueueEndsItsConsumers(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		reader := s.subscribe(work)
		s.Delete("work")
		Fails(t, reader.expectEnd(), "deleted")
	})
}
