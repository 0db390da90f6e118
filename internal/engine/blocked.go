package engine

import (
	"bytes"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// blockedSend waits, unconfirmed and unstored, for room in a full destination.
// They have memory of their own, a quarter as much as the indexes, so that they
// never cause the refusal of sends to other destinations.
type blockedSend struct {
	Send
	producer *Producer
}

func (s *blockedSend) memory() int64 { return int64(len(s.Wire)) + 512 }

// holdsBack reports whether a send must wait its turn behind blocked ones. A
// transaction waits only behind its own, since the others may be waiting for
// the room that it holds.
func (d *destination) holdsBack(send *Send) bool {
	return len(d.blocked) > 0 && (send.Transaction == nil || send.Transaction.blocked > 0)
}

func (e *Engine) block(producer *Producer, to *destination, send *Send) {
	if e.blockedMemory >= e.Memory/4 {
		e.refuseSend(producer, to, send, broker.Refuse(broker.LimitExceeded,
			"the %s is full, and the sends that wait for room take their share of the memory (limits.memory)", to))
		return
	}
	kept := &blockedSend{*send, producer}
	kept.Wire, kept.Group = bytes.Clone(send.Wire), bytes.Clone(send.Group)
	kept.Ordering, kept.DuplicateKey = bytes.Clone(send.Ordering), bytes.Clone(send.DuplicateKey)
	if !slices.Contains(e.blocking, to) {
		e.blocking = append(e.blocking, to)
	}
	to.blocked = append(to.blocked, kept)
	if e.blockedMemory += kept.memory(); kept.Transaction != nil {
		kept.Transaction.blocked++
		e.blockedInTransactions++
	}
}

// unblock offers the blocked sends again, each destination's in order.
func (e *Engine) unblock() {
	for index := 0; index < len(e.blocking); {
		to := e.blocking[index]
		for len(to.blocked) > 0 && e.offer(to.blocked[0].producer, to, &to.blocked[0].Send) {
			done := to.blocked[0]
			to.blocked[0], to.blocked = nil, to.blocked[1:]
			e.unblocked(done)
		}
		if e.unblockTransactions(to); len(to.blocked) > 0 {
			index++
		} else {
			e.blocking = slices.Delete(e.blocking, index, index+1)
		}
	}
}

// unblockTransactions lets each transaction's sends pass the others, in order.
func (e *Engine) unblockTransactions(to *destination) {
	if e.blockedInTransactions == 0 {
		return
	}
	var waiting []*Transaction
	e.removeBlocked(to, func(send *blockedSend) bool {
		if send.Transaction == nil || slices.Contains(waiting, send.Transaction) {
			return false
		}
		done := e.offer(send.producer, to, &send.Send)
		if !done {
			waiting = append(waiting, send.Transaction)
		}
		return done
	})
}

func (e *Engine) unblocked(send *blockedSend) {
	e.blockedMemory -= send.memory()
	if transaction := send.Transaction; transaction != nil {
		e.blockedInTransactions--
		if transaction.blocked--; transaction.blocked == 0 && transaction.committing {
			e.Commit(transaction, transaction.link, transaction.token)
		}
	}
}

// dropBlocked refuses the chosen blocked sends, at every destination.
func (e *Engine) dropBlocked(chosen func(*blockedSend) bool, cause *broker.Error) {
	for _, to := range e.blocking {
		e.refuseBlocked(to, chosen, cause)
	}
}

func (e *Engine) refuseBlocked(to *destination, chosen func(*blockedSend) bool, cause *broker.Error) {
	e.removeBlocked(to, func(send *blockedSend) bool {
		refused := chosen(send)
		if refused {
			e.refuseSend(send.producer, to, &send.Send, cause)
		}
		return refused
	})
}

// removeBlocked takes out the sends that dealWith has answered. A commit that
// waited for them goes on only afterwards, since it may change the list.
func (e *Engine) removeBlocked(to *destination, dealWith func(*blockedSend) bool) {
	var done []*blockedSend
	to.blocked = slices.DeleteFunc(to.blocked, func(send *blockedSend) bool {
		answered := dealWith(send)
		if answered {
			done = append(done, send)
		}
		return answered
	})
	for _, send := range done {
		e.unblocked(send)
	}
}
