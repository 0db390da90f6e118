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

// AMQPSubprotocol allows only binary messages.
const AMQPSubprotocol = "amqp"

// IsWebSocket reports whether a request asks for a WebSocket.
func IsWebSocket(r *http.Request) bool { return lists(r.Header, "Upgrade", "websocket") }

func lists(header http.Header, name, word string) bool {
	words := strings.Split(strings.Join(header.Values(name), ","), ",")
	return slices.ContainsFunc(words, func(each string) bool { return strings.EqualFold(strings.TrimSpace(each), word) })
}

// WebSocketListener is an HTTP handler that yields its WebSockets as a listener's Streams. It does not
// check their origin.
type WebSocketListener struct {
	*Handover
	subprotocols []string
}

// ListenWebSocket returns a listener that gives address as its own. Of the subprotocols that a client
// offers, the first in the list is chosen. A client may also offer none.
func ListenWebSocket(address net.Addr, subprotocols []string) *WebSocketListener {
	return &WebSocketListener{NewHandover(address), subprotocols}
}

func (l *WebSocketListener) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const offerHeader = "Sec-WebSocket-Protocol"
	agreed := slices.ContainsFunc(l.subprotocols, func(each string) bool { return lists(r.Header, offerHeader, each) })
	if !agreed && r.Header.Get(offerHeader) != "" {
		http.Error(w, "the client offers none of the WebSocket subprotocols that this broker speaks: "+strings.Join(l.subprotocols, ", "), http.StatusBadRequest)
		return
	}
	taker := &socketTaker{ResponseWriter: w}
	conn, err := websocket.Accept(taker, r, &websocket.AcceptOptions{Subprotocols: l.subprotocols, InsecureSkipVerify: true})
	if err != nil {
		return // Accept has answered
	}
	stream := &Stream{Conn: taker.socket, layer: newMessages(conn), name: "ws"}
	if secure, ok := taker.socket.(*tls.Conn); ok {
		stream.Conn, stream.name, stream.certificate = secure.NetConn(), "wss", verifiedCertificate(secure.ConnectionState())
	}
	l.Give(stream)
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
	conn    *websocket.Conn
	current io.Reader
	// framed is set if the bounds of the messages that are written matter after all.
	framed *framedMessages
}

func newMessages(conn *websocket.Conn) *messages {
	conn.SetReadLimit(-1) // no message is ever held whole
	return &messages{conn: conn}
}

func (m *messages) Read(data []byte) (count int, err error) {
	for count == 0 && err == nil && len(data) > 0 {
		err = m.await()
		if err == nil {
			count, err = m.readCurrent(data)
		}
	}
	return count, err
}

// await returns once a message has begun.
func (m *messages) await() (err error) {
	if m.current == nil {
		m.current, err = m.next()
	}
	return err
}

// readCurrent may return 0 at the message's end.
func (m *messages) readCurrent(data []byte) (int, error) {
	count, err := m.current.Read(data)
	// Only a bare io.EOF is the end of a message; a wrapped one is the end of the socket.
	if err == io.EOF {
		m.current = nil
		return count, nil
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
	case kind != websocket.MessageBinary && strings.EqualFold(m.conn.Subprotocol(), AMQPSubprotocol):
		_ = m.conn.Close(websocket.StatusUnsupportedData, "AMQP takes binary messages")
		return nil, errors.New("the peer sent a WebSocket text message, and AMQP takes binary ones")
	}
	return reader, nil
}

func (m *messages) Write(data []byte) (int, error) {
	if m.framed != nil {
		return m.framed.Write(data)
	}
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
