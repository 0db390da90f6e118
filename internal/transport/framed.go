package transport

import (
	"context"
	"io"
	"net"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// maxHeldFrame is the largest frame that is held until its end, to see whether it is text.
const maxHeldFrame = 256 << 10

// Framer follows what a broker writes. It returns how much of data belongs to the current frame, and
// whether that ends it.
type Framer func(data []byte) (used int, ended bool)

// Frame has a WebSocket write one frame to a message, if newFramer gives a Framer. It comes before the
// first write, and does nothing to any other socket.
func Frame(socket net.Conn, newFramer func() Framer) {
	stream, isStream := socket.(*Stream)
	if !isStream {
		return
	}
	if webSocket, ok := stream.layer.(*messages); ok {
		if framer := newFramer(); framer != nil {
			webSocket.framed = &framedMessages{conn: webSocket.conn, framer: framer}
		}
	}
}

// framedMessages writes each frame as one WebSocket message. A frame is text if it
// is UTF-8, unless it is too large to hold.
type framedMessages struct {
	conn   *websocket.Conn
	framer Framer
	held   []byte
	// large is the message of a frame that has outgrown held.
	large io.WriteCloser
}

func (m *framedMessages) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		used, ended := m.framer(data[written:])
		err = m.writePart(data[written:written+used], ended)
		written += used
	}
	return written, err
}

func (m *framedMessages) writePart(part []byte, ended bool) (err error) {
	if m.large != nil {
		return m.writeLarge(part, ended)
	}
	if len(m.held) > 0 || !ended {
		m.held = append(m.held, part...)
		part = m.held
	}
	switch {
	case ended && utf8.Valid(part):
		err = m.conn.Write(context.Background(), websocket.MessageText, part)
	case ended:
		err = m.conn.Write(context.Background(), websocket.MessageBinary, part)
	case len(part) > maxHeldFrame:
		m.large, err = m.conn.Writer(context.Background(), websocket.MessageBinary)
		if err == nil {
			err = m.writeLarge(part, false)
		}
	default:
		return nil
	}
	m.held = nil
	return err
}

func (m *framedMessages) writeLarge(part []byte, ended bool) error {
	if _, err := m.large.Write(part); err != nil || !ended {
		return err
	}
	finished := m.large
	m.large = nil
	return finished.Close()
}
