package gateway

import (
	"context"
	"net"
	"strconv"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/transport"
)

// otherServers returns the value of failover-server-list.
func (c *connection) otherServers() (servers []any) {
	if c.options.Alternatives == nil {
		return nil
	}
	for _, each := range c.options.Alternatives(transport.OriginOf(c.socket)) {
		port, _ := strconv.Atoi(each.Port())
		servers = append(servers, amqp.Fields{"scheme": each.Scheme, "network-host": each.Hostname(), "hostname": each.Hostname(), "port": int32(port)})
	}
	return servers
}

// TurnAway tells a client why a member cannot serve it now, and closes the socket. AMQP has no words for that
// before the login, and clients that fail over give up after a login that fails.
func TurnAway(ctx context.Context, socket net.Conn, name string, authority *auth.Authority, reason string) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = socket.Close() })
	door := &shutDoor{reason: amqp.Errorf(amqp.ConditionConnectionForced, "%s", reason)}
	door.wire = amqp.NewServer(amqp.Config{
		ContainerID: name, Mechanisms: authority.Mechanisms(ctx, peerOf(socket), func(*auth.User) {}), RequireSASL: authority.Anonymous() == nil,
	}, door)
	var input amqp.ReadBuffer
	var output amqp.Output
	defer input.Free()
	for {
		count, err := socket.Read(input.Space())
		input.Feed(door.wire, count)
		for err == nil && door.wire.Pending() {
			door.wire.Output(&output)
			unwritten := net.Buffers(output.Vectors())
			_, err = transport.WriteBuffers(socket, &unwritten)
			output.Release()
		}
		if err != nil {
			return
		} else if door.wire.Done() {
			// Closing a socket with unread input resets it, which can cost the peer the reason.
			_ = socket.SetReadDeadline(time.Now().Add(closeGrace))
		}
	}
}

// shutDoor refuses a connection's open.
type shutDoor struct {
	amqp.NopHandler
	wire   *amqp.Conn
	reason *amqp.Error
}

func (d *shutDoor) OnOpen(*amqp.Open) { d.wire.Close(d.reason) }
