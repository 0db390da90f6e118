package route

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/config"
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
	target config.Target
	// members has the target's URLs, the next to try first.
	members []string
	// credentials last as long as the keeper, so that a reconnect derives no key again.
	credentials *amqp.Credentials
	stop        context.CancelCauseFunc
	running     sync.WaitGroup
}

func (k *keeper) run(ctx context.Context) {
	k.credentials = amqp.NewCredentials(k.target.User, k.target.Password)
	k.report("connecting")
	var logged string
	for pause := time.Duration(0); ; {
		upSince, err := k.connectToAny(ctx)
		if ctx.Err() != nil {
			k.report(context.Cause(ctx).Error())
			return
		}
		cause := transport.CauseOf(err)
		k.report(cause)
		if cause != logged || !upSince.IsZero() {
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
	k.Core.RouteDown(k.target.Name, cause)
}

// connectToAny returns once a connection has ended, or each of a cluster's members has failed.
func (k *keeper) connectToAny(ctx context.Context) (upSince time.Time, err error) {
	up := func() {
		upSince = time.Now()
		k.Logger.Info("a route is up", "target", k.target.Name)
	}
	var causes []string
	for range k.members {
		member := k.members[0]
		k.members = append(k.members[1:], member)
		err = k.credentials.InEitherForm(func() error { return k.connect(ctx, member, up) })
		if len(k.members) == 1 || !upSince.IsZero() || ctx.Err() != nil {
			return upSince, err
		}
		causes = append(causes, member+": "+transport.CauseOf(err))
	}
	slices.Sort(causes)
	return upSince, errors.New(strings.Join(causes, "; "))
}

// connect returns once the connection has ended.
func (k *keeper) connect(ctx context.Context, member string, up func()) error {
	address, err := url.Parse(member)
	if err != nil {
		return err
	}
	socket, err := k.dial(ctx, address)
	if err != nil {
		return fmt.Errorf("cannot connect: %w", err)
	}
	return k.Forward(ctx, socket, Dialled{
		Target: k.target.Name, Hostname: address.Hostname(), Mechanisms: k.mechanisms(), Up: up,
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

// mechanisms never sends the password. A broker with users always offers SCRAM, so a named user is anonymous
// only to one without. A certificate may be for a proxy alone.
func (k *keeper) mechanisms() []amqp.Mechanism {
	switch {
	case k.target.User != "":
		return []amqp.Mechanism{k.credentials.SCRAM(), amqp.Anonymous()}
	case k.target.Certificate != "":
		return []amqp.Mechanism{amqp.External(), amqp.Anonymous()}
	default:
		return []amqp.Mechanism{amqp.Anonymous()}
	}
}
