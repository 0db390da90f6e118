package client

import (
	"context"
	"net"
	"net/url"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

// lingering is how long a connection that is ending waits for its socket.
const lingering = time.Second

// carrier is one socket to one broker. A connection that fails over has several in turn.
type carrier struct {
	connection *Connection
	target     *url.URL
	socket     net.Conn
	wake       chan struct{} // tells the writer that there is output
	stopped    chan struct{} // closed with the socket

	// Guarded by the connection's mutex.
	protocol *amqp.Conn
	opened   bool
	ended    bool
	failure  error // why it ended, unless the broker answered Close
}

// unlock releases the connection's mutex, and wakes the writer if the holder left it work.
func (k *carrier) unlock() {
	if k.protocol.Pending() || k.protocol.Done() {
		select {
		case k.wake <- struct{}{}:
		default:
		}
	}
	k.connection.mutex.Unlock()
}

// read never waits for the application, so that a slow receiver holds up no other link.
func (k *carrier) read() {
	var input transport.ReadBuffer
	defer input.Free()
	for {
		count, err := k.socket.Read(input.Space())
		k.connection.mutex.Lock()
		input.Feed(k.protocol, count)
		if err != nil {
			k.protocol.Abort(err)
		}
		k.unlock()
		if err != nil {
			return
		}
	}
}

func (k *carrier) write() {
	c := k.connection
	var output amqp.Output
	var unwritten net.Buffers
	for {
		c.mutex.Lock()
		k.protocol.Output(&output)
		more, done := k.protocol.Pending(), k.protocol.Done()
		c.mutex.Unlock()
		unwritten = output.Vectors()
		_, err := transport.WriteBuffers(k.socket, &unwritten)
		output.Release()
		if err != nil || done {
			break
		}
		if !more {
			<-k.wake
		}
	}
	// After a failed write the broker's reason may still be unread, so the reader gets a moment to find it.
	_ = k.socket.SetReadDeadline(time.Now().Add(lingering))
	c.mutex.Lock()
	_ = c.await(context.Background(), &c.changed, func() bool { return k.ended })
	c.mutex.Unlock()
	_ = k.socket.Close()
	close(k.stopped)
}

func (k *carrier) tick() {
	k.connection.mutex.Lock()
	interval := k.protocol.TickInterval()
	k.connection.mutex.Unlock()
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for now := time.Now(); ; {
		select {
		case <-ticker.C:
			k.connection.mutex.Lock()
			// If this program was suspended, what the broker sent meanwhile may be unread.
			if time.Since(now) > 2*interval {
				k.protocol.Touch()
			}
			now = time.Now()
			k.protocol.Tick(now)
			k.unlock()
		case <-k.stopped:
			return
		}
	}
}
