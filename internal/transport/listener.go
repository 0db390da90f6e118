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

// Serve gives admit each of a listener's connections, until the listener is closed.
func Serve(listener net.Listener, logger *slog.Logger, admit func(net.Conn)) {
	for failing := false; ; {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err == nil:
			admit(socket)
		default:
			if !failing {
				logger.Warn("cannot accept connections, and will keep trying", "address", listener.Addr(), "error", err)
			}
			time.Sleep(50 * time.Millisecond)
		}
		failing = err != nil
	}
}

// Handover is a listener to which other goroutines give the connections.
type Handover struct {
	address net.Addr
	streams chan net.Conn
	closed  context.Context
	close   context.CancelFunc
}

// NewHandover returns a listener that gives address as its own.
func NewHandover(address net.Addr) *Handover {
	closed, cancel := context.WithCancel(context.Background())
	return &Handover{address: address, streams: make(chan net.Conn), closed: closed, close: cancel}
}

// Give waits for Accept, or closes the connection if the listener closes first.
func (h *Handover) Give(stream net.Conn) {
	select {
	case h.streams <- stream:
	case <-h.closed.Done():
		_ = stream.Close()
	}
}

func (h *Handover) Accept() (net.Conn, error) {
	select {
	case stream := <-h.streams:
		return stream, nil
	case <-h.closed.Done():
		return nil, net.ErrClosed
	}
}

func (h *Handover) Addr() net.Addr { return h.address }

func (h *Handover) Close() error {
	h.close()
	return nil
}

type tlsListener struct {
	*Handover
	plain   net.Listener
	config  *tls.Config
	logger  *slog.Logger
	running sync.WaitGroup
}

// ListenTLS returns a listener of Streams. It finishes each handshake first, since the SASL mechanisms to
// offer depend on the client's certificate.
func ListenTLS(plain net.Listener, config *tls.Config, logger *slog.Logger) net.Listener {
	l := &tlsListener{Handover: NewHandover(plain.Addr()), plain: plain, config: config, logger: logger}
	l.running.Go(l.run)
	return l
}

func (l *tlsListener) run() {
	handshakes := make(chan struct{}, maxHandshakes)
	Serve(l.plain, l.logger, func(socket net.Conn) {
		handshakes <- struct{}{}
		l.running.Go(func() {
			defer func() { <-handshakes }()
			l.handshake(socket)
		})
	})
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
	l.Give(&Stream{Conn: socket, layer: secure, name: "amqps", certificate: verifiedCertificate(secure.ConnectionState())})
}

func (l *tlsListener) Close() error {
	l.close()
	err := l.plain.Close()
	l.running.Wait()
	return err
}
