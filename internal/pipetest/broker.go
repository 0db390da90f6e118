// Package pipetest runs a broker for a front end's tests. It is on a fake clock and its clients are on pipes, so that a
// test can stop them at any byte.
package pipetest

import (
	"cmp"
	"log/slog"
	"net"
	"testing"
	"testing/synctest"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/policy"
)

// Options sets up a Broker.
type Options struct {
	Protocol listener.Protocol
	Memory   int64
	// Directory has the data of an earlier Run, unless it is empty.
	Directory string
	// Gateway needs no Core.
	Gateway gateway.Options
}

// Broker serves one protocol, with the default policy.
type Broker struct {
	Core      *core.Core
	Memory    *budget.Budget
	Directory string
	sockets   *listener.Listener
}

// Run calls a test in a bubble, and then checks that no charge has outlived its client.
func Run(t *testing.T, options Options, test func(*testing.T, *Broker)) {
	synctest.Test(t, func(t *testing.T) {
		logger, directory := slog.New(slog.DiscardHandler), cmp.Or(options.Directory, t.TempDir())
		running, err := core.Open(core.Options{
			Directory: directory, Logger: logger, Memory: options.Memory, MaxTransactionMessages: 10,
			Settings: core.Settings{Settings: engine.Settings{Policy: func(string) policy.Policy { return policy.Default() }}},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer running.Close()
		options.Gateway.Core = running
		sockets := listener.New(gateway.New(options.Gateway), listener.Protocols{options.Protocol}, logger)
		b := &Broker{Core: running, Memory: running.Memory(), Directory: directory, sockets: sockets}
		defer b.ExpectNothingHeld(t)
		defer sockets.Close()
		test(t, b)
	})
}

// Dial returns the client's end of a new connection.
func (b *Broker) Dial() net.Conn {
	near, far := net.Pipe()
	b.sockets.Admit(far)
	return near
}

// ExpectNothingHeld fails if memory is charged as any of the kinds that last only as long as a client.
func (b *Broker) ExpectNothingHeld(t *testing.T) {
	t.Helper()
	for _, kind := range []budget.Kind{budget.Staged, budget.Blocked, budget.Incoming, budget.Outgoing, budget.Unsettled, budget.Links} {
		if used := b.Memory.Used(kind); used != 0 {
			t.Errorf("%d bytes stay charged as %s", used, kind)
		}
	}
}
