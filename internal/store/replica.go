package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

// A frame of the replicated log starts with a stamp: a plain entry that holds
// two numbers. They are the index and the commit index, or else the vote.
const stampSize = plainHeaderSize + 16

// Membership is what makes a store part of a cluster.
type Membership struct {
	Cluster [16]byte
	ID      uint64
	Name    string
	// Term and Vote are the last that the member has promised.
	Term, Vote uint64
	// Applied is the index of the last entry applied, and AppliedTerm its term.
	Applied, AppliedTerm uint64
	// Roster is the last applied list of members, which the store does not read.
	Roster []byte
}

// Replica is the journal seen as a replicated log, in which one frame is one
// entry. Records are applied when the caller says that they are committed.
// Its methods need the lock, unless they say otherwise.
type Replica struct {
	store *Store
	Membership
	// filed is what Load found in the vote file.
	filed      Ballot
	log        retainedLog
	maxEntries int
	// pending has the frames of the entries after Applied.
	pending []pendingFrame
	// Once a machine has led, it is ahead of the log and can never follow again.
	leading, hasLed bool
	// settled is the last sequence that a checkpoint covers. Which entries are
	// committed is not synced, so a restart may come up short of any later one.
	settled uint64
	// staged has the blobs that have arrived ahead of their entries, and nil for those on their way.
	staged map[uint64]*file
	// stale has those that were staged at the last ExpireStaged.
	stale []uint64
	// inForce is the newest format whose records may be appended, and holders names the members that keep it from rising.
	inForce Format
	holders []string

	// coming is the bytes that the blobs on their way have yet to take.
	coming atomic.Int64

	lastBlob  atomic.Uint64
	redundant atomic.Bool
	courier   Courier
	// removing is held while files are deleted, so that none is received under the same name.
	removing sync.Mutex
	witness  witness
}

type pendingFrame struct {
	frame
	own bool // this run's machine appended its records
}

// Replica returns the replicated log of a loaded store, or nil if it is a single broker's.
func (s *Store) Replica() *Replica { return s.replica }

func newReplica(s *Store, membership Membership) *Replica {
	r := &Replica{store: s, Membership: membership, staged: map[uint64]*file{}, inForce: Format1, maxEntries: maxRetainedEntries}
	r.log.base, r.log.baseTerm = membership.Applied, membership.AppliedTerm
	return r
}

// SetRedundant says whether other members hold the same data. If so, damage
// that a read finds fails the store, where a single broker would give up the
// message. It needs no lock.
func (r *Replica) SetRedundant(redundant bool) { r.redundant.Store(redundant) }

// Err returns why the store has failed, or nil. It needs no lock.
func (r *Replica) Err() error { return r.store.failed() }

// Lead lets the machine append. Every entry must have been applied.
func (r *Replica) Lead() {
	r.leading, r.hasLed = true, true
	// No two leaders have one term, so no two blobs have one number.
	r.lastBlob.Store(r.Term << 32)
}

// Yield drops the machine's records that are in no entry yet, and all that follow.
func (r *Replica) Yield() {
	r.leading = false
	h := &r.store.head
	h.closeFrame()
	for i := range h.frames {
		if f := &h.frames[i]; f.kind == frameEntries {
			f.kind = frameAbandoned
			putStamp(f, 0, 0)
		}
	}
}

// Unproposed ends the machine's open frame, and counts those that are in no entry yet.
func (r *Replica) Unproposed() int {
	h := &r.store.head
	h.closeFrame()
	return len(h.frames) - h.stamped()
}

// stamped counts the leading frames that may be written.
func (h *head) stamped() int {
	if at := slices.IndexFunc(h.frames, func(f frame) bool { return f.kind == frameEntries }); at >= 0 {
		return at
	}
	return len(h.frames)
}

// Stamp makes the first unproposed frame the next entry.
func (r *Replica) Stamp(term, commit uint64) {
	f := &r.store.head.frames[r.store.head.stamped()]
	f.kind = frameReplicated
	r.seal(f, term, r.Last()+1, commit, true)
}

// Append adds an entry, which replaces those from its index on. The payload is
// a roster, or records that Check has passed.
func (r *Replica) Append(term, index, commit uint64, roster bool, payload []byte) {
	kind, size := frameReplicated, len(payload)
	if roster {
		kind, size = frameRoster, plainHeaderSize+size
	}
	f := r.addFrame(kind, size)
	target := f.payload()[stampSize:]
	if roster {
		(&entry{data: payload}).encode(target)
	} else {
		copy(target, payload)
		for e := range entriesOf(payload) {
			f.count++
			if e.blob != 0 {
				f.blobs = append(f.blobs, r.store.files.blobs[e.blob])
			}
		}
		r.store.head.index += uint64(f.count)
	}
	r.seal(f, term, index, commit, false)
}

// SetVote logs a term, and the member voted for in it or zero.
func (r *Replica) SetVote(term, vote uint64) {
	if term != r.Term {
		// Their sender is no longer the leader.
		for number := range r.staged {
			r.Unstage(number)
		}
	}
	r.Term, r.Vote = term, vote
	f := r.addFrame(frameVote, 0)
	f.term = term
	putStamp(f, vote, 0)
}

// addFrame returns a closed frame with room for a stamp and size bytes.
func (r *Replica) addFrame(kind frameKind, size int) *frame {
	s := r.store
	s.openFrame(kind, size)
	f := &s.head.frames[len(s.head.frames)-1]
	f.length += size
	s.log.unflushed += f.length
	s.head.closeFrame()
	return f
}

