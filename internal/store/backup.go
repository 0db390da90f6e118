package store

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"io"
	"slices"
)

// maxBackups bounds the snapshots that backups hold in memory.
const maxBackups = 4

// backup is the state of Backup.
type backup struct {
	snapshot
	// The pinned files, by the last id that needs each. A pin ends as soon as
	// that id is written, so that a long backup holds less and less of the disk.
	pins   []backupPin
	copied map[*file]bool
	writer *bufio.Writer
}

type backupPin struct {
	file   *file
	lastID uint64
}

// Backup writes the state that the applied records have built, with its durable
// bodies, in the form that Restore reads. Everything else goes on meanwhile. It
// verifies each body, and after a failure tries to end the output with the
// cause. The caller must not hold the lock.
func (s *Store) Backup(target io.Writer) error { return s.backup(target, nil) }

func (s *Store) backup(target io.Writer, announce func(Membership) error) error {
	defer s.backups.Add(-1)
	if s.backups.Add(1) > maxBackups {
		return ErrBusy
	}
	var salt [8]byte
	_, _ = rand.Read(salt[:])
	b, err := s.freeze()
	if err != nil {
		return err
	}
	defer b.close()
	defer b.unpinThrough(^uint64(0))
	if announce != nil {
		if err := announce(b.replica.Membership); err != nil {
			return err
		}
	}
	// The format never falls, so read after the freeze it covers all that was frozen.
	format := s.Format()
	if _, err := target.Write(append([]byte(backupLine(format)), salt[:]...)); err != nil {
		return err
	}
	pieces := &pieceWriter{target: target, salt: backupSalt(salt[:], format), between: func() {}}
	b.writer = bufio.NewWriterSize(pieces, pieceSize)
	if err := b.write(s); err != nil {
		pieces.writeFailure(err)
		return err
	}
	return pieces.writePiece(nil)
}

func (s *Store) freeze() (*backup, error) {
	s.lockFinished()
	defer s.lock.Unlock()
	if err := s.failed(); err != nil {
		return nil, err
	}
	b := &backup{snapshot: s.takeSnapshot(), copied: map[*file]bool{}}
	for f := range s.files.all {
		if f.bodies > 0 && f.kind != kindSpill {
			b.pin(f, f.highID)
		}
	}
	for id, blob := range b.blobOf.All() {
		b.pin(blob, id)
	}
	return b, nil
}

func (b *backup) pin(f *file, lastID uint64) {
	f.pins.Add(1)
	b.pins = append(b.pins, backupPin{f, lastID})
}

func (b *backup) unpinThrough(id uint64) {
	for ; len(b.pins) > 0 && b.pins[0].lastID <= id; b.pins = b.pins[1:] {
		b.pins[0].file.unpin()
	}
}

func (b *backup) write(s *Store) error {
	slices.SortFunc(b.pins, func(x, y backupPin) int { return cmp.Compare(x.lastID, y.lastID) })
	for id, place := range b.bodies.All() {
		if err := s.failed(); err != nil {
			return err
		}
		if place.bits&volatileBit == 0 {
			if err := b.writeBody(id, place); err != nil {
				return err
			}
		}
		b.unpinThrough(id)
	}
	b.put(itemSnapshot)
	if err := b.writeMachine(b.writer); err != nil {
		return err
	}
	return b.writer.Flush()
}

// put leaves any error in the writer.
func (b *backup) put(values ...uint64) {
	data := b.writer.AvailableBuffer()
	for _, value := range values {
		data = binary.AppendUvarint(data, value)
	}
	_, _ = b.writer.Write(data)
}

func (b *backup) writeBody(id uint64, place location) error {
	var blob *file
	item := uint64(itemBody)
	if place.bits&blobBit != 0 {
		if blob, _ = b.blobOf.Get(id); b.copied[blob] {
			item = itemSharedBlob
		} else {
			item, b.copied[blob] = itemBlob, true
		}
	}
	body := pinAt(b.slots[place.slot], blob, place)
	defer body.Release()
	data, err := body.Bytes()
	if err != nil {
		return err
	}
	b.put(item, id, uint64(len(data)))
	if _, err := b.writer.Write(data); err != nil || blob == nil {
		return err
	}
	if b.put(blob.number); item == itemSharedBlob {
		return nil
	}
	b.put(uint64(blob.length))
	reader, err := body.OpenBlob()
	if err != nil {
		return err
	}
	defer func() { _ = reader.Close() }()
	_, err = b.writer.ReadFrom(reader)
	return err
}
