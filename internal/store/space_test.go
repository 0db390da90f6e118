package store

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

// The constants that docs/storage.md states, in segments.
const (
	busyOverhead = 20
	idleOverhead = 8
)

func checkAccount(t *testing.T, r *rig, fs *simdisk.Disk) {
	t.Helper()
	// The account leaves out the format file, and counts a segment that is still growing in full.
	if excess := r.usage().DiskBytes + blockSize - fs.Used(); excess < 0 || excess > 2*r.segmentSize {
		t.Errorf("the store counts %d bytes, and the disk %d", r.usage().DiskBytes, fs.Used())
	}
}

func TestDiskUseFollowsScatteredSurvivors(t *testing.T) {
	t.Parallel()
	for _, oneIn := range []int{2, 3, 10, 200} {
		fs, random := simdisk.New(0), rand.New(rand.NewPCG(1, 1))
		options := smallOptions(fs)
		options.SegmentSize = 64 << 10
		r := mustLoad(t, options)
		within := func(segments int64) {
			t.Helper()
			if limit := 2*r.usage().LiveBytes + 6*r.space.checkpoint.Load() + segments*r.segmentSize; fs.Used() > limit {
				t.Fatalf("one survivor in %d: %d bytes on disk, over %d", oneIn, fs.Used(), limit)
			}
		}
		for range 300 {
			for range 30 {
				if id := r.put(1000, true); random.IntN(oneIn) > 0 {
					r.drop(id)
				}
			}
			must(t, r.settle())
			within(busyOverhead)
		}
		must(t, errors.Join(r.rest(), r.verify()))
		within(idleOverhead)
		checkAccount(t, r, fs)
		if packs := pathsOf(fs, ".pack"); oneIn == 200 && len(packs) > 12 {
			t.Errorf("a few survivors are left in %d packs", len(packs))
		}
		r.submit(command{Op: opPurge}, nil, true)
		must(t, r.rest())
		within(idleOverhead)
	}
}

func TestWorkIsLinearAndQueuesAreNotCopied(t *testing.T) {
	t.Parallel()
	fs := simdisk.New(0)
	r := mustLoad(t, smallOptions(fs))
	var checkpointBytes int64
	fs.SetHook(func(operation simdisk.Operation) error {
		if operation.Kind == simdisk.Rename && strings.Contains(operation.Path, checkpointName) {
			checkpointBytes += int64(len(fs.ReadFile(operation.Path)))
		} else if strings.HasSuffix(operation.Path, ".pack") {
			t.Errorf("a plain queue led to %v", operation)
		}
		return nil
	})
	const messages = 16000
	for step := range uint64(2 * messages) {
		if step < messages {
			r.put(500, true)
		} else {
			r.drop(step - messages + 1)
		}
		if step%100 == 99 {
			must(t, r.settle())
		}
	}
	if checkpointBytes == 0 || checkpointBytes > messages*500/2 {
		t.Errorf("checkpoints took %d bytes for %d of messages", checkpointBytes, messages*500)
	}
}

// fill sends until the store refuses even after its maintenance.
func fill(t *testing.T, r *rig, reason string, check func()) (sent int) {
	t.Helper()
	for {
		if err := r.Room(1000); err != nil {
			if must(t, r.settle()); r.Room(1000) == nil {
				continue
			}
			if !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), reason) {
				t.Fatalf("refused with %v, want %q", err, reason)
			}
			return sent
		}
		r.put(1000, true)
		if sent++; sent%20 == 0 {
			must(t, r.settle())
			check()
		}
	}
}

func TestDiskLimit(t *testing.T) {
	t.Parallel()
	const limit = 4 << 20
	fs := simdisk.New(0)
	options := Options{FS: fs, Directory: "data", DiskLimit: limit}
	r := mustLoad(t, options)
	fs.SetHook(func(operation simdisk.Operation) error {
		if fs.Used() > limit {
			t.Fatalf("%d bytes on disk before %v", fs.Used(), operation)
		}
		return nil
	})
	if sent := fill(t, r, "the disk limit of 4MiB", func() {}); sent < limit/2/1000 {
		t.Errorf("only %d messages fit", sent)
	}
	if _, err := r.putBlob(1<<20, true); !errors.Is(err, ErrFull) || len(pathsOf(fs, ".blob")) > 0 {
		t.Errorf("a blob at the limit gave %v", err)
	}
	// Scattered acknowledgements, each in a block of its own, free no segment.
	for _, id := range r.machine.ids() {
		if id%3 > 0 {
			r.drop(id)
			must(t, r.settle())
		}
	}
	if sent := fill(t, r, "the disk limit", func() {}); sent < limit/5/1000 {
		t.Errorf("only %d more messages fit", sent)
	}
	must(t, r.Close())
	r = mustLoad(t, options)
	must(t, r.verify())
	r.submit(command{Op: opPurge}, nil, true)
	must(t, errors.Join(r.settle(), r.Room(limit/2)))
	checkAccount(t, r, fs)
}

func TestFullVolume(t *testing.T) {
	t.Parallel()
	for _, restart := range []bool{false, true} {
		fs := simdisk.New(0)
		fs.SetCapacity(64 << 20)
		options := smallOptions(fs)
		options.SegmentSize = 64 << 10
		r := mustLoad(t, options)
		fill(t, r, "volume", func() {
			if r.number == 2000 {
				fs.SetCapacity(fs.Used())
			}
		})
		if _, err := r.putBlob(1<<20, true); !errors.Is(err, ErrFull) || !r.usage().Full {
			t.Errorf("a blob on a full volume gave %v", err)
		}
		if restart {
			confirmed := r.number
			fs = fs.Crash(1)
			fs.SetCapacity(fs.Used())
			options.FS = fs
			if r = mustLoad(t, options); r.number != confirmed || !r.usage().Full {
				t.Fatalf("restarted with %d of %d messages and %+v", r.number, confirmed, r.usage())
			}
		}
		must(t, r.verify())
		// Taking every other message first frees no file without compaction.
		ids := r.machine.ids()
		for _, parity := range []uint64{0, 1} {
			for _, id := range ids {
				if id%2 == parity {
					r.drop(id)
					must(t, r.settle())
				}
				if id%100 == 0 && parity == 0 {
					// Whatever filled the volume takes each byte that is freed.
					fs.SetCapacity(fs.Used())
				}
			}
		}
		must(t, errors.Join(r.rest(), r.Room(100<<10)))
		if size := int64(len(fs.ReadFile("data/reserve"))); size < reserveSegments*r.segmentSize {
			t.Errorf("the reserve is back at only %d bytes", size)
		}
	}
}

func TestSendingResumesWhenVolumeHasRoom(t *testing.T) {
	fs := simdisk.New(0)
	fs.SetCapacity(2 << 20)
	r := mustLoad(t, smallOptions(fs))
	fill(t, r, "volume", func() {})
	fs.SetCapacity(4 << 20)
	_, err := r.Maintain()
	must(t, errors.Join(err, r.Room(1<<20)))
}
