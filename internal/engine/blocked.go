package engine

import (
	"bytes"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

// blockedSends has the sends that wait, unconfirmed and unstored, for room in a
// full destination. Each destination lists its own, in order. They have a share
// of the memory, so that they never cause the refusal of sends to other destinations.
type blockedSends struct {
	memory    *memoryBudget
	responder *responder
	// commit goes on with a commit that waited for its transaction's sends.
	commit func(*Transaction)

	// destinations has each that blocks a send, and may have some that no longer do.
	destinations   []*destination
	inTransactions int
}

func blockedMemory(send *submission) int64 { return int64(len(send.Wire)) + 512 }

// mustQueueUp reports whether a send must wait its turn behind blocked ones. A
// transaction waits only behind its own, since the others may be waiting for
// the room that it holds.
func mustQueueUp(send *submission, to *destination) bool {
	return len(to.blocked) > 0 && (send.Transaction == nil || send.Transaction.blocked > 0)
}

// add keeps a copy of a send, or refuses it if there is no memory for that.
func (b *blockedSends) add(send *submission, to *destination) {
	if !b.memory.hasRoomForBlocked() {
		b.responder.refuse(send, to, broker.Refuse(broker.LimitExceeded,
			"the %s is full, and the sends that wait for room take their share of the memory (limits.memory)", to))
		return
	}
	kept := *send
	kept.Wire = bytes.Clone(send.Wire)
	kept.Group = bytes.Clone(send.Group)
	kept.Ordering = bytes.Clone(send.Ordering)
	kept.DuplicateKey = bytes.Clone(send.DuplicateKey)
	if !slices.Contains(b.destinations, to) {
		b.destinations = append(b.destinations, to)
	}
	to.blocked = append(to.blocked, &kept)
	send.producer.client.Account.Add(budget.Blocked, blockedMemory(send))
	if send.Transaction != nil {
		send.Transaction.blocked++
		b.inTransactions++
	}
}

func (b *blockedSends) exist() bool { return len(b.destinations) > 0 }

// offerFunc stores or answers a send, unless it must go on waiting.
type offerFunc func(send *submission, to *destination) (done bool)

// retry offers the blocked sends again, each destination's in order.
func (b *blockedSends) retry(offer offerFunc) {
	for index := 0; index < len(b.destinations); {
		to := b.destinations[index]
		for len(to.blocked) > 0 && offer(to.blocked[0], to) {
			b.finish(takeFirst(&to.blocked))
		}
		b.retryTransactions(to, offer)
		if len(to.blocked) > 0 {
			index++
		} else {
			b.destinations = slices.Delete(b.destinations, index, index+1)
		}
	}
}

// retryTransactions lets each transaction's sends pass the others, in order.
func (b *blockedSends) retryTransactions(to *destination, offer offerFunc) {
	if b.inTransactions == 0 {
		return
	}
	var stillBlocked []*Transaction
	b.remove(to, func(send *submission) bool {
		if send.Transaction == nil || slices.Contains(stillBlocked, send.Transaction) {
			return false
		}
		done := offer(send, to)
		if !done {
			stillBlocked = append(stillBlocked, send.Transaction)
		}
		return done
	})
}

// refuse refuses the chosen sends, at every destination.
func (b *blockedSends) refuse(chosen func(*submission) bool, cause *broker.Error) {
	for _, to := range b.destinations {
		b.refuseAt(to, chosen, cause)
	}
}

func (b *blockedSends) refuseAt(to *destination, chosen func(*submission) bool, cause *broker.Error) {
	b.remove(to, func(send *submission) bool {
		refused := chosen(send)
		if refused {
			b.responder.refuse(send, to, cause)
		}
		return refused
	})
}

// remove takes out the sends that answer has answered. A commit that waited for
// them goes on only afterwards, since it may change the list.
func (b *blockedSends) remove(to *destination, answer func(*submission) (answered bool)) {
	var done []*submission
	to.blocked = slices.DeleteFunc(to.blocked, func(send *submission) bool {
		answered := answer(send)
		if answered {
			done = append(done, send)
		}
		return answered
	})
	for _, send := range done {
		b.finish(send)
	}
}

// finish accounts for a send that has left its destination's list.
func (b *blockedSends) finish(send *submission) {
	send.producer.client.Account.Add(budget.Blocked, -blockedMemory(send))
	transaction := send.Transaction
	if transaction == nil {
		return
	}
	b.inTransactions--
	transaction.blocked--
	if transaction.blocked == 0 && transaction.committing {
		b.commit(transaction)
	}
}
