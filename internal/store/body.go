package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
)

var errNoBody = errors.New("the body is unknown or has been released")

// ErrGone says that a located body has lost its last reference, and its file has been reclaimed.
var ErrGone = errors.New("the message has been removed")

// Body is the place of a body. It needs no lock and may pass between goroutines, but
// only one copy of it may be used. While it is pinned it holds disk space, and from
// Bytes to Unpin or Release also one of the cache's buffers.
type Body struct {
	file   *file
	blob   *file
	buffer *buffer
	id     uint64
	offset uint32
	size   uint32
	pinned bool
}

// Locate is Pin for a body that may wait for long. It holds nothing until Bytes, which finds the
// body wherever compaction has moved it, or fails with ErrGone. The lock must be held.
func (s *Store) Locate(id uint64) Body {
	place, found := s.bodies.Get(id)
	if !found {
		return Body{}
	}
	return Body{file: s.files.slots[place.slot], blob: s.blobAt(id, place), id: id, offset: place.offset, size: uint32(place.size())}
}

// Pin keeps a body readable until its Release, whatever becomes of its
// references. An unknown id gives a Body whose Bytes fails. The lock must be held.
func (s *Store) Pin(id uint64) Body {
	body := s.Locate(id)
	if body.file != nil {
		body.pin()
	}
	return body
}

// pinAt needs the lock, unless the files are pinned already.
func pinAt(f, blob *file, place location) Body {
	body := Body{file: f, blob: blob, offset: place.offset, size: uint32(place.size())}
	body.pin()
	return body
}

func (b *Body) pin() {
	b.pinned = true
	b.file.pins.Add(1)
	if b.blob != nil {
		b.blob.pins.Add(1)
	}
}

// ensurePinned pins a located body, and takes the lock only if its file may be gone. A file is watched before
// its pins are counted for the last time, so one that is not watched after the pin will stay.
func (b *Body) ensurePinned() error {
	if b.pinned {
		return nil
	}
	b.pin()
	if !b.file.watched.Load() && (b.blob == nil || !b.blob.watched.Load()) {
		return nil
	}
	b.Unpin()
	s := b.file.store
	s.lock.Lock()
	defer s.lock.Unlock()
	moved := s.Pin(b.id)
	if moved.file == nil {
		return ErrGone
	}
	*b = moved
	return nil
}

// Size returns the length of a body and of its blob, or zeros for an unknown
// id. The lock must be held.
func (s *Store) Size(id uint64) (body int, blob int64) {
	place, _ := s.bodies.Get(id)
	if f := s.blobAt(id, place); f != nil {
		blob = f.length
	}
	return place.size(), blob
}

// Len returns the length of what Bytes returns.
func (b *Body) Len() int { return int(b.size) }

// Bytes returns the body, which is valid until Unpin or Release and must not be
// changed. It may read from the disk, so the caller should not hold the lock,
// and must not unless the body is pinned.
// A body that fails its checksum gives a *DamageError.
func (b *Body) Bytes() ([]byte, error) {
	if b.file == nil {
		return nil, errNoBody
	}
	if err := b.ensurePinned(); err != nil {
		return nil, err
	}
	s, offset := b.file.store, int64(b.offset)
	if b.buffer != nil {
		return b.buffer.stored(offset, int(b.size))[checksumSize:], nil
	}
	held, err := s.fetch(b.file, offset, int(b.size))
	if err != nil {
		return nil, err
	}
	wire, sound := b.within(held)
	if !sound {
		s.cache.release(held)
		return nil, s.damage(b.file.name(), offset, reasonBadBody)
	}
	b.buffer = held
	return wire, nil
}

// within returns the body's bytes in a buffer that has them, and whether they pass their checksum.
func (b *Body) within(held *buffer) (wire []byte, sound bool) {
	offset := int64(b.offset)
	stored := held.stored(offset, int(b.size))
	wire = stored[checksumSize:]
	return wire, held.trusted || binary.LittleEndian.Uint32(stored) == checksum(wire)^placeMask(b.file.number, offset)
}

// BlobSize returns the length of the body's blob, or zero if it has none.
func (b *Body) BlobSize() int64 {
	if b.blob == nil {
		return 0
	}
	return b.blob.length
}

// Unpin lets go of the body's buffer and files, and leaves it located.
func (b *Body) Unpin() {
	if !b.pinned {
		return
	}
	b.pinned = false
	if b.buffer != nil {
		b.file.store.cache.release(b.buffer)
		b.buffer = nil
	}
	b.file.unpin()
	if b.blob != nil {
		b.blob.unpin()
	}
}

// Release ends the use of a body. It does nothing to a zero or released Body.
func (b *Body) Release() {
	b.Unpin()
	*b = Body{}
}

func (f *file) unpin() {
	if f.pins.Add(-1) == 0 && f.watched.Load() {
		f.store.due.Store(true)
	}
}

// SetAside keeps what is left of a damaged body under damaged/: a copy of its
// bytes as they are stored, and its blob's file. It returns that directory,
// or "" if the damage has failed a member's whole store. The caller still has to
// release the body, and must not hold the lock.
func (b *Body) SetAside() (directory string, err error) {
	if b.file == nil {
		return "", errNoBody
	}
	s := b.file.store
	if s.replica != nil && s.failed() != nil {
		return "", nil
	}
	if err := b.ensurePinned(); err != nil {
		return "", err
	}
	if err := s.directory.MakeDirectory(damagedName); err != nil {
		return "", err
	}
	if b.blob != nil {
		if err = s.directory.Rename(b.blob.name(), path.Join(damagedName, b.blob.name())); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
	}
	if held, readErr := s.fetch(b.file, int64(b.offset), int(b.size)); readErr == nil {
		defer s.cache.release(held)
		name := path.Join(damagedName, fmt.Sprintf("%s-%d", b.file.name(), b.offset))
		err = errors.Join(err, s.writeUnsynced(name, held.stored(int64(b.offset), int(b.size))[checksumSize:]))
	}
	return s.pathOf(damagedName), err
}

// stored returns the checksum and the body that lie at an offset of the file.
func (b *buffer) stored(offset int64, size int) []byte {
	start := int(offset - b.offset)
	end := start + checksumSize + size
	return b.bytes[start:end:end]
}

// fetch returns a reference to a buffer that holds a stored body, unverified.
func (s *Store) fetch(f *file, offset int64, size int) (*buffer, error) {
	end := offset + checksumSize + int64(size)
	if held, _ := s.cache.find(f, offset, end); held != nil {
		return held, nil
	}
	s.cache.readers <- struct{}{}
	defer func() { <-s.cache.readers }()
	// An earlier reader may have wanted the same.
	held, ahead := s.cache.find(f, offset, end)
	if held != nil {
		return held, nil
	}
	start := offset &^ (blockSize - 1)
	readable := f.readable.Load()
	if end > readable {
		return nil, s.readError(f.name(), offset, io.EOF)
	}
	held = s.cache.take(max(int(end-start), min(ahead, s.bufferSize)), start, false)
	s.cache.lend(held)
	window := held.bytes[:min(int64(len(held.bytes)), alignUp(readable)-start)]
	count, err := s.readAt(f.name(), f.mode(), window, start)
	if start+int64(count) < end {
		s.cache.release(held)
		return nil, s.readError(f.name(), offset, err)
	}
	s.cache.publish(f, held, count)
	return held, nil
}
