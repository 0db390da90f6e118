package listener

import (
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	// CloseGrace is how long a peer has to take the broker's last frames.
	CloseGrace = time.Second
	// maxUnsent is what may wait in the socket ahead of a small message, once a large one is sent.
	maxUnsent = 128 << 10
)

// connection is the gateway.Carrier of one socket.
type connection struct {
	socket      net.Conn
	reader      *transport.Reader
	client      *gateway.Client
	idleTimeout time.Duration
	// listening is set while the reader waits for the peer.
	listening atomic.Bool
	ticker    *time.Timer
	hangUp    sync.Once
	killer    *time.Timer

	// The writer's alone.
	unwritten net.Buffers
	deadline  time.Time
	limited   bool // the socket keeps little unsent
}

// serve is the writer's goroutine, and outlives all others of the connection. first has been read already.
func serve(through *gateway.Gateway, socket net.Conn, peer gateway.Peer, accept func(*gateway.Client) gateway.Conn, first []byte) error {
	c := &connection{socket: socket, reader: transport.NewReader(socket), idleTimeout: through.IdleTimeout()}
	c.client = through.Admit(peer, c, accept)
	if c.client == nil {
		c.Drop()
		return net.ErrClosed
	}
	c.client.Start()
	var reader sync.WaitGroup
	reader.Go(func() { c.client.Guard(func() { c.client.Read(c, first) }) })
	c.client.Run()

	// Closing a socket with unread input resets it, which can cost the peer the last frames.
	if half, ok := socket.(interface{ CloseWrite() error }); !ok || half.CloseWrite() != nil {
		c.Drop()
	}
	c.HangUp()
	reader.Wait()
	c.Drop()
	c.killer.Stop()
	c.client.Locked(func() { c.ticker.Stop() })
	return c.client.Finish()
}

// Read implements gateway.Source, as does ReadReady.
func (c *connection) Read(data []byte) (int, error) {
	c.listening.Store(true)
	defer c.listening.Store(false)
	return c.reader.Read(data)
}

func (c *connection) ReadReady(data []byte) (int, error) { return c.reader.ReadReady(data) }

// Write gives up only when the peer takes nothing for the idle timeout.
func (c *connection) Write(vectors [][]byte, now time.Time) error {
	c.unwritten = vectors
	for {
		// Moving a deadline costs more than reading the clock, so it is set with some to spare.
		if c.idleTimeout > 0 && c.deadline.Sub(now) < c.idleTimeout {
			c.deadline = now.Add(c.idleTimeout + c.idleTimeout/8)
			_ = c.socket.SetWriteDeadline(c.deadline)
		}
		count, err := transport.WriteBuffers(c.socket, &c.unwritten)
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case count == 0:
			return fmt.Errorf("the peer read nothing for the idle timeout of %v", c.idleTimeout)
		}
		now = time.Now()
	}
}

func (c *connection) LimitUnsent() {
	if !c.limited {
		c.limited = true
		limitUnsent(c.socket, maxUnsent)
	}
}

// TickIn is called under the client's mutex, which so guards the ticker.
func (c *connection) TickIn(delay time.Duration) {
	if c.ticker == nil {
		c.ticker = time.AfterFunc(delay, func() { c.client.Guard(c.tick) })
	} else {
		c.ticker.Reset(delay)
	}
}

func (c *connection) tick() { c.client.Tick(time.Now(), c.listening.Load()) }

func (c *connection) HangUp() {
	c.hangUp.Do(func() { c.killer = time.AfterFunc(CloseGrace, c.Drop) })
}

func (c *connection) Drop() { _ = c.socket.Close() }
