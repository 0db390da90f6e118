// Package transport carries a protocol's bytes over TLS and WebSocket, as net.Conns for both ends.
package transport

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// chunkSize is a TLS record's, and small enough for a WebSocket message to any client.
const chunkSize = 16 << 10

// Stream is a TLS or WebSocket connection whose handshake is done.
type Stream struct {
	net.Conn // the socket, for its addresses and deadlines

	layer       layer
	name        string
	certificate *x509.Certificate
	via         string
	patience    atomic.Int64 // a time.Duration; 0 is for ever
}

// layer is what lies over the socket.
type layer interface {
	io.ReadWriteCloser
	CloseWrite() error
}

func (s *Stream) Read(data []byte) (int, error) { return s.layer.Read(data) }

func (s *Stream) Write(data []byte) (int, error) {
	if patience := s.patience.Load(); patience != 0 {
		_ = s.Conn.SetWriteDeadline(time.Now().Add(time.Duration(patience)))
		defer func() { _ = s.Conn.SetWriteDeadline(time.Time{}) }()
	}
	return s.layer.Write(data)
}

// SetWriteDeadline gives each later Write as long as there is now until deadline. A missed deadline ends
// a stream, so it must hit neither a slow peer that makes progress, nor the pong that a Read writes.
func (s *Stream) SetWriteDeadline(deadline time.Time) error {
	if deadline.IsZero() {
		s.patience.Store(0)
	} else {
		s.patience.Store(int64(max(time.Until(deadline), 1)))
	}
	return nil
}

// CloseWrite says goodbye to the peer.
func (s *Stream) CloseWrite() error { return s.layer.CloseWrite() }

// Close never waits for the peer.
func (s *Stream) Close() error {
	err := s.Conn.Close()
	_ = s.layer.Close()
	return err
}

// NetConn returns the socket.
func (s *Stream) NetConn() net.Conn { return s.Conn }

func verifiedCertificate(state tls.ConnectionState) *x509.Certificate {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	return state.VerifiedChains[0][0]
}

var chunkPool = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// WriteBuffers is buffers.WriteTo(socket), but gathers them for a Stream, where each would otherwise cost
// a record or a message, and a system call.
func WriteBuffers(socket net.Conn, buffers *net.Buffers) (written int64, err error) {
	stream, ok := socket.(*Stream)
	if !ok {
		return buffers.WriteTo(socket)
	}
	chunk, _ := chunkPool.Get().(*[chunkSize]byte)
	defer chunkPool.Put(chunk)
	for len(*buffers) > 0 {
		size := chunkSize
		// Some WebSocket clients want a protocol header in a message of its own.
		if first := (*buffers)[0]; len(first) == 8 && bytes.HasPrefix(first, []byte("AMQP")) {
			size = len(first)
		}
		size, _ = buffers.Read(chunk[:size])
		if _, err := stream.Write(chunk[:size]); err != nil {
			return 0, err
		}
		written += int64(size)
	}
	return written, nil
}
