package engine

import (
	"hash/crc32"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
)

// bundle is one link's consumers of many backlogs: those of a composite, and those that its wildcards choose.
//
// Each part is an ordinary consumer of its queue, so groups, selectors and exclusivity hold as ever. The
// link itself has the front, a consumer of an empty backlog, which takes its commands and orders its events.
//
// The parts share the front's credit. Only one backlog is dispatched at a time, so a part is lent credit just
// before that, and what it has left is taken back just after. A part that has used all waits in line for a
// share of the next. One that had too few messages costs nothing until its queue has more.
type bundle struct {
	front *Consumer
	meter *meter
	// notifier ends the drains.
	notifier *notifier
	// options are those of each part.
	options ConsumerOptions
	// parts is by tag, and reads is by the backlog.
	parts ordered.Table[*part]
	reads map[*backlog]*part
	// subscribes says that a part reads a subscription.
	subscribes bool
	wildcard

	grant      queue.Grant
	drainToken uint64
	// delivered and cost are the totals that the grant bounds.
	delivered, cost uint64
	// promised is the sum of the parts' shares, and undecided that of their messages with no outcome.
	promised  uint64
	undecided int
	// line has the parts that wait for credit, by ticket.
	line       ordered.Table[*part]
	lastTicket uint64
	// undrained counts the parts that may have more for the drain.
	undrained int
}

// part is a bundle's consumer of one backlog.
type part struct {
	*bundle
	consumer *Consumer
	// tag tells its positions from those of the other parts.
	tag uint64
	// source is the queue, the topic or the pattern. Events share it, so it never changes.
	source *broker.Address
	// named says that the address has it as a part, and no wildcard chose it.
	named bool

	// ticket is its place in the line, or 0.
	ticket uint64
	// share is the credit that is kept for its next dispatch, and lent what it has for the one under way.
	share, lent uint64
	// bystander says that the dispatch is only for other bundles, and brings this part nothing new. If it
	// joined the line for that, two bundles would wake each other's queues for ever.
	bystander bool
	// counted is its part of undecided.
	counted int
	// ranDry says that its queue has ended a drain in this dispatch, and drained that it has no more for the bundle's.
	ranDry, drained bool
}

// One message may lie in several parts, and the link must tell those apart. So it sees positions whose top
// bits are the part's tag, in place of the top of the run's number. A tag follows from the backlog's name.
const (
	tagShift = 49
	tagCount = 1 << (63 - tagShift)
	// MaxBundleParts bounds the queues of one consumer.
	MaxBundleParts = 10_000
)

func (b *bundle) freeTag(name string) uint64 {
	for tag := uint64(crc32.ChecksumIEEE([]byte(name))); ; tag++ {
		if _, taken := b.parts.Get(tag % tagCount); !taken {
			return tag % tagCount
		}
	}
}

func (p *part) tagged(position uint64) uint64 { return p.tag<<tagShift | position&(1<<tagShift-1) }

// untag returns the part that a delivery came from, and its position there. The part is nil if it has gone.
// No position is above last.
func (b *bundle) untag(tagged, last uint64) (from *part, position uint64) {
	from, _ = b.parts.Get(tagged >> tagShift)
	position = tagged & (1<<tagShift - 1)
	for from != nil && position+1<<tagShift <= last && !from.consumer.at.Holds(position) {
		position += 1 << tagShift
	}
	return from, position
}

// allow replaces the grant.
func (b *bundle) allow(grant queue.Grant, token uint64) {
	startsDrain := grant.Drain && (!b.grant.Drain || token != b.drainToken)
	b.grant = grant
	b.drainToken = token
	if startsDrain {
		b.undrained = b.parts.Len()
		b.meter.spend(b.parts.Len() / takenPerUnit)
		for _, each := range b.parts.All() {
			each.drained = false
			each.queueUp()
		}
	}
	b.shareOut()
}

