package store

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/store/disk"
)

// temporaryNames are the unfinished files that a crash can leave.
var temporaryNames = []string{spareName, arrivingName, joiningName, checkpointName + temporarySuffix, formatName + temporarySuffix, voteName + temporarySuffix}

// recovery is the state of Load.
type recovery struct {
	store         *Store
	segments      map[uint64]*file
	packs         map[uint64]*file
	temporary     []string
	hasCheckpoint bool
	hasBodies     bool // some file besides the journal holds them

	reader segmentReader
	at     position // the end of the frames replayed so far
	// last is the frame before at, if the tail has one.
	last    frameHeader
	lastRun uint32 // the highest seen, beyond the tail too
	torn    bool
	entries int
	// excuse, if it is set, may accept a synced frame that fails its checksum.
	excuse func(f *file, header frameHeader, entries []byte) bool
}

func (r *recovery) examining() bool { return r.excuse != nil }

// Load restores the machine from the checkpoint, replays the journal's tail,
// and calls Applied. It changes nothing on disk unless all of that succeeds,
// and then upgrades a single broker's directory. Records that the machine
// appends meanwhile follow the tail. The caller must not hold the lock.
func (s *Store) Load(machine Machine) error {
	s.maintaining.Lock()
	defer s.maintaining.Unlock()
	if err := s.failed(); err != nil {
		return err
	}
	if s.machine != nil {
		return errors.New("the store is already loaded")
	}
	r := &recovery{store: s, segments: map[uint64]*file{}, packs: map[uint64]*file{}}
	defer r.reader.close()
	s.lock.Lock()
	s.machine = machine
	if !s.member {
		s.formats.want(NewestFormat)
	}
	err := r.read()
	s.lock.Unlock()
	if err == nil && s.replica != nil {
		err = s.replica.readVote()
	}
	if err == nil {
		err = r.resume()
	}
	if err != nil {
		return s.fail(withRemedy(err, s.member))
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.loaded = true
	s.appendEarlyRecords()
	s.space.checkpoint.Store(s.expectedCheckpointSize())
	s.due.Store(true)
	return nil
}

// read is the part of Load that only reads.
func (r *recovery) read() error {
	s := r.store
	if err := r.list(); err != nil {
		return err
	}
	s.upkeep.saved = position{segment: 1, index: 1}
	if r.hasCheckpoint {
		if err := r.readCheckpoint(); err != nil {
			return err
		}
	} else if r.segments[1] == nil && (len(r.segments) > 0 || r.hasBodies) {
		return s.damage(checkpointName, 0, "the file is missing, and so is the start of the journal")
	}
	r.at, s.log.covered = s.upkeep.saved, s.upkeep.saved
	if r.hasCheckpoint || len(r.segments) > 0 {
		if err := r.replay(); err != nil {
			return err
		}
	}
	if s.replica != nil {
		if err := r.checkWitness(); err != nil {
			return err
		}
	}
	s.machine.Applied()
	// The checkpoint may name files that died later, so only now is it known
	// which must exist.
	for f := range s.files.all {
		if f.missing && f.bodies > 0 {
			return s.damage(f.name(), 0, fmt.Sprintf("the file is missing, with %d message bodies", f.bodies))
		}
	}
	return nil
}

func (r *recovery) list() error {
	s := r.store
	entries, err := s.directory.List()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		kind, number, numbered := parseFileName(entry.Name)
		size := alignUp(entry.Size)
		switch {
		case numbered:
			r.found(&file{store: s, kind: kind, number: number, size: size}, entry.Size)
			s.space.used.Add(size)
		case entry.Name == checkpointName:
			r.hasCheckpoint, s.upkeep.savedSize = true, size
			s.space.used.Add(size)
		case entry.Name == reserveName:
			s.space.reserve.Store(size)
		case slices.Contains(temporaryNames, entry.Name):
			r.temporary = append(r.temporary, entry.Name)
		}
	}
	return nil
}

func (r *recovery) found(f *file, length int64) {
	s := r.store
	f.readable.Store(length)
	if f.kind != kindJournal {
		r.noteNumber(f.number)
		r.hasBodies = true
	}
	switch f.kind {
	case kindJournal:
		r.segments[f.number] = s.files.add(f)
	case kindPack:
		r.packs[f.number] = s.files.add(f)
	case kindSpill:
		s.files.add(f)
	case kindBlob:
		s.files.blobs[f.number] = f
		s.files.deadBlobs = append(s.files.deadBlobs, f)
	}
}

// noteNumber keeps a number from being given to another file.
func (r *recovery) noteNumber(number uint64) {
	r.store.lastNumber.Store(max(r.store.lastNumber.Load(), number))
}

