package engine

import (
	"maps"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// Status describes a destination.
type Status struct {
	// ID differs from that of any namesake, earlier or later.
	ID       uint64
	Kind     broker.Kind
	Name     string
	Topic    string // of a subscription
	Filter   string
	Durable  bool
	Counters Counters
	// Queue is zero for a topic.
	Queue queue.Status
	// Stored is its messages, with those whose removal is being logged. It is Counters.In less Counters.Out.
	Stored int64
	// BlockedSends wait for room in it.
	BlockedSends int
}

func (d *destination) status() Status {
	status := Status{
		ID: d.id, Kind: d.kind, Name: d.name, Topic: d.topic, Filter: d.filter.String(),
		Durable: d.durable, Counters: d.counted(), Stored: d.storedMessages(), BlockedSends: len(d.blocked),
	}
	if d.queue != nil {
		status.Queue = d.queue.Status()
	}
	return status
}

// named takes the kind Queue for a subscription too.
func (e *Engine) named(kind broker.Kind, name string) (*destination, *broker.Error) {
	found := e.queues[name]
	if kind == broker.Topic {
		found = e.topics[name]
	}
	if found == nil {
		return nil, broker.Refuse(broker.NotFound, "there is no %s %q", kind, abridged(name))
	}
	return found, nil
}

// Status describes one topic, or with the kind Queue one queue or subscription.
func (e *Engine) Status(kind broker.Kind, name string) (Status, *broker.Error) {
	found, err := e.named(kind, name)
	if err != nil {
		return Status{}, err
	}
	return found.status(), nil
}

// Names returns the topics, or with the kind Queue the queues and
// subscriptions, in no order. Relays and lanes are listed while they have messages.
func (e *Engine) Names(kind broker.Kind) []string {
	all := e.queues
	if kind == broker.Topic {
		all = e.topics
	}
	names := make([]string, 0, len(all))
	for name, each := range all {
		if !each.hidden() {
			names = append(names, name)
		}
	}
	return names
}

// AllQueueNames is Names for the kind Queue, with the empty relays and lanes.
func (e *Engine) AllQueueNames() []string {
	return slices.AppendSeq(make([]string, 0, len(e.queues)), maps.Keys(e.queues))
}

// hidden is true of a relay or a lane that is empty.
func (d *destination) hidden() bool { return d.carries != broker.AnyKind && d.storedMessages() == 0 }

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
	// Refusal is why sends are refused now, or nil.
	Refusal error
}

// Totals describes the whole broker.
func (e *Engine) Totals() Totals {
	totals := Totals{
		Memory: e.usedMemory(), MemoryLimit: e.Memory, Refusal: e.Store.Room(0),
		DeletedMessages: e.counters.deleted, RoutedRepeats: e.counters.repeats,
		DroppedReplies: e.counters.droppedReplies, WithoutTopic: e.counters.absentTopics.Unrouted,
	}
	for _, each := range e.routes {
		totals.SkippedCopies += each.skipped
	}
	if err := e.memoryRoom(); err != nil {
		totals.Refusal = err
	}
	return totals
}

// Resume lets a held ordering group go on. With skip its head is dead-lettered.
func (e *Engine) Resume(name, group string, skip bool) *broker.Error {
	found, err := e.named(broker.Queue, name)
	if err != nil {
		return err
	}
	if !found.queue.Resume(group, skip) {
		return broker.Refuse(broker.NotFound, "the %s has no held ordering group %q", found, abridged(group))
	}
	found.Wake()
	return nil
}

// ResumeHead is Resume, unless the group is held by another message than head.
func (e *Engine) ResumeHead(name, group string, head uint64, skip bool) *broker.Error {
	found, err := e.named(broker.Queue, name)
	if err != nil {
		return err
	}
	wait, _ := found.queue.Why(head)
	if wait.Cause != queue.GroupHeld || wait.Group != group || wait.Blocker != head {
		return broker.Refuse(broker.OutOfOrder, "message %d is not the held head of the ordering group %q in the %s; look again", head, abridged(group), found)
	}
	return e.Resume(name, group, skip)
}
