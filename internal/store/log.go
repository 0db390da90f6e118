package store

import (
	"bytes"
	"fmt"
)

// log orders durable and volatile records. The durable ones lie in frames and
// the volatile ones in a queue; a sequence that is not at the front of that
// queue belongs to the next durable record.
type log struct {
	appended    uint64
	applied     uint64
	lastDurable uint64 // the sequence of the last durable record appended
	unflushed   int
	unapplied   int64
	applying    bool
	// covered is the end of the applied frames, where a checkpoint would stand.
	covered position
	// awaited is the earliest sequence whose application frees a file.
	awaited uint64

	volatile []volatileRecord
	front    int
	// early holds what is appended before Load has found the journal's end.
	early []earlyRecord
}

type volatileRecord struct {
	sequence uint64
	file     *file
	offset   int
}

type earlyRecord struct {
	entry   entry
	durable bool
}

// Append adds a record, and copies data. A record that is not durable keeps
// its place in the order but never reaches the journal. A durable one must
// be of a format that Allows has passed. The lock must be held.
func (s *Store) Append(data []byte, durable bool) (sequence uint64) {
	return s.append(&entry{data: data}, durable)
}

// AppendBody adds a record with a body, which enters the table under id, with
// one reference, just before the record is applied. A blob must be finished;
// the store takes it over. The lock must be held.
func (s *Store) AppendBody(data []byte, id uint64, body []byte, blob *Blob, durable bool) (sequence uint64) {
	if id == 0 {
		panic("store: a body needs an id")
	}
	e := entry{data: data, id: id, body: body}
	if blob != nil {
		s.attachBlob(&e, blob).unapplied++
	}
	return s.append(&e, durable)
}

func (s *Store) attachBlob(to *entry, blob *Blob) *file {
	f := blob.adopt()
	s.files.blobs[f.number] = f
	to.blob = f.number
	to.blobLength = f.length
	return f
}

func (s *Store) append(e *entry, durable bool) uint64 {
	if len(e.data)+len(e.body) > MaxRecordSize {
		panic("store: a record is larger than MaxRecordSize")
	}
	if s.log.appended++; durable {
		s.log.lastDurable = s.log.appended
	}
	if !s.loaded {
		kept := entry{data: bytes.Clone(e.data), id: e.id, body: bytes.Clone(e.body), blob: e.blob, blobLength: e.blobLength}
		s.log.early = append(s.log.early, earlyRecord{kept, durable})
		return s.log.appended
	}
	if s.replica != nil && !s.replica.leading {
		return s.log.appended
	}
	if durable && !s.admits(e.data) {
		return s.log.appended
	}
	size := e.size()
	s.log.unapplied += int64(size)
	if durable {
		e.encode(s.extendJournal(size, e.id))
		s.log.unflushed += size
		if e.blob != 0 && s.replica != nil {
			open := &s.head.frames[len(s.head.frames)-1]
			open.blobs = append(open.blobs, s.files.blobs[e.blob])
		}
	} else {
		f, offset := s.extendVolatile(size)
		e.encode(f.resident.bytes[offset:])
		s.log.volatile = append(s.log.volatile, volatileRecord{s.log.appended, f, offset})
	}
	return s.log.appended
}

// admits fails the store for a record whose format is not in force. The machine has
// run ahead and cannot take the record back, and writing it would halt older members.
func (s *Store) admits(record []byte) bool {
	format := formatOf(record)
	if format == Format1 {
		return true
	}
	err := s.Allows(format)
	if err != nil {
		_ = s.fail(fmt.Errorf("refusing a record of the kind %d: %w", record[0], err))
		s.due.Store(true)
	}
	return err == nil
}

func (s *Store) appendEarlyRecords() {
	s.log.appended = 0
	for _, record := range s.log.early {
		s.append(&record.entry, record.durable)
	}
	s.log.early = nil
}

// Unflushed returns the bytes of durable records that no Flush has taken yet.
// The lock must be held.
func (s *Store) Unflushed() int { return s.log.unflushed }

// Appended counts the records of this run, or a follower's entries. The lock must be held.
func (s *Store) Appended() uint64 { return s.log.appended }

// Applied counts those of them that have been applied. The lock must be held.
func (s *Store) Applied() uint64 { return s.log.applied }

