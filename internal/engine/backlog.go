package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// backlog is a destination that stores messages.
type backlog struct {
	destination
	// role is a *plainQueue, a *subscription, a *topicLog, a *transitQueue, a *timetable or a *Lane. It is nil in a placeholder.
	role any

	queue    *queue.Queue
	host     host
	schedule schedule
	// hops has the places in the network of an outbound backlog's messages, by position.
	hops ordered.Table[record.Hop]
	// consumers leaves out browsers.
	consumers int
	// parts has those of its consumers and browsers that share their credit in a bundle.
	parts []*part
	// waiting is nil unless sends wait for room in it.
	waiting *waitingRoom

	// coming is the sends that are appended and not yet in the queue, and staging
	// those of them that open transactions hold.
	coming, staging amount
	// transferAt is the sequence of the last record that brings a message from another backlog.
	transferAt uint64

	// rewind is the one under way, or a refused one that has left the backlog unfilled. It may be nil.
	rewind *Rewind
	// purges counts those under way.
	purges int

	// frozen has what the snapshots that are being written hold of it.
	frozen []*frozenDestination

	// What the memory budget has been charged for it.
	indexMemory, hopMemory, bindingMemory int64
	spare                                 spare
	selectors                             *selectorCharge // nil while it has none
}

type amount struct{ messages, bytes int64 }

// add counts one message in, or with the sign -1 out.
func (a *amount) add(sign, size int64) {
	a.messages += sign
	a.bytes += sign * size
}

func (a amount) plus(b amount) amount  { return amount{a.messages + b.messages, a.bytes + b.bytes} }
func (a amount) minus(b amount) amount { return amount{a.messages - b.messages, a.bytes - b.bytes} }

// base returns nil for nil.
func (b *backlog) base() *destination {
	if b == nil {
		return nil
	}
	return &b.destination
}

// roleOf returns nil unless there is a backlog and it has this role.
func roleOf[Role any](b *backlog) *Role {
	if b == nil {
		return nil
	}
	role, _ := b.role.(*Role)
	return role
}

func (b *backlog) asPlain() *plainQueue          { return roleOf[plainQueue](b) }
func (b *backlog) asSubscription() *subscription { return roleOf[subscription](b) }
func (b *backlog) asTransit() *transitQueue      { return roleOf[transitQueue](b) }
func (b *backlog) asLane() *Lane                 { return roleOf[Lane](b) }

func oldestFirst(a, b *backlog) int { return cmp.Compare(a.ID, b.ID) }

func (b *backlog) applyPolicy() {
	rules := b.policy
	if b.isOutbound() {
		rules = outboundPolicy(rules)
	} else if b.Kind == broker.Log {
		rules = policy.Policy{}
	}
	b.queue.SetPolicy(rules)
	b.queue.LastResort = b.Name == rules.DeadLetterQueue
	b.mayHaveRoom()
	b.wake()
}

// outboundPolicy keeps of a destination's policy what applies on the way to another broker.
func outboundPolicy(rules policy.Policy) policy.Policy {
	kept := policy.Policy{ExpiryQueue: rules.ExpiryQueue, OnFull: rules.OnFull, OrderingWindow: 1}
	if rules.OnFull == policy.DropOldest {
		kept.MaxMessages, kept.MaxBytes = rules.MaxMessages, rules.MaxBytes
	}
	return kept
}

// depth includes the messages whose removal is being logged.
func (b *backlog) depth() amount {
	messages, bytes := b.queue.Depth()
	return amount{messages, bytes}
}

// hopAt returns the zero hop for a message that has not been forwarded yet.
func (b *backlog) hopAt(position uint64) record.Hop {
	hop, _ := b.hops.Get(position)
	return hop
}

// awaitsTransfer reports whether a message is on its way from another backlog.
func (b *backlog) awaitsTransfer() bool { return !b.host.journal.isApplied(b.transferAt) }

// isEmpty reports whether a backlog has no message, and none is on its way in.
func (b *backlog) isEmpty() bool {
	return b.depth().messages == 0 && b.coming.messages == 0 && b.waitingSends() == 0 && !b.awaitsTransfer()
}

// isUnused reports whether a backlog's deletion would lose nothing. Browsers do not
// count, or looking would keep a queue alive.
func (b *backlog) isUnused() bool { return b.isEmpty() && !b.Paused && b.consumers == 0 }

// expectsDelivery reports whether what is coming will probably go out at once.
// Marking it in its own record then saves its delivery a second sync.
func (b *backlog) expectsDelivery() bool {
	return b.queue.SpareCredit() >= b.coming.messages-b.staging.messages
}

// chargeMemory brings the budget up to date with a backlog that has changed.
func (b *backlog) chargeMemory(memory *memoryBudget) {
	b.chargeFrozen(memory)
	memory.recharge(budget.Indexes, &b.indexMemory, b.queue.Memory())
	if b.Kind == broker.Log {
		b.asLog().chargeIndex(memory)
	}
	memory.recharge(budget.Routing, &b.hopMemory, int64(b.hops.Len())*hopBytes)
	memory.bindings -= b.bindingMemory
	b.bindingMemory = b.queue.BindingMemory()
	memory.bindings += b.bindingMemory
	b.host.spares.keep(&b.spare, b, b.queue.Spare()+b.hops.Spare())
}

// tidy gives back the memory that it keeps from messages that have gone.
func (b *backlog) tidy() {
	b.queue.Tidy()
	b.hops.Trim()
}

func (b *backlog) releaseMemory(memory *memoryBudget) {
	b.chargeFrozen(memory)
	b.host.spares.release(&b.spare, b)
	memory.recharge(budget.Indexes, &b.indexMemory, 0)
	b.releaseSelectors()
	memory.recharge(budget.Routing, &b.hopMemory, 0)
	memory.bindings -= b.bindingMemory
}
