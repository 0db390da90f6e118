package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/store"
)

// admission decides whether a send may be stored.
type admission struct {
	store                  *store.Store
	clock                  *clock
	memory                 *memoryBudget
	caps                   *routeCaps
	fencer                 *fencer
	logs                   *logs
	yielder                *yielder
	maxTransactionMessages int

	lastValues lastValueKeys
}

// check says whether the backlogs can take a send now, not at all, or once the first that is full has room.
func (a *admission) check(send *submission, backlogs []*backlog) (waitFor *backlog, err *broker.Error) {
	if send.Transaction != nil {
		err = send.Transaction.checkSend(a.maxTransactionMessages)
	} else {
		err = a.fencer.check(send)
	}
	if err == nil && send.producer.receipts {
		err = a.logs.checkFormat()
	}
	if err != nil || len(backlogs) == 0 {
		return nil, err
	}
	if err := a.checkBroker(send, backlogs); err != nil {
		if a.yielder.mayMakeRoom(a.lack(send, backlogs), send.yieldRounds) && send.canWait() {
			return a.yielder.room, nil
		}
		return nil, err
	}
	for _, each := range backlogs {
		var full bool
		if transit := each.asTransit(); transit != nil {
			err = a.caps.check(transit, send.hop.Trail)
		} else if each.rules().Limited() {
			full, err = a.checkLimits(each, send)
		}
		if err == nil && each.keepsLastValues() {
			err = checkLastValueFormat(a.store, each)
		}
		if err != nil {
			return nil, err
		}
		if full && waitFor == nil {
			waitFor = each
		}
	}
	return waitFor, nil
}

// checkBroker refuses a send for which the memory or the store has no room.
func (a *admission) checkBroker(send *submission, backlogs []*backlog) *broker.Error {
	if !a.hasMemory(backlogs) {
		return a.memory.refusal.current(a.memory.Budget)
	}
	var err error
	if send.Durable {
		err = a.store.Room(int64(len(send.Wire)))
	} else {
		err = a.store.VolatileRoom(int64(len(send.Wire)))
	}
	if err != nil && !a.overdraws(send, backlogs) {
		return &broker.Error{Code: broker.LimitExceeded, Text: err.Error()}
	}
	return nil
}

// overdraws lets a pull group's copy of a failed message onto a full disk. Its cursor cannot pass the message without
// that, and so could never free the disk.
func (a *admission) overdraws(send *submission, backlogs []*backlog) bool {
	isGroupsOwn := func(b *backlog) bool { return b.asLog() != nil && broker.HasOnePartition(b.Topic) }
	return slices.ContainsFunc(backlogs, isGroupsOwn) && a.store.Overdraw(int64(len(send.Wire)))
}

// lack returns what checkBroker has found no room for, as the yielder counts it.
func (a *admission) lack(send *submission, backlogs []*backlog) amount {
	if a.hasMemory(backlogs) {
		return amount{bytes: int64(len(send.Wire)) + 1}
	}
	return amount{messages: 1}
}

const (
	// comingBytes is about the memory of a message that is not yet in its queue.
	comingBytes = 128
	// growthBytes is the most that a backlog's tables grow by for one message.
	growthBytes = 8 << 10
)

// hasMemory keeps room for a wide topic's backlogs, which all grow at the same message and would
// otherwise take the reserve of the shallow ones.
func (a *admission) hasMemory(backlogs []*backlog) bool {
	growth := min(int64(len(backlogs)-1)*growthBytes, a.memory.quarter())
	return a.memory.Free() > growth || (growth < a.memory.Reserve && a.memory.Admits(memoryOf(backlogs)))
}

// memoryOf returns about what the backlogs take, with what is on its way to them.
func memoryOf(backlogs []*backlog) (total int64) {
	for _, each := range backlogs {
		total += each.indexBytes() + (each.coming.messages+1)*comingBytes
	}
	return total
}

// checkSize refuses a send that no amount of consuming would make room for.
func checkSize(b *backlog, send *submission) *broker.Error {
	if limits := b.rules(); limits.Exceeded(1, send.Size) {
		return broker.Refuse(broker.TooLarge, "the message has %d bytes, and the %s holds %d in all (max_bytes)", send.Size, b, limits.MaxBytes)
	}
	return nil
}

// checkLimits applies a policy's max_messages, max_bytes and on_full.
func (a *admission) checkLimits(b *backlog, send *submission) (wait bool, err *broker.Error) {
	present := b.depth()
	if log := b.asLog(); log != nil {
		// The limits are those of each group's lag, and a log without groups has none.
		if !log.isHeld() {
			return false, nil
		}
		present = present.plus(log.needed())
	}
	if err := checkSize(b, send); err != nil {
		return false, err
	}
	limits := b.rules()
	after := present.plus(b.coming).plus(amount{1, send.Size})
	if send.Transaction != nil {
		// What the transaction has consumed goes at the same commit.
		after = after.minus(send.Transaction.freed[b])
	}
	if limits.OnFull == policy.DropOldest || !limits.Exceeded(after.messages, after.bytes) {
		return false, nil
	}
	// A replacement adds no message, and only the bytes by which it is larger.
	if size, found := a.lastValues.replacedBy(send, b, a.clock.now); found && (send.Size <= size || !limits.Exceeded(0, after.bytes-size)) {
		return false, nil
	}
	// No consumer can make room that open transactions fill, so that wait would never end.
	endless := send.Transaction != nil && limits.Exceeded(b.staging.messages+1, b.staging.bytes+send.Size)
	// Another broker keeps what it cannot hand over, and shows the reason.
	if limits.OnFull != policy.Reject && !endless && !send.isInbound() {
		return true, nil
	}
	if limits.Exceeded(after.messages, 0) {
		return false, broker.Refuse(broker.LimitExceeded, "the %s is full: it has its limit of %d messages (max_messages)", b, limits.MaxMessages)
	}
	return false, broker.Refuse(broker.LimitExceeded, "the %s is full: the message would take it over %d bytes (max_bytes)", b, limits.MaxBytes)
}
