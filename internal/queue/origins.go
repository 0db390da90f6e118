package queue

import (
	"hash/maphash"
	"math"

	"github.com/towline-mq/towline/internal/ordered"
)

// origins has those of one queue's dead letters. Letters that came from one
// place for one reason share all but the low bits of the time. Neighbours that came at one
// moment share those too, so a backlog takes no more memory for being dead-lettered.
type origins struct {
	// runs is by the position that each began with.
	runs ordered.Table[originRun]
	// shared is by a hash of the origin, or by the next free number after it.
	shared ordered.Table[*sharedOrigin]
	// recent is the key of the one last added to, which is usually the next one wanted.
	recent uint32
}

// originRun is neighbouring letters that have one origin.
type originRun struct {
	key    uint32
	millis uint32 // after the shared origin's Time
	// span is the distance from its first position to its last. No other message lies between them.
	span    uint16
	letters uint16
}

type sharedOrigin struct {
	// Origin is never changed, since a snapshot may be reading it.
	Origin
	// users counts runs.
	users int
}

// sharedOriginBytes is what one takes besides its texts, with its place in the table.
const sharedOriginBytes = 152

var originSeed = maphash.MakeSeed()

// memory leaves out the address and the queue, which letters share with their destination or with each other.
func (s *sharedOrigin) memory() int64 {
	return sharedOriginBytes + int64(len(s.Detail)+len(s.Path)) + s.Rejection.Size()
}

func (o *origins) runOf(position uint64) (first uint64, run originRun, found bool) {
	first, run, found = o.runs.Floor(position)
	return first, run, found && position-first <= uint64(run.span)
}

// get returns nil for a message that has no origin.
func (o *origins) get(position uint64) *Origin {
	_, run, found := o.runOf(position)
	if !found {
		return nil
	}
	shared, _ := o.shared.Get(uint64(run.key))
	origin := shared.Origin
	origin.Time += int64(run.millis)
	return &origin
}

// add is for the queue's newest message, which follows previous. It returns the shared origin if that is new, and else nil.
func (o *origins) add(position, previous uint64, origin Origin) (made *sharedOrigin) {
	millis := origin.Time & math.MaxUint32
	origin.Time -= millis
	shared, _ := o.shared.Get(uint64(o.recent))
	if shared == nil || shared.Origin != origin {
		o.recent, shared = o.find(origin)
	}
	if shared == nil {
		made = &sharedOrigin{Origin: origin}
		shared = made
		o.shared.Put(uint64(o.recent), made)
	}
	first, run, found := o.runOf(previous)
	if found && run.key == o.recent && run.millis == uint32(millis) && position-first < math.MaxUint16 {
		run.span = uint16(position - first)
		run.letters++
		o.runs.Put(first, run)
		return nil
	}
	shared.users++
	o.runs.Put(position, originRun{key: o.recent, millis: uint32(millis), letters: 1})
	return made
}

// find returns an origin's key, or a free key and nil. It may miss one that has collided, which costs only memory.
func (o *origins) find(origin Origin) (key uint32, shared *sharedOrigin) {
	for key = uint32(maphash.Comparable(originSeed, origin)); ; key++ {
		shared, _ = o.shared.Get(uint64(key))
		if shared == nil || shared.Origin == origin {
			return key, shared
		}
	}
}

// remove returns the shared origin if the message was its last user, and else nil.
func (o *origins) remove(position uint64) (freed *sharedOrigin) {
	first, run, found := o.runOf(position)
	if !found {
		return nil
	}
	if run.letters > 1 {
		o.runs.Ref(first).letters--
		return nil
	}
	o.runs.Delete(first)
	shared, _ := o.shared.Get(uint64(run.key))
	shared.users--
	if shared.users > 0 {
		return nil
	}
	o.shared.Delete(uint64(run.key))
	return shared
}

func (o *origins) snapshot() origins {
	return origins{runs: *o.runs.Snapshot(), shared: *o.shared.Snapshot()}
}
