// Package core runs an engine and its store: it has the lock, the clock and the
// goroutines that those two do without.
//
// Whoever holds the lock is the engine's owner, so a connection's reader runs
// its own batch and no command waits for another goroutine to wake. Nothing
// does I/O under the lock. Four goroutines work beside the callers: one flushes
// the journal, one keeps the store tidy, one evaluates selectors over backlogs,
// and one serves timers and sliced work.
package core

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Producers are paused while the store is this far behind.
const maxBacklog = 8 << 20

// Options configures a Core.
type Options struct {
	Directory string
	Logger    *slog.Logger
	Name      string
	Settings  engine.Settings
	// Queues and Topics are created if they are missing.
	Queues, Topics         []string
	Memory, Disk           int64
	MaxTransactionMessages int
	// Progress hears how far recovery is, as in store.Options. It may be nil.
	Progress func(phase string, done, total int64)
}

// Core is a running engine.
type Core struct {
	logger   *slog.Logger
	settings atomic.Pointer[engine.Settings]

	lock   sync.Mutex
	engine *engine.Engine
	store  *store.Store
	// room is signalled when behind is cleared.
	room    sync.Cond
	behind  atomic.Bool
	timerAt int64 // when the timer goroutine wakes next
	// lazy is set while the flusher knows of records that nothing waits for.
	lazy bool
	err  error

	flushNow, flushSoon, work, scan, tidy signal

	stop      chan struct{}
	failed    chan struct{}
	workers   sync.WaitGroup
	closeOnce sync.Once
}

// signal wakes one goroutine, and never blocks.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Open recovers a data directory, and returns once clients can be served.
func Open(options Options) (*Core, error) {
	c := &Core{logger: options.Logger, timerAt: queue.Never, stop: make(chan struct{}), failed: make(chan struct{})}
	c.room.L = &c.lock
	c.settings.Store(&options.Settings)
	for _, each := range []*signal{&c.flushNow, &c.flushSoon, &c.work, &c.scan, &c.tidy} {
		*each = make(signal, 1)
	}
	// An eighth of the memory each goes to the cache, to non-persistent bodies
	// and to the collector's headroom; the indexes may take the rest.
	bodies := min(options.Memory/8, 32<<20)
	var err error
	c.store, err = store.Open(store.Options{
		Directory: options.Directory, Lock: &c.lock, Logger: options.Logger,
		CacheSize: bodies, VolatileSize: bodies, DiskLimit: options.Disk, Progress: options.Progress,
	})
	if err != nil {
		return nil, err
	}
	c.engine = engine.New(engine.Options{
		Store: c.store, Logger: options.Logger, Name: options.Name, Settings: options.Settings,
		Memory: options.Memory - options.Memory/8 - 2*bodies, MaxTransactionMessages: options.MaxTransactionMessages,
	})
	if err := c.recover(options); err != nil {
		_ = c.store.Close()
		return nil, err
	}
	for _, loop := range []func(){c.flushLoop, c.timerLoop, c.scanLoop, c.tidyLoop} {
		c.workers.Go(loop)
	}
	c.Do(nil)
	return c, nil
}

func (c *Core) recover(options Options) error {
	if err := c.store.Load(c.engine); err != nil {
		return err
	}
	if err := c.start(options); err != nil {
		return err
	}
	_, err := c.store.Flush()
	return err
}

func (c *Core) start(options Options) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.engine.SetTime(time.Now().UnixMilli())
	c.engine.Start()
	for kind, names := range [...][]string{engine.Queue: options.Queues, engine.Topic: options.Topics} {
		for _, name := range names {
			if err := c.engine.Declare(engine.Kind(kind), name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Do runs commands as the engine's owner, and then does what follows from
// them. They must not block, and should be a whole batch. nil is allowed.
func (c *Core) Do(commands func(*engine.Engine)) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.engine.SetTime(time.Now().UnixMilli())
	if commands != nil {
		commands(c.engine)
	}
	c.engine.Step()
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
	if c.engine.Busy() || c.engine.NextTimer() < c.timerAt {
		c.work.raise()
	}
	if c.engine.NeedsScan() {
		c.scan.raise()
	}
	if c.store.NeedsMaintenance() {
		c.tidy.raise()
	}
	if behind := c.store.Backlog() > maxBacklog && c.err == nil; behind != c.behind.Load() {
		c.behind.Store(behind)
		c.room.Broadcast()
	}
}

// WaitForRoom blocks while the disk is behind. A reader calls it after a batch
// with sends, which bounds the memory of what is not yet written.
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

// CreateBlob starts the file of a large message's body.
func (c *Core) CreateBlob() (*store.Blob, error) { return c.store.CreateBlob() }

// DialectOf returns the dialect of selectors without a prefix at an address.
func (c *Core) DialectOf(address engine.Address) string {
	return c.settings.Load().Policy(address.Name).FilterDialect
}

// Configure replaces the settings that can change while the broker runs.
func (c *Core) Configure(settings engine.Settings) {
	c.settings.Store(&settings)
	c.Do(func(e *engine.Engine) { e.Configure(settings) })
}

// Usage describes the store.
func (c *Core) Usage() store.Usage {
	c.lock.Lock()
	defer c.lock.Unlock()
	return c.store.Usage()
}

// Failed is closed when the store has failed for good. Nothing more is
// confirmed, and no Barrier is answered; Close returns the cause.
func (c *Core) Failed() <-chan struct{} { return c.failed }

func (c *Core) fail(err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.err == nil {
		c.err = err
		c.schedule()
		close(c.failed)
	}
}

// Close stops the core, after every client has disconnected.
func (c *Core) Close() error {
	c.closeOnce.Do(func() {
		close(c.stop)
		c.workers.Wait()
		if c.err != nil {
			_ = c.store.Close()
			return
		}
		c.lock.Lock()
		c.engine.Stop()
		c.lock.Unlock()
		c.err = c.store.Close()
	})
	return c.err
}
