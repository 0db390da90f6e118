package engine

import (
	"bytes"
	"container/list"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
)

const (
	// About the memory, in bytes, of a blocked send without its message, and of a line without its sends.
	blockedSendBytes = 640
	blockedLineBytes = 1024
	// blockedSendWork is the units of work that it takes to keep a send, to offer it again or to refuse it.
	blockedSendWork = 8
)

// blockedSends has the sends that wait, unconfirmed and unstored, for room in a full backlog.
//
// The sends that must keep their order form a line, of which only the first is ever offered. A line
// that is stopped waits in the waitingRoom of the backlog that stopped it, and costs nothing until
// that backlog may have gained room. Each send is also listed by everything whose end refuses it.
//
// A send that would pass its own producer's earlier one to another address follows that one instead: see precedence.
type blockedSends struct {
	memory    *memoryBudget
	meter     *meter
	jobs      *jobs
	catalog   *catalog
	notifier  *notifier
	responder *responder
	// offer stores or answers a send, or else returns the backlog that has no room for it.
	offer func(*submission, *destination) (full *backlog)
	// commit goes on with a commit that waited for its transaction's sends.
	commit func(*Transaction)

	lines map[lineKey]*blockedLine
	// due has the waiting rooms that have a line to offer.
	due []*waitingRoom
	// unstopped has the lines that wait only for their turn. It belongs to no backlog.
	unstopped waitingRoom
	// lastTicket numbers the sends as they come, and the places in waiting rooms.
	lastTicket uint64
}

// blockedSend is a copy of a send that waits.
type blockedSend struct {
	submission
	to     *destination
	ticket uint64
	// It is either in a line, or one of a predecessor's successors.
	line        *blockedLine
	predecessor *blockedSend
	successors  blockedList
	// places are in its producer's precedence, one for each part.
	places []*list.Element
}

// blockedList is by ticket, and so oldest first.
type blockedList struct{ ordered.Table[*blockedSend] }

// first returns nil if the list is empty.
func (l *blockedList) first() *blockedSend {
	_, first, _ := l.Seek(0)
	return first
}

func (l *blockedList) remove(send *blockedSend) {
	l.Delete(send.ticket)
	if l.Len() == 0 {
		*l = blockedList{}
	}
}

// lineKey has an address, since the destination there may be replaced while sends wait. A transaction
// has lines of its own, since other sends may be waiting for the room that it holds.
type lineKey struct {
	to          broker.Address
	transaction *Transaction
}

func lineKeyOf(send *submission, to *destination) lineKey {
	return lineKey{broker.Address{Kind: to.Kind, Name: to.Name}, send.Transaction}
}

// blockedLine is the sends to one address that go in order. It is never empty.
type blockedLine struct {
	lineKey
	sends blockedList
	seat  seat
}

func blockedMemory(send *submission, to *destination) int64 {
	size := blockedSendBytes + int64(len(send.Wire)+len(send.Group)+len(send.Ordering)+len(send.DuplicateKey)+len(send.To.Name))
	if send.To.Composite {
		size += compositeBytes
	}
	if send.producer.isAnonymous() {
		size += int64(len(to.parts())) * blockedPartBytes
	}
	return size
}

// mustQueueUp reports whether a send must wait its turn behind blocked ones.
func (b *blockedSends) mustQueueUp(send *submission, to *destination) bool {
	if to.blocked.Len() > 0 && send.Transaction == nil {
		return true
	}
	return send.producer.client.blocked.Len() > 0 && (b.lines[lineKeyOf(send, to)] != nil || b.predecessorOf(send, to, nil) != nil)
}

// add keeps a copy of a send, or refuses it if its client has no memory for that. full is the
// backlog that has stopped it, or nil if it queues up.
func (b *blockedSends) add(send *submission, to *destination, full *backlog) {
	b.meter.spend(blockedSendWork)
	account := send.producer.client.Account
	if account.Room(budget.Blocked) < blockedMemory(send, to) {
		b.responder.refuse(send, to, broker.Refuse(broker.LimitExceeded,
			"the %s is full, and this connection's sends that wait for room take their share of the memory (limits.memory)", to))
		return
	}
	if b.answerIfEnded(send, to) {
		return
	}
	account.Add(budget.Blocked, blockedMemory(send, to))
	kept := &blockedSend{submission: *send, to: to, ticket: b.nextTicket()}
	kept.Wire = bytes.Clone(send.Wire)
	kept.Group = bytes.Clone(send.Group)
	kept.Ordering = bytes.Clone(send.Ordering)
	kept.DuplicateKey = bytes.Clone(send.DuplicateKey)
	kept.Route = nil
	b.enterLine(kept)
	for owned := range kept.ownersLists {
		owned.Put(kept.ticket, kept)
	}
	if send.producer.isAnonymous() {
		send.producer.precedence.add(kept)
	}
	if send.Transaction != nil {
		send.Transaction.waits.owner = b
	}
	switch {
	case kept.line.sends.Len() > 1:
	case full != nil:
		b.stop(kept.line, full)
	case send.Transaction != nil:
		// It may hold the room for which the others wait.
		b.release(kept.line)
	default:
		b.seatBehind(kept.line, to.blocked.first().line)
	}
}

