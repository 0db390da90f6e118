package engine

import (
	"bytes"
	"unsafe"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// arrivals keeps a destination's messages and keys in the order of the log while a commit is placed in
// slices. The commit takes a ticket at each of its destinations, and so does whatever comes there later.
// Tickets are taken in the log's order, so the oldest job always has its turn everywhere.
type arrivals struct {
	issued, served uint32
	// late is the job that has the last ticket, if more can join it.
	late *lateArrivals
}

// arePending reports whether an applied record has yet to bring something.
func (a *arrivals) arePending() bool { return a.issued != a.served }

// ticket is a place in the order of a destination's arrivals.
type ticket struct {
	at     *destination
	number uint32
}

func takeTicket(at *destination) ticket {
	taken := ticket{at, at.arrivals.issued}
	at.arrivals.issued++
	at.arrivals.late = nil
	if b := at.asBacklog(); b != nil {
		b.queue.BeginFilling()
	}
	return taken
}

func (t ticket) hasTurn() bool { return t.at.arrivals.served == t.number }

func (t ticket) giveUp() {
	t.at.arrivals.served++
	if b := t.at.asBacklog(); b != nil && !t.at.arrivals.arePending() {
		b.queue.EndFilling()
		b.wake()
	}
}

// awaits reports whether a position may be that of a message which is still to be placed.
func (b *backlog) awaits(position uint64) bool {
	if !b.arrivals.arePending() || position <= b.queue.Last() {
		return false
	}
	log := b.asLog()
	return log == nil || position > log.last
}

// arrival is a message on its way into a backlog.
type arrival struct {
	hop record.Hop
	// returned says that a consumer may have had it.
	returned bool
	live     bool
}

// lateArrival is a message, or else a duplicate key, that waits behind a commit.
type lateArrival struct {
	arrival
	message queue.Message
	claim   record.KeyClaim
}

func (l *lateArrival) memory() int64 {
	return int64(unsafe.Sizeof(*l)) + int64(len(l.message.Group)+len(l.message.Ordering))
}

// lateArrivals is the job that places those of one ticket.
type lateArrivals struct {
	placer  *placer
	ticket  ticket
	waiting rota[*lateArrival]
}

// postponeMessage keeps a copy of a message until its turn. It counts as coming meanwhile.
func (p *placer) postponeMessage(to *backlog, added *queue.Message, how arrival) {
	late := &lateArrival{arrival: how, message: *added}
	late.message.Group = bytes.Clone(added.Group)
	late.message.Ordering = bytes.Clone(added.Ordering)
	to.coming.add(1, added.Size)
	p.postpone(to.base(), late)
}

func (p *placer) postpone(at *destination, late *lateArrival) {
	if at.arrivals.late == nil {
		begun := &lateArrivals{placer: p, ticket: takeTicket(at)}
		at.arrivals.late = begun
		p.applying.add(begun)
	}
	at.arrivals.late.waiting.push(late)
	p.memory.Add(budget.Staged, late.memory())
}

func (l *lateArrivals) advance(limit int) (more bool) {
	if !l.ticket.hasTurn() {
		return true
	}
	l.waiting.visit(l.placer.meter, limit, l.place)
	if l.waiting.len() > 0 {
		return true
	}
	if at := l.ticket.at; at.arrivals.late == l {
		at.arrivals.late = nil
	}
	l.ticket.giveUp()
	return false
}

func (l *lateArrivals) place(late *lateArrival, _ int) {
	p, at := l.placer, l.ticket.at
	p.memory.Add(budget.Staged, -late.memory())
	if late.claim.Owner != 0 {
		p.applyClaim(at, &late.claim)
		return
	}
	to := at.asBacklog()
	to.coming.add(-1, late.message.Size)
	if !p.addNow(to, &late.message, nil, late.arrival) {
		p.store.Release(late.message.Position)
	}
}

// catchUp places what a record is about to name. Only a follower can need that: a leader logs nothing of
// a message that it has not placed.
func (p *placer) catchUp(in *backlog, position uint64) {
	for in.awaits(position) {
		p.applying.advance(TurnSize)
	}
}
