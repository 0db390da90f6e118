package store

import (
	"errors"
	"math"
	"slices"
)

const (
	// For a member that is behind, the log keeps this much beside twice the live
	// data. Past that a snapshot is the cheaper way to catch up.
	retainedBytes = 256 << 20
	// The entries that are kept take about 64 bytes of memory each. The least are enough for retainedBytes.
	minRetainedEntries = retainedBytes / blockSize
	maxRetainedEntries = 1 << 20
	memoryPerEntry     = 16 * 64
	// maxTrimmed bounds the time for which one Trim has the lock.
	maxTrimmed = 32 << 10
)

// retainedLog places the entries that other members may yet need. Each holds
// its segment and its blobs on the disk.
type retainedLog struct {
	// base is the index before the first entry.
	base, baseTerm uint64
	// A checkpoint shares the applied entries, so none of those is ever changed.
	entries []logEntry
	bytes   int64
}

type logEntry struct {
	term           uint64
	file           *file
	offset, length uint32
	roster         bool
	blobs          []*file
}

func (e *logEntry) bytes() int64 {
	size := alignUp(frameHeaderSize + int64(e.length))
	for _, blob := range e.blobs {
		size += blob.length
	}
	return size
}

// put adds an entry, in the place of those from its index on. It inherits their
// blobs: until it is synced, a crash brings them back.
func (l *retainedLog) put(index uint64, added logEntry) {
	added.file.unapplied++
	for _, blob := range added.blobs {
		blob.unapplied++
	}
	kept := index - l.base - 1
	for _, replaced := range l.entries[kept:] {
		replaced.file.unapplied--
		added.blobs = append(slices.Clip(added.blobs), replaced.blobs...)
		l.bytes -= replaced.bytes()
	}
	l.entries = append(l.entries[:kept], added)
	l.bytes += added.bytes()
}

func (l *retainedLog) dropFirst() {
	first := &l.entries[0]
	s := first.file.store
	if first.file.unapplied--; first.file.unapplied == 0 && first.file != s.head.segment {
		s.due.Store(true)
	}
	for _, blob := range first.blobs {
		s.letGo(blob)
	}
	l.base, l.baseTerm, l.bytes = l.base+1, first.term, l.bytes-first.bytes()
	l.entries = l.entries[1:]
}

// letGo ends a hold on a blob.
func (s *Store) letGo(blob *file) {
	if blob.unapplied--; blob.unapplied == 0 && blob.bodies == 0 {
		s.files.deadBlobs = append(s.files.deadBlobs, blob)
		s.due.Store(true)
	}
}

// Base returns the index of the last entry that is no longer kept.
func (r *Replica) Base() uint64 { return r.log.base }

// Last returns the index of the last entry.
func (r *Replica) Last() uint64 { return r.log.base + uint64(len(r.log.entries)) }

// Describe gives the term of an entry from Base to Last, and for those after
// Base whether it is a roster and its size without blobs.
func (r *Replica) Describe(index uint64) (term uint64, roster bool, size int) {
	if index == r.log.base {
		return r.log.baseTerm, false, 0
	}
	e := &r.log.entries[index-r.log.base-1]
	return e.term, e.roster, int(e.length)
}

// LimitMemory keeps the index of the entries to about a sixteenth of so many bytes, or to 4 MiB.
func (r *Replica) LimitMemory(limit int64) {
	r.maxEntries = int(min(max(limit/memoryPerEntry, minRetainedEntries), maxRetainedEntries))
}

// Trim gives up the applied entries that every member has, and as many more as the limits demand. Very
// many take several calls.
func (r *Replica) Trim(everywhere uint64) {
	s, l := r.store, &r.log
	limit := retainedBytes + 2*s.live
	if s.space.limit > 0 {
		limit = min(limit, s.space.limit/4)
	}
	// An absent member must not be why sends are refused.
	if min(s.roomBelowLimit(), s.roomOnVolume()) < 2*s.segmentSize {
		limit = min(limit, max(l.bytes/2, s.segmentSize))
	}
	last := min(r.Applied, l.base+maxTrimmed)
	for l.base < last && (l.base < everywhere || l.bytes > limit || len(l.entries) > r.maxEntries) {
		l.dropFirst()
	}
}

// frozenReplica is a replica's share of a checkpoint.
type frozenReplica struct {
	Membership
	log retainedLog
}

func (r *Replica) freeze() *frozenReplica {
	if r == nil {
		return nil
	}
	frozen := &frozenReplica{r.Membership, r.log}
	frozen.log.entries = r.log.entries[:r.Applied-r.log.base]
	return frozen
}

