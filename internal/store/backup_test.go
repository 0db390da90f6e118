package store

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/towline-mq/towline/internal/store/simdisk"
)

type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

// stocked returns a store with small, large, shared and volatile bodies.
func stocked(t *testing.T, fs *simdisk.Disk, messages int) *rig {
	t.Helper()
	r := mustLoad(t, smallOptions(fs))
	for i := range messages {
		if r.put(3000, i%7 != 0); i%40 == 1 {
			_, err := r.putBlob(100_000, true)
			must(t, err)
			r.lastID++
			r.submit(command{Op: opAlias, ID: r.lastID - 1, To: r.lastID}, nil, true)
		}
		must(t, r.settle())
	}
	return r
}

func (r *rig) durable() map[uint64]message {
	messages := maps.Clone(r.machine.messages)
	maps.DeleteFunc(messages, func(_ uint64, each message) bool { return each.Volatile })
	return messages
}

func (r *rig) backUp(t *testing.T) []byte {
	t.Helper()
	var backup bytes.Buffer
	must(t, r.Backup(&backup))
	return backup.Bytes()
}

func restoreOptions(fs *simdisk.Disk) Options {
	options := smallOptions(fs)
	options.Random = nil
	return options
}

func mustHold(t *testing.T, fs *simdisk.Disk, want map[uint64]message) *rig {
	t.Helper()
	r := mustLoad(t, smallOptions(fs))
	must(t, r.verify())
	if !maps.Equal(r.machine.messages, want) {
		t.Fatalf("the store has %d messages, and not the %d that it should", len(r.machine.messages), len(want))
	}
	return r
}

func TestBackupIsOneMomentWhileEverythingIsReplaced(t *testing.T) {
	fs := simdisk.New(1)
	r := stocked(t, fs, 400)
	want, random := r.durable(), rand.New(rand.NewPCG(1, 1))
	var backup bytes.Buffer
	var packs, removals int
	fs.SetHook(func(operation simdisk.Operation) error {
		if operation.Kind == simdisk.Create && strings.HasSuffix(operation.Path, ".pack") {
			packs++
		} else if operation.Kind == simdisk.Remove {
			removals++
		}
		return nil
	})
	must(t, r.Backup(writerFunc(func(data []byte) (int, error) {
		for _, id := range r.machine.ids() {
			if random.IntN(4) > 0 {
				r.drop(id)
			}
		}
		for range 40 {
			r.put(3000, true)
		}
		must(t, r.rest())
		return backup.Write(data)
	})))
	if packs == 0 || removals == 0 {
		t.Fatalf("the backup saw %d compactions and %d deletions", packs, removals)
	}
	for f := range r.files.all {
		if f.pins.Load() != 0 {
			t.Fatalf("%s is still pinned", f.name())
		}
	}

	target := simdisk.New(2)
	restored, err := Restore(restoreOptions(target), &backup)
	must(t, err)
	again := mustHold(t, target.Crash(1), want)
	if again.Identity() == r.Identity() || again.Identity() != restored.Identity || restored.Bodies != len(want) {
		t.Fatalf("restored %+v from the store %x", restored, r.Identity())
	}
	again.put(100, true)
	must(t, again.rest())
	must(t, again.verify())
}

func TestFailedBackupHoldsNoFile(t *testing.T) {
	fs := simdisk.New(1)
	r := stocked(t, fs, 200)
	gone, writes := errors.New("the client has gone"), 0
	if err := r.Backup(writerFunc(func(data []byte) (int, error) {
		if writes++; writes > 1 {
			return 0, gone
		}
		return len(data), nil
	})); !errors.Is(err, gone) {
		t.Fatal(err)
	}
	r.submit(command{Op: opPurge}, nil, true)
	must(t, r.rest())
	if paths := fs.Paths(); len(paths) > 6 || slices.ContainsFunc(paths, func(path string) bool { return strings.HasSuffix(path, ".blob") }) {
		t.Fatal(paths)
	}
}

func TestBackupsAtOnceAreLimited(t *testing.T) {
	r, running := stocked(t, simdisk.New(1), 1), 0
	var another writerFunc
	another = func([]byte) (int, error) {
		running++
		return 0, r.Backup(another)
	}
	if err := r.Backup(another); !errors.Is(err, ErrBusy) || running != maxBackups {
		t.Fatal(err, running)
	}
	must(t, r.Backup(io.Discard))
}