// credit returns how many more messages the link may have.
func (b *bundle) credit() uint64 {
	left := b.grant.Messages - min(b.grant.Messages, b.delivered)
	if limit := b.options.Prefetch; limit > 0 && !b.options.Browse {
		left = min(left, uint64(max(limit-b.undecided, 0)))
	}
	return left
}

// unpromised returns how many of those can be lent now.
func (b *bundle) unpromised() uint64 {
	if b.front.closed || b.cost >= b.grant.Window {
		return 0
	}
	left := b.credit()
	return left - min(left, b.promised)
}

// shareOut divides the credit among the first in line, and ends a drain that is done.
func (b *bundle) shareOut() {
	for free := b.unpromised(); free > 0 && b.line.Len() > 0; free = b.unpromised() {
		_, first, _ := b.line.Seek(0)
		first.share = (free-1)/uint64(b.line.Len()) + 1
		b.promised += first.share
		first.leaveLine()
		first.consumer.source.wakeUnchanged()
		b.meter.spend(1)
	}
	if b.grant.Drain && !b.front.closed && (b.credit() == 0 || (b.undrained == 0 && b.isUpToDate())) {
		b.grant = queue.Grant{Messages: b.delivered, Window: b.grant.Window}
		b.notifier.emitInOrder(b.front, Drained, false).Token = b.drainToken
	}
}

func (p *part) queueUp() {
	if p.ticket == 0 && p.share == 0 {
		p.lastTicket++
		p.ticket = p.lastTicket
		p.line.Put(p.ticket, p)
	}
}

func (p *part) leaveLine() {
	p.line.Delete(p.ticket)
	p.ticket = 0
}

func (p *part) recount() {
	now := p.consumer.at.Undecided()
	p.undecided += now - p.counted
	p.counted = now
}

func (p *part) awaitsDrain() bool { return p.grant.Drain && !p.drained }

// dispatch is the queue's Dispatch, with credit for the parts of bundles.
func (b *backlog) dispatch(now int64, limit int) (more bool) {
	for _, each := range b.parts {
		each.borrow()
	}
	more = b.queue.Dispatch(now, limit)
	for _, each := range b.parts {
		each.repay()
	}
	return more
}

// borrow comes just before the dispatch of the part's backlog.
func (p *part) borrow() {
	p.meter.spend(1)
	p.recount()
	p.promised -= p.share
	p.lent = p.unpromised()
	if p.share > 0 || p.line.Len() > 0 {
		p.lent = min(p.lent, p.share)
	}
	p.bystander = p.share == 0 && p.lent == 0 && p.consumer.source.schedule.unchanged
	p.share = 0
	lent := queue.Grant{Messages: p.delivered + p.lent, Window: p.grant.Window, Drain: p.awaitsDrain() && p.lent > 0}
	p.consumer.source.queue.Lend(p.consumer.at, p.delivered, p.cost, lent)
}

// repay comes just after it.
func (p *part) repay() {
	before := p.delivered
	p.delivered, p.cost = p.consumer.at.Totals()
	p.recount()
	if p.consumer.outflow.halted {
		p.consumer.outflow.halted = false
		p.front.outflow.halted = true
		p.grant.Window = 0
	}
	mayHaveMore := p.delivered-before == p.lent || p.cost >= p.grant.Window
	switch {
	case p.bystander:
	case mayHaveMore && (p.awaitsDrain() || p.consumer.source.depth().messages > 0):
		p.queueUp()
	case p.ranDry && !p.drained:
		p.drained = true
		p.undrained--
	}
	p.ranDry = false
	p.shareOut()
}

// emit is notifier.emitInOrder for a delivery of the part's.
func (p *part) emit(delivery *queue.Delivery, needsRecord bool) *Event {
	event := p.notifier.emitInOrder(p.front, Delivered, needsRecord)
	event.Delivery = *delivery
	event.Delivery.Position = p.tagged(delivery.Position)
	event.Source = p.source
	return event
}
