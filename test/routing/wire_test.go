package routing

import (
	"fmt"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/towline-mq/towline/test/harness"
)

// wire is a proxy that, unlike the harness's, heals and can follow a broker to another port.
type wire struct {
	t            *testing.T
	address      string
	onward, back direction

	mutex   sync.Mutex
	target  string
	down    bool
	sockets []net.Conn
	workers sync.WaitGroup
}

// direction silently drops what comes past its allowance. A connection that has lost bytes stays silent.
type direction struct{ carried, allowance atomic.Int64 }

func newWire(t *testing.T) *wire {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	w := &wire{t: t, address: listener.Addr().String()}
	w.heal()
	w.workers.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			w.serve(client)
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		w.fail()
		w.workers.Wait()
	})
	return w
}

func (w *wire) serve(client net.Conn) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.down || w.target == "" {
		_ = client.Close()
		return
	}
	server, err := net.Dial("tcp", w.target)
	if err != nil {
		_ = client.Close()
		return
	}
	w.sockets = append(w.sockets, client, server)
	w.workers.Go(func() { w.onward.carry(client, server) })
	w.workers.Go(func() { w.back.carry(server, client) })
}

func (d *direction) carry(from, to net.Conn) {
	buffer := make([]byte, 64<<10)
	for silent := false; ; {
		count, err := from.Read(buffer)
		if !silent {
			left := d.allowance.Add(-int64(count))
			silent, count = left < 0, max(count+int(min(left, 0)), 0)
			d.carried.Add(int64(count))
			_, _ = to.Write(buffer[:count])
		}
		if err != nil {
			if !silent {
				_ = to.Close()
			}
			return
		}
	}
}

func (d *direction) dropAfter(bytes int) { d.allowance.Store(int64(bytes)) }

func (w *wire) awaitDrop(d *direction) {
	w.t.Helper()
	Eventually(w.t, func() error {
		if left := d.allowance.Load(); left >= 0 {
			return fmt.Errorf("the wire still expects %d bytes", left)
		}
		return nil
	})
}

func (w *wire) lead(target string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.target = target
}

// cut breaks the present connections.
func (w *wire) cut() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for _, each := range w.sockets {
		_ = each.Close()
	}
	w.sockets = nil
}

// cutNearEnd breaks them so that only the broker that dialled knows.
func (w *wire) cutNearEnd() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	for index := 0; index < len(w.sockets); index += 2 {
		_ = w.sockets[index].Close()
	}
}

// fail also breaks later connections, until heal.
func (w *wire) fail() {
	w.mutex.Lock()
	w.down = true
	w.mutex.Unlock()
	w.cut()
}

func (w *wire) heal() { w.healFor(math.MaxInt) }

// healFor lets only so many bytes go onward.
func (w *wire) healFor(bytes int) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.down = false
	w.onward.dropAfter(bytes)
	w.back.dropAfter(math.MaxInt)
}
