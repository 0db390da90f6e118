package engine

import (
	"log/slog"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// countWork is what applying a message's new attempts costs besides the record.
	countWork = 2
	// wakeWork is for the first delivery to a client in a Step, which wakes its writer. A Step that woke
	// thousands would leave every other goroutine waiting behind them.
	wakeWork = 96
)

// hosts is what all the queues' hosts share.
type hosts struct {
	store     *store.Store
	logger    *slog.Logger
	memory    *memoryBudget
	meter     *meter
	journal   *journal
	notifier  *notifier
	scheduler *scheduler
	mover     *mover
	unsettled *unsettledLimit
	spares    *spares
	// yielder is told of changes in logs.
	yielder *yielder

	// evictions are carried out after Dispatch, which must not be re-entered.
	evictions []eviction
}

type eviction struct {
	consumer *Consumer
	cause    queue.Eviction
}

// newBacklog returns an empty backlog, with no name and no role.
func (h *hosts) newBacklog() *backlog {
	made := &backlog{schedule: schedule{scheduler: h.scheduler, timer: queue.Never}}
	made.outer = made
	made.host = host{hosts: h, backlog: made}
	made.queue = queue.New(&made.host, policy.Policy{})
	return made
}

// host is one backlog's queue.Host. It logs what the queue decides, and turns its
// deliveries into events.
//
// A durable message is marked in the log before a consumer can have it, so that
// after a crash it comes again as redelivered. A lane's messages are not, since the
// next broker recognises a repeat by its number.
type host struct {
	*hosts
	backlog *backlog

	// unmarkedAt is the sequence of the last Unmark. Until it is applied, marks are not to be trusted.
	unmarkedAt uint64
	// successors are to be marked at the next dispatch.
	successors []uint64
	// recounts is by position.
	recounts ordered.Table[recount]
}

// recount is what a checkpoint holds of a message whose new attempts are not yet
// applied. Those may never be stored, and would then set one member apart from the others.
type recount struct {
	applied queue.Attempts
	// unapplied counts its records.
	unapplied int
}

func (h *host) isLane() bool { return h.backlog.Kind == broker.Outbox }

// Wake has the next Step dispatch the queue.
func (h *host) Wake() { h.backlog.wake() }

// Spend counts the queue's work towards the turn.
func (h *host) Spend(units int) { h.meter.spend(units) }

// Quota asks the budget.
func (h *host) Quota(of *queue.Consumer) int { return h.unsettled.quota(consumerOf(of)) }

// Changed has the consumer charged afresh.
func (h *host) Changed(consumer *queue.Consumer) { h.unsettled.note(consumerOf(consumer)) }

// ChargeRemarks keeps the broker's total of remarks.
func (h *host) ChargeRemarks(bytes int64) { h.memory.remarks += bytes }

// Deliver passes a delivery on once the log says that it may have happened: by
// the message's mark, which is final if it goes at most once.
func (h *host) Deliver(to *queue.Consumer, delivery queue.Delivery) {
	needsRecord := delivery.Durable && !to.Browse && !h.isLane()
	switch {
	case !needsRecord:
	case to.Presettled && !consumerOf(to).keptAtCrash:
		h.logMark(finalMark, delivery.Position)
	case delivery.Marked && h.journal.isApplied(h.unmarkedAt):
		needsRecord = false
	default:
		h.logMark(mark, delivery.Position)
	}
	if !needsRecord && len(consumerOf(to).client.events) == 0 {
		h.meter.spend(wakeWork)
	}
	var event *Event
	if part := consumerOf(to).part; part != nil {
		event = part.emit(&delivery, needsRecord)
	} else {
		event = h.notifier.emitInOrder(consumerOf(to), Delivered, needsRecord)
		event.Delivery = delivery
	}
	event.Body = h.store.Locate(delivery.Position)
	event.Last = h.notifier.outgoing.charge(consumerOf(to))
	if h.isLane() {
		event.hop = h.backlog.hopAt(delivery.Position)
	}
}

// Mark logs that a message may be delivered.
func (h *host) Mark(position uint64) {
	if !h.isLane() {
		h.logMark(mark, position)
	}
}

// Unmark logs that a message's count is exact. Its next delivery needs a new
// mark, and so also waits until the new count is stored.
func (h *host) Unmark(position uint64) {
	if !h.isLane() {
		h.logMark(unmark, position)
		h.unmarkedAt = h.journal.horizon()
	}
}

