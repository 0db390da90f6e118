package amqpfront

import (
	"bytes"
	"context"
	"encoding/binary"
	"strconv"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
)

// otherServers returns the value of failover-server-list.
func (p *Protocol) otherServers(peer gateway.Peer) (servers []any) {
	if p.Alternatives == nil {
		return nil
	}
	for _, each := range p.Alternatives(peer.Origin) {
		port, _ := strconv.Atoi(each.Port())
		servers = append(servers, amqp.Fields{"scheme": each.Scheme, "network-host": each.Hostname(), "hostname": each.Hostname(), "port": int32(port)})
	}
	return servers
}

// Refuse implements listener.Protocol. It refuses the open: AMQP has no words for the reason before the
// login, and clients that fail over give up after a login that fails.
func (p *Protocol) Refuse(ctx context.Context, peer gateway.Peer, reason string) listener.Refusal {
	r := &refusal{reason: amqp.Errorf(amqp.ConditionConnectionForced, "%s", reason)}
	r.wire = amqp.NewServer(amqp.Config{
		ContainerID: p.ContainerID, Mechanisms: p.Authority.Mechanisms(ctx, peer.Login(), func(*auth.User) {}), RequireSASL: p.Authority.Anonymous() == nil,
	}, r)
	return r
}

type refusal struct {
	amqp.NopHandler
	wire   *amqp.Conn
	output amqp.Output
	reason *amqp.Error
}

func (r *refusal) OnOpen(*amqp.Open) { r.wire.Close(r.reason) }

func (r *refusal) Input(data []byte) int { return r.wire.Input(data) }

func (r *refusal) Output() (vectors [][]byte, done bool) {
	r.output.Release()
	r.wire.Output(&r.output)
	return r.output.Vectors(), r.wire.Done()
}

// Follow implements listener.Protocol.
func (*Protocol) Follow() listener.Follower { return new(follower) }

// follower passes only whole frames while there is room, so that a close can be put between two.
type follower struct {
	opened, closed bool
	// left is what is still to come of a frame that has been passed in part.
	left int
}

func (*follower) Overhear([]byte) {}

func (f *follower) Follow(data []byte, hasRoom bool) (pass int) {
	const headerSize, descriptorEnd = 8, 11
	pass = min(f.left, len(data))
	f.left -= pass
	for rest := data[pass:]; len(rest) >= headerSize; rest = data[pass:] {
		size := headerSize
		if !bytes.HasPrefix(rest, []byte("AMQP")) {
			size = max(size, int(binary.BigEndian.Uint32(rest)))
		}
		if size > len(rest) && (hasRoom || len(rest) < descriptorEnd) {
			break
		}
		f.left = max(size-len(rest), 0)
		pass += size - f.left
		// The broker writes the short form of a descriptor.
		if size >= descriptorEnd {
			code := uint64(rest[descriptorEnd-1])
			f.opened = f.opened || code == amqp.DescriptorOpen
			f.closed = f.closed || code == amqp.DescriptorClose
		}
	}
	return pass
}

func (f *follower) Farewell(reason string) []byte {
	if !f.opened || f.closed || f.left > 0 {
		return nil
	}
	frame, _ := amqp.AppendFrame(nil, amqp.Frame{Body: &amqp.Close{Error: amqp.Errorf(amqp.ConditionConnectionForced, "%s", reason)}})
	return frame
}
