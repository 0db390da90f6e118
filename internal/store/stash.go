package store

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/towline-mq/towline/internal/store/disk"
)

// Stash is a file that keeps bytes out of memory for a while. It is never synced and holds no descriptor.
// It is named as a blob to which no record points, so the next start deletes one that a crash has left.
// Its methods must not be called with the lock.
type Stash struct {
	store  *Store
	name   string
	length int64
	size   int64 // on disk
	sum    uint32
}

// Stash writes parts to a new file. It fails with ErrFull at the disk limit or on a full volume.
func (s *Store) Stash(parts [][]byte) (*Stash, error) {
	made := &Stash{store: s, name: fileName(kindBlob, s.newBlobNumber())}
	if err := made.Append(parts); err != nil {
		made.Remove()
		return nil, err
	}
	return made, nil
}

// Append adds parts. After an error, only Remove is left.
func (t *Stash) Append(parts [][]byte) error {
	s, start := t.store, t.length
	for _, part := range parts {
		t.length += int64(len(part))
		t.sum = crc32.Update(t.sum, castagnoli, part)
	}
	growth := alignUp(t.length) - t.size
	if err := cmp.Or(s.failed(), s.awaitRoom(growth)); err != nil {
		return err
	}
	handle, err := s.directory.Open(t.name, disk.Create)
	if err != nil {
		return s.refusal(err)
	}
	t.size += growth
	s.space.grow(growth)
	s.space.uploading.Add(growth)
	return s.refusal(errors.Join(transferParts(parts, start, handle.WriteAt), handle.Close()))
}

// transferParts reads or writes parts that follow each other in a file.
func transferParts(parts [][]byte, offset int64, transfer func([]byte, int64) (int, error)) error {
	for _, part := range parts {
		if count, err := transfer(part, offset); count < len(part) {
			return err
		}
		offset += int64(len(part))
	}
	return nil
}

// Read fills parts, which together must be as long as all that was written.
func (t *Stash) Read(parts [][]byte) error {
	handle, err := t.store.directory.Open(t.name, 0)
	if err != nil {
		return err
	}
	err = errors.Join(transferParts(parts, 0, handle.ReadAt), handle.Close())
	if err != nil {
		return err
	}
	var sum uint32
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	if sum != t.sum {
		return fmt.Errorf("%s does not read back as it was written", t.name)
	}
	return nil
}

// Remove deletes the file, and is the last call.
func (t *Stash) Remove() {
	s := t.store
	s.space.uploading.Add(-t.size)
	// Once the store is closed, the directory and its names may be another's.
	if errors.Is(s.failed(), ErrClosed) {
		return
	}
	if err := s.remove(t.name, t.size); err != nil {
		s.logger.Warn("cannot delete an unfinished message until the next start", "error", err)
	}
}