// seal leaves nothing of the payload for the writer to change, since it is sent while it is written.
func (r *Replica) seal(f *frame, term, index, commit uint64, own bool) {
	f.term = term
	// Up to this entry the log is the leader's, whatever follows it.
	putStamp(f, index, min(commit, index))
	sealBodies(f.payload(), f.segment, f.offset+frameHeaderSize)
	f.buffer.references.Add(1)
	r.store.space.sealed.Add(int64(f.size()))
	r.enter(*f, index, own)
}

func putStamp(f *frame, first, second uint64) {
	var numbers [stampSize - plainHeaderSize]byte
	binary.LittleEndian.PutUint64(numbers[:], first)
	binary.LittleEndian.PutUint64(numbers[8:], second)
	(&entry{data: numbers[:]}).encode(f.payload())
}

func readStamp(payload []byte) (first, second uint64) {
	return binary.LittleEndian.Uint64(payload[plainHeaderSize:]), binary.LittleEndian.Uint64(payload[plainHeaderSize+8:])
}

// enter takes over a reference to the frame's buffer.
func (r *Replica) enter(f frame, index uint64, own bool) {
	kept := index - r.Applied - 1
	for _, replaced := range r.pending[kept:] {
		r.store.cache.release(replaced.buffer)
	}
	clear(r.pending[kept:])
	r.pending = append(r.pending[:kept], pendingFrame{f, own})
	r.log.put(index, logEntry{
		term: f.term, file: f.file, offset: uint32(f.offset), length: uint32(f.length), roster: f.kind == frameRoster, blobs: f.blobs,
	})
}

// Write writes and syncs all that has been stamped, appended or voted. An error
// is final. The caller must not hold the lock.
func (r *Replica) Write() error {
	s := r.store
	s.flushing.Lock()
	defer s.flushing.Unlock()
	if err := s.failed(); err != nil {
		return err
	}
	s.lock.Lock()
	frames := r.takeStamped()
	s.lock.Unlock()
	if len(frames) == 0 {
		return nil
	}
	defer s.releaseFrames(frames)
	if err := s.writeFormat(); err != nil {
		return s.fail(err)
	}
	if err := s.writeFrames(frames); err != nil {
		return err
	}
	for i := range frames {
		if f := &frames[i]; f.kind == frameReplicated || f.kind == frameRoster {
			s.space.written.Add(int64(f.size()))
		}
	}
	last := &frames[len(frames)-1]
	r.witness.note(s, last.end())
	if last.kind == frameVote {
		s.lock.Lock()
		defer s.lock.Unlock()
		s.coverIdle(last.end())
	}
	return nil
}

func (r *Replica) takeStamped() []frame {
	s := r.store
	h, count := &s.head, s.head.stamped()
	s.writer.frames = append(s.writer.frames[:0], h.frames[:count]...)
	h.frames = slices.Delete(h.frames, 0, count)
	s.log.unflushed = 0
	for i := range h.frames {
		s.log.unflushed += h.frames[i].length
	}
	return s.writer.frames
}

// Unwritten returns the bytes of the entries that wait for Write. It needs no lock.
func (r *Replica) Unwritten() int64 {
	written := r.store.space.written.Load()
	return r.store.space.sealed.Load() - written
}

// ApplyNext applies the entry after Applied, which must be written and
// committed. It counts its records, or says that it was a roster. An error is final.
func (r *Replica) ApplyNext() (records int, roster bool, err error) {
	s := r.store
	if err := s.failed(); err != nil {
		return 0, false, err
	}
	next := r.pending[0]
	r.pending = slices.Delete(r.pending, 0, 1)
	defer s.cache.release(next.buffer)
	r.Applied, r.AppliedTerm = r.Applied+1, next.term
	if next.own {
		err = s.applyFrames([]frame{next.frame})
	} else {
		err = r.applyForeign(&next.frame)
	}
	if err != nil {
		return 0, false, s.fail(err)
	}
	return next.count, next.kind == frameRoster, nil
}

// applyForeign applies records as a replay does.
func (r *Replica) applyForeign(f *frame) error {
	s := r.store
	if !r.hasLed && s.loaded {
		// A follower counts entries, so that files and idleness are judged as on a leader.
		s.log.appended++
		s.log.applied, s.log.lastDurable = s.log.appended, s.log.appended
	}
	payload := f.payload()
	var e entry
	for end := stampSize; end < len(payload); {
		end += e.decode(payload[end:])
		if f.kind == frameRoster {
			r.Roster = slices.Clone(e.data)
		} else if err := s.apply(&e, 0, f.file, f.offset+int64(frameHeaderSize+end)); err != nil {
			return fmt.Errorf("applying entry %d: %w", r.Applied, err)
		}
	}
	s.cover(f.end())
	return nil
}

// Check returns an error unless a payload is records whose blobs are here.
func (r *Replica) Check(payload []byte) error {
	var e entry
	for len(payload) > 0 {
		size := e.decode(payload)
		if size == 0 {
			return errors.New("an entry's records are malformed")
		}
		if e.blob != 0 && r.store.files.blobs[e.blob] == nil {
			return errors.New("an entry came without the body of its large message")
		}
		payload = payload[size:]
	}
	return nil
}
