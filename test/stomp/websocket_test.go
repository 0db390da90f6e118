package stomp

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/coder/websocket"

	. "github.com/towline-mq/towline/test/harness"
)

// webSocket is a stream of bytes. As stomp.js does, it writes text messages where it can, and reads either kind.
type webSocket struct {
	*websocket.Conn
	unread bytes.Buffer
}

// dialWebSocket offers all of STOMP's subprotocols, unless it is given others.
func dialWebSocket(t *testing.T, url string, secure *tls.Config, subprotocols ...string) *webSocket {
	t.Helper()
	if subprotocols == nil {
		subprotocols = []string{"v12.stomp", "v11.stomp", "v10.stomp"}
	}
	conn, _, err := websocket.Dial(Context(t), url, &websocket.DialOptions{
		Subprotocols: subprotocols, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: secure}},
	})
	Check(t, err)
	conn.SetReadLimit(-1)
	t.Cleanup(func() { _ = conn.CloseNow() })
	return &webSocket{Conn: conn}
}

func (w *webSocket) Read(data []byte) (int, error) {
	for w.unread.Len() == 0 {
		_, message, err := w.Conn.Read(context.Background())
		if err != nil {
			return 0, err
		}
		w.unread.Write(message)
	}
	return w.unread.Read(data)
}

func (w *webSocket) Write(data []byte) (int, error) {
	kind := websocket.MessageBinary
	if utf8.Valid(data) {
		kind = websocket.MessageText
	}
	return len(data), w.Conn.Write(context.Background(), kind, data)
}

func (w *webSocket) Close() error { return w.CloseNow() }

func TestWebSocketTakesAnyPathAndEachSubprotocol(t *testing.T) {
	broker := start(t, "")
	for path, offered := range map[string][]string{
		"": {"v12.stomp", "v11.stomp", "v10.stomp"}, "/stomp": {"v11.stomp"}, "/api/v1/queues?x=1": {"v10.stomp"}, "/ws": {"v12.stomp", "mqtt"},
	} {
		socket := dialWebSocket(t, "ws://"+broker.HTTPAddress+path, nil, offered...)
		Equal(t, "the subprotocol", socket.Subprotocol(), offered[0])
		NewStompPeer(t, socket).Connect().Do(send("m"))
	}
}

func TestOnlyPagesOfAnAllowedOriginGetAWebSocket(t *testing.T) {
	broker := start(t, "listen.allowed_origins = ['https://app.example']\n")
	for origin, status := range map[string]int{"https://app.example": http.StatusSwitchingProtocols, "https://other.example": http.StatusForbidden} {
		conn, response, err := websocket.Dial(Context(t), "ws://"+broker.HTTPAddress, &websocket.DialOptions{
			Subprotocols: []string{"v12.stomp"}, HTTPHeader: http.Header{"Origin": {origin}},
		})
		if response == nil {
			t.Fatal(err)
		}
		if err == nil {
			_ = conn.CloseNow()
		}
		Equal(t, "the status for "+origin, response.StatusCode, status)
	}
}

func TestEachSmallFrameIsOneWebSocketMessage(t *testing.T) {
	broker := start(t, "")
	bodies := []string{"größe", "\xff\x00", "after binary", strings.Repeat("ö", 7<<10), "last"}
	for _, body := range bodies {
		broker.Stomp().Do(sendBytes([]byte(body)))
	}
	socket := dialWebSocket(t, "ws://"+broker.HTTPAddress, nil)
	NewStompPeer(t, socket).Post(NewFrame("CONNECT", "accept-version:1.2"), subscribe("receipt:r"))
	// CONNECTED and RECEIPT come first, and have no bodies.
	for _, body := range append([]string{"", ""}, bodies...) {
		kind, message, err := socket.Conn.Read(Context(t))
		Check(t, err)
		input := bufio.NewReader(bytes.NewReader(message))
		frame, err := ReadFrame(input, "1.2")
		Check(t, err)
		rest, _ := io.ReadAll(input)
		Equal(t, "the body", string(frame.Body), body)
		Equal(t, "what follows "+frame.Command, strings.Trim(string(rest), "\n"), "")
		Equal(t, frame.String()+" is a text message", kind == websocket.MessageText, utf8.ValidString(body))
	}
}
