package queue

import (
	"hash/maphash"
	"math"

	"github.com/towline-mq/towline/internal/ordered"
)

// origins has those of one queue's dead letters. Letters that came from one
// place for one reason share all but the low bits of the time.
type origins struct {
	byPosition ordered.Table[originRef]
	// shared is by a hash of the origin, or by the next free number after it.
	shared ordered.Table[*sharedOrigin]
	// recent is the key of the one last added to, which is usually the next one wanted.
	recent uint32
}

type originRef struct {
	key    uint32
	millis uint32 // after the shared origin's Time
}

type sharedOrigin struct {
	// Origin is never changed, since a snapshot may be reading it.
	Origin
	users int
}

// sharedOriginBytes is what one takes besides its texts, with its place in the table.
const sharedOriginBytes = 152

var originSeed = maphash.MakeSeed()

// memory leaves out the address and the queue, which letters share with their destination or with each other.
func (s *sharedOrigin) memory() int64 {
	return sharedOriginBytes + int64(len(s.Detail)+len(s.Path)) + s.Rejection.Size()
}

// get returns nil for a message that has no origin.
func (o *origins) get(position uint64) *Origin {
	ref, found := o.byPosition.Get(position)
	if !found {
		return nil
	}
	shared, _ := o.shared.Get(uint64(ref.key))
	origin := shared.Origin
	origin.Time += int64(ref.millis)
	return &origin
}

// add returns the shared origin if it is new, and else nil.
func (o *origins) add(position uint64, origin Origin) (made *sharedOrigin) {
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
	shared.users++
	o.byPosition.Put(position, originRef{o.recent, uint32(millis)})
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
	ref, found := o.byPosition.Delete(position)
	if !found {
		return nil
	}
	shared, _ := o.shared.Get(uint64(ref.key))
	shared.users--
	if shared.users > 0 {
		return nil
	}
	o.shared.Delete(uint64(ref.key))
	return shared
}

func (o *origins) snapshot() origins {
	return origins{byPosition: *o.byPosition.Snapshot(), shared: *o.shared.Snapshot()}
}
