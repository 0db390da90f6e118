package transport

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"testing"

	"github.com/coder/websocket"
)

func socketPair(t *testing.T) (near, far net.Conn) {
	port, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer port.Close()
	far, err = net.Dial("tcp", port.Addr().String())
	check(t, err)
	near, err = port.Accept()
	check(t, err)
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return near, far
}

func securePair(t *testing.T) (near, far net.Conn) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	near, far = socketPair(t)
	return &Stream{Conn: near, layer: tls.Server(near, certified.TLS)}, tls.Client(far, &tls.Config{InsecureSkipVerify: true})
}

func TestReadReadyNeverWaitsAndLosesNothing(t *testing.T) {
	for name, pair := range map[string]func(*testing.T) (near, far net.Conn){
		"TCP": socketPair, "TLS": securePair,
		"pipe": func(*testing.T) (near, far net.Conn) { return net.Pipe() },
		"WebSocket": func(t *testing.T) (near, far net.Conn) {
			stream, peer := webSocketPair(t)
			return stream, websocket.NetConn(t.Context(), peer, websocket.MessageBinary)
		},
	} {
		t.Run(name, func(t *testing.T) {
			near, far := pair(t)
			sent := make([]byte, 300<<10)
			_, _ = rand.Read(sent)
			go func() { _, _ = far.Write(sent) }()
			reader, small, large := NewReader(near), make([]byte, 2<<10), make([]byte, 64<<10)
			var got []byte
			for len(got) < len(sent) {
				count, err := reader.Read(small)
				check(t, err)
				got = append(got, small[:count]...)
				count, err = reader.ReadReady(large)
				check(t, err)
				got = append(got, large[:count]...)
			}
			if count, err := reader.ReadReady(large); count != 0 || err != nil || !bytes.Equal(got, sent) {
				t.Fatalf("read %d bytes, and then %d more: %v", len(got), count, err)
			}
			go far.Close()
			if _, err := reader.Read(small); !errors.Is(err, io.EOF) {
				t.Errorf("the end is %v", err)
			}
		})
	}
}
