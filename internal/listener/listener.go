// Package listener owns the sockets of clients. It tells a client's protocol by its first bytes, and then
// runs the reader, the writer and the timers of a gateway.Client. TLS and WebSocket lie below it.
package listener

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/transport"
)

// maxStrangers is how many sockets may be open beyond the limit of connections.
const maxStrangers = 4096

// Listener serves the sockets that it is given, through one gateway.
type Listener struct {
	gateway   *gateway.Gateway
	protocols Protocols
	logger    *slog.Logger
	life      context.Context
	end       context.CancelFunc
	running   sync.WaitGroup

	mutex   sync.Mutex
	sockets int
	// warnedAt is when the log last said that sockets are turned away.
	warnedAt time.Time
}

// New returns a listener with no socket.
func New(through *gateway.Gateway, protocols Protocols, logger *slog.Logger) *Listener {
	l := &Listener{gateway: through, protocols: protocols, logger: logger}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// Admit serves a socket, or a transport.Stream, in the background.
func (l *Listener) Admit(socket net.Conn) {
	if !l.enter() {
		_ = socket.Close()
		return
	}
	peer := gateway.Peer{Origin: transport.OriginOf(socket), Since: time.Now()}
	go func() {
		defer l.exit()
		protocol, first := l.protocols.Detect(l.life, socket, l.gateway.HandshakeTimeout())
		if protocol != nil {
			peer.Protocol = protocol.Name()
			_ = serve(l.gateway, socket, peer, protocol.Accept, first)
		}
	}()
}

// Carry serves a socket that this broker has dialled, with the front end that accept makes. It closes the
// socket, and returns the cause that the peer was given, or nil.
func Carry(through *gateway.Gateway, socket net.Conn, accept func(*gateway.Client) gateway.Conn) error {
	return serve(through, socket, gateway.Peer{Origin: transport.OriginOf(socket), Since: time.Now(), Dialled: true}, accept, nil)
}

// enter counts a socket, unless it is too late, or there is no room even to tell its peer that there is none.
func (l *Listener) enter() bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.life.Err() != nil {
		return false
	}
	if l.sockets-maxStrangers < l.gateway.MaxConnections() {
		l.sockets++
		l.running.Add(1)
		return true
	}
	if time.Since(l.warnedAt) > time.Minute {
		l.warnedAt = time.Now()
		l.logger.Warn("closing new sockets at once, since too many wait to log in (limits.max_connections)", "sockets", l.sockets)
	}
	return false
}

func (l *Listener) exit() {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.sockets--
	l.running.Done()
}

// Sockets returns how many are being served.
func (l *Listener) Sockets() int {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.sockets
}

// Close closes the gateway, and returns when the goroutines of all sockets have ended.
func (l *Listener) Close() {
	l.mutex.Lock()
	l.end()
	l.mutex.Unlock()
	l.gateway.Close()
	l.running.Wait()
}
