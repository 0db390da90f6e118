package stomp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	. "github.com/towline-mq/towline/test/harness"
)

func TestFollowerRelaysSocketsAndWebSocketsAndEndsThemWithAnError(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, "")
	leader, followers := cluster.Roles()
	follower := followers[0]
	peers := []*StompPeer{
		follower.Stomp("accept-version:1.0"),
		follower.Stomp("heart-beat:0,100"),
		NewStompPeer(t, dialWebSocket(t, "ws://"+follower.HTTPAddress, nil)).Connect(),
	}
	peers[1].ExpectHeartBeat()
	for _, peer := range peers {
		echo(t, peer)
		peer.Do(NewFrame("UNSUBSCRIBE", "id:s"))
	}
	faulty := follower.Stomp()
	faulty.Post(transaction("COMMIT", "unknown").With("receipt", "faulty"))
	Equal(t, "the receipt id", faulty.ExpectError("unknown").Header("receipt-id"), "faulty")
	peers[0].Do(send("confirmed"))

	leader.Kill()
	for _, peer := range peers {
		peer.ExpectError("leader")
	}
	cluster.Leader()
	subscriber(follower.Broker).ExpectText("confirmed")
}

// An ERROR in the middle of a body would be taken for part of it.
func TestLeaderThatDiesInsideAMessageLeavesNoFalseOne(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, "")
	leader, followers := cluster.Roles()
	sendFiller(t, leader.Stomp())
	socket, err := net.Dial("tcp", followers[0].Address)
	Check(t, err)
	Check(t, socket.SetDeadline(time.Now().Add(Patience)))
	NewStompPeer(t, socket).Connect().Post(subscribe("ack:client"))
	_, err = io.CopyN(io.Discard, socket, 1<<20)
	Check(t, err)

	leader.Kill()
	rest, err := io.ReadAll(socket)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection has not ended")
	}
	Equal(t, "what came beside the body", string(bytes.TrimLeft(rest, "x")), "")
	cluster.Leader()
	expectFiller(t, subscriber(followers[0].Broker))
}

func TestMemberWithoutALeaderTurnsAClientAwayWithTheReason(t *testing.T) {
	t.Parallel()
	cluster := NewCluster(t, "", "a", "b", "c")
	cluster.ElectionTimeout = 200 * time.Millisecond // a client waits for three of these
	alone := cluster.Members["a"]
	alone.Start()
	peer := DialStomp(t, alone.Address)
	peer.Post(NewFrame("CONNECT", "accept-version:1.2"))
	peer.ExpectError("cluster")
}

func TestDisconnectThroughAFollowerEndsWithItsReceiptAlone(t *testing.T) {
	t.Parallel()
	_, followers := StartCluster(t, "").Roles()
	peer := followers[0].Stomp()
	peer.Do(sendBytes([]byte("\x00DISCONNECT\n")), NewFrame("DISCONNECT"))
	peer.ExpectEnd()
}

func TestLeaderThatCannotStoreGivesDisconnectNoReceipt(t *testing.T) {
	t.Parallel()
	cluster := StartCluster(t, "")
	leader, _ := cluster.Roles()
	peer := subscriber(leader.Broker, "ack:client")
	peer.Do(send("m"))
	message := peer.ExpectText("m")
	cluster.Isolate(leader)
	peer.Post(peer.Settlement("ACK", message), NewFrame("DISCONNECT", "receipt:bye"))
	peer.ExpectError("leader")
}
