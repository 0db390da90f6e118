package engine

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

const (
	// commitPatienceMillis is how long the cursor of a consumer that makes progress may rest. RocketMQ's clients commit every 5 s.
	commitPatienceMillis = 15_000
	// maxNamedPartitions bounds a list of them in a sentence.
	maxNamedPartitions = 16
	lagCaveat          = " The lag includes any messages that the group's filter will reject."
)

// whyUnfinished is Why for a pull group.
func (e *Engine) whyUnfinished(name string, position uint64) (Explanation, *broker.Error) {
	group, err := e.catalog.namedPullGroup(name)
	if err != nil {
		return Explanation{}, err
	}
	log := group.log
	if position == 0 {
		for oldest := range log.index.Between(group.place, log.before(0)) {
			return e.explainLag(group, oldest), nil
		}
		return e.explainInvisible(group), nil
	}
	place, found := log.index.Find(position)
	switch {
	case found && place.Offset >= group.place(place.Partition):
		return e.explainLag(group, place), nil
	case found:
		return Explanation{}, broker.Refuse(broker.NotFound, "the %s has passed message %d; a rewind gives it again", &group.destination, position)
	case log.queue.IsWaiting(position):
		return log.explainDelayed(position), nil
	default:
		return Explanation{}, broker.Refuse(broker.NotFound, "the %s has no message %d", &group.destination, position)
	}
}

// explainLag explains a message that a group has yet to finish.
func (e *Engine) explainLag(group *pullGroup, unfinished retention.Place) Explanation {
	partitions, number := e.PartitionsOf(broker.Queue, group.Name), unfinished.Partition
	in, movedAt := &partitions[number], group.cursors[number].movedAt
	x := Explanation{Message: unfinished.Position, Since: unfinished.Time}
	rests := e.clock.now-movedAt >= commitPatienceMillis
	switch {
	case group.Paused:
		x.Cause, x.Summary, x.Remedy = queue.Paused, "An operator has paused the group, so its pulls get nothing.", "Resume the group."
	case !in.Pulled:
		explainNotPulled(&x, partitions, e.counters.since)
	case in.State == record.CursorReset:
		x.Cause, x.Since = queue.RewindPending, max(movedAt, e.counters.since)
		x.Summary = fmt.Sprintf("A rewind, a purge or a restore has moved the cursor of partition %d to offset %d, and the client %q has yet to pull from there.", number, in.From, in.Puller)
		x.Remedy = "Wait: RocketMQ's 4.9, 5.1 and Go clients take 10 s to start again. If it takes much longer, restart the consumer."
	case in.PulledTo > in.From && (rests || in.PulledTo == in.Next):
		head := group.log.index[number].At(in.From).Position
		x.Cause, x.Since = queue.Uncommitted, max(movedAt, in.Oldest)
		if head != x.Message {
			x.Blocker = head
		}
		x.Summary = fmt.Sprintf("The client %q has pulled partition %d up to offset %d, and has not committed beyond %d. Message %d is there, and holds the cursor back.",
			in.Puller, number, in.PulledTo, in.From, head)
		x.Remedy = "A consumer commits every few seconds, up to its oldest unfinished message. If this lasts, look for a listener that hangs or keeps failing on that message."
		if in.State == record.CursorBegun {
			x.Remedy = "The group has never committed there, so the topic keeps nothing for it. Have the consumer commit, unless it stores its offsets itself."
		}
	default:
		x.Cause = queue.Behind
		x.Summary = fmt.Sprintf("The client %q pulls partition %d, and is %d messages behind its end. The group's lag is %d.",
			in.Puller, number, in.Next-in.From, group.lag().messages) + lagCaveat
		x.Remedy = fmt.Sprintf("Wait, make the consumers faster, or add some: the topic has partitions for %d.", len(partitions))
	}
	return x
}