// Backlog returns the bytes appended and not applied, plus the Overflow. The lock must be held.
func (s *Store) Backlog() int64 { return s.log.unapplied + s.Overflow() }

// Overflow returns the bytes of volatile bodies that are over their budget. It is 0 while
// they cannot spill: the acknowledgements that would make room must not wait. The lock must be held.
func (s *Store) Overflow() int64 {
	if s.memory.blocked {
		return 0
	}
	return max(s.memory.size-s.volatileSize, 0)
}

// ApplyVolatile applies the leading records that are not durable, and calls
// Applied if there were any, until neither appends another. An error of the
// machine's is returned by the next Flush or Maintain. The lock must be held.
func (s *Store) ApplyVolatile() {
	if s.log.applying || !s.volatileLeads() || s.failed() != nil {
		return
	}
	if err := s.applyFrames(nil); err != nil {
		_ = s.fail(err)
		s.due.Store(true)
	}
}

func (s *Store) volatileLeads() bool {
	return s.log.front < len(s.log.volatile) && s.log.volatile[s.log.front].sequence == s.log.applied+1
}

// applyFrames applies synced frames, and the volatile records around them.
func (s *Store) applyFrames(frames []frame) error {
	s.log.applying = true
	defer func() { s.log.applying = false }()
	var e entry
	for i := range frames {
		f := &frames[i]
		entries := f.bytes()[:frameHeaderSize+f.length]
		end := frameHeaderSize
		if f.kind == frameReplicated {
			end += stampSize
		}
		for end < len(entries) {
			if err := s.applyLeadingVolatile(); err != nil {
				return err
			}
			size := e.decode(entries[end:])
			end += size
			if err := s.applyNext(&e, size, f.file, f.offset+int64(end)); err != nil {
				return err
			}
		}
		s.cover(f.end())
	}
	for again := true; again; again = s.volatileLeads() {
		if err := s.applyLeadingVolatile(); err != nil {
			return err
		}
		s.machine.Applied()
	}
	if s.log.awaited != 0 && s.log.applied >= s.log.awaited {
		s.log.awaited = 0
		s.due.Store(true)
	}
	return nil
}

func (s *Store) cover(end position) {
	if end.segment != s.log.covered.segment {
		s.due.Store(true)
	}
	s.log.covered = end
}

func (s *Store) applyLeadingVolatile() error {
	l := &s.log
	var e entry
	for s.volatileLeads() {
		record := l.volatile[l.front]
		l.volatile[l.front] = volatileRecord{}
		if l.front++; l.front >= len(l.volatile)-l.front {
			kept := copy(l.volatile, l.volatile[l.front:])
			clear(l.volatile[l.front:])
			l.volatile, l.front = l.volatile[:kept], 0
		}
		size := e.decode(record.file.resident.bytes[record.offset:])
		if err := s.applyNext(&e, size, record.file, int64(record.offset+size)); err != nil {
			return err
		}
		s.noteVolatileApplied(record.file)
	}
	return nil
}

func (s *Store) applyNext(e *entry, size int, f *file, end int64) error {
	s.log.applied++
	s.log.unapplied -= int64(size)
	if e.blob != 0 {
		s.files.blobs[e.blob].unapplied--
	}
	if err := s.apply(e, s.log.applied, f, end); err != nil {
		return fmt.Errorf("applying a record: %w", err)
	}
	return nil
}

// apply hands the machine an entry that ends at an offset in a file.
func (s *Store) apply(e *entry, sequence uint64, f *file, end int64) error {
	if e.id != 0 {
		s.enterBody(e, f, end)
	}
	return s.machine.Apply(Record{Sequence: sequence, Data: e.data, BodyID: e.id, Body: e.body})
}

func (s *Store) enterBody(e *entry, f *file, end int64) {
	place := location{slot: f.slot, offset: uint32(end) - uint32(len(e.body)) - checksumSize, bits: uint32(len(e.body)), references: 1}
	if f.kind == kindSpill {
		place.bits |= volatileBit
	}
	var blob *file
	if e.blob != 0 {
		blob = s.files.blobs[e.blob]
	}
	s.enter(e.id, place, blob)
}
