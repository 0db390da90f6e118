package engine

import (
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
)

// pullPatienceMillis is how long after its last pull a consumer still counts. RocketMQ's clients repeat theirs within half of it.
const pullPatienceMillis = 60_000

// TrimCause is why retained messages were dropped, and indexes their counts.
type TrimCause = record.TrimCause

// Retention describes what a topic retains. It is zero for one that has no log, and no policy that would give it one.
type Retention struct {
	// Partitions is the log's count, or the one that it would have.
	Partitions int
	// For, MaxMessages and MaxBytes are the policy in force. The last two are 0 for no bound.
	For                   time.Duration
	MaxMessages, MaxBytes int64

	Messages, Bytes int64
	// Unfinished counts those that a cursor has not passed.
	Unfinished int64
	// Oldest is when the oldest became visible, in epoch milliseconds, or 0.
	Oldest int64
	// Delayed get their offsets when they are due.
	Delayed    int64
	PullGroups int
	Dropped    [record.TrimCauses]uint64
}

// Pulling is what only a pull group's status has.
type Pulling struct {
	// Held counts the messages that the log must keep for it, and HeldBytes sums their sizes.
	Held, HeldBytes int64
	// PulledAt is the time of its last pull in this run, or 0.
	PulledAt int64
}

// PartitionStatus describes one partition of a topic, or a pull group's place in one.
type PartitionStatus struct {
	First, Next uint64
	// From is a topic's First, and a group's cursor. Bytes and Oldest are of the messages from there on.
	From          uint64
	Bytes, Oldest int64

	// The rest is a group's.
	State record.CursorState
	// PulledTo is past what its present consumer has been given, and never below From.
	PulledTo uint64
	// Puller is the id of the client that pulled last, at PulledAt. Pulled says that it is still at work.
	Puller   string
	PulledAt int64
	Pulled   bool
}

// PartitionsOf describes the partitions of a topic, or with the kind Queue of a pull group. Anything else has none.
func (e *Engine) PartitionsOf(kind broker.Kind, name string) []PartitionStatus {
	log, group := e.catalog.logs[name], (*pullGroup)(nil)
	if kind != broker.Topic {
		log, group = nil, e.catalog.pullGroups[name]
	}
	if group != nil {
		log = group.log
	}
	if log == nil {
		return nil
	}
	e.meter.spend(len(log.index))
	partitions := make([]PartitionStatus, len(log.index))
	for index := range partitions {
		if group != nil {
			partitions[index] = group.describePartition(index, e.clock.now)
		} else {
			partitions[index] = log.describePartition(index, log.first(index))
		}
	}
	return partitions
}

func (l *topicLog) describePartition(partition int, from uint64) PartitionStatus {
	in := &l.index[partition]
	status := PartitionStatus{First: l.first(partition), Next: in.Next(), From: from, Bytes: in.BytesFrom(from)}
	if from < in.Next() {
		status.Oldest = in.At(from).Time
	}
	return status
}

func (g *pullGroup) describePartition(partition int, now int64) PartitionStatus {
	status, at := g.log.describePartition(partition, g.place(partition)), &g.cursors[partition]
	status.State, status.PulledTo, status.PulledAt = at.state, status.From, at.pulledAt
	if at.puller == nil {
		return status
	}
	status.Puller = at.puller.id
	// A consumer stops pulling while it has too much that is unfinished.
	status.Pulled = !at.puller.gone && (now-at.pulledAt < pullPatienceMillis || at.pulledTo > status.From)
	if status.Pulled {
		status.PulledTo = max(at.pulledTo, status.From)
	}
	return status
}

// statusOf completes a destination's status with what its topic's log knows.
func (e *Engine) statusOf(found *destination) Status {
	status := found.status()
	if group := found.asPullGroup(); group != nil {
		e.describeGroup(group, &status)
	} else if found.Kind == broker.Topic && found.durable {
		e.describeRetention(found, &status)
	}
	return status
}

// describeGroup gives its lag as a queue's depth: what its consumers have pulled is in flight, and the rest is ready.
func (e *Engine) describeGroup(group *pullGroup, status *Status) {
	state := &status.Queue
	state.Paused = group.Paused
	if group.log == nil {
		return
	}
	if of := e.catalog.topics[group.Topic]; of != nil {
		status.Rates.In = of.counters.rates.In
	}
	e.meter.spend(len(group.cursors))
	state.Last = group.log.lastRetained()
	pullers := map[*puller]bool{}
	for index := range group.cursors {
		each, at := group.describePartition(index, e.clock.now), &group.cursors[index]
		state.Ready += int64(each.Next - each.PulledTo)
		state.InFlight += int64(each.PulledTo - each.From)
		state.Bytes += each.Bytes
		state.Oldest = earlier(state.Oldest, each.Oldest)
		status.Pulling.PulledAt = max(status.Pulling.PulledAt, each.PulledAt)
		if at.holds() {
			status.Pulling.Held += int64(each.Next - each.From)
			status.Pulling.HeldBytes += each.Bytes
		}
		if each.Pulled {
			pullers[at.puller] = true
		}
	}
	state.Consumers = len(pullers)
}

func (e *Engine) describeRetention(of *destination, status *Status) {
	log, rules := e.catalog.logs[of.Name], of.rules()
	if log == nil && rules.Retain == 0 {
		return
	}
	kept := &status.Retention
	kept.MaxMessages, kept.MaxBytes = rules.RetainMessages, rules.RetainBytes
	if log == nil {
		kept.Partitions, kept.For = e.logs.partitionsFor(of.Name), rules.Retain
		return
	}
	e.meter.spend(len(log.index))
	retained := log.retained()
	kept.Partitions, kept.For = len(log.index), rules.RetainFor(log.readByOffset)
	kept.Messages, kept.Bytes, kept.Unfinished = retained.messages, retained.bytes, log.needed().messages
	if oldest, found := log.oldestSince(0); found {
		kept.Oldest = oldest.Time
	}
	kept.Delayed = log.queue.Status().Delayed
	kept.PullGroups, kept.Dropped = log.groups.Len(), log.dropped
	status.Memory += log.memory()
}

// lastRetained returns the highest position in the index, or 0.
func (l *topicLog) lastRetained() (last uint64) {
	for index := range l.index {
		if each := &l.index[index]; each.First() < each.Next() {
			last = max(last, each.At(each.Next()-1).Position)
		}
	}
	return last
}

// earlier takes times of which 0 is none.
func earlier(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
