package transport

import (
	"context"
	"io"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// maxHeldFrame is the largest frame that is held until its end, to see whether it is text.
const maxHeldFrame = 256 << 10

// framedMessages is a WebSocket on which each frame that is written is one message. A frame is text if it
// is UTF-8, unless it is too large to hold. What is read is a stream of bytes, of either kind.
type framedMessages struct {
	*messages
	framer Framer
	held   []byte
	// large is the message of a frame that has outgrown held.
	large io.WriteCloser
}

func newFramedMessages(conn *websocket.Conn, framer Framer) *framedMessages {
	framed := &framedMessages{messages: newMessages(conn), framer: framer}
	framed.takesText = true
	return framed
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
		if m.large, err = m.conn.Writer(context.Background(), websocket.MessageBinary); err == nil {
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
