package engine

import "github.com/towline-mq/towline/internal/ordered"

// waitingRoom has the lines of blocked sends that one backlog has stopped.
//
// Each time that the backlog may have gained room, a new round begins. The lines are offered oldest
// first, and the round ends at the first that is stopped again. So it costs what it lets in, however many
// wait. The exception is the holders: transactions that hold room in the backlog, which the others may be
// waiting for. Each of those is offered in every round.
type waitingRoom struct {
	owner *blockedSends
	// of is nil for the lines that nothing has stopped.
	of *backlog
	// holders is in the order seated, and others by the ticket of each line's first send.
	holders, others ordered.Table[*blockedLine]
	round           uint64
	// isDue says that the room is in its owner's list.
	isDue bool
}

// seat is a line's place in a waiting room.
type seat struct {
	room  *waitingRoom
	table *ordered.Table[*blockedLine]
	key   uint64
	// nextRound is the first in which it is offered.
	nextRound uint64
}

// transactionWaits is what a transaction knows of its blocked sends' lines.
type transactionWaits struct {
	owner *blockedSends
	// amongOthers has the lines that are not seated as holders, by the backlog that they wait for.
	amongOthers map[*backlog][]*blockedLine
}

// next returns the line to offer, or nil once the round is over.
func (r *waitingRoom) next() *blockedLine {
	for _, table := range [...]*ordered.Table[*blockedLine]{&r.holders, &r.others} {
		if _, first, found := table.Seek(0); found && first.seat.nextRound <= r.round {
			return first
		}
	}
	return nil
}

// mayHaveRoom follows any change that could let a blocked send enter the backlog, or pass it by.
func (b *backlog) mayHaveRoom() {
	if b.waiting != nil {
		b.waiting.beginRound()
	}
}

func (r *waitingRoom) beginRound() {
	r.round++
	r.owner.schedule(r)
}

// holdsRoomIn reports whether a transaction, which may be nil, has staged sends for a backlog or has consumed from it.
func (t *Transaction) holdsRoomIn(b *backlog) bool {
	return t != nil && (t.staged[b].messages > 0 || t.freed[b].messages > 0)
}

// tookRoomIn follows a send or a settlement that makes holdsRoomIn true.
func (t *Transaction) tookRoomIn(b *backlog) {
	if b.waiting == nil {
		return
	}
	for len(t.waits.amongOthers[b]) > 0 {
		t.waits.owner.release(t.waits.amongOthers[b][0])
	}
}

// schedule has retry look at a room, if that has a line to offer.
func (b *blockedSends) schedule(room *waitingRoom) {
	if !room.isDue && room.next() != nil {
		room.isDue = true
		b.due = append(b.due, room)
	}
}

// stop seats a line until a full backlog's next round.
func (b *blockedSends) stop(line *blockedLine, full *backlog) {
	left := line.leaveSeat()
	if full.waiting == nil {
		full.waiting = &waitingRoom{owner: b, of: full}
	}
	room := full.waiting
	if line.transaction.holdsRoomIn(full) {
		line.takeSeat(seat{room, &room.holders, b.nextTicket(), room.round + 1})
	} else {
		line.takeSeat(seat{room, &room.others, line.sends.first().ticket, room.round + 1})
	}
	b.review(left)
}

// seatBehind seats a new line, which has not been offered, where an earlier one waits.
func (b *blockedSends) seatBehind(line, earlier *blockedLine) {
	room := earlier.seat.room
	if room == nil || room.of == nil {
		b.release(line)
		return
	}
	line.takeSeat(seat{room: room, table: &room.others, key: line.sends.first().ticket})
}

// release has a line offered, whatever it has waited for.
func (b *blockedSends) release(line *blockedLine) {
	b.unseat(line)
	line.takeSeat(seat{room: &b.unstopped, table: &b.unstopped.holders, key: b.nextTicket()})
	b.schedule(&b.unstopped)
}

func (b *blockedSends) unseat(line *blockedLine) { b.review(line.leaveSeat()) }

// review takes a room, or nil, that a line has left. That may have been the last, or have held up the others.
func (b *blockedSends) review(room *waitingRoom) {
	switch {
	case room == nil:
	case room.holders.Len()+room.others.Len() > 0:
		b.schedule(room)
	case room.of != nil:
		room.of.waiting = nil
	default:
		room.holders = ordered.Table[*blockedLine]{}
	}
}

func (l *blockedLine) takeSeat(taken seat) {
	l.seat = taken
	taken.table.Put(taken.key, l)
	if l.transaction == nil || taken.table != &taken.room.others {
		return
	}
	waits := &l.transaction.waits
	if waits.amongOthers == nil {
		waits.amongOthers = map[*backlog][]*blockedLine{}
	}
	waits.amongOthers[taken.room.of] = append(waits.amongOthers[taken.room.of], l)
}

// leaveSeat returns the room that the line was in, or nil.
func (l *blockedLine) leaveSeat() *waitingRoom {
	left := l.seat
	if left.room == nil {
		return nil
	}
	l.seat = seat{}
	left.table.Delete(left.key)
	if l.transaction != nil && left.table == &left.room.others {
		lines := l.transaction.waits.amongOthers
		lines[left.room.of] = without(lines[left.room.of], l)
		if len(lines[left.room.of]) == 0 {
			delete(lines, left.room.of)
		}
	}
	return left.room
}