func TestBackupNamesDamageInsteadOfCopyingIt(t *testing.T) {
	fs := simdisk.New(1)
	r := stocked(t, fs, 3)
	blob := fs.Paths()[slices.IndexFunc(fs.Paths(), func(path string) bool { return strings.HasSuffix(path, ".blob") })]
	fs.FlipBit(blob, 8*70_000)
	var backup bytes.Buffer
	if err := r.Backup(&backup); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
	if err := CheckBackup(&backup); err == nil || !strings.Contains(err.Error(), ".blob is damaged at offset 65536") {
		t.Fatal(err)
	}
}

func TestCutOrChangedBackupRestoresNothing(t *testing.T) {
	whole := stocked(t, simdisk.New(1), 100).backUp(t)
	must(t, CheckBackup(bytes.NewReader(whole)))
	header := len(backupLine(NewestFormat)) + 8
	piece := header + pieceHeaderSize + pieceSize
	other := stocked(t, simdisk.New(1), 100).backUp(t)
	spoiled := [][]byte{append(bytes.Clone(whole), 0), slices.Concat(whole[:piece], other[piece:])}
	places := []int{piece, piece + 3, piece + 4, len(whole) / 2}
	for at := range header + pieceHeaderSize + 1 {
		places = append(places, at, len(whole)-1-at)
	}
	for _, at := range places {
		changed := bytes.Clone(whole)
		changed[at] ^= 0x80
		spoiled = append(spoiled, whole[:at], changed)
	}
	for index, backup := range spoiled {
		target := simdisk.New(1)
		_, err := Restore(restoreOptions(target), bytes.NewReader(backup))
		if err == nil || errors.Is(err, errMalformedBackup) || CheckBackup(bytes.NewReader(backup)) == nil || len(target.Paths()) > 0 {
			t.Fatalf("case %d gave %v and left %v", index, err, target.Paths())
		}
	}
}

func TestInterruptedRestoreIsWholeOrNoStore(t *testing.T) {
	r := stocked(t, simdisk.New(1), 30)
	target, refused := simdisk.New(2), 0
	var crashes []*simdisk.Disk
	target.SetHook(func(operation simdisk.Operation) error {
		for seed := 0; operation.Changes() && seed < 6; seed++ {
			crashes = append(crashes, target.Crash(uint64(len(crashes))))
		}
		return nil
	})
	_, err := Restore(restoreOptions(target), bytes.NewReader(r.backUp(t)))
	must(t, err)
	for _, crashed := range crashes {
		if len(crashed.Paths()) == 0 {
			continue
		}
		if _, err := load(smallOptions(crashed.Crash(0))); errors.Is(err, errUnfinished) {
			refused++
		} else {
			mustHold(t, crashed, r.durable())
		}
	}
	if refused == 0 {
		t.Fatal("no crash interrupted the restore")
	}
}

func TestRestoreThatFailsOnTheDiskLeavesNothing(t *testing.T) {
	backup := stocked(t, simdisk.New(1), 20).backUp(t)
	for failAt := 1; ; failAt++ {
		target, count := simdisk.New(2), 0
		target.SetHook(func(simdisk.Operation) error {
			if count++; count == failAt {
				return io.ErrShortWrite
			}
			return nil
		})
		_, err := Restore(restoreOptions(target), bytes.NewReader(backup))
		if count < failAt {
			must(t, err)
			return
		}
		if err == nil || len(target.Paths()) > 0 {
			t.Fatalf("a failure of operation %d gave %v and left %v", failAt, err, target.Paths())
		}
	}
}

func TestRestoredStoreNoticesALostCheckpoint(t *testing.T) {
	target := simdisk.New(2)
	_, err := Restore(restoreOptions(target), bytes.NewReader(stocked(t, simdisk.New(1), 5).backUp(t)))
	must(t, err)
	target.WriteFile("data/checkpoint", nil)
	if _, err := load(smallOptions(target)); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "towline store salvage") {
		t.Fatal(err)
	}
}
