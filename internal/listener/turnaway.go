package listener

import (
	"context"
	"net"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/transport"
)

// TurnAway tells a client why a member cannot serve it now, and closes the socket.
func (all Protocols) TurnAway(ctx context.Context, socket net.Conn, reason string) {
	ctx, cancel := context.WithTimeout(ctx, gateway.HandshakeTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	protocol, first := all.Detect(ctx, socket, gateway.HandshakeTimeout)
	if protocol == nil {
		return
	}
	refusal := protocol.Refuse(ctx, gateway.Peer{Origin: transport.OriginOf(socket), Protocol: protocol.Name()}, reason)
	var input transport.ReadBuffer
	defer input.Free()
	count := copy(input.Space(), first)
	for err := error(nil); err == nil; count, err = socket.Read(input.Space()) {
		input.Feed(refusal, count)
		output, done := refusal.Output()
		unwritten := net.Buffers(output)
		if _, err := transport.WriteBuffers(socket, &unwritten); err != nil {
			return
		}
		if done {
			// Closing a socket with unread input resets it, which can cost the peer the reason.
			_ = socket.SetReadDeadline(time.Now().Add(CloseGrace))
		}
	}
}
