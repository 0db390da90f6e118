package store

import (
	"bufio"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/towline-mq/towline/internal/store/disk"
)

const (
	// unfinishedName is the first file of a restore, and its last step renames
	// it to formatName. In between, no broker takes the directory.
	unfinishedName = "unfinished-restore"
	// A journal that starts at 1 is taken to be the whole history. This one does
	// not, so the loss of the checkpoint is noticed.
	firstRestoredSegment = 2
)

var (
	errUnfinished      = errors.New("a restore or a salvage into it was interrupted: empty it, and run that again")
	errMalformedBackup = errors.New("the backup's checksums hold, but its contents are malformed")
)

// Restored describes a store that Restore has built.
type Restored struct {
	Identity [16]byte
	Bodies   int
	// Bytes is the size of the bodies and their blobs.
	Bytes int64
}

// restoration is the state of Restore or Install.
type restoration struct {
	store   *Store
	source  *bufio.Reader
	numbers numberReader
	blobs   map[uint64]*file // by their numbers in the backup
	body    []byte
	segment uint64 // where the new journal starts
	replica *frozenReplica
}

func newRestoration(s *Store, backup io.Reader) *restoration {
	r := &restoration{store: s, source: bufio.NewReaderSize(backup, checkpointBufferSize), blobs: map[uint64]*file{}, segment: firstRestoredSegment}
	r.numbers.source = r.source
	return r
}

// Restore builds a store with a new identity and the newest format from a backup,
// in a directory that is missing or empty. After a failure it removes the files that it wrote.
func Restore(options Options, backup io.Reader) (Restored, error) {
	pieces, err := newBackupReader(backup)
	if err != nil {
		return Restored{}, err
	}
	s, err := openWith(options, (*Store).claimEmpty)
	if err != nil {
		return Restored{}, err
	}
	defer func() { _ = s.Close() }()
	r := newRestoration(s, pieces)
	if err := r.build(); err != nil {
		return Restored{}, errors.Join(err, r.undo())
	}
	return Restored{Identity: s.identity, Bodies: s.bodies.Len(), Bytes: s.live - int64(s.bodies.Len())*checksumSize}, nil
}

func (s *Store) claimEmpty(random io.Reader) error {
	if err := s.directory.Lock(); err != nil {
		return err
	}
	entries, err := s.directory.List()
	if err != nil {
		return err
	}
	if hasEntry(entries, unfinishedName) {
		return errUnfinished
	}
	for _, entry := range entries {
		if entry.Name != lostAndFoundName {
			return fmt.Errorf("not empty: it holds %q, and a new store needs a missing or empty directory", entry.Name)
		}
	}
	if random == nil {
		random = rand.Reader
	}
	s.formats.found(NewestFormat)
	_, err = io.ReadFull(random, s.identity[:])
	return err
}

func (r *restoration) build() error {
	s := r.store
	if _, err := s.create(unfinishedName, s.writeIdentity); err != nil {
		return err
	}
	if err := s.sync(s.directory); err != nil {
		return err
	}
	if err := r.fill(); err != nil {
		return err
	}
	if _, err := s.create(checkpointName, r.writeCheckpoint); err != nil {
		return err
	}
	if err := s.sync(s.directory); err != nil {
		return err
	}
	if err := s.directory.Rename(unfinishedName, formatName); err != nil {
		return err
	}
	return s.sync(s.directory)
}

// fill writes the packs, the blobs and an empty journal.
func (r *restoration) fill() error {
	s := r.store
	s.measureVolume()
	item := r.numbers.next()
	for item != itemSnapshot {
		pack := s.files.add(&file{store: s, kind: kindPack, number: s.lastNumber.Add(1)})
		size, err := s.create(pack.name(), func(target io.Writer) (err error) {
			item, err = r.fillPack(target, pack, item)
			return err
		})
		if err != nil {
			return err
		}
		s.space.grow(size)
	}
	_, err := s.create(fileName(kindJournal, r.segment), func(io.Writer) error { return nil })
	return err
}

