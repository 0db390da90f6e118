// Package core runs an engine and its store: it has the lock, the clock and the
// goroutines that those two do without.
//
// Whoever holds the lock is the engine's owner, so a connection's reader runs
// its own batch and no command waits for another goroutine to wake. Nothing
// does I/O under the lock. Five goroutines work beside the callers: one flushes
// the journal, one keeps the store tidy, one evaluates selectors over backlogs,
// one serves timers and sliced work, and one writes the log.
//
// Callers see only plain data: a client's commands go to Submit and its events to
// a Mailbox, and an operator's go through Operator. So only this package knows
// that there is one engine.
package core

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
)

// maxBacklog is how far the store may be behind before clients are paused.
const maxBacklog = 8 << 20

// ErrStopped is the answer to a command that the core did not live to finish.
var ErrStopped = errors.New("the broker is stopping")

// Options configures a Core.
type Options struct {
	Directory string
	Logger    *slog.Logger
	Name      string
	Settings  Settings

	Memory, Disk           int64
	MaxTransactionMessages int
	// Progress hears how far recovery is, as in store.Options. It may be nil.
	Progress func(phase string, done, total int64)
	// Membership is nil for a single broker.
	Membership *Membership
}

// Settings can change while the broker runs.
type Settings struct {
	engine.Settings
	// Queues and Topics are created if they are missing.
	Queues, Topics []string
}

// Core is a running engine.
type Core struct {
	log      *logQueue
	memory   *budget.Budget
	settings atomic.Pointer[Settings]

	temporaries *Temporaries

	// heavy has the clients that wait for a long turn, and debtors those that wait for room first.
	heavy, debtors line

	lock    turnLock
	engine  *engine.Engine
	store   *store.Store
	member  *member
	clients clients
	// active is false while a member must not dispatch.
	active bool
	// room is signalled when behind is cleared.
	room   sync.Cond
	behind atomic.Bool
	// vacated is signalled when a client ceases to be occupied.
	vacated sync.Cond
	timerAt int64 // when the timer goroutine wakes next
	// lazy is set while the flusher knows of records that nothing waits for.
	lazy bool
	err  error

	flushNow, flushSoon, work, scan, tidy signal

	stop      chan struct{}
	failed    chan struct{}
	workers   sync.WaitGroup
	closeOnce sync.Once
	closeErr  error
}

// signal wakes one goroutine, and never blocks.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open recovers a data directory. A single broker can then serve clients; a member follows.
func Open(options Options) (*Core, error) {
	c, err := load(options)
	if err != nil {
		return nil, err
	}
	if options.Membership != nil {
		err = c.follow(options.Membership)
	} else {
		c.do(func(*engine.Engine) { c.start() })
		_, err = c.store.Flush()
	}
	if err != nil {
		c.Abandon()
		return nil, err
	}
	for _, loop := range []func(){c.flushLoop, c.timerLoop, c.scanLoop, c.tidyLoop} {
		c.workers.Go(loop)
	}
	c.do(nil)
	return c, nil
}

func load(options Options) (*Core, error) {
	c := &Core{memory: budget.New(options.Memory), timerAt: queue.Never, stop: make(chan struct{}), failed: make(chan struct{})}
	c.temporaries = newTemporaries()
	c.room.L = &c.lock
	c.vacated.L = &c.lock
	c.settings.Store(&options.Settings)
	for _, each := range []*signal{&c.flushNow, &c.flushSoon, &c.work, &c.scan, &c.tidy} {
		*each = make(signal, 1)
	}
	var err error
	c.store, err = store.Open(store.Options{
		Directory: options.Directory, Lock: &c.lock, Logger: options.Logger,
		CacheSize: c.memory.Bodies, VolatileSize: c.memory.Bodies, DiskLimit: options.Disk, Progress: options.Progress,
		Member: options.Membership != nil,
	})
	if err != nil {
		return nil, err
	}
	c.log = startLogQueue(options.Logger)
	c.engine = engine.New(engine.Options{
		Store: c.store, Logger: c.log.logger(), Name: options.Name, Settings: options.Settings.Settings, Replicated: options.Membership != nil,
		Memory: c.memory, Vacated: c.vacated.Broadcast, TemporaryChanged: c.temporaries.note, MaxTransactionMessages: options.MaxTransactionMessages,
	})
	c.clients = newClients(c.engine)
	c.store.OnFull(c.makeRoom)
	if err := c.store.Load(c.engine); err != nil {
		c.log.stop()
		_ = c.store.Close()
		return nil, err
	}
	return c, nil
}

