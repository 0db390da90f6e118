package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

const (
	// idleTimeout ends a connection on which the broker sends nothing, not even heartbeats.
	idleTimeout = time.Minute
	// A receiver's window is counted in frames, so these two bound the bytes on their way to it.
	frameSize    = 32 << 10
	windowFrames = 128
	// roundSize bounds one write, and the unsent bytes in the socket: what a small message can find ahead of it.
	roundSize = 128 << 10
)

// Options are the optional settings of a connection.
type Options struct {
	// User and Password beat those in the URL.
	User, Password string
	// ClientID names the connection, which durable subscriptions need. The
	// broker refuses a second connection with the same one.
	ClientID string
	// OrderingGroup is the ordering group that each new sender starts with.
	OrderingGroup string
	// Ordered gives each new sender a generated ordering group of its own,
	// unless OrderingGroup names one for all.
	Ordered bool
	// SpoolDirectory holds bodies of unknown length while they are measured.
	// The default is [os.TempDir].
	SpoolDirectory string
}

// Dial connects to the broker at HOST[:PORT] or amqp://[USER:PASSWORD@]HOST[:PORT].
// The context bounds only the connecting, and options may be nil.
func Dial(ctx context.Context, address string, options *Options) (*Connection, error) {
	target, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	settings := *cmp.Or(options, &Options{})
	if settings.User == "" {
		password, _ := target.User.Password()
		settings.User, settings.Password = target.User.Username(), cmp.Or(settings.Password, password)
	}
	hostPort := net.JoinHostPort(target.Hostname(), cmp.Or(target.Port(), "5672"))
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if deadline, set := ctx.Deadline(); err != nil && set && !time.Now().Before(deadline) {
		<-ctx.Done() // the dialer's own timer can fire just before the context's
	}
	if err != nil && ctx.Err() != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", hostPort, context.Cause(ctx))
	} else if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	limitUnsent(socket, roundSize)
	connection := newConnection(socket, target.Hostname(), settings)
	if err := connection.open(ctx, target.Hostname()); err != nil {
		return nil, fmt.Errorf("cannot connect to %s: %w", hostPort, err)
	}
	return connection, nil
}

// parseAddress never quotes an address that may hold a password.
func parseAddress(address string) (*url.URL, error) {
	full := strings.TrimSpace(address)
	if !strings.Contains(full, "://") {
		full = "amqp://" + full
	}
	target, err := url.Parse(full)
	if err == nil && target.Scheme != "amqp" {
		return nil, fmt.Errorf("the scheme %s:// is not supported; use amqp://", target.Scheme)
	}
	if err == nil && target.Host != "" && strings.Trim(target.Path, "/")+target.RawQuery+target.Fragment == "" {
		return target, nil
	}
	const form = "is not HOST:PORT or amqp://[USER:PASSWORD@]HOST[:PORT]"
	if strings.Contains(address, "@") {
		return nil, errors.New("the broker's address " + form + "; percent-encode characters such as / and # in a password")
	}
	return nil, fmt.Errorf("the broker's address %q %s", address, form)
}

func newConnection(socket net.Conn, host string, options Options) *Connection {
	mechanisms := []amqp.Mechanism{amqp.Anonymous()}
	if options.User != "" {
		mechanisms = []amqp.Mechanism{amqp.PlainClient(options.User, options.Password), amqp.Anonymous()}
	}
	c := &Connection{
		options: options, socket: socket, links: map[*link]struct{}{},
		wake: make(chan struct{}, 1), stopped: make(chan struct{}), coordinating: make(turn, 1),
	}
	c.blocks.New = func() any { return new(block) }
	c.protocol = amqp.NewClient(amqp.Config{
		Mechanisms: mechanisms, Hostname: host, IdleTimeout: idleTimeout,
		MaxFrameSize: frameSize, SessionWindow: windowFrames, RoundSize: roundSize,
	}, handler{connection: c})
	c.running.Go(c.read)
	c.running.Go(c.write)
	return c
}

func (c *Connection) open(ctx context.Context, host string) error {
	open := amqp.Open{ContainerID: cmp.Or(c.options.ClientID, "towline-"+rand.Text()), Hostname: host}
	if c.options.ClientID != "" {
		open.DesiredCapabilities = []amqp.Symbol{amqp.CapabilitySoleConnection}
	}
	c.mutex.Lock()
	err := c.protocol.Open(open)
	if err == nil {
		// An HTTP server, for one, waits in silence for the rest of a request.
		if err = c.await(ctx, &c.changed, func() bool { return c.opened || c.ended }); err != nil {
			err = fmt.Errorf("the port is open, but gave no AMQP answer: %w", err)
		}
	}
	err = cmp.Or(c.failure, err)
	c.unlock()
	if err != nil {
		c.shutDown()
		return err
	}
	c.running.Go(c.tick)
	return nil
}
