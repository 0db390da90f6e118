package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/transport"
)

const (
	defaultFailoverTimeout = 30 * time.Second
	// attemptTimeout bounds the wait for one of several brokers. A failover starts
	// with less, and doubles it after each round that took as long, since one of them may well be silent.
	attemptTimeout      = 4 * time.Second
	firstAttemptTimeout = 500 * time.Millisecond
	// The pause after each round of attempts doubles from the one to the other.
	shortestPause = 20 * time.Millisecond
	longestPause  = 500 * time.Millisecond
	maxAdvertised = 64
)

// learn takes the other members that a broker names in its open. They are reached in the way that it was.
func (c *Connection) learn(open *amqp.Open, from *url.URL) {
	servers, _ := open.Properties[amqp.PropertyFailoverServers].([]any)
	if len(servers) == 0 {
		return
	}
	c.advertised = []*url.URL{from}
	for _, server := range servers[:min(len(servers), maxAdvertised)] {
		fields, _ := fromWire(server).(map[string]any)
		if host, _ := fields["network-host"].(string); host != "" && fields["port"] != nil {
			other := *from
			other.Host = net.JoinHostPort(host, fmt.Sprint(fields["port"]))
			c.advertised = append(c.advertised, &other)
		}
	}
}

// failsOver never turns false. The caller holds the mutex.
func (c *Connection) failsOver() bool {
	return c.options.FailoverTimeout >= 0 && (len(c.given) > 1 || len(c.advertised) > 0)
}

// survives reports whether the connection outlives the end of its carrier.
func (c *Connection) survives(ending amqp.Ending) bool {
	if !c.failsOver() || !c.established || c.closeSent || c.life.Err() != nil || !c.carrier.protocol.Ended() {
		return false
	}
	return ending.Cause != amqp.PeerClosed || ending.Error == nil || ending.Error.Condition == amqp.ConditionConnectionForced
}

// candidates returns the known brokers, the one that was lost last.
func (c *Connection) candidates(lost *url.URL) (all []*url.URL) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for _, each := range slices.Concat(c.given, c.advertised) {
		same := func(other *url.URL) bool { return transport.HostPort(other) == transport.HostPort(each) }
		if !same(lost) && !slices.ContainsFunc(all, same) {
			all = append(all, each)
		}
	}
	return append(all, lost)
}

// failOver looks for another broker, and attaches the links there.
func (c *Connection) failOver(lost *url.URL, cause error) {
	timeout := cmp.Or(c.options.FailoverTimeout, defaultFailoverTimeout)
	ctx, cancel := context.WithTimeout(c.life, timeout)
	defer cancel()
	var last error
	patience := firstAttemptTimeout
	for pause := shortestPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := c.connectToAny(ctx, c.candidates(lost), patience, true)
		if time.Since(began) >= patience {
			patience = min(2*patience, attemptTimeout)
		}
		if err == nil {
			return
		} else if ctx.Err() == nil || last == nil {
			last = err
		}
		if isDenial(err) {
			break
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
	c.mutex.Lock()
	defer c.unlock()
	c.away, c.ended = false, true
	if c.failure = cause; c.life.Err() == nil {
		c.failure = fmt.Errorf("%w; failing over did not succeed within %v: %w", cause, timeout, last)
	}
	for link := range c.links {
		link.end(c.failure)
	}
	c.changed.notify()
}

func isDenial(err error) bool {
	reason, refused := errors.AsType[*Error](err)
	return refused && reason.Condition == string(amqp.ConditionUnauthorizedAccess)
}

// connectToAny gives the last target all the time that is left, unless rounds follow.
func (c *Connection) connectToAny(ctx context.Context, targets []*url.URL, patience time.Duration, rounds bool) (failures error) {
	for index, target := range targets {
		attempt, cancel := ctx, func() {}
		if index+1 < len(targets) || rounds {
			attempt, cancel = context.WithTimeoutCause(ctx, patience, fmt.Errorf("timed out after %v", patience))
		}
		err := c.connect(attempt, target)
		if cancel(); err == nil || isDenial(err) {
			return err
		} else if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		if failures = err; ctx.Err() != nil {
			break
		}
	}
	return failures
}

// resume asks a new broker for the links that were suspended. The caller holds the mutex.
func (c *Connection) resume() {
	c.established = true
	if c.away {
		c.away = false
		for link := range c.links {
			if err := link.request(); err != nil {
				link.end(err)
			}
		}
		c.changed.notify()
	}
}
