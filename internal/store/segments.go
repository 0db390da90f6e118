package store

import (
	"errors"
	"slices"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	// Segments start this small and grow fourfold, so that a new store is
	// ready at once and a quiet one stays small.
	firstSegmentSize = 1 << 20
	maxSpares        = 4
	// Writing zeros first spares each sync an update of the file's metadata.
	// That pays for frames below this size, and halves the bandwidth above it.
	smallFrameSize = 32 << 10
	zeroFillStep   = 256 << 10
)

func (s *Store) nextSegmentSize() int64 { return min(4*s.head.segment.size, s.segmentSize) }

// nextSegment moves the head on. Without a spare, Flush creates the file.
func (s *Store) nextSegment() {
	h := &s.head
	s.dropBuffer()
	var next *file
	if len(h.spares) > 0 {
		next = h.spares[0]
		h.spares = slices.Delete(h.spares, 0, 1)
		s.space.spare.Add(-next.size)
	} else {
		next = &file{store: s, kind: kindJournal, number: h.segment.number + 1, size: s.nextSegmentSize()}
		s.space.grow(next.size)
	}
	h.segment, h.previousEnd, h.offset = s.files.add(next), h.offset, 0
	s.due.Store(true)
}

// prepare makes sure that a segment is open, and that its name is durable.
func (s *Store) prepare(segment *file) error {
	if segment.prepared.Load() {
		return nil
	}
	s.naming.Lock()
	defer s.naming.Unlock()
	if segment.prepared.Load() {
		return nil
	}
	// The file grows as it is written, so it takes no more of the reserve than it needs.
	err := s.withReserve(func() (err error) {
		segment.handle, err = s.directory.Open(segment.name(), disk.Create|disk.Direct)
		return err
	})
	if err != nil {
		return err
	}
	return s.sync(s.directory)
}

// makeSpare creates the next segment if there is none.
func (s *Store) makeSpare() (worked bool, err error) {
	s.lock.Lock()
	h := &s.head
	size := s.nextSegmentSize()
	wanted := len(h.spares) == 0 && s.space.free.Load() >= size+s.segmentSize
	fill := h.frameBytes <= h.frameCount*smallFrameSize
	if wanted {
		h.frameBytes, h.frameCount = 0, 0
	}
	s.lock.Unlock()
	if !wanted {
		return false, nil
	}
	handle, err := s.directory.Open(spareName, disk.Create|disk.Truncate|disk.Direct)
	if err != nil {
		return false, err
	}
	if err = handle.Allocate(0, size); err == nil && fill {
		err = writeZeros(handle, size)
	}
	if err == nil {
		err = s.sync(handle)
	}
	if err = errors.Join(err, handle.Close()); err != nil {
		_ = s.directory.Remove(spareName)
		return false, err
	}
	s.space.grow(size)
	return true, s.addSpares([]disk.Entry{{Name: spareName, Size: size}})
}

func writeZeros(handle disk.File, size int64) error {
	zeros := alignedBytes(int(min(size, zeroFillStep)))
	for offset := int64(0); offset < size; offset += zeroFillStep {
		if _, err := handle.WriteAt(zeros[:min(size-offset, zeroFillStep)], offset); err != nil {
			return err
		}
	}
	return nil
}

// addSpares renames files to be the next segments. Their old frames carry
// other numbers, so they need no erasing. If this fails, Flush creates the
// segments that were promised.
func (s *Store) addSpares(sources []disk.Entry) error {
	s.naming.Lock()
	defer s.naming.Unlock()
	s.lock.Lock()
	h := &s.head
	spares := make([]*file, len(sources))
	for i, source := range sources {
		spares[i] = &file{store: s, kind: kindJournal, number: h.segment.number + uint64(len(h.spares)) + 1, size: source.Size}
		h.spares = append(h.spares, spares[i])
		s.space.spare.Add(source.Size)
	}
	s.lock.Unlock()

	var failure error
	for i, source := range sources {
		if err := s.directory.Rename(source.Name, spares[i].name()); err != nil {
			failure = errors.Join(err, s.directory.Remove(source.Name))
		}
	}
	if err := s.sync(s.directory); err != nil {
		return err
	}
	for _, spare := range spares {
		handle, err := s.directory.Open(spare.name(), disk.Write|disk.Direct)
		if err != nil {
			failure = err
			continue
		}
		spare.handle = handle
		spare.prepared.Store(true)
	}
	return failure
}

// spareLimit is how many spares are worth their space. The lock must be held.
func (s *Store) spareLimit() int {
	switch {
	case s.upkeep.idle:
		return 1
	case s.upkeep.pressed:
		return 2
	}
	return maxSpares
}

// trimSpare deletes the last spare if there are too many.
func (s *Store) trimSpare() (worked bool, err error) {
	s.naming.Lock()
	defer s.naming.Unlock()
	s.lock.Lock()
	h := &s.head
	if len(h.spares) <= s.spareLimit() {
		s.lock.Unlock()
		return false, nil
	}
	last := len(h.spares) - 1
	spare := h.spares[last]
	h.spares = slices.Delete(h.spares, last, last+1)
	s.space.spare.Add(-spare.size)
	s.lock.Unlock()
	spare.closeHandle()
	return true, s.remove(spare.name(), spare.size)
}
