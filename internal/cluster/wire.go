package cluster

import (
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

const (
	maxNoteSize = 1 << 20
	gatherSize  = 256 << 10
)

// wire is a connection between two members.
type wire struct {
	*tls.Conn
	socket *gatherer
}

func newWire(socket net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *wire {
	gathering := &gatherer{Conn: socket}
	return &wire{side(gathering, config), gathering}
}

// drop closes the socket, and never waits for the peer.
func (w *wire) drop() { _ = w.socket.Close() }

// tell writes a note: a length, and JSON.
func (w *wire) tell(note any) error {
	encoded, err := json.Marshal(note)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
	}
	return err
}

// hear reads a note, and not a byte more.
func hear(source io.Reader, note any) error {
	var length [4]byte
	if _, err := io.ReadFull(source, length[:]); err != nil {
		return err
	}
	size := binary.BigEndian.Uint32(length[:])
	if size > maxNoteSize {
		return fmt.Errorf("a note of %d bytes is too long", size)
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(source, encoded); err != nil {
		return err
	}
	return json.Unmarshal(encoded, note)
}

// gather makes few system calls of the TLS records that write produces.
func (w *wire) gather(write func() error) error {
	_ = w.socket.hold(true)
	if err := write(); err != nil {
		return err
	}
	return w.socket.hold(false)
}

// gatherer is a socket that can hold back what is written.
type gatherer struct {
	net.Conn
	// TLS also writes from Read.
	mutex    sync.Mutex
	holding  bool
	gathered []byte
}

func (g *gatherer) NetConn() net.Conn { return g.Conn }

func (g *gatherer) Write(data []byte) (int, error) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if !g.holding {
		return g.Conn.Write(data)
	}
	if g.gathered = append(g.gathered, data...); len(g.gathered) < gatherSize {
		return len(data), nil
	}
	return len(data), g.flush()
}

func (g *gatherer) hold(holding bool) error {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.holding = holding
	return g.flush()
}

func (g *gatherer) flush() (err error) {
	if len(g.gathered) > 0 {
		_, err = g.Conn.Write(g.gathered)
		g.gathered = g.gathered[:0]
	}
	return err
}

// paced is a wire on which a long transfer fails once it stalls.
type paced struct {
	wire     *wire
	patience time.Duration
}

func (p paced) Read(data []byte) (int, error) {
	_ = p.wire.SetReadDeadline(time.Now().Add(p.patience))
	return p.wire.Read(data)
}

func (p paced) Write(data []byte) (count int, err error) {
	_ = p.wire.SetWriteDeadline(time.Now().Add(p.patience))
	err = p.wire.gather(func() (err error) {
		count, err = p.wire.Write(data)
		return err
	})
	return count, err
}
