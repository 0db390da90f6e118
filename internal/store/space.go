package store

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/towline-mq/towline/internal/store/disk"
)

// What sends must leave untouched, in segments. The headroom and the reserve
// also hold two checkpoints each: the next one, and a tail that is worth it.
const (
	// Below the limit: the spares, a pack and the acknowledgements.
	headroomSegments = maxSpares + 2
	// In the reserve file, which is given up when the volume is really full.
	reserveSegments = 4
	// Free on the volume.
	marginSegments = 2

	// An entry of the table is an offset and a location.
	indexEntrySize = 4 + 16
)

// space is the account of the directory's size. It needs no lock, so that a
// blob's writer never contends for it.
type space struct {
	limit int64
	used  atomic.Int64 // every file but the reserve
	spare atomic.Int64 // of that, segments not yet in use
	// free is the volume's last report, less what has grown since.
	free       atomic.Int64
	checkpoint atomic.Int64 // the size expected of the next one
	refused    atomic.Bool
	refusals   atomic.Uint64
	// sealed counts the bytes of a member's entries, and written those of them that are on the disk.
	sealed, written atomic.Int64
	// uploading is the part of used that belongs to unfinished uploads.
	uploading atomic.Int64
	// elsewhere is set while no majority of the members has room.
	elsewhere atomic.Pointer[error]
	// overdrawn is what Overdraw has granted since Room last agreed.
	overdrawn atomic.Int64

	// reserving is held while the reserve file changes.
	reserving sync.Mutex
	reserve   atomic.Int64
}

func (a *space) grow(bytes int64) {
	a.used.Add(bytes)
	a.free.Add(-bytes)
}

// Usage describes what a store takes.
type Usage struct {
	// DiskBytes is the size of the directory, without damaged/.
	DiskBytes int64
	// LiveBytes is the size of the bodies and blobs that have references.
	LiveBytes int64
	// IndexBytes is about the memory of the table of bodies.
	IndexBytes int64
	// CacheBytes is the memory of cached and pooled buffers.
	CacheBytes int64
	// VolatileBytes is the memory of volatile bodies that have not spilled.
	VolatileBytes int64
	Bodies        int
	// Full says that Room refuses everything.
	Full bool
}

// Usage reports what the store takes. The lock must be held.
func (s *Store) Usage() Usage {
	return Usage{
		DiskBytes:     s.space.used.Load() + s.space.reserve.Load(),
		LiveBytes:     s.live,
		IndexBytes:    s.IndexBytes(),
		CacheBytes:    s.cache.size(),
		VolatileBytes: s.memory.size,
		Bodies:        s.bodies.Len(),
		Full:          s.full() || s.space.elsewhere.Load() != nil,
	}
}

// Room returns nil if that many more bytes of messages may be stored, or else
// an ErrFull that names the cause. Records that remove messages need not ask.
// It is safe with or without the lock.
func (s *Store) Room(bytes int64) error {
	if refusal := s.space.elsewhere.Load(); refusal != nil {
		return *refusal
	}
	err := s.room(bytes)
	if err != nil {
		s.space.refusals.Add(1)
		s.Press()
	} else if s.space.overdrawn.Load() != 0 {
		s.space.overdrawn.Store(0)
	}
	return err
}

// Overdraw reports whether a message that Room has refused may be stored all the same, because others can go only once
// it is. Such messages get half a segment until there is room again, and never go beyond a member's grace.
func (s *Store) Overdraw(bytes int64) bool {
	growth := alignUp(bytes)
	if s.space.overdrawn.Load()+growth > s.segmentSize/2 || !s.fitsBelowLimit(growth) || !s.fitsOnVolume(growth) {
		return false
	}
	s.space.overdrawn.Add(growth)
	return true
}

// Shortfall returns how many bytes of bodies should go, so that so many more fit and leave a margin. That is a
// sixteenth of all the room that the store has or could have. It is safe with or without the lock.
func (s *Store) Shortfall(wanted int64) int64 {
	room := min(s.roomBelowLimit(), s.roomOnVolume())
	margin := max((s.space.used.Load()+room)/16, 2*s.segmentSize)
	if s.IsFullElsewhere() {
		return s.space.used.Load()/16 + 2*s.segmentSize
	}
	if room-wanted >= margin {
		return 0
	}
	return margin + margin/2 - (room - wanted)
}

// IsFullElsewhere reports whether no majority of a cluster's members has room.
func (s *Store) IsFullElsewhere() bool { return s.space.elsewhere.Load() != nil }

// awaitRoom is Room for a file that is written without the lock. It first lets the owner make room.
func (s *Store) awaitRoom(bytes int64) error {
	for {
		err := s.Room(bytes)
		if err == nil || s.makeRoom == nil || !s.makeRoom(bytes) {
			return err
		}
	}
}

// OnFull sets what is called when an upload finds no room. That may block, and reports whether to try again.
// It must be set before the first upload.
func (s *Store) OnFull(makeRoom func(bytes int64) bool) { s.makeRoom = makeRoom }

// Press has Maintain work harder for space.
func (s *Store) Press() {
	if !s.space.refused.Swap(true) {
		s.due.Store(true)
	}
}

func (s *Store) errLimitReached() error {
	return fmt.Errorf("%w: the disk limit of %s is reached", ErrFull, formatSize(s.space.limit))
}

// room is Room for Maintain, which must not wake itself.
func (s *Store) room(bytes int64) error {
	switch {
	case bytes > s.roomBelowLimit():
		return s.errLimitReached()
	case bytes > s.roomOnVolume():
		return errVolumeFull
	}
	return nil
}

func (s *Store) full() bool { return s.roomBelowLimit() < 0 || s.roomOnVolume() < 0 }

func (s *Store) reserveTarget() int64 {
	return reserveSegments*s.segmentSize + 2*s.space.checkpoint.Load()
}

func (s *Store) roomBelowLimit() int64 {
	a := &s.space
	if a.limit == 0 {
		return math.MaxInt64
	}
	kept := headroomSegments*s.segmentSize + 2*a.checkpoint.Load() + max(s.reserveTarget(), a.reserve.Load())
	return a.limit - kept - (a.used.Load() - a.spare.Load())
}

func (s *Store) roomOnVolume() int64 {
	return s.space.free.Load() - marginSegments*s.segmentSize - max(s.reserveTarget()-s.space.reserve.Load(), 0)
}

// refusal turns a full volume's error into the reason for refusing a message.
func (s *Store) refusal(err error) error {
	if !errors.Is(err, disk.ErrNoSpace) {
		return err
	}
	s.space.free.Store(0)
	s.space.refusals.Add(1)
	s.due.Store(true)
	return errVolumeFull
}

// measureVolume takes a volume that will not tell its size to be large.
func (s *Store) measureVolume() {
	written := s.space.written.Load()
	free, total, err := s.directory.Space()
	if err != nil || total == 0 {
		free = math.MaxInt64 / 2
	}
	// The report lacks the entries that wait for the writer.
	s.space.free.Store(free - (s.space.sealed.Load() - written))
}

func formatSize(bytes int64) string {
	value, unit := float64(bytes), 0
	units := [...]string{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}
	for ; value >= 1024; unit++ {
		value /= 1024
	}
	return fmt.Sprintf("%.4g%s", value, units[unit])
}
