package engine

import "github.com/towline-mq/towline/internal/ordered"

const (
	// maxSpares is what all queues and consumers together may keep, in bytes.
	maxSpares = 4 << 20
	// A spare of up to smallSpare is part of its owner's fixed charge.
	smallSpare = 256
)

// spares bounds the memory that queues and consumers keep from messages that have gone. It saves a
// busy one its allocations, and no budget counts it. Beyond the bound, the oldest is given back.
type spares struct {
	total int64
	// kept is by ticket.
	kept       ordered.Table[keptSpare]
	lastTicket uint64
}

// spare is one owner's place in spares.
type spare struct {
	ticket uint64 // or 0
	// bytes is the most that it has had under this ticket.
	bytes int64
}

type spareOwner interface {
	// tidy gives back its spare memory.
	tidy()
}

type keptSpare struct {
	place *spare
	owner spareOwner
}

// keep notes what an owner has now.
func (s *spares) keep(place *spare, owner spareOwner, bytes int64) {
	if bytes <= max(place.bytes, smallSpare) {
		return
	}
	if place.ticket == 0 {
		s.lastTicket++
		place.ticket = s.lastTicket
		s.kept.Put(place.ticket, keptSpare{place, owner})
	}
	s.total += bytes - place.bytes
	place.bytes = bytes
	for s.total > maxSpares {
		_, oldest, _ := s.kept.Seek(0)
		s.release(oldest.place, oldest.owner)
	}
}

// release has an owner give back what it has.
func (s *spares) release(place *spare, owner spareOwner) {
	s.kept.Delete(place.ticket)
	s.total -= place.bytes
	*place = spare{}
	owner.tidy()
}
