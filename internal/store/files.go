package store

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	formatName       = "format"
	checkpointName   = "checkpoint"
	reserveName      = "reserve"
	spareName        = "spare" + temporarySuffix
	arrivingName     = "blob" + temporarySuffix
	damagedName      = "damaged"
	temporarySuffix  = ".tmp"
	lostAndFoundName = "lost+found"

	// A long file is written back in steps of this size, since one big sync
	// would stall the journal's.
	writeBackStep = 4 << 20
)

// fileKind's values are part of the checkpoint's format.
type fileKind uint8

const (
	kindJournal fileKind = iota + 1
	kindPack
	kindSpill
	kindBlob
)

func (k fileKind) String() string {
	return [...]string{kindJournal: "journal", kindPack: "pack", kindSpill: "spill", kindBlob: "blob"}[k]
}

func fileName(kind fileKind, number uint64) string { return fmt.Sprintf("%012d.%s", number, kind) }

func parseFileName(name string) (kind fileKind, number uint64, ok bool) {
	digits, _, _ := strings.Cut(name, ".")
	number, err := strconv.ParseUint(digits, 10, 63)
	for kind = kindJournal; err == nil && kind <= kindBlob; kind++ {
		if fileName(kind, number) == name {
			return kind, number, true
		}
	}
	return 0, 0, false
}

// file is a place for bodies: a journal segment, a pack, a blob, or a run of
// volatile bodies that gets its file only if it spills.
type file struct {
	store  *Store
	kind   fileKind
	number uint64
	length int64 // of a blob's content

	pins atomic.Int64
	// watched says that only pins keep the file, so their end is work for Maintain, and a
	// new pin may come too late.
	watched atomic.Bool
	// readable is how far reads may go; a reused segment is stale beyond it.
	readable atomic.Int64
	// prepared says that a segment's name is durable and its handle is set.
	prepared atomic.Bool
	handle   disk.File

	// Guarded by the cache's mutex.
	windows []*buffer // by offset
	image   *buffer   // resident, as readers see it

	// Guarded by the store's lock.
	slot      uint32
	size      int64 // on disk
	live      int64
	bodies    int
	unapplied int    // records and retained entries that lie here, or name this blob
	lowID     uint64 // bounds on the ids that lie here
	highID    uint64
	emptiedAt uint64  // the last durable record appended when the last body left
	resident  *buffer // volatile bodies that have not spilled
	moved     bool    // the checkpoint may place bodies here that have left
	stuck     bool    // compaction could not read it, since the last checkpoint
	missing   bool    // named by the checkpoint, and not found by Load
}

func (f *file) name() string { return fileName(f.kind, f.number) }

func (f *file) mode() disk.Mode {
	// Reads match writes: a page cached by one could be stale after the other.
	if f.kind == kindJournal {
		return disk.Direct
	}
	return 0
}

// unused reports whether a run of volatile bodies may be freed. If so it is watched, as Body.ensurePinned needs.
func (f *file) unused() bool {
	if f.bodies > 0 || f.unapplied > 0 {
		return false
	}
	f.watched.Store(true)
	unpinned := f.pins.Load() == 0
	f.watched.Store(unpinned)
	return unpinned
}

// closeHandle ignores the result, because whatever matters has been synced.
func (f *file) closeHandle() {
	if f.handle != nil {
		_ = f.handle.Close()
		f.handle = nil
	}
}

// fileSet gives each file that can hold bodies a small, reusable slot number.
type fileSet struct {
	slots     []*file
	freeSlots []uint32
	blobs     map[uint64]*file // by number
	deadBlobs []*file
}

func (set *fileSet) add(f *file) *file {
	if last := len(set.freeSlots) - 1; last >= 0 {
		f.slot, set.freeSlots = set.freeSlots[last], set.freeSlots[:last]
		set.slots[f.slot] = f
	} else {
		f.slot = uint32(len(set.slots))
		set.slots = append(set.slots, f)
	}
	return f
}

func (set *fileSet) remove(f *file) {
	set.slots[f.slot] = nil
	set.freeSlots = append(set.freeSlots, f.slot)
}

func (set *fileSet) all(yield func(*file) bool) {
	for _, f := range set.slots {
		if f != nil && !yield(f) {
			return
		}
	}
}

func (set *fileSet) list() (files []*file) {
	for f := range set.all {
		files = append(files, f)
	}
	return files
}

// readAt opens the file for one read. That is cheap beside the read, and no
// backlog is deep enough to use up descriptors.
func (s *Store) readAt(name string, mode disk.Mode, data []byte, offset int64) (int, error) {
	handle, err := s.directory.Open(name, mode)
	if err != nil {
		return 0, err
	}
	defer func() { _ = handle.Close() }()
	return handle.ReadAt(data, offset)
}

// remove deletes a file and takes its size off the account.
func (s *Store) remove(name string, size int64) error {
	if err := s.directory.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	s.space.grow(-size)
	return nil
}

// appender writes a new file from start to end, and writes it back as it grows.
type appender struct {
	handle      disk.File
	size        int64
	writtenBack int64
}

func (a *appender) Write(data []byte) (int, error) {
	if _, err := a.handle.WriteAt(data, a.size); err != nil {
		return 0, err
	}
	a.size += int64(len(data))
	if a.size-a.writtenBack >= writeBackStep {
		if err := a.handle.WriteBack(a.writtenBack); err != nil {
			return 0, err
		}
		a.writtenBack = a.size
	}
	return len(data), nil
}

// create writes and syncs a whole file, but not its name. It leaves nothing
// behind on failure, and the caller accounts for the size.
func (s *Store) create(name string, write func(io.Writer) error) (size int64, err error) {
	handle, err := s.directory.Open(name, disk.Create|disk.Truncate)
	if err != nil {
		return 0, err
	}
	target := appender{handle: handle}
	if err = write(&target); err == nil {
		err = s.sync(handle)
	}
	if err = errors.Join(err, handle.Close()); err != nil {
		_ = s.directory.Remove(name)
	}
	return alignUp(target.size), err
}

// replace gives a file new contents, atomically and durably.
func (s *Store) replace(name string, write func(io.Writer) error) (size int64, err error) {
	temporary := name + temporarySuffix
	if size, err = s.create(temporary, write); err != nil {
		return 0, err
	}
	if err := s.directory.Rename(temporary, name); err != nil {
		_ = s.directory.Remove(temporary)
		return 0, err
	}
	return size, s.sync(s.directory)
}
