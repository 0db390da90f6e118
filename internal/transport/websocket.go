package transport

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"
)

// IsWebSocket reports whether a request asks for a WebSocket.
func IsWebSocket(r *http.Request) bool { return lists(r.Header, "Upgrade", "websocket") }

func lists(header http.Header, name, word string) bool {
	words := strings.Split(strings.Join(header.Values(name), ","), ",")
	return slices.ContainsFunc(words, func(each string) bool { return strings.EqualFold(strings.TrimSpace(each), word) })
}

// Subprotocol is one that a WebSocket's client may ask for.
type Subprotocol struct {
	Name string
	// NewFramer is for a protocol whose clients expect one frame to a message, as text where it is that.
	// Without it, messages are binary and their bounds mean nothing.
	NewFramer func() Framer
}

// Framer follows what a broker writes. It returns how much of data belongs to the current frame, and
// whether that ends it.
type Framer func(data []byte) (used int, ended bool)

// WebSocketListener is an HTTP handler that yields its WebSockets as a listener's Streams. It does not
// check their origin.
type WebSocketListener struct {
	*Handover
	subprotocols []Subprotocol
}

// ListenWebSocket returns a listener that gives address as its own. Of the subprotocols that a client
// offers, the first in the list is chosen.
func ListenWebSocket(address net.Addr, subprotocols []Subprotocol) *WebSocketListener {
	return &WebSocketListener{NewHandover(address), subprotocols}
}

func (l *WebSocketListener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	index := slices.IndexFunc(l.subprotocols, func(each Subprotocol) bool { return lists(r.Header, "Sec-WebSocket-Protocol", each.Name) })
	if index < 0 {
		http.Error(w, "the client offers none of the WebSocket subprotocols that this broker speaks: "+l.names(), http.StatusBadRequest)
		return
	}
	chosen := l.subprotocols[index]
	taker := &socketTaker{ResponseWriter: w}
	conn, err := websocket.Accept(taker, r, &websocket.AcceptOptions{Subprotocols: []string{chosen.Name}, InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	stream := &Stream{Conn: taker.socket, layer: newMessages(conn), name: "ws"}
	if chosen.NewFramer != nil {
		stream.layer = newFramedMessages(conn, chosen.NewFramer())
	}
	if secure, ok := taker.socket.(*tls.Conn); ok {
		stream.Conn, stream.name, stream.certificate = secure.NetConn(), "wss", verifiedCertificate(secure.ConnectionState())
	}
	l.Give(stream)
}

func (l *WebSocketListener) names() string {
	var names []string
	for _, each := range l.subprotocols {
		names = append(names, each.Name)
	}
	return strings.Join(names, ", ")
}

// socketTaker notes the socket that the WebSocket library takes over.
type socketTaker struct {
	http.ResponseWriter
	socket net.Conn
}

func (t *socketTaker) Hijack() (socket net.Conn, buffered *bufio.ReadWriter, err error) {
	t.socket, buffered, err = http.NewResponseController(t.ResponseWriter).Hijack()
	return t.socket, buffered, err
}

// messages is a WebSocket as a stream of bytes, in which the bounds of messages mean nothing.
type messages struct {
	conn      *websocket.Conn
	current   io.Reader
	takesText bool
}

func newMessages(conn *websocket.Conn) *messages {
	conn.SetReadLimit(-1) // no message is ever held whole
	return &messages{conn: conn}
}

func (m *messages) Read(data []byte) (count int, err error) {
	for count == 0 && err == nil && len(data) > 0 {
		if m.current == nil {
			if m.current, err = m.next(); err != nil {
				return 0, err
			}
		}
		// Only a bare io.EOF is the end of a message; a wrapped one is the end of the socket.
		if count, err = m.current.Read(data); err == io.EOF { //nolint:errorlint
			m.current, err = nil, nil
		}
	}
	return count, err
}

func (m *messages) next() (io.Reader, error) {
	kind, reader, err := m.conn.Reader(context.Background())
	switch {
	case websocket.CloseStatus(err) >= 0:
		return nil, io.EOF
	case err != nil:
		return nil, err
	case kind != websocket.MessageBinary && !m.takesText:
		_ = m.conn.Close(websocket.StatusUnsupportedData, "AMQP takes binary messages")
		return nil, errors.New("the peer sent a WebSocket text message, and AMQP takes binary ones")
	}
	return reader, nil
}

func (m *messages) Write(data []byte) (int, error) {
	if err := m.conn.Write(context.Background(), websocket.MessageBinary, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// CloseWrite does not wait for the peer's answer. Close ends that wait.
func (m *messages) CloseWrite() error {
	go func() { _ = m.conn.Close(websocket.StatusNormalClosure, "") }()
	return nil
}

func (m *messages) Close() error { return m.conn.CloseNow() }
