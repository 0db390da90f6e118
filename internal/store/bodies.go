package store

const (
	volatileBit = 1 << 31
	blobBit     = 1 << 30
	sizeMask    = blobBit - 1
)

// location is a body's entry in the table.
type location struct {
	slot       uint32
	offset     uint32 // of the checksum, which the body follows
	bits       uint32 // the size and two flags
	references uint32
}

func (l location) size() int { return int(l.bits & sizeMask) }

// stored is the room that the body takes with its checksum.
func (l location) stored() int64 { return int64(l.size()) + checksumSize }

// Retain adds references to a body. The lock must be held.
func (s *Store) Retain(id uint64, count int) {
	if place := s.bodies.Ref(id); place != nil {
		place.references += uint32(count)
	}
}

// Release drops a reference to a body, and with the last one the body. It
// ignores an unknown id, as a replay may name a volatile body. The lock must be held.
func (s *Store) Release(id uint64) {
	switch place := s.bodies.Ref(id); {
	case place == nil:
	case place.references > 1:
		place.references--
	default:
		s.forget(id)
	}
}

// Alias gives a body's bytes and blob a second id with one reference of its
// own. The alias of a volatile body is volatile. The lock must be held.
func (s *Store) Alias(from, to uint64) {
	if place, found := s.bodies.Get(from); found {
		place.references = 1
		s.enter(to, place, s.blobAt(from, place))
		s.head.noteAlias(s.files.slots[place.slot], int64(place.offset), to)
	}
}

// ShareBlob makes one body's blob the rest of another body too, which has none. It reports whether
// there is such a blob. The lock must be held.
func (s *Store) ShareBlob(from, to uint64) bool {
	blob, found := s.blobOf.Get(from)
	place := s.bodies.Ref(to)
	if !found || place == nil {
		return false
	}
	place.bits |= blobBit
	blob.bodies++
	s.blobOf.Put(to, blob)
	return true
}

func (s *Store) blobAt(id uint64, place location) (blob *file) {
	if place.bits&blobBit != 0 {
		blob, _ = s.blobOf.Get(id)
	}
	return blob
}

func (s *Store) enter(id uint64, place location, blob *file) {
	if blob != nil {
		if blob.bodies++; blob.bodies == 1 {
			s.live += blob.length
		}
		place.bits |= blobBit
	}
	s.occupy(id, place)
	// Ids ascend as a rule. One that comes again replaces its body.
	if id <= s.highestID {
		s.forget(id)
	}
	s.highestID = max(s.highestID, id)
	s.bodies.Put(id, place)
	if blob != nil {
		s.blobOf.Put(id, blob)
	}
}

func (s *Store) forget(id uint64) {
	place, found := s.bodies.Delete(id)
	if !found {
		return
	}
	s.vacate(place)
	if place.bits&blobBit == 0 {
		return
	}
	blob, _ := s.blobOf.Delete(id)
	if blob.bodies--; blob.bodies == 0 {
		s.live -= blob.length
		blob.emptiedAt = s.log.lastDurable
		s.files.deadBlobs = append(s.files.deadBlobs, blob)
		s.due.Store(true)
	}
}

func (s *Store) occupy(id uint64, place location) {
	f := s.files.slots[place.slot]
	if f.bodies == 0 {
		f.lowID, f.highID = id, id
	}
	f.lowID, f.highID = min(f.lowID, id), max(f.highID, id)
	f.bodies++
	f.live += place.stored()
	s.live += place.stored()
}

func (s *Store) vacate(place location) {
	f := s.files.slots[place.slot]
	f.live -= place.stored()
	s.live -= place.stored()
	if f.bodies--; f.bodies == 0 {
		f.emptiedAt = s.log.lastDurable
		if f != s.head.segment && f.resident == nil {
			s.due.Store(true)
		}
	}
}
