package harness

import (
	"bytes"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/Azure/go-amqp"
)

// Peer is a go-amqp connection with one session.
type Peer struct {
	Conn    *amqp.Conn
	Session *amqp.Session

	t      testing.TB
	socket *watchedSocket
}

// watchedSocket counts the flow frames that go out. go-amqp sends them in the
// background, and tests of dispatch must know when the broker has their credit.
type watchedSocket struct {
	net.Conn
	flows atomic.Int64
}

func (s *watchedSocket) Write(frame []byte) (int, error) {
	const frameHeaderSize = 8
	count, err := s.Conn.Write(frame)
	if len(frame) > frameHeaderSize && bytes.HasPrefix(frame[frameHeaderSize:], []byte{0x00, 0x53, 0x13}) {
		s.flows.Add(1)
	}
	return count, err
}

// Connect opens a connection to the broker, with SASL ANONYMOUS.
func (b *Broker) Connect() *Peer {
	b.t.Helper()
	return Connect(b.t, b.Address, &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()})
}

// Connect opens a connection. With nil options it skips SASL.
func Connect(t testing.TB, address string, options *amqp.ConnOptions) *Peer {
	t.Helper()
	p, err := TryConnect(t, address, options)
	Check(t, err)
	return p
}

// TryConnect is Connect, and returns the broker's refusal.
func TryConnect(t testing.TB, address string, options *amqp.ConnOptions) (*Peer, error) {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	p := &Peer{t: t, socket: &watchedSocket{Conn: socket}}
	t.Cleanup(p.Crash)
	p.Conn, err = amqp.NewConn(Context(t), p.socket, options)
	if err != nil {
		return nil, err
	}
	p.Session, err = p.Conn.NewSession(Context(t), nil)
	return p, err
}

// Crash drops the socket without a word, as the death of a process does.
func (p *Peer) Crash() { _ = p.socket.Close() }

// Close ends the session and the connection in an orderly way.
func (p *Peer) Close() {
	p.t.Helper()
	Check(p.t, p.Session.Close(Context(p.t)))
	Check(p.t, p.Conn.Close())
}

// RoundTrip returns once the broker has read all that the peer has sent.
func (p *Peer) RoundTrip() {
	p.t.Helper()
	p.Sender("").Close()
}

// Sync returns once the broker has also stored it. Nothing confirms a
// settlement, so this sends a message behind it.
func (p *Peer) Sync() {
	p.t.Helper()
	sender := p.Sender("sync")
	sender.Send(Small.Message("sync"))
	sender.Close()
}

// withFlow runs what makes go-amqp send a flow, and waits until the broker has it.
func (p *Peer) withFlow(cause func() error) error {
	p.t.Helper()
	before := p.socket.flows.Load()
	if err := cause(); err != nil {
		return err
	}
	Eventually(p.t, func() error {
		if p.socket.flows.Load() == before {
			return errors.New("go-amqp has sent no flow")
		}
		return nil
	})
	p.RoundTrip()
	return nil
}
