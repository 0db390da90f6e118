package engine

import (
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// bypass applies at once what needs no disk, so that it waits for no other destination's sync. A
// replay has none of it, so its place among the durable records matters only within a backlog.
type bypass struct {
	store   *store.Store
	journal *journal
	catalog *catalog
	placer  *placer
}

// takes reports whether a message may enter its backlogs now, and so pass every record that waits.
func (*bypass) takes(send *submission, published *record.Publication, backlogs []*backlog) bool {
	// A key and another broker's number are kept in the order of the log.
	if send.Durable || send.Transaction != nil || published.Claim.Owner != 0 || send.isInbound() {
		return false
	}
	for _, each := range backlogs {
		// The message itself is counted as coming.
		if each.coming.messages > each.staging.messages+1 || each.awaitsTransfer() || each.arrivals.arePending() {
			return false
		}
	}
	return true
}

func (b *bypass) enter(published *record.Publication, wire []byte, blob *store.Blob) {
	b.store.EnterVolatile(published.Message.Position, wire, blob)
	b.placer.enter(published, wire, true)
}

// applyRemovals takes out the messages that are not durable, and whose removal has been decided. That
// cannot be done as it is decided, which is within a call of their queue.
func (b *bypass) applyRemovals() {
	var from *backlog
	for b.journal.unlogged.len() > 0 {
		next := b.journal.unlogged.pop()
		if from == nil || from.ID != next.queue {
			from = b.catalog.backlogWithID(next.queue)
		}
		if from != nil {
			b.placer.remove(from, next.position, next.reason, true)
		}
	}
}