// fillPack copies bodies until the pack is full, and returns the next item's kind.
func (r *restoration) fillPack(target io.Writer, pack *file, item uint64) (uint64, error) {
	s := r.store
	writer := bufio.NewWriterSize(target, pieceSize)
	for offset := int64(0); item != itemSnapshot && offset < s.segmentSize; item = r.numbers.next() {
		id, blob, err := r.readBody(item)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = errMalformedBackup
		}
		if err != nil {
			return 0, err
		}
		_, _ = writer.Write(binary.LittleEndian.AppendUint32(writer.AvailableBuffer(), checksum(r.body)^placeMask(pack.number, offset)))
		if _, err := writer.Write(r.body); err != nil {
			return 0, err
		}
		place := location{slot: pack.slot, offset: uint32(offset), bits: uint32(len(r.body))}
		s.enter(id, place, blob)
		offset += place.stored()
	}
	return item, writer.Flush()
}

// readBody reads an item into r.body, and writes its blob.
func (r *restoration) readBody(item uint64) (id uint64, blob *file, err error) {
	id, size := r.numbers.next(), r.numbers.next()
	if r.numbers.err != nil {
		return 0, nil, r.numbers.err
	}
	if item < itemBody || item > itemSharedBlob || id <= r.store.highestID || size > MaxRecordSize {
		return 0, nil, errMalformedBackup
	}
	if int(size) > cap(r.body) {
		r.body = make([]byte, size)
	}
	r.body = r.body[:size]
	if _, err := io.ReadFull(r.source, r.body); err != nil || item == itemBody {
		return id, nil, err
	}
	number := r.numbers.next()
	if item == itemBlob {
		length := int64(r.numbers.next())
		if r.blobs[number], err = r.copyBlob(number, length); err != nil {
			return 0, nil, err
		}
	}
	if blob = r.blobs[number]; blob == nil && r.numbers.err == nil {
		return 0, nil, errMalformedBackup
	}
	return id, blob, r.numbers.err
}

func (r *restoration) copyBlob(number uint64, length int64) (*file, error) {
	s := r.store
	if r.replica == nil {
		number = s.lastNumber.Add(1)
		return s.copyBlob(number, fileName(kindBlob, number), r.source, length)
	}
	// The old state may have this blob, and must keep it whole.
	blob, err := s.copyBlob(number, arrivingName, r.source, length)
	if err != nil {
		return nil, err
	}
	return blob, s.directory.Rename(arrivingName, blob.name())
}

// writeCheckpoint reads the backup to its end marker.
func (r *restoration) writeCheckpoint(target io.Writer) error {
	s := r.store
	frozen := snapshot{
		position: position{segment: r.segment, index: 1}, lastNumber: s.lastNumber.Load(),
		slots: s.files.slots, bodies: &s.bodies, blobOf: &s.blobOf, replica: r.replica,
	}
	pieces := &pieceWriter{target: target, salt: s.identity.salt(), between: func() {}}
	return frozen.writePieces(pieces, func(writer io.Writer) error {
		_, err := io.Copy(writer, r.source)
		return err
	})
}

// undo empties the directory. At no point can it pass for a store.
func (r *restoration) undo() error {
	directory := r.store.directory
	entries, err := directory.List()
	if err != nil {
		return err
	}
	if hasEntry(entries, formatName) {
		if err := errors.Join(directory.Rename(formatName, unfinishedName), directory.Sync()); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if _, _, numbered := parseFileName(entry.Name); numbered || entry.Name == checkpointName {
			if err := directory.Remove(entry.Name); err != nil {
				return err
			}
		}
	}
	return r.store.remove(unfinishedName, 0)
}

func hasEntry(entries []disk.Entry, name string) bool {
	for _, entry := range entries {
		if entry.Name == name {
			return true
		}
	}
	return false
}
