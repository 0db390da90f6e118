package store

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
)

const (
	// Under load, a checkpoint is due when the tail has this many segments and
	// this many times the checkpoint's size. The second keeps the work linear.
	checkpointSegments = 3
	checkpointRatio    = 3
	// Guesses at what a body adds to a checkpoint, with the machine's share.
	usualBodyCost = 24
	mostBodyCost  = 128

	checkpointBufferSize = 64 << 10
)

// The low bits of a saved body's size.
const (
	savedNewFile = 1 << iota
	savedBlob
	savedFlagBits = iota
)

// expectedCheckpointSize adjusts the last size for the bodies that have come or gone.
func (s *Store) expectedCheckpointSize() int64 {
	u := &s.upkeep
	change := int64(s.bodies.Len() - u.savedBodies)
	if change >= 0 {
		return u.savedSize + change*usualBodyCost
	}
	return u.savedSize + max(change*mostBodyCost, int64(float64(u.savedSize)*float64(change)/float64(u.savedBodies)))
}

func (s *Store) checkpointIfDue() (worked bool, err error) {
	// Behind is what only a checkpoint can free or open to compaction.
	var behind int64
	s.lock.Lock()
	for f := range s.files.all {
		if s.replayed(f) && f.number >= s.log.covered.segment {
			continue
		}
		if (f.moved && f.bodies == 0) || s.replayed(f) || s.awaitsCheckpoint(f) {
			behind += f.size
		}
	}
	for _, f := range s.files.deadBlobs {
		if s.awaitsCheckpoint(f) {
			behind += f.size
		}
	}
	s.lock.Unlock()
	u, size := &s.upkeep, s.space.checkpoint.Load()
	switch {
	case behind == 0:
		return false, nil
	case behind >= max(checkpointSegments*s.segmentSize, checkpointRatio*size):
	case u.pressed && (u.idle || behind >= max(s.segmentSize, size/2)):
	case u.idle && behind >= size:
	default:
		return false, nil
	}
	return true, s.checkpoint()
}

func (s *Store) checkpoint() error { return s.withReserve(s.writeCheckpoint) }

// lockFinished takes the lock at a moment when the machine has finished every applied record, or the store has failed.
func (s *Store) lockFinished() {
	for s.lock.Lock(); s.failed() == nil && !s.machine.Finish(); s.lock.Lock() {
		s.lock.Unlock()
		runtime.Gosched()
	}
}

func (s *Store) writeCheckpoint() error {
	s.lockFinished()
	if err := s.failed(); err != nil {
		// The machine may have applied half of a record.
		s.lock.Unlock()
		return err
	}
	frozen := s.takeSnapshot()
	applied, bodies := s.log.applied, s.bodies.Len()
	s.lock.Unlock()
	defer frozen.close()

	size, err := s.replace(checkpointName, func(target io.Writer) error {
		// A long checkpoint must not hold up the readers that wait for a spill.
		pieces := &pieceWriter{target: target, salt: s.identity.salt(), between: func() { s.spillExcess() }}
		return frozen.writePieces(pieces, frozen.writeMachine)
	})
	if err != nil {
		return err
	}
	u := &s.upkeep
	s.space.grow(size - u.savedSize)
	u.saved, u.savedSize, u.savedBodies = frozen.position, size, bodies
	s.lock.Lock()
	defer s.lock.Unlock()
	for f := range s.files.all {
		f.moved, f.stuck = false, false
	}
	if s.replica != nil {
		s.replica.settled = applied
	}
	return nil
}

func (c *snapshot) writePieces(pieces *pieceWriter, writeMachine func(io.Writer) error) error {
	writer := bufio.NewWriterSize(pieces, checkpointBufferSize)
	c.write(writer)
	if err := writeMachine(writer); err != nil {
		return err
	}
	if err := writer.Flush(); err != nil {
		return err
	}
	return pieces.writePiece(nil)
}