func (h *host) logMark(change listChange, position uint64) {
	h.journal.addToList(listHead{queue: h.backlog.ID, change: change}, position, change != unmark)
}

// noteSuccessor has the next message of an ordering group marked along with the
// acknowledgement of this one, which saves the group a sync.
func (h *host) noteSuccessor(position uint64) {
	if next := h.backlog.queue.Successor(position); next != 0 {
		h.successors = append(h.successors, next)
	}
}

// markSuccessors comes after a run of acknowledgements, so that they share one record and the marks another.
func (h *host) markSuccessors() {
	for _, position := range h.successors {
		h.Mark(position)
	}
	h.successors = h.successors[:0]
}

// Obstacle asks the consumer's link.
func (h *host) Obstacle(of *queue.Consumer) queue.Obstacle { return consumerOf(of).obstacle() }

// Drained follows the consumer's last delivery.
func (h *host) Drained(to *queue.Consumer) {
	consumer := consumerOf(to)
	if consumer.part != nil {
		consumer.part.ranDry = true
		return
	}
	h.notifier.emitInOrder(consumer, Drained, false).Token = consumer.drainToken
}

// Evict has the dispatcher close a consumer.
func (h *host) Evict(consumer *queue.Consumer, cause queue.Eviction) {
	h.evictions = append(h.evictions, eviction{consumerOf(consumer), cause})
}

// Expel logs a removal, as a move if the policy names a queue for this reason.
func (h *host) Expel(position uint64, reason queue.Reason, durable, awaited bool) {
	var rejection queue.Rejection
	if reason == queue.Skipped {
		rejection = h.backlog.queue.AttemptsOf(position).Rejection()
	}
	h.expel(position, reason, rejection, durable, awaited)
}

// Reject logs the removal of a rejected message. Its dead letter says why. In a
// lane it is the next broker that has refused it: see Engine.Refuse.
func (h *host) Reject(position uint64, rejection queue.Rejection, durable bool) {
	if h.isLane() && !h.backlog.deleted {
		h.mover.giveUp(h.backlog, position, rejection.Description, durable)
		return
	}
	h.expel(position, queue.Rejected, rejection, durable, true)
}

func (h *host) expel(position uint64, reason queue.Reason, rejection queue.Rejection, durable, awaited bool) {
	from := h.backlog
	if from.deleted {
		return
	}
	if name := deadLetterQueue(&from.policy, reason); name != "" && name != from.Name {
		h.mover.deadLetter(from, position, name, queue.Origin{Reason: reason, Rejection: rejection}, durable)
		return
	}
	h.journal.remove(from.ID, position, reason, durable, awaited || from.waiting != nil)
	if awaited && reason == queue.Acknowledged {
		h.noteSuccessor(position)
	}
}

// deadLetterQueue names the queue that takes the messages removed for a reason, or returns "".
func deadLetterQueue(rules *policy.Policy, reason queue.Reason) string {
	switch reason {
	case queue.Expired:
		return rules.ExpiryQueue
	case queue.Exhausted, queue.Rejected, queue.Skipped:
		return rules.DeadLetterQueue
	default:
		return ""
	}
}

// Count logs a message's attempts.
func (h *host) Count(position uint64, before, after queue.Attempts) {
	pending, _ := h.recounts.Get(position)
	if pending.unapplied == 0 {
		pending.applied = before
	}
	pending.unapplied++
	h.recounts.Put(position, pending)

	counted := record.Attempts{Queue: h.backlog.ID, Position: position, Attempts: after}
	h.journal.append(counted.Append(h.journal.begin()), true)
	h.journal.incur(countWork)
	if after.Held {
		h.logger.Warn("an ordering group is held until an operator retries or skips its head", "queue", h.backlog.Name, "message", position)
	}
}

// applyCount applies what Count logged. The queue of the run that logged it has the attempts already.
func (h *host) applyCount(position uint64, attempts queue.Attempts, live bool) {
	if !live {
		h.backlog.queue.SetAttempts(position, attempts)
		return
	}
	pending, _ := h.recounts.Get(position)
	if left := pending.unapplied - 1; left > 0 {
		h.recounts.Put(position, recount{applied: attempts, unapplied: left})
		return
	}
	h.recounts.Delete(position)
	if h.recounts.Len() == 0 {
		h.recounts = ordered.Table[recount]{}
	}
}
