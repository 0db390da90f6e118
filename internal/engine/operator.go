package engine

import (
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Status describes a destination.
type Status struct {
	// ID differs from that of any namesake, earlier or later.
	ID       uint64
	Kind     broker.Kind
	Name     string
	Topic    string // of a subscription or a pull group
	Filter   string
	Durable  bool
	Counters Counters
	Rates    Rates
	// Queue is zero for a topic. A pull group's depth is its lag.
	Queue queue.Status
	// Stored is its messages, with those whose removal is being logged. It is Counters.In less Counters.Out.
	Stored int64
	// BlockedSends wait for room in it, or behind their producer's earlier sends that do so elsewhere.
	BlockedSends int
	// Memory is about the bytes that it holds, apart from bodies and from what is its clients'.
	Memory int64
	// Hindrance is why a timetable's due messages are not being sent, or empty.
	Hindrance string
	Retention Retention
	Pulling   Pulling
}

func (d *destination) status() Status {
	status := Status{
		ID: d.ID, Kind: d.Kind, Name: d.Name, Topic: d.Topic,
		Durable: d.durable, Counters: d.counters.own, Rates: d.counters.rates, Stored: d.storedMessages(), BlockedSends: d.waitingSends() + d.asBacklog().blockedComposites(), Memory: d.memory(),
	}
	b := d.asBacklog()
	if b != nil {
		status.Queue = b.queue.Status()
	}
	if subscription := b.asSubscription(); subscription != nil {
		status.Filter = subscription.filter.String()
	}
	if schedules := b.asTimetable(); schedules != nil {
		status.Hindrance = schedules.hindrance
	}
	return status
}

// Status describes one topic, or with the kind Queue one queue or subscription.
func (e *Engine) Status(kind broker.Kind, name string) (Status, *broker.Error) {
	found, err := e.catalog.named(kind, name)
	if err != nil {
		return Status{}, err
	}
	return e.statusOf(found), nil
}

// Names returns the topics, or with the kind Queue the queues and subscriptions, in no order and in
// one go: see Listing. Transit queues and lanes are listed while they have messages.
func (e *Engine) Names(kind broker.Kind) []string {
	if kind == broker.Topic {
		return slices.AppendSeq(make([]string, 0, len(e.catalog.topics)), maps.Keys(e.catalog.topics))
	}
	names := make([]string, 0, len(e.catalog.backlogs))
	for name, each := range e.catalog.backlogs {
		if !each.hidden() {
			names = append(names, name)
		}
	}
	return names
}

// AllQueueNames is Names for the kind Queue, with the empty transit queues and lanes.
func (e *Engine) AllQueueNames() []string {
	return slices.AppendSeq(make([]string, 0, len(e.catalog.backlogs)), maps.Keys(e.catalog.backlogs))
}

// StoredMessages counts the messages of every backlog but the logs, deleted ones included, so that Traffic can be audited.
func (e *Engine) StoredMessages() (total int64) {
	for _, each := range e.catalog.byID.All() {
		if each.Kind != broker.Log {
			total += each.storedMessages()
		}
	}
	for _, each := range e.applying.pending.all() {
		if deleted, is := each.(*dismantling); is && deleted.backlog.Kind != broker.Log {
			total += deleted.backlog.storedMessages()
		}
	}
	return total
}

// hidden is true of a log, and of a transit queue or a lane that is empty.
func (d *destination) hidden() bool {
	return d.Kind == broker.Log || (d.isOutbound() && d.storedMessages() == 0)
}

// Totals describes the whole broker.
type Totals struct {
	Memory, MemoryLimit int64
	// DeletedMessages went with their queue or subscription.
	DeletedMessages uint64
	// RoutedRepeats arrived from other brokers a second time, and were dropped.
	RoutedRepeats uint64
	// DroppedReplies were for temporary destinations that had gone.
	DroppedReplies uint64
	// WithoutTopic were for topics that do not exist here, and no subscription or route took them.
	WithoutTopic uint64
	// SkippedCopies were left out at a route's cap, because they travel another path.
	SkippedCopies uint64
	// Prepared counts the transactions in doubt. The oldest is so since PreparedSince, in epoch milliseconds.
	Prepared      int
	PreparedSince int64
	// ScheduledCopies were sent by schedules. LateFirings came only after their schedule's next time.
	ScheduledCopies, LateFirings uint64
	// Trimmed counts the retained messages that were dropped.
	Trimmed [record.TrimCauses]uint64
	// Refusal is why sends are refused now, or nil.
	Refusal error
}

// Totals describes the whole broker.
func (e *Engine) Totals() Totals {
	totals := Totals{
		Memory: e.memory.Stored(), MemoryLimit: e.memory.Capacity, Refusal: e.Store.Room(0),
		DeletedMessages: e.counters.deleted, RoutedRepeats: e.counters.repeats,
		DroppedReplies: e.counters.droppedReplies, WithoutTopic: e.counters.absentTopics.Unrouted,
		Prepared: e.inDoubt.all.Len(), PreparedSince: e.inDoubt.oldestSince(),
		ScheduledCopies: e.counters.scheduledCopies, LateFirings: e.counters.lateFirings, Trimmed: e.counters.trimmed,
	}
	for _, each := range e.routes.byName {
		totals.SkippedCopies += each.skipped
	}
	if err := e.memory.room(); err != nil {
		totals.Refusal = err
	}
	return totals
}

// Resume lets a held ordering group go on. With skip its head is dead-lettered.
func (e *Engine) Resume(name, group string, skip bool) *broker.Error {
	found, err := e.catalog.namedBacklog(name)
	if err == nil {
		err = found.checkNotRewinding()
	}
	if err != nil {
		return err
	}
	found.refreshPolicy()
	if !found.queue.Resume(group, skip) {
		return broker.Refuse(broker.NotFound, "the %s has no held ordering group %q", found, abridged(group))
	}
	found.wake()
	return nil
}

// ResumeHead is Resume, unless the group is held by another message than head.
func (e *Engine) ResumeHead(name, group string, head uint64, skip bool) *broker.Error {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return err
	}
	wait, _ := found.queue.Why(head)
	if wait.Cause != queue.GroupHeld || wait.Group != group || wait.Blocker != head {
		return broker.Refuse(broker.OutOfOrder, "message %d is not the held head of the ordering group %q in the %s; look again", head, abridged(group), found)
	}
	return e.Resume(name, group, skip)
}
