package transport

import (
	"errors"
	"net"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/coder/websocket"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func webSocketPair(t *testing.T) (net.Conn, *websocket.Conn) {
	listener := ListenWebSocket(nil, []string{AMQPSubprotocol})
	server := httptest.NewServer(listener)
	t.Cleanup(server.Close)
	peer, _, err := websocket.Dial(t.Context(), server.URL, &websocket.DialOptions{Subprotocols: []string{"amqp"}})
	check(t, err)
	stream, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() {
		_ = stream.Close()
		_ = peer.CloseNow()
	})
	return stream, peer
}

func TestBuffersAreGatheredApartFromAProtocolHeader(t *testing.T) {
	stream, peer := webSocketPair(t)
	buffers := net.Buffers{[]byte("AMQP\x00\x01\x00\x00"), []byte("frame"), make([]byte, chunkSize), []byte("end")}
	_, err := WriteBuffers(stream, &buffers)
	check(t, err)
	for _, want := range []int{8, chunkSize, len("frame") + len("end")} {
		if _, message, err := peer.Read(t.Context()); len(message) != want {
			t.Fatalf("got %d bytes and %v, want %d", len(message), err, want)
		}
	}
}

func TestAPingIsAnsweredAfterTheWriteDeadline(t *testing.T) {
	stream, peer := webSocketPair(t)
	check(t, stream.SetWriteDeadline(time.Now().Add(-time.Second)))
	go func() { _, _ = stream.Read(make([]byte, 1)) }()
	check(t, peer.Ping(peer.CloseRead(t.Context())))
}

func TestAWriteToAPeerThatDoesNotReadTimesOut(t *testing.T) {
	stream, _ := webSocketPair(t)
	err := stream.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
	for chunk := make([]byte, chunkSize); err == nil; {
		_, err = stream.Write(chunk)
	}
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal(err)
	}
}
