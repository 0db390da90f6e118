package engine

import (
	"math"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

// topicLog is the role of the backlog that retains a topic's messages. It is one more entry of each
// publication, so transactions, schedules and routes reach it as they do a subscription. Its index holds
// one reference of each body.
//
// Its queue has only the delayed messages, which get their offsets when they are due. The count of
// deliveries of each is its partition. No client and no operator can name a log.
type topicLog struct {
	*backlog
	// index changes only as records are applied, and last is its highest position in this run.
	index retention.Index
	last  uint64
	// provenances is by position, in the index or in the queue.
	provenances ordered.Table[record.Provenance]
	// holds has the rewinds that read it.
	holds []*logHold
	// indexCharged is what the budget has been charged for the index.
	indexCharged int64
	// dropped counts the messages of this run's trims.
	dropped [record.TrimCauses]uint64

	// readByOffset is the trait of that name, as soon as its record is appended.
	readByOffset bool
	groups       ordered.Table[*pullGroup]
	partitions   []logPartition
	// floorsKnown is cleared when a cursor that may have been a floor moves.
	floorsKnown bool
	// owed is what it has yet to give up for want of room.
	owed amount
}

// logPartition is what only the run that serves a partition knows of it.
type logPartition struct {
	// trimmedTo is its first offset once the trims that are appended have been applied.
	trimmedTo uint64
	// floor is the least offset that a group still needs, or noFloor.
	floor uint64
	// waiting has the pulls at its end, oldest first.
	waiting ordered.Table[*Pull]
	// setAsideTo is as a cursor's, for the readers that have no group.
	setAsideTo uint64
}

const noFloor = math.MaxUint64

// logName has the form of a group's, and no group has an empty name.
func logName(topic string) string { return topic + broker.GroupSeparator }

func newTopicLog(b *backlog) *topicLog {
	count := b.Traits.Partitions
	return &topicLog{backlog: b, index: make(retention.Index, count), partitions: make([]logPartition, count), readByOffset: b.Traits.ReadByOffset}
}

func (b *backlog) asLog() *topicLog { return roleOf[topicLog](b) }

// take retains a message, or keeps it until it is due.
func (l *topicLog) take(added *queue.Message) {
	partition := l.partitionFor(added)
	l.noteProvenance(added)
	if due := added.Attempts.Due; due != 0 {
		delayed := queue.Message{
			Position: added.Position, Size: added.Size, Arrived: added.Arrived, Durable: true,
			Attempts: queue.Attempts{Deliveries: uint32(partition), Due: due},
		}
		l.queue.Add(&delayed, nil)
		return
	}
	l.index[partition].Append(added.Position, added.Arrived, added.Size)
	l.last = added.Position
	l.host.yielder.changed = true
}

// partitionFor reads only what the earlier arrivals have left, so a replay chooses the same however it is sliced.
func (l *topicLog) partitionFor(added *queue.Message) int {
	count := uint64(len(l.index))
	switch {
	case len(added.Ordering) > 0:
		return l.index.PartitionOf(added.Ordering)
	case len(added.Group) > 0:
		return l.index.PartitionOf(added.Group)
	case added.Partition != 0:
		return int(uint64(added.Partition-1) % count)
	case added.Attempts.Due != 0:
		return int(added.Position % count)
	default:
		return int(l.index.Appended() % count)
	}
}

// first returns the oldest offset of a partition that is not about to be dropped.
func (l *topicLog) first(partition int) uint64 {
	return max(l.index[partition].First(), l.partitions[partition].trimmedTo)
}

// floor returns the least offset of a partition that only an operator may drop, or its end.
func (l *topicLog) floor(partition int) uint64 {
	if l.keepsLetters() {
		return l.first(partition)
	}
	return l.finishedTo(partition)
}

// keepsLetters reports whether it has a group's dead letters, which wait for a reader unless a policy says how long they stay.
func (l *topicLog) keepsLetters() bool {
	if _, hasLetters := broker.GroupOfDeadLetters(l.Topic); !hasLetters {
		return false
	}
	rules := l.rules()
	return !rules.RetainIsSet && rules.RetainMessages == 0 && rules.RetainBytes == 0 && !l.isHeld()
}

// finishedTo returns the least offset of a partition that a group needs, or its end.
func (l *topicLog) finishedTo(partition int) uint64 {
	if !l.floorsKnown {
		l.findFloors()
	}
	return min(max(l.partitions[partition].floor, l.first(partition)), l.index[partition].Next())
}

// isHeld reports whether any group's cursor keeps messages in it.
func (l *topicLog) isHeld() bool {
	if !l.floorsKnown {
		l.findFloors()
	}
	return slices.ContainsFunc(l.partitions, func(each logPartition) bool { return each.floor != noFloor })
}

func (l *topicLog) findFloors() {
	l.floorsKnown = true
	l.host.meter.spend(l.groups.Len() * len(l.partitions) / cursorsPerUnit)
	for index := range l.partitions {
		l.partitions[index].floor = noFloor
	}
	for _, group := range l.groups.All() {
		for index := range group.cursors {
			if each := &group.cursors[index]; each.holds() {
				l.partitions[index].floor = min(l.partitions[index].floor, each.offset)
			}
		}
	}
}

// amountFrom counts the messages from an offset on in each partition.
func (l *topicLog) amountFrom(offset func(partition int) uint64) (total amount) {
	for index := range l.index {
		each, from := &l.index[index], offset(index)
		total = total.plus(amount{int64(each.Next() - from), each.BytesFrom(from)})
	}
	return total
}

// retained leaves out what is about to be dropped.
func (l *topicLog) retained() amount { return l.amountFrom(l.first) }

// needed counts the messages that some group has not finished.
func (l *topicLog) needed() amount { return l.amountFrom(l.floor) }

func (l *topicLog) chargeIndex(memory *memoryBudget) {
	memory.recharge(budget.Indexes, &l.indexCharged, l.index.Memory()+l.provenances.Memory())
}

// drop lets go of a partition's messages below an offset, and returns how many.
func (l *topicLog) drop(partition int, before uint64) (count uint64) {
	from := &l.index[partition]
	for each := range from.From(0) {
		if each.Offset >= before {
			break
		}
		l.host.store.Release(each.Position)
		l.provenances.Delete(each.Position)
		count++
	}
	from.DropBefore(before)
	l.host.meter.spend(int(count))
	return count
}

// dismantle empties the index of a deleted log, up to limit messages at a time.
func (l *topicLog) dismantle(limit int) (more bool) {
	left := uint64(limit)
	for index := range l.index {
		each := &l.index[index]
		left -= l.drop(index, min(each.First()+left, each.Next()))
	}
	if left > 0 {
		l.index = nil
		l.provenances = ordered.Table[record.Provenance]{}
	}
	l.chargeIndex(l.host.memory)
	return left == 0
}

// trim applies a record.
func (p *placer) trim(trim *record.Trim, live bool) {
	from := p.catalog.backlogWithID(trim.Log).asLog()
	if from == nil || len(trim.Boundaries) != len(from.index) {
		return
	}
	for index, boundary := range trim.Boundaries {
		count := from.drop(index, p.offsetAt(from, index, boundary))
		if live {
			from.dropped[trim.Cause] += count
			p.counters.trimmed[trim.Cause] += count
		}
	}
	from.chargeIndex(p.memory)
	from.wake()
}

// offsetAt turns a logged boundary into an offset.
func (p *placer) offsetAt(in *topicLog, partition int, boundary uint64) uint64 {
	if boundary > 0 {
		p.catchUp(in.backlog, boundary-1)
	}
	return in.index[partition].SeekPosition(boundary)
}

// setAside applies a record.
func (p *placer) setAside(move *record.Move, live bool) {
	p.ids.observe(move.NewPosition)
	from, to := p.catalog.withID(move.From), p.catalog.backlogWithID(move.To)
	if from == nil || to == nil {
		return
	}
	in := from.asBacklog().asLog()
	if group := from.asPullGroup(); group != nil {
		in = group.log
	}
	if in == nil {
		return
	}
	p.catchUp(in.backlog, move.Position)
	place, found := in.index.Find(move.Position)
	if !found {
		return
	}
	origin := move.Cause
	origin.Address = from.Topic
	origin.Queue = from.Name
	letter := queue.Message{Position: move.NewPosition, Size: place.Size, Arrived: origin.Time, Priority: letterPriority, Durable: true, Origin: &origin}
	p.store.Alias(move.Position, move.NewPosition)
	p.add(to, &letter, nil, arrival{live: live})
}

// letterPriority is JMS's default, since a log does not keep its messages' priorities.
const letterPriority = 4