func (c *frozenReplica) write(put func(...uint64)) {
	if c == nil {
		put(0, 0, 0)
		return
	}
	put(c.Term, c.Vote, c.Applied, c.AppliedTerm, c.ID)
	for _, text := range [...][]byte{c.Cluster[:], []byte(c.Name), c.Roster} {
		put(uint64(len(text)))
		for _, each := range text {
			put(uint64(each))
		}
	}
	put(c.log.base, c.log.baseTerm)
	for _, e := range c.log.entries {
		size := uint64(e.length) << 1
		if e.roster {
			size |= 1
		}
		put(e.term, e.file.number, uint64(e.offset)/blockSize, size, uint64(len(e.blobs)))
		for _, blob := range e.blobs {
			put(blob.number, uint64(blob.length))
		}
	}
}

// readMembership returns nil for a single broker.
func (r *numberReader) readMembership() *Membership {
	m := &Membership{Term: r.next(), Vote: r.next(), Applied: r.next()}
	if m.Term == 0 {
		return nil
	}
	m.AppliedTerm, m.ID = r.next(), r.next()
	text := func() (read []byte) {
		for count := r.next(); count > 0 && r.err == nil; count-- {
			read = append(read, byte(r.next()))
		}
		return read
	}
	copy(m.Cluster[:], text())
	m.Name, m.Roster = string(text()), text()
	return m
}

// readRetained keeps the entries whose files have not been deleted since the checkpoint.
func (r *recovery) readRetained(numbers *numberReader, replica *Replica) error {
	l := &replica.log
	if l.base, l.baseTerm = numbers.next(), numbers.next(); l.base > replica.Applied {
		return errors.New("its log starts after its end")
	}
	for index := l.base + 1; index <= replica.Applied && numbers.err == nil; index++ {
		term, segment, block, size := numbers.next(), numbers.next(), numbers.next(), numbers.next()
		if block > math.MaxUint32/blockSize || size>>1 > math.MaxUint32 || size>>1 < stampSize {
			return errors.New("an entry of its log has an impossible place")
		}
		e := logEntry{term: term, file: r.file(kindJournal, segment), offset: uint32(block * blockSize), length: uint32(size >> 1), roster: size&1 != 0}
		whole := !e.file.missing
		for count := numbers.next(); count > 0 && numbers.err == nil; count-- {
			blob := r.blob(numbers.next(), int64(numbers.next()))
			e.blobs, whole = append(e.blobs, blob), whole && blob.size > 0
		}
		for l.put(index, e); !whole && len(l.entries) > 0; {
			l.dropFirst()
		}
	}
	return numbers.err
}

// replayReplicated takes a frame of the replicated log, and applies what its stamp says is committed.
func (r *recovery) replayReplicated(f *file, header frameHeader, block []byte) error {
	s := r.store
	if s.replica == nil && r.examining() {
		s.replica = newReplica(s, Membership{})
	}
	replica, payload := s.replica, block[frameHeaderSize:]
	if replica == nil || len(payload) < stampSize {
		return s.damage(f.name(), header.offset, "a frame is a cluster's, and the checkpoint is not")
	}
	index, commit := readStamp(payload)
	switch header.kind {
	case frameAbandoned:
		return nil
	case frameVote:
		// The checkpoint may be the later of the two.
		if read := (Ballot{header.term, index}); read.follows(replica.Logged()) {
			replica.Term, replica.Vote = read.Term, read.Vote
		}
		return nil
	default:
	}
	if index > replica.Last()+1 && r.examining() {
		if err := replica.applyThrough(replica.Last()); err != nil {
			return err
		}
		replica.Applied, replica.log = index-1, retainedLog{base: index - 1}
	}
	if index <= replica.Applied || index > replica.Last()+1 || commit > index {
		return s.damage(f.name(), header.offset, "an entry of the cluster's log is out of order")
	}
	read := frame{frameHeader: header, file: f}
	var e entry
	for end := stampSize; end < len(payload); r.entries++ {
		size := e.decode(payload[end:])
		if size == 0 {
			return s.damage(f.name(), header.offset+int64(frameHeaderSize+end), reasonMalformed)
		}
		if end += size; e.blob != 0 {
			read.blobs = append(read.blobs, r.blob(e.blob, e.blobLength))
		}
	}
	read.buffer = s.cache.take(header.size(), header.offset, true)
	copy(read.buffer.bytes, block)
	replica.enter(read, index, false)
	return replica.applyThrough(commit)
}

func (r *Replica) applyThrough(index uint64) (err error) {
	for r.Applied < index && err == nil {
		_, _, err = r.ApplyNext()
	}
	return err
}