// write leaves any error in the writer.
func (c *snapshot) write(writer *bufio.Writer) {
	var data []byte
	put := func(values ...uint64) {
		for _, value := range values {
			data = binary.AppendUvarint(data, value)
		}
	}
	put(c.position.segment, uint64(c.position.offset), uint64(c.position.previousEnd), uint64(c.position.run), c.position.index)
	c.replica.write(put)
	put(c.lastNumber)

	var lastID uint64
	var lastFile *file
	var lastEnd int64
	for id, place := range c.bodies.All() {
		if place.bits&volatileBit != 0 {
			continue
		}
		f, size := c.slots[place.slot], uint64(place.size())<<savedFlagBits
		if f != lastFile {
			size |= savedNewFile
		}
		if place.bits&blobBit != 0 {
			size |= savedBlob
		}
		put(id-lastID, size)
		data = binary.AppendVarint(data, int64(place.offset)-lastEnd)
		if size&savedNewFile != 0 {
			put(uint64(f.kind), f.number)
		}
		if size&savedBlob != 0 {
			blob, _ := c.blobOf.Get(id)
			put(blob.number, uint64(blob.length))
		}
		lastID, lastFile, lastEnd = id, f, int64(place.offset)+place.stored()
		if len(data) >= blockSize {
			_, _ = writer.Write(data)
			data = data[:0]
		}
	}
	put(0)
	_, _ = writer.Write(data)
}

// numberReader reads varints, and gives zeros after its first error.
type numberReader struct {
	source *bufio.Reader
	err    error
}

func (r *numberReader) next() (value uint64) {
	if r.err == nil {
		if value, r.err = binary.ReadUvarint(r.source); r.err != nil {
			return 0
		}
	}
	return value
}

func (r *numberReader) nextSigned() int64 {
	value := r.next()
	return int64(value>>1) ^ -int64(value&1)
}

func (r *numberReader) readPosition() position {
	return position{segment: r.next(), offset: int64(r.next()), previousEnd: int64(r.next()), run: uint32(r.next()), index: r.next()}
}

// readCheckpoint restores the table and the machine. The lock must be held.
func (r *recovery) readCheckpoint() error {
	s := r.store
	handle, err := s.directory.Open(checkpointName, 0)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Close() }()
	pieces := &pieceReader{store: s, handle: handle}
	reader := bufio.NewReaderSize(checkpointProgress{pieces}, checkpointBufferSize)
	if err = r.readTable(&numberReader{source: reader}); err != nil {
		err = s.damage(checkpointName, pieces.offset, err.Error())
	} else if s.replica != nil && !s.member && !r.examining() {
		err = fmt.Errorf("data directory %s: it is that of the member %q of a cluster, and the configuration has no [cluster]; "+
			"to run its data alone, 'towline store salvage' builds a single broker's store from it", s.path, s.replica.Name)
	} else if err = s.machine.Restore(reader); err != nil {
		err = fmt.Errorf("restoring %s: %w", s.pathOf(checkpointName), err)
	} else {
		_, err = io.Copy(io.Discard, reader)
	}
	if pieces.err != nil && !errors.Is(pieces.err, io.EOF) {
		return pieces.err
	}
	if err != nil {
		return err
	}
	s.upkeep.savedBodies = s.bodies.Len()
	var unreferenced []uint64
	for id, place := range s.bodies.All() {
		if place.references == 0 {
			unreferenced = append(unreferenced, id)
		}
	}
	for _, id := range unreferenced {
		s.forget(id)
	}
	return nil
}

func (r *recovery) readTable(numbers *numberReader) error {
	s := r.store
	saved := numbers.readPosition()
	if membership := numbers.readMembership(); membership != nil {
		s.replica = newReplica(s, *membership)
		if err := r.readRetained(numbers, s.replica); err != nil {
			return err
		}
	}
	r.noteNumber(numbers.next())
	if saved.offset < 0 || saved.offset > math.MaxUint32 || saved.offset%blockSize != 0 {
		return errors.New("its place in the journal is impossible")
	}
	s.upkeep.saved = saved

	var id uint64
	var f, blob *file
	var end int64
	for step := numbers.next(); step != 0; step = numbers.next() {
		id += step
		size := numbers.next()
		offset := end + numbers.nextSigned()
		if size&savedNewFile != 0 {
			kind, number := numbers.next(), numbers.next()
			if f = nil; kind == uint64(kindJournal) || kind == uint64(kindPack) {
				f = r.file(fileKind(kind), number)
			}
		}
		if blob = nil; size&savedBlob != 0 {
			blob = r.blob(numbers.next(), int64(numbers.next()))
		}
		if size >>= savedFlagBits; f == nil || size > sizeMask || offset < 0 || offset > math.MaxUint32 {
			return errors.New("a body has an impossible place")
		}
		place := location{slot: f.slot, offset: uint32(offset), bits: uint32(size)}
		s.enter(id, place, blob)
		end = offset + place.stored()
	}
	return numbers.err
}
