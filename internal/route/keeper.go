package route

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	dialTimeout = 10 * time.Second
	// The pause between attempts doubles from the one to the other, and starts again after a connection
	// that has outlasted the longest.
	shortestPause = 20 * time.Millisecond
	longestPause  = 3 * time.Second
)

// keeper connects to one target, again and again.
type keeper struct {
	Options
	target  config.Target
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

func (k *keeper) run(ctx context.Context) {
	k.report("connecting")
	var logged string
	for pause := time.Duration(0); ; {
		var upSince time.Time
		err := k.connect(ctx, func() {
			upSince = time.Now()
			k.Logger.Info("a route is up", "target", k.target.Name)
		})
		if ctx.Err() != nil {
			k.report(context.Cause(ctx).Error())
			return
		}
		cause := transport.CauseOf(err)
		if k.report(cause); cause != logged || !upSince.IsZero() {
			logged = cause
			k.Logger.Warn("a route is down, and will be tried again", "target", k.target.Name, "cause", cause)
		}
		if !upSince.IsZero() && time.Since(upSince) > longestPause {
			pause = 0
		}
		pause = min(max(2*pause, shortestPause), longestPause)
		select {
		case <-ctx.Done():
			k.report(context.Cause(ctx).Error())
			return
		// Many brokers that lose one hub should not all come back at once.
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

func (k *keeper) report(cause string) {
	k.Core.Do(func(e *engine.Engine) { e.RouteDown(k.target.Name, cause) })
}

// connect returns once the connection has ended.
func (k *keeper) connect(ctx context.Context, up func()) error {
	address, err := url.Parse(k.target.URL)
	if err != nil {
		return err
	}
	socket, err := k.dial(ctx, address)
	if err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	return k.Gateway.Forward(ctx, socket, gateway.Target{
		Name: k.target.Name, Hostname: address.Hostname(), Mechanisms: mechanisms(k.target), Up: up,
	})
}

func (k *keeper) dial(ctx context.Context, address *url.URL) (net.Conn, error) {
	settings, err := k.target.TLS()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	socket, err := transport.Dial(ctx, address, settings)
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return nil, fmt.Errorf("no answer came within %v", dialTimeout)
	}
	return socket, err
}

// mechanisms never lets a named user fall back to being nobody. A certificate may be for a proxy alone.
func mechanisms(target config.Target) []amqp.Mechanism {
	switch {
	case target.User != "":
		return []amqp.Mechanism{amqp.PlainClient(target.User, target.Password)}
	case target.Certificate != "":
		external := amqp.Anonymous() // which likewise sends nothing
		external.Name = "EXTERNAL"
		return []amqp.Mechanism{external, amqp.Anonymous()}
	default:
		return []amqp.Mechanism{amqp.Anonymous()}
	}
}
