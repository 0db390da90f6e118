package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Counters is what has happened at a destination since the broker started.
//
// For every queue, subscription, transit queue and lane, In equals Out plus the
// messages that it stores, at every moment.
type Counters struct {
	Published  uint64 // sends to it that were stored or staged
	Unrouted   uint64 // sends to a topic that no subscription took
	Duplicates uint64
	Refused    uint64
	Recovered  uint64 // messages that it had at the start
	Enqueued   uint64
	Removed    [queue.ReasonCount]uint64
	// Deleted counts the messages that went with their queue, so only a sum has any.
	Deleted uint64
	// FilterFailures counts messages that a filter could not be evaluated on.
	FilterFailures uint64
}

// In counts every way in.
func (c *Counters) In() uint64 { return c.Recovered + c.Enqueued }

// Out counts every way out.
func (c *Counters) Out() uint64 {
	out := c.Deleted
	for _, count := range c.Removed {
		out += count
	}
	return out
}

// Combine replaces each count by what with makes of it and of other's.
func (c *Counters) Combine(other *Counters, with func(own, other uint64) uint64) {
	c.Published = with(c.Published, other.Published)
	c.Unrouted = with(c.Unrouted, other.Unrouted)
	c.Duplicates = with(c.Duplicates, other.Duplicates)
	c.Refused = with(c.Refused, other.Refused)
	c.Recovered = with(c.Recovered, other.Recovered)
	c.Enqueued = with(c.Enqueued, other.Enqueued)
	c.Deleted = with(c.Deleted, other.Deleted)
	c.FilterFailures = with(c.FilterFailures, other.FilterFailures)
	for reason := range c.Removed {
		c.Removed[reason] = with(c.Removed[reason], other.Removed[reason])
	}
}

// Add adds other's counts.
func (c *Counters) Add(other *Counters) {
	c.Combine(other, func(own, other uint64) uint64 { return own + other })
}

// Traffic is the counters of all the destinations of this run, hidden and
// deleted ones included.
type Traffic struct {
	Topics Counters
	// Queues has the subscriptions too.
	Queues Counters
	// Relays is the transit queues'.
	Relays Counters
	// Timetables counts scheduled messages, and not their copies.
	Timetables Counters
	// Logs counts what enters logs, and PullGroups what their readers have passed. Neither is a part of Messages.
	Logs, PullGroups Counters
	// Lanes is by the name of their target.
	Lanes map[string]*Counters
}

// sumFor returns the sum that a destination's counts belong to.
func (t *Traffic) sumFor(of *destination) *Counters {
	switch of.Kind {
	case broker.Topic:
		return &t.Topics
	case broker.Relay:
		return &t.Relays
	case broker.Timetable:
		return &t.Timetables
	case broker.Log:
		return &t.Logs
	case broker.PullGroup:
		return &t.PullGroups
	case broker.Outbox:
		return t.lanesTo(of.Target)
	default:
		return &t.Queues
	}
}

func (t *Traffic) lanesTo(target string) *Counters {
	if t.Lanes == nil {
		t.Lanes = map[string]*Counters{}
	}
	if t.Lanes[target] == nil {
		t.Lanes[target] = new(Counters)
	}
	return t.Lanes[target]
}

// Messages sums all that store messages. The step from a transit queue to a
// lane is left out, so that a routed message enters once and leaves once.
func (t *Traffic) Messages() Counters {
	sum := t.Relays
	sum.Add(&t.Queues)
	sum.Add(&t.Timetables)
	for _, each := range t.Lanes {
		sum.Add(each)
	}
	passedOn := min(t.Relays.Removed[queue.Forwarded], sum.Enqueued)
	sum.Enqueued -= passedOn
	sum.Removed[queue.Forwarded] -= passedOn
	return sum
}

// Traffic takes time in proportion to the number of targets.
func (e *Engine) Traffic() Traffic {
	sums := &e.counters.sums
	traffic := Traffic{Topics: sums.Topics, Queues: sums.Queues, Relays: sums.Relays, Timetables: sums.Timetables, Logs: sums.Logs, PullGroups: sums.PullGroups}
	traffic.Topics.Add(&e.counters.absentTopics)
	for _, each := range e.Routing.Targets {
		traffic.lanesTo(each.Name)
	}
	for target, counters := range sums.Lanes {
		traffic.lanesTo(target).Add(counters)
	}
	return traffic
}

// storedMessages includes those whose removal is being logged.
func (d *destination) storedMessages() int64 {
	if b := d.asBacklog(); b != nil {
		return b.depth().messages
	}
	return 0
}

// brokerCounters is what has happened in the whole broker.
type brokerCounters struct {
	// since is when the run started, in epoch milliseconds.
	since int64
	// See Totals.
	scheduledCopies, lateFirings uint64
	// absentTopics is shared by the topics that do not exist here and still get messages.
	absentTopics Counters
	// deleted counts the messages that went with their queue or subscription.
	deleted uint64
	// repeats counts the routed messages that had arrived before.
	repeats uint64
	// droppedReplies counts the messages for temporary destinations that were gone.
	droppedReplies uint64
	// trimmed counts the retained messages that were dropped.
	trimmed [record.TrimCauses]uint64
	// sums has the counts of every destination of this run.
	sums Traffic
	// active has the ids of the destinations that the next sample must visit.
	active ordered.Set
}

// start begins a run's counters with the messages that it has recovered.
func (c *brokerCounters) start(recovered *catalog, now int64) {
	*c = brokerCounters{since: now}
	for _, each := range recovered.byID.All() {
		c.enrol(each)
		counters := &each.counters
		counters.own.Recovered = uint64(each.storedMessages())
		counters.sum.Recovered += counters.own.Recovered
	}
}

// enrol begins the counts of a destination that has its definition.
func (c *brokerCounters) enrol(added *destination) {
	added.counters = localCounters{sum: c.sums.sumFor(added), broker: c, id: added.ID}
	if added.Kind == broker.Log {
		// Its topic has the rates.
		added.counters.broker = nil
	}
}

// retire ends the samples of a destination whose deletion is being applied. Its counts stay in the sums.
func (c *brokerCounters) retire(removed *destination) {
	c.active.Delete(removed.ID)
	removed.counters.broker = nil
}

// noteDeleted counts one message that went with a destination.
func (c *brokerCounters) noteDeleted(removed *destination) {
	if removed.Kind != broker.Log {
		c.deleted++
	}
	removed.counters.sum.Deleted++
}
