package store

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

var crashSeeds = flag.Uint64("seeds", 3, "workloads for each crash test")

// workload drives a store at random, and knows what a crash may leave.
type workload struct {
	*rig
	random *rand.Rand
	live   []uint64
	// volatile marks the ids in live that no durable record may name.
	volatile map[uint64]bool
}

func newWorkload(r *rig, seed uint64) *workload {
	return &workload{rig: r, random: rand.New(rand.NewPCG(seed, 1)), live: r.machine.ids(), volatile: map[uint64]bool{}}
}

func (w *workload) add(id uint64, durable bool) {
	w.live, w.volatile[id] = append(w.live, id), !durable
}

// submitOne appends a record that needs no I/O.
func (w *workload) submitOne() {
	switch roll := w.random.IntN(100); {
	case roll < 48 || len(w.live) == 0:
		size, durable := w.random.IntN(2500), w.random.IntN(4) > 0
		if w.random.IntN(80) == 0 {
			size = testSegment + w.random.IntN(9000)
		}
		w.add(w.put(size, durable), durable)
	case roll < 54:
		from := w.live[w.random.IntN(len(w.live))]
		w.lastID++
		w.submit(command{Op: opAlias, ID: from, To: w.lastID}, nil, !w.volatile[from])
		w.add(w.lastID, !w.volatile[from])
	default:
		at := w.random.IntN(len(w.live))
		w.submit(command{Op: opDrop, ID: w.live[at]}, nil, !w.volatile[w.live[at]])
		w.live = slices.Delete(w.live, at, at+1)
	}
}

func (w *workload) run(steps int) (err error) {
	for ; steps > 0 && err == nil; steps-- {
		switch roll := w.random.IntN(100); {
		case roll < 45:
			for range 1 + w.random.IntN(6) {
				w.submitOne()
			}
		case roll < 48:
			durable := w.random.IntN(4) > 0
			if id, err := w.putBlob(1+w.random.IntN(2*BlobPieceSize), durable); err == nil {
				w.add(id, durable)
			}
		case roll < 70:
			_, err = w.Flush()
		case roll < 98:
			_, err = w.Maintain()
		default:
			err = w.rest()
		}
	}
	return err
}

// recoverFrom loads a crashed disk, and checks that it holds exactly a prefix
// of the history that includes every confirmed command.
func recoverFrom(fs *simdisk.Disk, history []command, confirmed uint64) (*rig, error) {
	r, err := load(smallOptions(fs))
	if err != nil {
		return nil, err
	}
	if r.number < confirmed || r.number > uint64(len(history)) {
		return nil, fmt.Errorf("recovered %d commands, of %d confirmed and %d appended", r.number, confirmed, len(history))
	}
	r.history = slices.Clone(history[:r.number])
	want := state{messages: map[uint64]message{}}
	for _, c := range r.history {
		want.apply(c)
		r.lastID = max(r.lastID, c.ID, c.To)
	}
	if !maps.Equal(r.machine.messages, want.messages) {
		return nil, fmt.Errorf("the state after %d commands differs", r.number)
	}
	return r, r.verify()
}

// crashEverywhere cuts the power before each change that a workload makes to
// the disk. Some of the recoveries are cut short in turn.
func crashEverywhere(seed uint64, skip func(simdisk.Operation) bool) (seen map[string]int, failure error) {
	fs, seen := simdisk.New(seed), map[string]int{}
	random := rand.New(rand.NewPCG(seed, 2))
	current := &rig{machine: &machine{}}
	var w *workload
	fs.SetHook(func(operation simdisk.Operation) error {
		if failure != nil || !operation.Changes() {
			return nil
		}
		seen[string(operation.Kind)+" "+strings.TrimLeft(path.Base(operation.Path), "0123456789.")]++
		if err := crashOnce(fs, random, current.history, current.machine.number); err != nil {
			failure = fmt.Errorf("seed %d, before %v: %w", seed, operation, err)
		}
		if skip != nil && skip(operation) {
			return simdisk.ErrSkip
		}
		// Traffic goes on during I/O, as it does beside a real disk.
		if w != nil && !strings.HasSuffix(operation.Path, ".blob") && operation.Kind == simdisk.Write && random.IntN(4) == 0 {
			w.submitOne()
		}
		return nil
	})
	r, err := load(smallOptions(fs))
	if err != nil {
		return seen, err
	}
	current, w = r, newWorkload(r, seed)
	for round := 0; round < 30 && err == nil && failure == nil; round++ {
		err = w.run(10)
	}
	w = nil
	if err == nil && failure == nil {
		err = errors.Join(r.settle(), r.verify(), r.Close())
	}
	return seen, errors.Join(failure, err)
}

