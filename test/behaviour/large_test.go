package behaviour

import (
	"strings"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

func TestBodiesFarOverTheMemoryLimitAreStreamed(t *testing.T) {
	const mostMemory = 48 << 20
	bodySize := 56 << 20
	if Race() { // which hides the broker's memory, and at this size would starve the other tests
		bodySize = int(Large)
	}
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, "limits.memory = '16MiB'\n")).sized(bodySize)
		s.send(work, s.message("bytes"))
		reader := s.subscribe(work)
		reader.consume("bytes")

		text := s.sized(0).message("text")
		text.body = strings.Repeat("größe ", bodySize/len("größe "))
		s.send(work, text)
		Equal(t, "the text is intact", reader.next().body == text.body, true)
		if peak, known := s.PeakMemory(); known && peak > mostMemory {
			t.Fatalf("the broker took %d MiB of memory", peak>>20)
		}
	})
}

func TestOversizedMessageIsRefusedAndLeavesNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, s scene) {
		s = s.at(Start(t, "limits.max_message_size = '1MiB'\n"))
		Fails(t, s.connect().trySend(work, s.sized(2<<20).message("oversized")), "max_message_size")
		s.send(work, s.message("next"))
		s.subscribe(work).consume("next")
		s.AwaitNoFiles("*.blob")
	})
}
