package simulation

import (
	"bytes"
	"cmp"
	"errors"
	"log/slog"
	"math"
	"syscall"
	"time"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/replica"
	"github.com/towline-mq/towline/internal/store"
	"github.com/towline-mq/towline/internal/store/simdisk"
)

var errPowerLost = errors.New("the power is lost")

// node is a broker's machine. It does for the engine what package core does.
type node struct {
	*world
	name    string
	member  bool
	routing engine.Routing

	disk *simdisk.Disk
	// fuse counts the changes to the disk until the power goes, and survivor is what it then leaves.
	fuse     int
	survivor *simdisk.Disk
	// These faults excuse an error from the store.
	failingSync, syncFailed, full, flipped bool
	paused                                 bool
	// held is a pause of the engine alone, in which the replica takes the steps that need no store.
	held bool
	// hasStrays says that a former leader has sent it blobs, which only their age can free.
	hasStrays bool

	// configuration stands for a member's file. It may have been in force, and then outdated by another.
	configuration        string
	wasInForce, outdated bool

	// The process, while it runs.
	store     *store.Store
	engine    *engine.Engine
	replica   *replica.Replica
	startedAt uint64
	serving   bool
	writing   bool
	err       error

	// What the last process of a member left to do.
	cause    error
	needed   uint64
	promised store.Ballot
	newID    uint64
}

func (n *node) mount(disk *simdisk.Disk) {
	n.disk, n.survivor = disk, nil
	disk.SetHook(func(operation simdisk.Operation) error {
		if n.fuse > 0 && operation.Changes() {
			if n.fuse--; n.fuse == 0 {
				n.losePower()
			}
		}
		switch {
		case n.survivor != nil:
			return errPowerLost
		case n.failingSync && (operation.Kind == simdisk.Sync || operation.Kind == simdisk.SyncDirectory):
			n.failingSync, n.syncFailed = false, true
			n.count("failed sync")
			return syscall.EIO
		}
		return nil
	})
}

func (n *node) losePower() {
	if n.survivor == nil {
		n.count(map[bool]string{true: "power loss", false: "power loss in recovery"}[n.engine != nil])
		n.survivor = n.disk.Crash(n.random.Uint64())
	}
}

func (n *node) alive() bool { return n.engine != nil && n.survivor == nil && n.err == nil }

func (n *node) options() store.Options {
	var identity [16]byte
	for index := range identity {
		identity[index] = byte(n.random.Uint32())
	}
	return store.Options{
		FS: n.disk, Directory: "data", Member: n.member, Random: bytes.NewReader(identity[:]),
		SegmentSize: 32 << 10, CacheSize: 64 << 10, VolatileSize: 32 << 10,
	}
}

func (n *node) load() (loaded *engine.Engine, err error) {
	if n.store, err = store.Open(n.options()); err != nil {
		return nil, err
	}
	loaded = engine.New(engine.Options{
		Store: n.store, Logger: slog.New(slog.DiscardHandler), Name: n.name, Memory: budget.New(1 << 30), MaxTransactionMessages: 1000, Replicated: n.member,
		TurnSize: n.turnSize, RoutingShare: n.routingShare,
		Settings: engine.Settings{Routing: n.routing, TakesLetters: func(name string) bool { return name == deadLetters }, Policy: func(name string) policy.Policy {
			if name == deadLetters || name == aside {
				return policy.Default()
			}
			if name == ledgerTopic.Name {
				return ledgerPolicy(n)
			}
			if name == replayTopic.Name {
				return replayPolicy()
			}
			return n.rules
		}},
	})
	return loaded, n.store.Load(loaded)
}

// boot starts the process, which a fault may end at once.
func (n *node) boot() {
	if n.member && !n.enrol() {
		return
	}
	loaded, err := n.load()
	if err == nil && n.member {
		n.replica, err = replica.New(n.store.Replica(), replica.Options{
			Logger: slog.New(slog.DiscardHandler), ElectionTimeout: electionTimeout, Configuration: cmp.Or(n.configuration, firstConfiguration), Send: n.send,
		}, n.time())
	}
	if n.fail(err); err == nil {
		n.engine = loaded
		n.step()
	}
}

func (n *node) fail(err error) {
	if n.err == nil {
		n.err = err
	}
}

func (n *node) time() time.Time { return time.UnixMilli(n.now) }

// step does all that follows from a command, a message or a write.
func (n *node) step() { n.takeTurns(math.MaxInt) }

// hurry is step, but where turns are short it may leave work for later, so that other things come between its slices.
func (n *node) hurry() {
	if n.turnSize == 0 || n.resting || n.random.IntN(4) == 0 {
		n.step()
	} else {
		n.takeTurns(1)
	}
	if n.alive() && n.engine.Applying() {
		n.count(map[bool]string{true: "record in slices", false: "follower's record in slices"}[n.serving])
	}
}

