package cluster

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/transport"
)

// clientStall ends a client that reads nothing, whose leader has long given up on it.
const clientStall = 5 * time.Minute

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
			m.options.Protocols.TurnAway(m.life, socket, "this member of the cluster cannot reach a leader now; 'towline cluster' says why")
		case w == nil:
			now.service.Admit(socket)
		default:
			relay(now.life, socket, w, m.options.Protocols, &m.relayLoans)
		}
	})
}

// relay carries a client's bytes, its login too, until either side ends or the leader changes.
// The client is then told in its protocol's way, so that it drops what it has prefetched.
func relay(leadership context.Context, socket net.Conn, leader *wire, protocols listener.Protocols, loans *relayLoans) {
	protocol, first := protocols.Detect(leadership, socket, gateway.HandshakeTimeout)
	if protocol == nil {
		leader.drop()
		return
	}
	hangUp := func() { time.AfterFunc(listener.CloseGrace, func() { _ = socket.Close() }) }
	defer context.AfterFunc(leadership, func() {
		leader.drop()
		hangUp()
	})()
	follower := &sharedFollower{Follower: protocol.Follow()}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		forward := func(data []byte, _ bool) (int, error) {
			follower.overhear(data)
			// After a failure the rest is read and dropped: unread input would reset the socket.
			_, _ = leader.Write(data)
			return len(data), nil
		}
		_, _ = forward(first, false)
		loans.pump(socket, forward)
		follower.noteHangUp()
		_ = leader.CloseWrite()
	}()
	loans.pump(leader.Conn, func(data []byte, hasRoom bool) (int, error) {
		whole := follower.Follow(data, hasRoom)
		if whole == 0 {
			return 0, nil
		}
		_ = socket.SetWriteDeadline(time.Now().Add(clientStall))
		return socket.Write(data[:whole])
	})
	leader.drop()
	hangUp()
	if farewell := follower.farewell("this member has lost the cluster's leader, or is stopping"); farewell != nil {
		_, _ = socket.Write(farewell)
	}
	if half, ok := socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	<-sent
	_ = socket.Close()
}

// sharedFollower lets both directions of a relay use one listener.Follower.
type sharedFollower struct {
	listener.Follower
	mutex  sync.Mutex
	hungUp bool
}

func (f *sharedFollower) overhear(data []byte) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.Overhear(data)
}

func (f *sharedFollower) noteHangUp() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.hungUp = true
}

// farewell says nothing to a client that has ended the connection itself.
func (f *sharedFollower) farewell(reason string) []byte {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.hungUp {
		return nil
	}
	return f.Farewell(reason)
}
