package store

import (
	"errors"
	"fmt"
	"io/fs"
)

// Members with equal disks fill up at nearly the same point. So that the first of
// them stays in step, a member takes entries this many segments past the point
// at which it would refuse a send.
const (
	graceBelowLimit = 2
	graceOnVolume   = 1

	// ShortSegments is the room, in segments, below which a disk is about to be full.
	ShortSegments = 4
)

// Space is the state of a member's disk.
type Space struct {
	// Room is how many more bytes of messages it takes, and is negative once it is
	// full. It leaves out unfinished uploads, which only a leader has.
	Room int64
	// Segment is the step in which the store grows.
	Segment int64
	// Refusals counts the sends for which this disk had no room.
	Refusals uint64
}

// Space needs no lock.
func (r *Replica) Space() Space {
	s := r.store
	return Space{Room: min(s.roomBelowLimit(), s.roomOnVolume()) + s.space.uploading.Load(), Segment: s.segmentSize, Refusals: s.space.refusals.Load()}
}

// Full reports whether this member's disk would refuse messages. It needs no lock.
func (r *Replica) Full() bool { return r.store.full() }

// Fits reports whether the disk takes that many bytes from the leader. It needs no lock.
func (r *Replica) Fits(bytes int64) bool {
	return r.store.fitsBelowLimit(bytes) && r.store.fitsOnVolume(bytes)
}

func (s *Store) fitsBelowLimit(bytes int64) bool {
	return bytes-graceBelowLimit*s.segmentSize <= s.roomBelowLimit()
}

func (s *Store) fitsOnVolume(bytes int64) bool {
	return bytes-graceOnVolume*s.segmentSize <= s.roomOnVolume()
}

// roomForCopy bounds a blob that was accepted elsewhere. A member has asked Fits or MakeRoom
// before, and this must be more than they grant, or it would start the same copy for ever.
func (s *Store) roomForCopy() int64 {
	if s.member {
		return s.space.free.Load() - s.segmentSize/2
	}
	return s.roomOnVolume()
}

// Shortage is the ErrFull for bytes that do not fit. It has maintenance free what it can, and needs no lock.
func (r *Replica) Shortage(bytes int64) error {
	r.store.Press()
	if r.store.space.limit == 0 || (r.store.fitsBelowLimit(bytes) && !r.store.fitsOnVolume(bytes)) {
		return errVolumeFull
	}
	return r.store.errLimitReached()
}

// SnapshotSize is about what a snapshot of this store takes on another member's disk.
func (r *Replica) SnapshotSize() int64 { return r.store.live + r.store.space.checkpoint.Load() }

// GainsRoom reports whether a snapshot fits, and would leave room to go on once it has replaced the store.
func (r *Replica) GainsRoom(snapshotSize int64) bool {
	s := r.store
	growth := snapshotSize - (s.space.used.Load() - s.space.spare.Load())
	return r.FitsSnapshot(snapshotSize) && growth+ShortSegments*s.segmentSize <= r.Space().Room
}

// FitsSnapshot reports whether MakeRoom would succeed. It needs no lock.
func (r *Replica) FitsSnapshot(size int64) bool { return r.store.roomForSnapshot(size) == nil }

// roomForSnapshot holds the limit against the new store alone, and the volume against both.
func (s *Store) roomForSnapshot(size int64) error {
	switch {
	case s.space.limit > 0 && size+(reserveSegments+marginSegments)*s.segmentSize > s.space.limit:
		return s.errLimitReached()
	case size+s.segmentSize > s.space.free.Load()+s.space.reserve.Load():
		return errVolumeFull
	}
	return nil
}

// MakeRoom prepares a store that is not loaded for Install, or returns an ErrFull.
// It gives up the reserve if the snapshot needs that space.
func (s *Store) MakeRoom(snapshotSize int64) error {
	entries, err := s.directory.List()
	if err != nil {
		return err
	}
	s.measureVolume()
	s.space.reserve.Store(0)
	for _, entry := range entries {
		if entry.Name == reserveName {
			s.space.reserve.Store(entry.Size)
		}
	}
	if err := s.roomForSnapshot(snapshotSize); err != nil {
		return err
	}
	if snapshotSize+marginSegments*s.segmentSize <= s.space.free.Load() {
		return nil
	}
	if err := s.directory.Remove(reserveName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return s.sync(s.directory)
}

// RefuseFor has Room fail because the disks of these members are full; none ends that. It needs no lock.
func (r *Replica) RefuseFor(members []string) {
	if len(members) == 0 {
		r.store.space.elsewhere.Store(nil)
		return
	}
	r.store.space.elsewhere.Store(new(fmt.Errorf("%w on %s, so no majority of the cluster's members has room", ErrFull, quoteMembers(members))))
}
