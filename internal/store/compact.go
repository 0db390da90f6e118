package store

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"slices"

	"github.com/towline-mq/towline/internal/ordered"
)

const (
	// Under load, files may waste this many segments beyond their live data.
	// The files at the front of a draining queue then die without being copied.
	slackSegments = 2
	// One step moves about this many bodies at most, and this many under one
	// hold of the lock, where each may have to copy a leaf of the table.
	compactionBodies = 1 << 18
	compactionSlice  = 256
)

// move is a body on its way to a pack.
type move struct {
	id     uint64
	from   location
	offset uint32
}

// compact copies the live bodies of the sparsest files to a new pack. Only the
// table changes; the next checkpoint lets the old files go.
func (s *Store) compact() (worked bool, err error) {
	s.lock.Lock()
	victims := s.chooseVictims()
	if len(victims) == 0 {
		s.lock.Unlock()
		return false, nil
	}
	sources := make(map[uint32]*file, len(victims))
	low, high := victims[0].lowID, victims[0].highID
	for _, f := range victims {
		sources[f.slot] = f
		low, high = min(low, f.lowID), max(high, f.highID)
	}
	slots := len(s.files.slots)
	table := s.bodies.Snapshot()
	s.lock.Unlock()

	moves := findMoves(table, sources, slots, low, high)
	pack := &file{store: s, kind: kindPack, number: s.lastNumber.Add(1)}
	err = s.withReserve(func() (err error) {
		pack.size, err = s.create(pack.name(), func(target io.Writer) error { return s.writePack(target, pack, sources, moves) })
		return err
	})
	if err != nil {
		return false, err
	}
	s.space.grow(pack.size)
	if err := s.sync(s.directory); err != nil {
		return false, err
	}
	s.relocate(pack, moves)
	return true, nil
}

// chooseVictims returns the files to compact now, if that is worth it.
func (s *Store) chooseVictims() []*file {
	u := &s.upkeep
	var victims, smallPacks []*file
	var size, live, gain int64
	for f := range s.files.all {
		if f.bodies == 0 || f.resident != nil || f.unapplied > 0 || f.stuck || s.replayed(f) {
			continue
		}
		size, live = size+f.size, live+f.live
		if 2*f.live < f.size || (u.pressed && 4*f.live < 3*f.size) {
			victims, gain = append(victims, f), gain+f.size-f.live
		} else if f.kind == kindPack && f.size < s.segmentSize/16 {
			smallPacks = append(smallPacks, f)
		}
	}
	switch {
	case size > 2*live+slackSegments*s.segmentSize:
	case u.pressed && gain >= s.segmentSize:
	case u.idle && gain >= s.segmentSize/2:
	default:
		return nil
	}
	slices.SortFunc(victims, func(a, b *file) int {
		return cmp.Compare(float64(a.live)/float64(a.size), float64(b.live)/float64(b.size))
	})
	// Small packs ride along, or rare survivors would leave a file each.
	victims = append(victims, smallPacks...)
	// A pack frees nothing until a checkpoint follows, so it leaves room for one.
	room := s.space.free.Load() + s.space.reserve.Load() - s.space.checkpoint.Load() - s.segmentSize
	var bytes int64
	var bodies int
	for count, f := range victims {
		bytes, bodies = bytes+f.live, bodies+f.bodies
		if bytes > room || (count > 0 && (bytes > s.segmentSize || bodies > compactionBodies)) {
			return victims[:count]
		}
	}
	return victims
}

func findMoves(table *ordered.Table[location], sources map[uint32]*file, slots int, low, high uint64) (moves []move) {
	wanted := make([]bool, slots)
	for slot := range sources {
		wanted[slot] = true
	}
	for id, place := range table.From(low) {
		if id > high {
			break
		}
		if wanted[place.slot] {
			moves = append(moves, move{id: id, from: place})
		}
	}
	return moves
}

// writePack copies bodies in the order of their ids, and aliases only once. It
// carries each checksum over unverified, so that damage neither stops
// compaction nor is made to look sound.
func (s *Store) writePack(target io.Writer, pack *file, sources map[uint32]*file, moves []move) error {
	writer := bufio.NewWriterSize(target, min(s.bufferSize, pieceSize))
	copied := make(map[[2]uint32]uint32, len(moves))
	var size int64
	for i := range moves {
		m := &moves[i]
		key := [2]uint32{m.from.slot, m.from.offset}
		if offset, found := copied[key]; found {
			m.offset = offset
			continue
		}
		source, offset := sources[m.from.slot], int64(m.from.offset)
		held, err := s.fetch(source, offset, m.from.size())
		if err != nil {
			s.lock.Lock()
			source.stuck = true
			s.lock.Unlock()
			return err
		}
		stored := held.stored(offset, m.from.size())
		sum := binary.LittleEndian.Uint32(stored) ^ placeMask(source.number, offset) ^ placeMask(pack.number, size)
		// The writer keeps its first error.
		_, _ = writer.Write(binary.LittleEndian.AppendUint32(writer.AvailableBuffer(), sum))
		_, err = writer.Write(stored[checksumSize:])
		s.cache.release(held)
		if err != nil {
			return err
		}
		m.offset, copied[key] = uint32(size), uint32(size)
		size += m.from.stored()
	}
	pack.readable.Store(size)
	return writer.Flush()
}

// relocate points the table at a durable pack, for the bodies that still live.
func (s *Store) relocate(pack *file, moves []move) {
	s.lock.Lock()
	s.files.add(pack)
	s.lock.Unlock()
	for slice := range slices.Chunk(moves, compactionSlice) {
		s.lock.Lock()
		for _, m := range slice {
			place := s.bodies.Ref(m.id)
			if place == nil || place.slot != m.from.slot || place.offset != m.from.offset {
				continue
			}
			if place.bits&volatileBit == 0 {
				s.files.slots[place.slot].moved = true
			}
			s.vacate(*place)
			place.slot, place.offset = pack.slot, m.offset
			s.occupy(m.id, *place)
		}
		s.lock.Unlock()
	}
}