func (n *node) takeTurns(most int) {
	if !n.alive() {
		return
	}
	n.engine.SetTime(n.now)
	if n.member {
		n.apply()
		n.judgeFormat()
	}
	if n.member && n.replica.Role() != replica.Leading {
		if n.replica.Role() == replica.Following {
			for n.engine.Follow(); most > 1 && n.engine.BusyFollowing(); most-- {
				n.engine.Follow()
			}
		}
		n.serving = false
		return
	}
	if n.startedAt == 0 {
		n.engine.Start()
		n.beginTally()
		if n != n.edge {
			n.declare(n.engine)
		}
		n.startedAt = n.store.Appended()
	} else if !n.serving && n.store.Applied() >= n.startedAt {
		if n.serving = true; n != n.edge {
			n.takeOver(n)
		}
	}
	if n.member && !n.replica.Leased(n.time()) {
		return
	}
	if n.member && n.serving && n != n.latest {
		n.violate("%s still has its lease, after %s has taken over", n.name, n.latest.name)
	}
	if n.member && n.serving {
		n.judgeConfiguration()
	}
	for n.engine.Step(); most > 1 && n.alive() && (n.engine.Busy() || n.engine.NeedsScan()); n.engine.Step() {
		most--
		if scan := n.engine.NextScan(); scan != nil {
			scan.Run()
			n.engine.FinishScan(scan)
		}
	}
}

// apply often leaves entries for a later step.
func (n *node) apply() {
	for goOn := true; goOn && n.replica.NeedsStore(); {
		n.replica.Apply(n.replica.Applicable(), func(int) bool {
			goOn = n.random.IntN(4) != 0
			return goOn
		})
		n.replica.CatchUp()
	}
}

// vote saves a ballot ahead of the journal.
func (n *node) vote() {
	if !n.alive() || !n.member || n.isFrozen() {
		return
	}
	ballot, found := n.replica.UnsavedBallot()
	if found && n.replica.Log().WriteVote(ballot) == nil && n.alive() {
		n.count("vote ahead of the journal")
		n.replica.NoteSaved(ballot)
	}
}

// isFrozen reports whether not even the replica runs.
func (n *node) isFrozen() bool { return n.paused && !n.held }

// write takes a member two calls, so that messages can come while its disk works.
func (n *node) write() (worked bool) {
	var err error
	switch {
	case !n.alive():
	case !n.member:
		worked, err = n.store.Flush()
	case !n.writing:
		n.writing = n.replica.BeginWrite(n.time())
		worked = n.writing
	default:
		if n.writing, worked, err = false, true, n.replica.Log().Write(); err == nil && n.alive() {
			n.replica.EndWrite()
		}
	}
	n.fail(err)
	n.hurry()
	return worked || (n.alive() && n.member && n.replica.NeedsStore())
}

func (n *node) tidy() (more bool) {
	if n.alive() {
		var err error
		more, err = n.store.Maintain()
		n.fail(err)
	}
	return more
}

// bury ends a process that a fault has struck. An error that no fault explains is one in the product.
func (n *node) bury() {
	if n.alive() && n.member && n.replica.Role() == replica.Retired && !errors.Is(n.replica.Cause(), replica.ErrDeposed) {
		n.fail(n.replica.Cause())
	} else if n.alive() && n.member {
		n.fail(n.replica.Log().Err())
	}
	switch damaged := errors.Is(n.err, store.ErrDamaged); {
	case n.survivor != nil:
		n.exit(n.survivor, nil)
	case n.err == nil:
	case errors.Is(n.err, replica.ErrBehind):
		n.needed, n.promised = n.replica.Needed(), n.replica.Ballot()
		n.exit(n.disk.Kill(n.random.Uint64()), n.err)
	case damaged && n.flipped && n.member:
		n.exit(n.disk.Kill(n.random.Uint64()), n.err)
	case !damaged && (n.syncFailed || n.full):
		n.exit(n.disk.Kill(n.random.Uint64()), nil)
	default:
		n.violate("%s failed: %v", n.name, n.err)
	}
}

func (n *node) exit(disk *simdisk.Disk, cause error) {
	n.trace("%s exits: %v", n.name, n.err)
	n.forget(n)
	n.store, n.engine, n.replica, n.startedAt, n.serving, n.writing, n.err = nil, nil, nil, 0, false, false, nil
	n.syncFailed, n.paused, n.newID, n.cause = false, false, 0, cause
	n.mount(disk)
}

// stop is a clean stop, or for a leader that has been deposed the reload of its store.
func (n *node) stop() {
	if !n.alive() {
		return
	}
	if n.dismiss(n); !n.member {
		n.engine.Stop()
	} else if n.replica.Role() == replica.Retired {
		n.store.Halt(replica.ErrDeposed)
	}
	if err := n.store.Close(); !errors.Is(err, replica.ErrDeposed) {
		n.fail(err)
	}
	if n.alive() {
		n.exit(n.disk, nil)
	}
}