// file returns a segment or a pack that the checkpoint names.
func (r *recovery) file(kind fileKind, number uint64) *file {
	known := r.segments
	if kind == kindPack {
		known = r.packs
	}
	if known[number] == nil {
		known[number] = r.store.files.add(&file{store: r.store, kind: kind, number: number, missing: true})
	}
	return known[number]
}

// blob returns a blob that a body names. If its file is gone, reading it says so.
func (r *recovery) blob(number uint64, length int64) *file {
	s := r.store
	f := s.files.blobs[number]
	if f == nil {
		f = &file{store: s, kind: kindBlob, number: number}
		s.files.blobs[number] = f
		r.noteNumber(number)
	}
	if f.bodies == 0 {
		f.length = length
	}
	return f
}

// resume makes durable what was read, and readies the journal for writing.
func (r *recovery) resume() error {
	s := r.store
	s.measureVolume()
	for _, name := range r.temporary {
		if err := s.remove(name, 0); err != nil {
			return err
		}
	}
	if err := s.writeFormat(); err != nil {
		return err
	}
	segment, err := r.reopenSegment()
	if err != nil {
		return err
	}
	if err := r.adoptSpares(); err != nil {
		return err
	}
	s.lock.Lock()
	h := &s.head
	h.segment, h.offset, h.index, h.previousEnd, h.run = segment, r.at.offset, r.at.index, r.at.previousEnd, r.lastRun+1
	s.coverIdle(r.at)
	s.lock.Unlock()
	// The new run's first frame proves the tail, and disowns all beyond it.
	s.writer = writer{segment: segment, written: r.at.offset, synced: r.at.offset, unproven: true}
	if err := s.mark(frameMarker); err != nil {
		return err
	}
	if r.entries > 0 || r.torn {
		s.logger.Info("recovered the journal", "records", r.entries, "torn_tail", r.torn, "clean_stop", r.last.kind == frameClosed)
	}
	return r.removeOrphanBlobs()
}

// reopenSegment writes the unproven end of the tail again. After a failed
// sync, it may have been read from pages that never reached the disk.
func (r *recovery) reopenSegment() (*file, error) {
	s := r.store
	segment := r.segments[r.at.segment]
	if segment == nil {
		segment = &file{store: s, kind: kindJournal, number: r.at.segment}
		s.lock.Lock()
		s.files.add(segment)
		s.lock.Unlock()
	}
	// This syncs the directory, whose last renames the last run may not have.
	if err := s.prepare(segment); err != nil {
		return nil, err
	}
	if r.at.offset == 0 {
		size := max(min(firstSegmentSize, s.segmentSize), segment.size)
		if err := writeZeros(segment.handle, size); err != nil {
			return nil, err
		}
		s.space.grow(size - segment.size)
		segment.size = size
	}
	if r.last.kind != 0 {
		if err := r.reader.open(segment); err != nil {
			return nil, err
		}
		for offset := r.last.synced; offset < r.at.offset; offset += readStep {
			size := int(min(r.at.offset-offset, readStep))
			data, err := r.reader.view(offset, size)
			if err != nil {
				return nil, err
			}
			if err := s.withReserve(func() error {
				_, err := segment.handle.WriteAt(data, offset)
				return err
			}); err != nil {
				return nil, err
			}
		}
	}
	segment.readable.Store(r.at.offset)
	return segment, s.sync(segment.handle)
}

// adoptSpares keeps the segments that follow the head without a gap.
func (r *recovery) adoptSpares() error {
	s := r.store
	for _, f := range r.laterSegments() {
		s.lock.Lock()
		s.files.remove(f)
		adopted := f.size > 0 && f.number == r.at.segment+uint64(len(s.head.spares))+1
		if adopted {
			s.head.spares = append(s.head.spares, f)
			s.space.spare.Add(f.size)
		}
		s.lock.Unlock()
		var err error
		if adopted {
			f.readable.Store(0)
			f.handle, err = s.directory.Open(f.name(), disk.Write|disk.Direct)
			f.prepared.Store(err == nil)
		} else {
			err = s.remove(f.name(), f.size)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *recovery) laterSegments() []*file {
	return slices.DeleteFunc(
		slices.SortedFunc(maps.Values(r.segments), func(a, b *file) int { return cmp.Compare(a.number, b.number) }),
		func(f *file) bool { return f.number <= r.at.segment || f.missing },
	)
}

// removeOrphanBlobs leaves other dead files, which may be many, to Maintain.
func (r *recovery) removeOrphanBlobs() error {
	s := r.store
	s.lock.Lock()
	var orphans []*file
	for _, f := range s.files.deadBlobs {
		if s.files.blobs[f.number] == f && s.disposable(f) {
			delete(s.files.blobs, f.number)
			orphans = append(orphans, f)
		}
	}
	s.lock.Unlock()
	for _, f := range orphans {
		if err := s.remove(f.name(), f.size); err != nil {
			return err
		}
	}
	return nil
}
