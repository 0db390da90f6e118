package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/towline-mq/towline/internal/store/disk"
)

// volatileMemory holds the records that skip the journal. Each buffer is the
// image of a spill file that need never be written, so spilling moves no body
// and frees the memory even under a pin.
type volatileMemory struct {
	files   []*file // resident, oldest first
	open    *file   // the one that takes more records
	size    int64
	blocked bool // the last attempt to spill failed
}

// extendVolatile returns a place for an entry.
func (s *Store) extendVolatile(size int) (f *file, offset int) {
	m := &s.memory
	if f = m.open; f == nil || int(f.size)+size > len(f.resident.bytes) {
		m.open = nil
		s.sweepVolatile()
		f = s.files.add(&file{store: s, kind: kindSpill, number: s.lastNumber.Add(1)})
		f.resident = s.cache.take(max(size, s.bufferSize), 0, true)
		m.files, m.open = append(m.files, f), f
		if m.size += int64(len(f.resident.bytes)); m.size > s.volatileSize {
			s.due.Store(true)
		}
		s.cache.setImage(f, f.resident)
	}
	offset = int(f.size)
	f.size += int64(size)
	f.unapplied++
	return f, offset
}

// EnterVolatile is AppendBody for a body that is not durable and needs no record. It enters the table at once.
func (s *Store) EnterVolatile(id uint64, body []byte, blob *Blob) {
	e := entry{id: id, body: body}
	if blob != nil {
		s.attachBlob(&e, blob)
	}
	size := e.size()
	f, offset := s.extendVolatile(size)
	e.encode(f.resident.bytes[offset:])
	s.enterBody(&e, f, int64(offset+size))
	s.noteVolatileApplied(f)
}

// noteVolatileApplied lets a buffer spill once all that was put into it is applied.
func (s *Store) noteVolatileApplied(f *file) {
	f.unapplied--
	if f.unapplied == 0 && s.memory.size > s.volatileSize && f != s.memory.open {
		s.due.Store(true)
	}
}

// sweepVolatile frees the buffers that nothing refers to.
func (s *Store) sweepVolatile() {
	m := &s.memory
	m.files = slices.DeleteFunc(m.files, func(f *file) bool {
		if f == m.open || !f.unused() {
			return false
		}
		s.files.remove(f)
		s.evictVolatile(f)
		return true
	})
}

func (s *Store) evictVolatile(f *file) {
	s.memory.size -= int64(len(f.resident.bytes))
	s.cache.setImage(f, nil)
	s.cache.release(f.resident)
	f.resident = nil
}

// spill writes out the oldest volatile buffer if they are over their budget.
// It syncs nothing, since no restart wants the file.
func (s *Store) spill() (worked bool, err error) {
	m := &s.memory
	s.lock.Lock()
	s.sweepVolatile()
	if m.size <= s.volatileSize || m.files[0].unapplied > 0 {
		m.blocked = false
		s.lock.Unlock()
		return false, nil
	}
	f := m.files[0]
	if f == m.open {
		m.open = nil
	}
	image := f.resident.bytes[:f.size]
	f.pins.Add(1)
	defer f.pins.Add(-1)
	s.lock.Unlock()

	if err = s.room(int64(len(image))); err == nil {
		sealBodies(image, f.number, 0)
		err = s.writeUnsynced(f.name(), image)
	}

	s.lock.Lock()
	defer s.lock.Unlock()
	if m.blocked = err != nil; m.blocked {
		if errors.Is(err, ErrFull) {
			return false, nil
		}
		return false, err
	}
	f.readable.Store(f.size)
	f.size = alignUp(f.size)
	s.space.grow(f.size)
	m.files = slices.Delete(m.files, 0, 1)
	s.evictVolatile(f)
	return true, nil
}

func (s *Store) writeUnsynced(name string, data []byte) error {
	handle, err := s.directory.Open(name, disk.Create|disk.Truncate)
	if err != nil {
		return err
	}
	if _, err = handle.WriteAt(data, 0); err == nil {
		// Dirty pages that pile up would one day stall the journal's sync.
		err = handle.WriteBack(0)
	}
	if err = errors.Join(err, handle.Close()); err != nil {
		_ = s.directory.Remove(name)
	}
	return err
}

// VolatileRoom is Room for a body that is not durable: it needs no disk while
// it fits in memory. The lock must be held.
func (s *Store) VolatileRoom(bytes int64) error {
	if s.memory.size+bytes <= s.volatileSize {
		return nil
	}
	if err := s.Room(bytes); err != nil || !s.memory.blocked {
		return err
	}
	return fmt.Errorf("%w: non-persistent messages fill their %s of memory and cannot spill to %s", ErrFull, formatSize(s.volatileSize), s.path)
}
