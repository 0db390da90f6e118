package harness

import (
	"net"
	"sync"
	"testing"
)

// link is the network from one member of a cluster to another. Its address stays the same across their starts.
type link struct {
	listener net.Listener
	workers  sync.WaitGroup

	lock    sync.Mutex
	changed sync.Cond
	target  string
	// A frozen link loses nothing, and delivers it all once it thaws, as TCP does after a short outage.
	frozen, closed bool
	sockets        map[net.Conn]bool
}

func newLink(t testing.TB) *link {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	l := &link{listener: listener, sockets: map[net.Conn]bool{}}
	l.changed.L = &l.lock
	l.workers.Go(func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			l.workers.Go(func() { l.serve(near) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		l.change(func() {
			l.closed, l.frozen = true, false
			for socket := range l.sockets {
				_ = socket.Close()
			}
		})
		l.workers.Wait()
	})
	return l
}

func (l *link) change(change func()) {
	l.lock.Lock()
	defer l.lock.Unlock()
	change()
	l.changed.Broadcast()
}

func (l *link) awaitThaw() (target string) {
	l.lock.Lock()
	defer l.lock.Unlock()
	for l.frozen {
		l.changed.Wait()
	}
	return l.target
}

func (l *link) serve(near net.Conn) {
	defer near.Close()
	target := l.awaitThaw()
	if target == "" {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer far.Close()
	closed := false
	l.change(func() { closed, l.sockets[near], l.sockets[far] = l.closed, true, true })
	defer l.change(func() {
		delete(l.sockets, near)
		delete(l.sockets, far)
	})
	if !closed {
		l.workers.Go(func() { l.carry(near, far) })
		l.carry(far, near)
	}
}

func (l *link) carry(from, to net.Conn) {
	defer to.Close()
	for buffer := make([]byte, proxyBuffer); ; {
		count, err := from.Read(buffer)
		l.awaitThaw()
		if _, failure := to.Write(buffer[:count]); err != nil || failure != nil {
			return
		}
	}
}

// FixedAddress returns an address that hangs up on everyone until it is led to a broker's.
func FixedAddress(t testing.TB) (address string, leadTo func(*Broker)) {
	l := newLink(t)
	return l.listener.Addr().String(), func(b *Broker) { l.change(func() { l.target = b.Address }) }
}
