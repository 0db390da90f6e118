package store

import (
	"errors"

	"github.com/towline-mq/towline/internal/store/disk"
)

// withReserve runs an operation that must not fail for want of space, and
// gives up the reserve for it if need be.
func (s *Store) withReserve(operation func() error) error {
	err := operation()
	if err == nil || !errors.Is(err, disk.ErrNoSpace) {
		return err
	}
	s.space.reserving.Lock()
	defer s.space.reserving.Unlock()
	if s.space.reserve.Load() > 0 && s.directory.Remove(reserveName) == nil {
		s.space.reserve.Store(0)
		s.due.Store(true)
		// Some file systems reuse freed blocks only after a commit.
		_ = s.sync(s.directory)
	}
	s.measureVolume()
	if err := s.failed(); err != nil {
		return err
	}
	return operation()
}

// keepReserve brings the reserve file to its size. On a full volume it takes
// back what it can, before whatever filled the volume does.
func (s *Store) keepReserve() (worked bool, err error) {
	a, u := &s.space, &s.upkeep
	a.reserving.Lock()
	defer a.reserving.Unlock()
	s.measureVolume()
	size := a.reserve.Load()
	target := min(alignUp(s.reserveTarget()), (size+a.free.Load()-s.segmentSize)&^(blockSize-1))
	mode := disk.Create
	switch {
	case u.complaints[stepCheckpoint] || u.complaints[stepCompact]:
		// They would only give it up again.
		return false, nil
	case size > s.reserveTarget()+2*s.segmentSize && s.roomOnVolume() >= 0:
		mode, size = mode|disk.Truncate, 0
	case size > target-s.segmentSize/2:
		return false, nil
	}
	handle, err := s.directory.Open(reserveName, mode)
	if err != nil {
		return false, err
	}
	// A failure may leave part of it, which withReserve must know to give up.
	a.reserve.Store(max(size, 1))
	if err = handle.Allocate(size, target); err == nil {
		a.reserve.Store(target)
		// The volume may fill up while the broker is down after a crash.
		err = errors.Join(s.sync(handle), s.sync(s.directory))
	}
	s.measureVolume()
	return true, errors.Join(err, handle.Close())
}
