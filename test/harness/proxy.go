package harness

import (
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const proxyBuffer = 32 << 10

// Proxy stands between clients and a broker, as a network that can be slow,
// stall or break.
type Proxy struct {
	// Address is where clients connect.
	Address string
	// ToBroker and ToClient are the two directions.
	ToBroker, ToClient Lane

	t       testing.TB
	workers sync.WaitGroup
	lock    sync.Mutex
	sockets []net.Conn
	broken  chan struct{}
}

// Lane is one direction of a proxy, for all its connections.
type Lane struct {
	t         testing.TB
	rate      atomic.Int64
	allowance atomic.Int64
	stalled   atomic.Bool
}

// Proxy returns a proxy to the broker's present address.
func (b *Broker) Proxy() *Proxy {
	b.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(b.t, err)
	p := &Proxy{Address: listener.Addr().String(), t: b.t, broken: make(chan struct{})}
	for _, lane := range []*Lane{&p.ToBroker, &p.ToClient} {
		lane.t = b.t
		lane.allowance.Store(math.MaxInt64)
	}
	target := b.Address
	p.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.serve(client, target)
		}
	})
	b.t.Cleanup(func() {
		_ = listener.Close()
		p.Cut()
		p.workers.Wait()
	})
	return p
}

// Connect opens a connection through the proxy.
func (p *Proxy) Connect() *Peer {
	p.t.Helper()
	return Connect(p.t, p.Address, nil)
}

// Cut breaks the proxy's connections, and any later ones.
func (p *Proxy) Cut() {
	p.lock.Lock()
	defer p.lock.Unlock()
	if !p.isCut() {
		close(p.broken)
	}
	for _, socket := range p.sockets {
		_ = socket.Close()
	}
}

func (p *Proxy) isCut() bool {
	select {
	case <-p.broken:
		return true
	default:
		return false
	}
}

func (p *Proxy) serve(client net.Conn, target string) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.sockets = append(p.sockets, client)
	broker, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	p.sockets = append(p.sockets, broker)
	p.workers.Go(func() { p.carry(&p.ToBroker, client, broker) })
	p.workers.Go(func() { p.carry(&p.ToClient, broker, client) })
}

func (p *Proxy) carry(lane *Lane, from, to net.Conn) {
	defer from.Close()
	defer to.Close()
	// A large buffer here would hide the lane's speed from the sender.
	_ = from.(*net.TCPConn).SetReadBuffer(4 * proxyBuffer)
	buffer := make([]byte, proxyBuffer)
	for !p.isCut() {
		count, err := from.Read(buffer)
		if err != nil {
			return
		}
		left := lane.allowance.Add(-int64(count))
		if _, err := to.Write(buffer[:max(count+int(min(left, 0)), 0)]); err != nil {
			return
		}
		if left < 0 {
			lane.stalled.Store(true)
			<-p.broken
		} else if rate := lane.rate.Load(); rate > 0 {
			time.Sleep(time.Duration(count) * time.Second / time.Duration(rate))
		}
	}
}

// Throttle limits each connection's bytes a second.
func (l *Lane) Throttle(rate int) { l.rate.Store(int64(rate)) }

// StallAfter lets that many more bytes pass, and then none.
func (l *Lane) StallAfter(bytes int) { l.allowance.Store(int64(bytes)) }

// AwaitStall waits until the lane holds bytes back.
func (l *Lane) AwaitStall() {
	l.t.Helper()
	Eventually(l.t, func() error {
		if !l.stalled.Load() {
			return fmt.Errorf("the proxy still expects %d bytes", l.allowance.Load())
		}
		return nil
	})
}