// explainNotPulled names all the partitions that have messages and no consumer.
func explainNotPulled(x *Explanation, partitions []PartitionStatus, started int64) {
	var idle []string
	var last PartitionStatus
	var lag uint64
	othersPulled := false
	for number, each := range partitions {
		othersPulled = othersPulled || each.Pulled
		if each.Pulled || each.From == each.Next {
			continue
		}
		idle = append(idle, strconv.Itoa(number))
		lag += each.Next - each.From
		if each.PulledAt > last.PulledAt {
			last = each
		}
	}
	which := "partition " + idle[0]
	if len(idle) > maxNamedPartitions {
		which = fmt.Sprintf("the partitions %s and %d more", strings.Join(idle[:maxNamedPartitions], ", "), len(idle)-maxNamedPartitions)
	} else if len(idle) > 1 {
		which = "the partitions " + strings.Join(idle, ", ")
	}
	history := "Nobody has since the broker started, at " + timeText(started) + "."
	if last.PulledAt != 0 {
		history = fmt.Sprintf("The last pull came from the client %q, at %s.", last.Puller, timeText(last.PulledAt))
	}
	x.Cause, x.Since = queue.NotPulled, cmp.Or(last.PulledAt, started)
	x.Summary = fmt.Sprintf("Nobody pulls %s, where the lag is %d. %s", which, lag, history) + lagCaveat
	x.Remedy = "Start a consumer. If the group is no longer used, delete it, so that the topic need not keep messages for it."
	if othersPulled {
		x.Remedy = "Other partitions are pulled, so wait for a rebalance. If this lasts, check that all the group's consumers subscribe to this topic, and have different client ids."
	}
}

// explainInvisible is for a group with no lag. It looks for messages that have no offsets yet.
func (e *Engine) explainInvisible(group *pullGroup) Explanation {
	log := group.log
	if holder := e.inDoubt.holderOf(log.backlog, 0); holder != nil {
		x := Explanation{Cause: queue.PreparedTransaction, Transaction: holder.Name, Since: holder.Time}
		kind := "prepared transaction"
		if broker.IsHalf(holder.Name) {
			kind = "half message"
		}
		x.Summary = fmt.Sprintf("The group has no lag. The %s %s is in doubt, and no group sees what it has for the topic until that is committed.", kind, holder.Name)
		x.Remedy = "Wait for its outcome, or " + holder.remedy() + "."
		return x
	}
	for position := range log.queue.Delayed(queue.Never) {
		return log.explainDelayed(position)
	}
	if x, found := e.explainRetries(group); found {
		return x
	}
	if log.staging.messages > 0 {
		summary := fmt.Sprintf("Open transactions hold %d messages for the topic.", log.staging.messages)
		return Explanation{Cause: queue.OpenTransaction, Summary: summary, Remedy: "Have the senders commit."}
	}
	if feeding := e.catalog.timetableFor(broker.Topic, log.Topic); feeding != nil && feeding.queue.NextTimer() != queue.Never {
		return feeding.explainSchedules(0, e.clock.now)
	}
	return Explanation{Summary: "No message waits.", Remedy: "None is needed."}
}

// explainRetries looks in the topic where RocketMQ's consumers put what they have failed on, from whichever topic.
func (e *Engine) explainRetries(group *pullGroup) (x Explanation, found bool) {
	retries := e.catalog.pullGroupOf(Reader{Topic: broker.RetryPrefix + group.group(), Group: group.group()})
	if retries == nil || retries.log == nil || retries == group {
		return x, false
	}
	due, delayed := retries.lag().messages, retries.log.queue.Status().Delayed
	x.Cause = queue.RetryDelay
	x.Summary = fmt.Sprintf("The group has no lag here, but its consumers have failed on messages of this or another topic: "+
		"%d are due to be tried again, and %d are not yet.", due, delayed)
	x.Remedy = "Wait, or ask why of " + retries.Name + "."
	return x, due+delayed > 0
}

func (l *topicLog) explainDelayed(position uint64) Explanation {
	due := l.queue.AttemptsOf(position).Due
	summary := fmt.Sprintf("Its sender delayed it until %s. Until then it has no offset, and is no part of the lag. The topic's delayed messages: %d.",
		timeText(due), l.queue.Status().Delayed)
	return Explanation{Message: position, Cause: queue.Scheduled, Until: due, Summary: summary, Remedy: "Wait."}
}

func timeText(millis int64) string { return time.UnixMilli(millis).UTC().Format(time.RFC3339) }
