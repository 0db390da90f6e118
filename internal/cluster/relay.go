package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	// A relay's buffers follow the traffic between these sizes, and grow further only for one frame.
	quietBuffer = 2 << 10
	busyBuffer  = 128 << 10
	// clientStall ends a client that reads nothing, whose leader has long given up on it.
	clientStall = 5 * time.Minute
	// closeGrace is how long a client has to read its last frames.
	closeGrace = time.Second
)

// Admit has the leader serve a client's socket, in the background.
func (m *Member) Admit(socket net.Conn) {
	if service := m.view.Load().service; service != nil {
		service.Admit(socket)
		return
	}
	if m.relays.Add(1) > int64(m.options.MaxRelays) {
		m.relays.Add(-1)
		_ = socket.Close()
		return
	}
	m.workers.Go(func() {
		defer m.relays.Add(-1)
		switch now, w := m.reach(m.stopping, forClient, transport.OriginOf(socket)); {
		case now == nil && m.standing() == replica.Stale:
			// Turning a client away checks its login, which stale users must not decide.
			_ = socket.Close()
		case now == nil:
			m.options.TurnAway(m.life, socket, "this member of the cluster cannot reach a leader now; 'towline cluster' says why")
		case w == nil:
			now.service.Admit(socket)
		default:
			relay(now.life, socket, w)
		}
	})
}

// relay carries a client's bytes, its login too, until either side ends or the leader changes.
// The client is then told, so that it drops what it has prefetched.
func relay(leadership context.Context, socket net.Conn, leader *wire) {
	hangUp := func() { time.AfterFunc(closeGrace, func() { _ = socket.Close() }) }
	defer context.AfterFunc(leadership, func() {
		leader.drop()
		hangUp()
	})()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pump(socket, func(data []byte) (int, error) {
			// After a failure the rest is read and dropped: unread input would reset the socket.
			_, _ = leader.Write(data)
			return len(data), nil
		})
		_ = leader.CloseWrite()
	}()
	var seen frames
	pump(leader, func(data []byte) (int, error) {
		whole := seen.take(data)
		if whole == 0 {
			return 0, nil
		}
		_ = socket.SetWriteDeadline(time.Now().Add(clientStall))
		return socket.Write(data[:whole])
	})
	leader.drop()
	hangUp()
	if seen.opened && !seen.closed {
		cause := amqp.Errorf(amqp.ConditionConnectionForced, "this member has lost the cluster's leader, or is stopping")
		frame, _ := amqp.AppendFrame(nil, amqp.Frame{Body: &amqp.Close{Error: cause}})
		_, _ = socket.Write(frame)
	}
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	<-sent
	_ = socket.Close()
}

// pump gives take what it reads, with what take left the last time, until either fails.
func pump(source io.Reader, take func([]byte) (int, error)) {
	buffer, filled := make([]byte, quietBuffer), 0
	for {
		count, err := source.Read(buffer[filled:])
		filled += count
		taken, failure := take(buffer[:filled])
		if err != nil || failure != nil {
			return
		}
		rest, size := buffer[taken:filled], len(buffer)
		if filled == size && (size < busyBuffer || taken == 0) {
			buffer = make([]byte, 4*size)
		} else if filled < quietBuffer && size > busyBuffer {
			buffer = make([]byte, busyBuffer)
		} else if taken == 0 {
			continue
		}
		filled = copy(buffer, rest)
	}
}

// frames follows what a broker sends, so that a close can be put between two frames.
type frames struct{ opened, closed bool }

// take returns the size of the whole frames and protocol headers at the start of data.
func (f *frames) take(data []byte) (whole int) {
	const headerSize, descriptorSize = 8, 3
	for rest := data; len(rest) >= headerSize; rest = data[whole:] {
		size := headerSize
		if !bytes.HasPrefix(rest, []byte("AMQP")) {
			size = max(size, int(binary.BigEndian.Uint32(rest)))
		}
		if size > len(rest) {
			break
		}
		// The leader writes the short form of a descriptor.
		if whole += size; size >= headerSize+descriptorSize {
			code := uint64(rest[headerSize+descriptorSize-1])
			f.opened, f.closed = f.opened || code == amqp.DescriptorOpen, f.closed || code == amqp.DescriptorClose
		}
	}
	return whole
}
