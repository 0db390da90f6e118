package behaviour

import (
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestRepeatedDuplicateKeyIsConfirmedAndDropped(t *testing.T) {
	run(t, "", func(t *testing.T, s scene) {
		s.send(work, s.message("first", keyed("a")), s.message("repeat", keyed("a")))
		Equal(t, "dropped repeats", s.Queue("work").Duplicates, 1)
		s.Restart()
		s.send(work, s.message("late repeat", keyed("a")), s.message("second", keyed("b")))
		s.subscribe(work).consume("first", "second")
	})
}

func TestFullDestinationRejects(t *testing.T) {
	run(t, Policy("work", "max_messages = 2", "on_full = 'reject'"), func(t *testing.T, s scene) {
		s.send(work, s.message("m1"), s.message("m2"))
		Fails(t, s.connect().trySend(work, s.message("refused")), "max_messages")
		reader := s.subscribe(work)
		reader.consume("m1", "m2")
		s.AwaitRemoved("work", "acknowledged", 2)
		s.send(work, s.message("m3"))
		reader.consume("m3")
	})
}

func TestFullDestinationBlocksUntilThereIsRoom(t *testing.T) {
	run(t, Policy("work", "max_messages = 1"), func(t *testing.T, s scene) {
		blocked, result := s.connect(), make(chan error, 1)
		blocked.send(work, s.message("m1"))
		go func() { result <- blocked.trySend(work, s.message("m2")) }()
		s.Await("work", func(state Destination) bool { return state.BlockedSends == 1 })
		s.send(queue("other"), s.message("unrelated"))
		Equal(t, "answers while it is full", len(result), 0)
		Equal(t, "the depth", s.Queue("work").Depth, 1)

		s.subscribe(work).consume("m1", "m2")
		Check(t, <-result)
	})
}

func TestDestinationThatMayNotBeCreatedIsRefused(t *testing.T) {
	run(t, Policy("work", "auto_create = false"), func(t *testing.T, s scene) {
		Fails(t, s.connect().trySend(work, s.message("m")), "work")
		_, err := s.connect().trySubscribe(work)
		Fails(t, err, "work")
		Equal(t, "the queue exists", s.HasQueue("work"), false)
	})
}
