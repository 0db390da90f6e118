package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	// The defaults of Options.IdleTimeout.
	idleTimeout         = time.Minute
	failoverIdleTimeout = 5 * time.Second
	// A receiver's window is counted in frames, so these two bound the bytes on their way to it.
	frameSize    = 32 << 10
	windowFrames = 128
	// roundSize bounds one write, and the unsent bytes in the socket: what a small message can find ahead of it.
	roundSize = 128 << 10
)

// Options are the optional settings of a connection.
type Options struct {
	// User and Password beat those in the URL. The client logs in by
	// SCRAM-SHA-256 where that is offered, which does not reveal the password.
	User, Password string
	// TLS is for amqps and wss: RootCAs to trust in place of the system's, and
	// Certificates, with which a client that gives no user logs in.
	TLS *tls.Config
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
	// FailoverTimeout is how long a connection to a cluster looks for another
	// member after losing one. The default is 30 s, and a negative one turns failover off.
	FailoverTimeout time.Duration
	// IdleTimeout gives up on a broker that sends nothing, not even heartbeats, as
	// when its machine is lost. The default is a minute, or 5 s if Dial is given several addresses.
	IdleTimeout time.Duration
}

// Dial connects to the broker at HOST[:PORT] or SCHEME://[USER:PASSWORD@]HOST[:PORT],
// where the scheme is amqp, amqps, ws or wss. The last two may have a path, and
// go through the proxy that HTTP_PROXY or HTTPS_PROXY names.
// Several, with commas between them, are members of one cluster and are tried in turn.
//
// The context bounds only the connecting, and options may be nil.
func Dial(ctx context.Context, address string, options *Options) (*Connection, error) {
	c := &Connection{options: *cmp.Or(options, &Options{}), links: map[*link]struct{}{}, coordinating: make(turn, 1)}
	c.credentials = map[login]*amqp.Credentials{}
	for _, each := range transport.SplitAddresses(address) {
		target, err := parseAddress(each)
		if err != nil {
			return nil, err
		}
		if c.options.TLS != nil && target.Scheme != "amqps" && target.Scheme != "wss" {
			return nil, fmt.Errorf("there are TLS settings, but %s:// is not encrypted; use amqps:// or wss://", target.Scheme)
		}
		c.given = append(c.given, target)
	}
	switch {
	case c.options.IdleTimeout < 0:
		return nil, fmt.Errorf("the IdleTimeout is %v, and must not be negative", c.options.IdleTimeout)
	case c.options.IdleTimeout == 0 && c.failsOver():
		c.options.IdleTimeout = failoverIdleTimeout
	case c.options.IdleTimeout == 0:
		c.options.IdleTimeout = idleTimeout
	}
	c.blocks.New = func() any { return new(block) }
	c.life, c.end = context.WithCancel(context.Background())
	if err := c.connectToAny(ctx, c.given, attemptTimeout, false); err != nil {
		c.shutDown()
		return nil, err
	}
	return c, nil
}

// openCarrier makes one attempt to reach a broker and to log in.
func (c *Connection) openCarrier(ctx context.Context, target *url.URL, mechanisms []amqp.Mechanism) error {
	hostPort := transport.HostPort(target)
	socket, err := transport.Dial(ctx, target, c.options.TLS)
	if deadline, set := ctx.Deadline(); err != nil && set && !time.Now().Before(deadline) {
		<-ctx.Done() // the dialer's own timer can fire just before the context's
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("cannot connect to %s: %w", hostPort, context.Cause(ctx))
	} else if err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	if stream, layered := socket.(*transport.Stream); layered {
		limitUnsent(stream.NetConn(), roundSize)
	} else {
		limitUnsent(socket, roundSize)
	}
	k := &carrier{connection: c, target: target, socket: socket, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	k.protocol = amqp.NewClient(amqp.Config{
		Mechanisms: mechanisms, Hostname: target.Hostname(), IdleTimeout: c.options.IdleTimeout,
		MaxFrameSize: frameSize, SessionWindow: windowFrames, RoundSize: roundSize,
	}, handler{carrier: k})
	if err := k.open(ctx); err != nil {
		_ = socket.Close()
		<-k.stopped
		return fmt.Errorf("cannot connect to %s: %w", hostPort, err)
	}
	return nil
}

// parseAddress never quotes an address that may hold a password.
func parseAddress(address string) (*url.URL, error) {
	full := strings.TrimSpace(address)
	if !strings.Contains(full, "://") {
		full = "amqp://" + full
	}
	target, err := url.Parse(full)
	if err == nil && transport.HostPort(target) == "" {
		return nil, fmt.Errorf("the scheme %s:// is not supported; use amqp://, amqps://, ws:// or wss://", target.Scheme)
	}
	if err == nil && target.Host != "" && target.Fragment == "" {
		// An @ past the host is the end of a password that has a slash.
		rest := strings.Trim(target.Path, "/") + target.RawQuery
		if rest == "" || (strings.HasPrefix(target.Scheme, "ws") && !strings.Contains(rest, "@")) {
			return target, nil
		}
	}
	const form = "is not HOST:PORT or SCHEME://[USER:PASSWORD@]HOST[:PORT]"
	if strings.Contains(address, "@") {
		return nil, errors.New("the broker's address " + form + "; percent-encode characters such as / and # in a password")
	}
	return nil, fmt.Errorf("the broker's address %q %s", address, form)
}

func (k *carrier) open(ctx context.Context) error {
	c := k.connection
	open := amqp.Open{ContainerID: cmp.Or(c.options.ClientID, "towline-"+rand.Text()), Hostname: k.target.Hostname()}
	if c.options.ClientID != "" {
		open.DesiredCapabilities = []amqp.Symbol{amqp.CapabilitySoleConnection}
	}
	c.mutex.Lock()
	defer c.unlock()
	c.carrier = k
	c.running.Go(k.read)
	c.running.Go(k.write)
	err := k.protocol.Open(open)
	if err == nil {
		// An HTTP server, for one, waits in silence for the rest of a request.
		if err = c.await(ctx, &c.changed, func() bool { return k.opened || k.ended }); err != nil {
			err = fmt.Errorf("the port is open, but gave no AMQP answer: %w", err)
		}
	}
	// After shutDown nobody would close this socket.
	if err = cmp.Or(k.failure, err, c.life.Err()); err == nil {
		c.running.Go(k.tick)
		c.resume()
	}
	return err
}