func (c *Core) start() {
	c.engine.Start()
	c.declare()
}

// do runs commands as the engine's owner, and then does what follows from
// them. They must not block, and should be a whole batch. nil is allowed.
func (c *Core) do(commands func(*engine.Engine)) {
	now := c.acquire()
	defer c.lock.Unlock()
	if commands != nil {
		commands(c.engine)
	}
	c.step(now)
}

// acquire takes the lock, and tells the engine the time.
func (c *Core) acquire() time.Time {
	c.lock.Lock()
	now := time.Now()
	c.engine.SetTime(now.UnixMilli())
	return now
}

func (c *Core) step(time.Time) {
	c.active = c.member == nil || c.takeRole()
	if c.active {
		c.engine.StepWithin(c.turnSize(0))
	}
	c.schedule()
}

// schedule wakes whichever goroutines have work.
func (c *Core) schedule() {
	if c.store.Unflushed() > 0 {
		if c.engine.Urgent() {
			c.flushNow.raise()
		} else if !c.lazy {
			c.lazy = true
			c.flushSoon.raise()
		}
	}
	if c.hasWork() {
		c.work.raise()
	}
	if c.active && c.engine.NeedsScan() {
		c.scan.raise()
	}
	if c.store.NeedsMaintenance() {
		c.tidy.raise()
	}
	// A follower's backlog is only what it has not written: what is unapplied may wait for the next entry.
	backlog := max(c.store.Backlog(), int64(c.store.Unflushed()))
	behind := (backlog > maxBacklog || c.engine.Behind()) && c.err == nil
	if behind != c.behind.Load() {
		c.behind.Store(behind)
		c.room.Broadcast()
	}
}

// hasWork reports whether the timer's goroutine must take a turn before it has planned to.
func (c *Core) hasWork() bool {
	if c.active {
		return c.engine.Busy() || c.engine.NextTimer() < c.timerAt
	}
	return c.member != nil && c.member.Role() == replica.Following && c.engine.BusyFollowing()
}

// WaitForRoom blocks while the disk or the engine is far behind. That bounds the memory of what is not
// yet written, and the work that stands before the next send.
func (c *Core) WaitForRoom() {
	if !c.behind.Load() {
		return
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	for c.behind.Load() {
		c.room.Wait()
	}
}

// Memory returns the budget that the core shares with its callers.
func (c *Core) Memory() *budget.Budget { return c.memory }

// CreateBlob starts the file of a large message's body.
func (c *Core) CreateBlob() (*store.Blob, error) { return c.store.CreateBlob() }

// Stash keeps a client's unfinished input on disk for a while.
func (c *Core) Stash(parts [][]byte) (*store.Stash, error) { return c.store.Stash(parts) }

// DialectOf returns the dialect of selectors without a prefix at an address.
func (c *Core) DialectOf(address broker.Address) string {
	return c.settings.Load().Policy(address.FirstName()).FilterDialect
}

// DefaultKind returns the default_kind of an address's policy. It takes no lock.
func (c *Core) DefaultKind(address broker.Address) broker.Kind {
	if c.settings.Load().Policy(address.FirstName()).TopicByDefault {
		return broker.Topic
	}
	return broker.Queue
}

// Usage describes the store.
func (c *Core) Usage() store.Usage {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.store.Usage()
}

// Failed is closed when the store has failed for good, or a member has retired.
// Nothing more is confirmed, and no Barrier is answered.
func (c *Core) Failed() <-chan struct{} { return c.failed }

func (c *Core) fail(err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.member != nil {
		c.member.Halt(err)
	}
	c.failLocked(err)
}

func (c *Core) failLocked(err error) {
	if c.err == nil {
		c.err, c.active = err, false
		c.schedule()
		c.vacated.Broadcast()
		close(c.failed)
	}
}

// Close stops the core, after every client has disconnected, and returns why the store failed if it did.
func (c *Core) Close() error {
	c.closeOnce.Do(func() {
		close(c.stop)
		c.workers.Wait()
		c.lock.Lock()
		if c.member != nil {
			c.member.Halt(ErrStopped)
		} else if c.active {
			c.engine.Stop()
		}
		c.failLocked(ErrStopped)
		c.lock.Unlock()
		c.closeErr = c.store.Close()
		c.log.stop()
	})
	return c.closeErr
}