func (b *blockedSends) nextTicket() uint64 {
	b.lastTicket++
	return b.lastTicket
}

// lineFor returns a line, made now if there is none.
func (b *blockedSends) lineFor(key lineKey) *blockedLine {
	found := b.lines[key]
	if found == nil {
		if b.lines == nil {
			b.lines = map[lineKey]*blockedLine{}
		}
		found = &blockedLine{lineKey: key}
		b.lines[key] = found
		b.memory.Add(budget.Blocked, blockedLineBytes)
	}
	return found
}

func (b *blockedSends) enterLine(send *blockedSend) {
	send.line = b.lineFor(lineKeyOf(&send.submission, send.to))
	send.line.sends.Put(send.ticket, send)
	send.to.blocked.Put(send.ticket, send)
}

// leavePlace takes a send from its predecessor or its line. If it was the line's first, the next is due.
func (b *blockedSends) leavePlace(send *blockedSend) {
	if send.predecessor != nil {
		send.predecessor.successors.remove(send)
		send.to.behind.remove(send)
		send.predecessor = nil
		return
	}
	line := send.line
	wasFirst := line.sends.first() == send
	line.sends.remove(send)
	send.to.blocked.remove(send)
	send.line = nil
	if line.sends.Len() == 0 {
		b.dropLine(line)
	} else if wasFirst {
		b.release(line)
	}
}

// ownersLists yields those that have the send wherever it waits.
func (s *blockedSend) ownersLists(yield func(*blockedList) bool) {
	more := yield(&s.producer.blocked) && yield(&s.producer.client.blocked)
	if more && s.Transaction != nil {
		yield(&s.Transaction.blocked)
	}
}

// finish forgets a send that has been stored or answered.
func (b *blockedSends) finish(send *blockedSend) {
	b.leavePlace(send)
	for owned := range send.ownersLists {
		owned.remove(send)
	}
	if send.producer.isAnonymous() {
		send.producer.precedence.remove(send)
	}
	b.releaseSuccessors(send)
	send.producer.client.Account.Add(budget.Blocked, -blockedMemory(&send.submission, send.to))
	if transaction := send.Transaction; transaction != nil && transaction.blocked.Len() == 0 && transaction.committing {
		b.commit(transaction)
	}
}

func (b *blockedSends) dropLine(line *blockedLine) {
	b.unseat(line)
	b.memory.Add(budget.Blocked, -blockedLineBytes)
	delete(b.lines, line.lineKey)
	if len(b.lines) == 0 {
		b.lines = nil
	}
}

// hasWork reports whether retry has.
func (b *blockedSends) hasWork() bool { return len(b.due) > 0 }

// retry offers the sends for which there may be room, for about limit units. The waiting rooms take turns, a send each.
func (b *blockedSends) retry(limit int) {
	for end := b.meter.total + uint64(limit); len(b.due) > 0 && b.meter.total < end; {
		b.meter.spend(1)
		room := takeFirst(&b.due)
		room.isDue = false
		if line := room.next(); line != nil {
			b.offerFirst(line)
			b.schedule(room)
		}
	}
	if len(b.due) == 0 {
		b.due = nil
	}
}

func (b *blockedSends) offerFirst(line *blockedLine) {
	b.meter.spend(blockedSendWork)
	send := line.sends.first()
	if !b.answerIfEnded(&send.submission, send.to) {
		if predecessor := b.predecessorOf(&send.submission, send.to, send.places); predecessor != nil {
			b.putBehind(send, predecessor)
			return
		}
		if full := b.offer(&send.submission, send.to); full != nil {
			b.stop(line, full)
			return
		}
	}
	b.finish(send)
}
