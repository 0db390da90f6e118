package stomp

import (
	"bytes"
	"strconv"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// fillerSize is more than the sockets between a broker and a client hold, also by way of a follower.
const fillerSize = 48 << 20

// sendFiller sends a body of x's, in pieces. Under the race detector, copying it whole stops this process for
// seconds, and with that the links between the members of every test's cluster.
func sendFiller(t *testing.T, peer *StompPeer) {
	t.Helper()
	frame := send("").With("content-length", strconv.Itoa(fillerSize)).With("receipt", "filler").Encode(peer.Version)
	Check(t, peer.TryWrite(bytes.TrimSuffix(frame, []byte{0})))
	piece := bytes.Repeat([]byte("x"), 64<<10)
	for range fillerSize / len(piece) {
		Check(t, peer.TryWrite(piece))
	}
	Check(t, peer.TryWrite([]byte{0}))
	peer.Expect("RECEIPT")
}

func expectFiller(t *testing.T, peer *StompPeer) {
	t.Helper()
	body := peer.Expect("MESSAGE").Body
	Equal(t, "the body's size", len(body), fillerSize)
	Equal(t, "the body's x's", bytes.Count(body, []byte("x")), fillerSize)
}
