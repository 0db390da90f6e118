// Package route has all links between brokers. It keeps one connection to each target, and serves the
// brokers that dial this one. They speak AMQP, with the additions that docs/routing.md describes. What is
// forwarded is the core's decision.
package route

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"

	"github.com/towline-mq/towline/internal/config"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/gateway"
)

// Options configures a Manager.
type Options struct {
	// Name is this broker's.
	Name    string
	Core    *core.Core
	Gateway *gateway.Gateway
	Logger  *slog.Logger
}

// Manager has a keeper for each target.
type Manager struct {
	options Options

	mutex   sync.Mutex
	keepers map[string]*keeper
	closed  bool
}

// New returns a manager with no targets.
func New(options Options) *Manager {
	return &Manager{options: options, keepers: map[string]*keeper{}}
}

// Configure replaces the targets, which the core must already have. The connection to one whose address
// and credentials are unchanged is left alone.
func (m *Manager) Configure(targets []config.Target) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.closed {
		return
	}
	wanted := map[string]config.Target{}
	for _, target := range targets {
		wanted[target.Name] = target
	}
	m.retire(wanted, errors.New("it was removed from the configuration, or changed"))
	for name, target := range wanted {
		if m.keepers[name] == nil {
			ctx, stop := context.WithCancelCause(context.Background())
			added := &keeper{Options: m.options, target: target, members: append([]string{target.URL}, strings.Fields(target.Spares)...), stop: stop}
			added.running.Go(func() { added.run(ctx) })
			m.keepers[name] = added
		}
	}
}

// retire ends the keepers that are not wanted, and waits: the engine takes one connection to a target.
func (m *Manager) retire(wanted map[string]config.Target, cause error) {
	for name, each := range m.keepers {
		if !each.target.SameConnection(wanted[name]) {
			each.stop(cause)
			defer each.running.Wait()
			delete(m.keepers, name)
		}
	}
}

// Close ends every connection. Messages that are not confirmed stay in their backlogs.
func (m *Manager) Close() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.closed = true
	m.retire(nil, errors.New("the broker is stopping"))
}
