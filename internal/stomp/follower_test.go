package stomp

import (
	"strings"
	"testing"
)

func TestFollowerKnowsItsPlaceAfterEveryPrefix(t *testing.T) {
	const errorFrame = "ERROR\ncontent-length:2\n\nno\x00"
	var stream string
	between, errorEnd := map[int]bool{0: true}, 0
	for _, part := range []string{
		"CONNECTED\nversion:1.2\n\n\x00", "\n", "\n",
		"MESSAGE\n\nERROR\ncontent-length:90\n\n\x00",
		"MESSAGE\ncontent-length:10\ncontent-length:1\n\n\x00ERROR\n\n\x00\x00\x00", "\r", "\n",
		"MESSAGE\nERROR:" + strings.Repeat("x", 29) + "content-length:90\nx-content-length:90\n\ntext\x00",
		"MESSAGE\r\ncontent-length:1\r\n\r\n\x00\x00",
		"MESSAGE\ncontent-length:0\n\n\x00",
		errorFrame, "\n", "RECEIPT\n\n\x00",
	} {
		stream += part
		between[len(stream)] = true
		if part == errorFrame {
			errorEnd = len(stream)
		}
	}
	var byBytes Follower
	for length := range len(stream) + 1 {
		var atOnce Follower
		atOnce.Follow([]byte(stream[:length]))
		byBytes.Follow([]byte(stream[max(length-1, 0):length]))
		for _, follower := range []Follower{atOnce, byBytes} {
			if follower.Between() != between[length] || follower.SawError() != (length >= errorEnd) {
				t.Fatalf("after %q: between is %v, and an error %v", stream[:length], follower.Between(), follower.SawError())
			}
		}
	}
}

func TestFollowerPassesAHugeBodyWithoutAllocating(t *testing.T) {
	const pieces = 5 << 10
	var follower Follower
	zeros := make([]byte, 1<<20)
	follower.Follow([]byte("MESSAGE\ncontent-length:5368709120\n\n"))
	// AllocsPerRun makes one more run than it is asked for.
	count := testing.AllocsPerRun(pieces-1, func() { follower.Follow(zeros) })
	if count != 0 || follower.Between() {
		t.Fatalf("%v allocations, and between is %v", count, follower.Between())
	}
	follower.Follow(zeros[:1])
	if !follower.Between() {
		t.Error("the frame did not end")
	}
}