func crashOnce(fs *simdisk.Disk, random *rand.Rand, history []command, confirmed uint64) (failure error) {
	after := fs.Crash(random.Uint64())
	if random.IntN(4) == 0 {
		after = fs.Kill(random.Uint64())
	}
	if random.IntN(12) == 0 {
		after.SetHook(func(operation simdisk.Operation) error {
			if operation.Changes() && failure == nil {
				if _, err := recoverFrom(after.Crash(random.Uint64()), history, confirmed); err != nil {
					failure = fmt.Errorf("in recovery, before %v: %w", operation, err)
				}
			}
			return nil
		})
	}
	r, err := recoverFrom(after, history, confirmed)
	if err != nil || failure != nil {
		return errors.Join(err, failure)
	}
	after.SetHook(nil)
	if random.IntN(4) > 0 {
		return nil
	}
	// What a recovery has shown stays, and what it has cut never comes back.
	w := newWorkload(r, random.Uint64())
	if err := w.run(random.IntN(12)); err != nil {
		return err
	}
	_, err = recoverFrom(after.Crash(random.Uint64()), r.history, r.machine.number)
	return err
}

func TestCrashAtEveryWrite(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	for seed := range *crashSeeds {
		operations, err := crashEverywhere(seed, nil)
		must(t, err)
		for name, count := range operations {
			seen[name] += count
		}
	}
	t.Log(seen)
	for _, name := range []string{
		"rename checkpoint.tmp", "write pack", "remove pack", "write spill", "remove spill",
		"sync blob", "remove blob", "rename journal", "remove journal", "rename spare.tmp", "create journal",
	} {
		if seen[name] == 0 {
			t.Errorf("the workloads never came to %q", name)
		}
	}
}

func TestCrashCheckNoticesMissingSync(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{".journal", ".pack", ".blob", "checkpoint.tmp", "format.tmp", "data"} {
		skip := func(operation simdisk.Operation) bool {
			return (operation.Kind == simdisk.Sync || operation.Kind == simdisk.SyncDirectory) && strings.HasSuffix(operation.Path, suffix)
		}
		if _, err := crashEverywhere(0, skip); err == nil {
			t.Errorf("nothing went wrong without the syncs of %s", suffix)
		}
	}
}

func TestRepeatedCrashesInOneHistory(t *testing.T) {
	t.Parallel()
	for seed := range *crashSeeds {
		fs, random := simdisk.New(seed), rand.New(rand.NewPCG(seed, 3))
		var history []command
		var confirmed uint64
		for life := range 60 {
			r, err := recoverFrom(fs, history, confirmed)
			if err != nil {
				t.Fatalf("seed %d, life %d: %v", seed, life, err)
			}
			current, countdown := fs, random.IntN(30)
			current.SetHook(func(operation simdisk.Operation) error {
				if operation.Changes() {
					if countdown--; countdown == -1 {
						fs, history, confirmed = current.Crash(random.Uint64()), slices.Clone(r.history), r.machine.number
					}
				}
				return nil
			})
			for w := newWorkload(r, random.Uint64()); countdown >= 0; {
				must(t, w.run(1))
			}
		}
	}
}

// TestAnyOperationMayFail fails one operation of a workload at a time. The
// process then restarts with the page cache intact, and later loses power.
func TestAnyOperationMayFail(t *testing.T) {
	t.Parallel()
	broken := errors.New("input/output error")
	for seed := range 40 * *crashSeeds {
		fs, random := simdisk.New(seed), rand.New(rand.NewPCG(seed, 4))
		r := mustLoad(t, smallOptions(fs))
		countdown, onlySyncs := random.IntN(150), seed%2 == 0
		if onlySyncs {
			countdown /= 4
		}
		var failed simdisk.Operation
		var confirmed uint64
		fs.SetHook(func(operation simdisk.Operation) error {
			if onlySyncs && operation.Kind != simdisk.Sync {
				return nil
			}
			if countdown--; countdown != -1 {
				return nil
			}
			failed, confirmed = operation, r.machine.number
			return broken
		})
		err := newWorkload(r, seed).run(200)
		if err != nil && !errors.Is(err, broken) {
			t.Fatalf("seed %d, failing %v: %v", seed, failed, err)
		}
		if failed.Kind == simdisk.SyncDirectory || (failed.Kind == simdisk.Sync && !strings.HasSuffix(failed.Path, ".blob")) {
			r.put(10, true)
			if _, err := r.Flush(); !errors.Is(err, broken) || r.machine.number != confirmed || r.Close() == nil {
				t.Fatalf("seed %d: the store went on after failing %v: %v", seed, failed, err)
			}
		}
		fs = fs.Kill(seed)
		restarted, err := recoverFrom(fs, r.history, r.machine.number)
		if err == nil {
			_, err = recoverFrom(fs.Crash(seed), restarted.history, restarted.number)
		}
		if err != nil {
			t.Fatalf("seed %d, failing %v: %v", seed, failed, err)
		}
	}
}
