package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"
)

const (
	handshakeTimeout = 10 * time.Second
	// maxHandshakes bounds a listener's unfinished TLS handshakes. More wait in the kernel's queue.
	maxHandshakes = 4096
)

// handover is a listener to which other goroutines give the connections.
type handover struct {
	address net.Addr
	streams chan *Stream
	closed  context.Context
	close   context.CancelFunc
}

func newHandover(address net.Addr) handover {
	closed, cancel := context.WithCancel(context.Background())
	return handover{address: address, streams: make(chan *Stream), closed: closed, close: cancel}
}

func (h *handover) give(stream *Stream) {
	select {
	case h.streams <- stream:
	case <-h.closed.Done():
		_ = stream.Close()
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case stream := <-h.streams:
		return stream, nil
	case <-h.closed.Done():
		return nil, net.ErrClosed
	}
}

func (h *handover) Addr() net.Addr { return h.address }

func (h *handover) Close() error {
	h.close()
	return nil
}

type tlsListener struct {
	handover
	plain   net.Listener
	config  *tls.Config
	logger  *slog.Logger
	running sync.WaitGroup
}

// ListenTLS returns a listener of Streams. It finishes each handshake first, since the SASL mechanisms to
// offer depend on the client's certificate.
func ListenTLS(plain net.Listener, config *tls.Config, logger *slog.Logger) net.Listener {
	l := &tlsListener{handover: newHandover(plain.Addr()), plain: plain, config: config, logger: logger}
	l.running.Go(l.run)
	return l
}

func (l *tlsListener) run() {
	handshakes := make(chan struct{}, maxHandshakes)
	for failing := false; ; {
		socket, err := l.plain.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			if !failing {
				l.logger.Warn("cannot accept connections, and will keep trying", "address", l.address, "error", err)
			}
			failing = true
			time.Sleep(50 * time.Millisecond)
			continue
		}
		failing = false
		handshakes <- struct{}{}
		l.running.Go(func() {
			defer func() { <-handshakes }()
			l.handshake(socket)
		})
	}
}

func (l *tlsListener) handshake(socket net.Conn) {
	ctx, cancel := context.WithTimeout(l.closed, handshakeTimeout)
	defer cancel()
	secure := tls.Server(socket, l.config)
	if err := secure.HandshakeContext(ctx); err != nil {
		if !errors.Is(err, io.EOF) && l.closed.Err() == nil { // else a port probe, or the end
			l.logger.Warn("a TLS handshake failed", "peer", socket.RemoteAddr(), "error", err)
		}
		_ = socket.Close()
		return
	}
	l.give(&Stream{Conn: socket, layer: secure, name: "amqps", certificate: verifiedCertificate(secure.ConnectionState())})
}

func (l *tlsListener) Close() error {
	l.close()
	err := l.plain.Close()
	l.running.Wait()
	return err
}
