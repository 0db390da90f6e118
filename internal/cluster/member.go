// Package cluster makes a broker a member of a cluster. It has the sockets, the
// clock and the goroutines that package replica does without, and it relays the
// clients of a member that does not lead. docs/cluster.md describes the protocol.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/listener"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/transport"
)

// A disk that damages store after store must not be filled with them.
const maxRebuilds = 3

// Options configures a Member.
type Options struct {
	// Core has the member's name, data directory and logger too.
	Core core.Options
	// Members has each member's HOST:PORT, by name.
	Members         map[string]string
	Secret          string
	ElectionTimeout time.Duration
	// Fingerprint stands for the part of the configuration that the members should share.
	Fingerprint []byte
	// Listener takes the other members' connections. Close closes it.
	Listener net.Listener
	// Endpoints has the HOST:PORT at which clients reach each of this member's listeners, by key.
	Endpoints map[string]string
	// Advertised is what the leader is told of where a relayed client has arrived.
	Advertised transport.Advertised
	// MaxRelays bounds the clients that wait for a leader or are relayed to it.
	MaxRelays int

	// Lead starts serving clients from a core.
	Lead func(*core.Core) Service
	// Protocols tell a client why it cannot be served, or no longer.
	Protocols listener.Protocols
	// Ready is called once, when the member can first serve clients.
	Ready func()
}

// Service is what a leader runs for its clients.
type Service interface {
	Admit(net.Conn)
	// Close returns once nothing uses the core.
	Close()
}

// Member is one broker's part in a cluster.
type Member struct {
	options Options
	name    string
	logger  *slog.Logger
	keys

	view       atomic.Pointer[view]
	complaints complaints
	requests   *transport.Handover
	relays     atomic.Int64
	relayLoans relayLoans
	readyOnce  sync.Once
	// snapshotSize is about what a snapshot of this member's store takes.
	snapshotSize atomic.Int64
	// format is the data directory's. In a session it changes under the replica's lock, in the step that logs the upgrade.
	format atomic.Uint32
	// noRoomForSnapshot is set while that keeps the member from having a store to load.
	noRoomForSnapshot atomic.Pointer[error]
	// watch belongs to the running session's reviews.
	watch *watch
	// promised has the term and the vote with which the last session ended. Only run's goroutine uses it.
	promised store.Ballot
	// scrubbedAt belongs to the running session's scrub.
	scrubbedAt time.Time

	// The mutex guards these, and what Configure changes in options. It comes after a core's locks.
	mutex   sync.Mutex
	self    identity
	session *session
	digest  string

	// stopping ends the lifecycle, and life ends after it, with all that is left.
	stopping, life context.Context
	stop, end      context.CancelFunc
	workers        sync.WaitGroup
	done           chan struct{}
	err            error
}

// New returns a member that does nothing before Start.
func New(options Options) (*Member, error) {
	m := &Member{options: options, name: options.Core.Name, logger: options.Core.Logger, done: make(chan struct{})}
	var err error
	if m.keys, err = keysOf(options.Secret); err != nil {
		return nil, fmt.Errorf("cluster.secret: %w", err)
	}
	m.digest, m.watch = m.digestOf(options.Fingerprint), newWatch(m.logger, m.name)
	m.complaints.logger = m.logger
	m.stopping, m.stop = context.WithCancel(context.Background())
	m.life, m.end = context.WithCancel(context.Background())
	m.requests = transport.NewHandover(options.Listener.Addr())
	m.show(replica.Seat{}, nil)
	return m, nil
}

// Start opens the data directory and finds the other members, in the background.
func (m *Member) Start() {
	m.workers.Go(func() {
		strangers := make(chan struct{}, maxStrangers)
		transport.Serve(m.options.Listener, m.logger, func(socket net.Conn) {
			strangers <- struct{}{}
			m.workers.Go(func() { m.answer(socket, func() { <-strangers }) })
		})
	})
	go func() {
		defer close(m.done)
		m.err = m.run()
	}()
}

// run gives the store one session after another. A leader's engine runs ahead of
// the log, so each loss of the lead loads the store again.
func (m *Member) run() error {
	var cause error
	var needed uint64
	for rebuilds := 0; ; {
		err := m.enrol(cause, needed)
		if err == nil {
			needed, err = m.attend()
		}
		switch cause = err; {
		case err == nil || errors.Is(err, context.Canceled):
			return nil
		case errors.Is(err, replica.ErrDeposed) || errors.Is(err, replica.ErrBehind):
			m.logger.Info("loading the store again", "cause", err)
		case errors.Is(err, store.ErrDamaged) && len(m.names()) > 1 && rebuilds < maxRebuilds:
			rebuilds++
			m.logger.Error("the store is damaged; this member does not vote until the others have rebuilt it", "error", err)
		case errors.Is(err, replica.ErrRemoved):
			return fmt.Errorf("%w, or replaced; to have it join again, empty %s and run 'towline cluster add'", err, m.options.Core.Directory)
		default:
			return err
		}
	}
}

// Done is closed once the member has stopped: after Close, or by itself.
func (m *Member) Done() <-chan struct{} { return m.done }

// Close hands over the lead, disconnects the clients and releases the data
// directory. It returns the error that stopped the member, if one did. Admit
// must not be called any more.
func (m *Member) Close() error {
	m.stop()
	<-m.done
	_ = m.options.Listener.Close()
	m.end()
	m.workers.Wait()
	return m.err
}

func (m *Member) coreOptions() core.Options {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.options.Core
}

// names returns the configured members, sorted.
func (m *Member) names() []string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return slices.Sorted(maps.Keys(m.options.Members))
}

// addressOf prefers the configuration to the roster, so that a member can move.
func (m *Member) addressOf(seat replica.Seat) string {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if address := m.options.Members[seat.Name]; address != "" {
		return address
	}
	return seat.Address
}

// enter returns the running session, on whose workers the caller must call Done, or nil.
func (m *Member) enter() *session {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.session != nil {
		m.session.workers.Add(1)
	}
	return m.session
}

// pause reports false if ctx ends first.
func pause(ctx context.Context, span time.Duration) bool {
	select {
	case <-time.After(span):
		return true
	case <-ctx.Done():
		return false
	}
}
