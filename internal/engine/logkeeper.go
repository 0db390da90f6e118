package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/retention"
)

// agePatienceMillis lets the messages that grow too old within it share a record.
const agePatienceMillis = 1000

// logKeeper does a log's part of a Step: it answers the pulls that wait, gives offsets to the delayed
// messages that are due, and drops what the policy or the want of room says. It never drops a message
// that a cursor has not passed.
type logKeeper struct {
	clock   *clock
	ids     *idSource
	meter   *meter
	journal *journal
	pulls   *pulls
	cursors *cursorKeeper
	deleter *deleter

	// Buffers.
	due     []uint64
	found   queue.Message
	trimmed record.Trim
}

// advance does about limit units of work, and reports whether more remain.
func (k *logKeeper) advance(log *topicLog, limit int) (more bool) {
	k.meter.spend(len(log.index))
	more = k.pulls.serve(log, limit)
	more = k.releaseDue(log, limit) || more
	more = k.cursors.dropOverflow(log, limit) || more
	more = k.trim(log, limit) || more
	if k.isUnwanted(log) {
		k.deleter.delete(log.base())
	}
	return more
}

// releaseDue moves due messages from the log's queue to its index, under new ids.
func (k *logKeeper) releaseDue(log *topicLog, limit int) (more bool) {
	k.due = k.due[:0]
	for position := range log.queue.Delayed(k.clock.now) {
		if len(k.due) > limit/moveWork {
			more = true
			break
		}
		k.due = append(k.due, position)
	}
	for _, position := range k.due {
		log.queue.Lookup(position, &k.found)
		visible := queue.Message{
			Position: k.ids.next(), Size: k.found.Size, Arrived: k.clock.now, Retained: true, Partition: uint16(k.found.Attempts.Deliveries) + 1,
		}
		transfer := record.Transfer{From: log.ID, Position: position, Reason: queue.Forwarded, To: log.ID, Message: visible}
		k.journal.append(transfer.Append(k.journal.begin()), true)
		k.journal.incur(moveWork)
		k.meter.spend(moveWork)
		log.transferAt = k.journal.appended
		log.queue.Claim(position)
		log.noteDue(&k.found, visible.Position, k.clock.now)
	}
	return more
}

// trim logs the dropping of the oldest finished messages, as far as they have one cause.
func (k *logKeeper) trim(log *topicLog, limit int) (more bool) {
	left, count := log.retained(), 0
	if !k.mayTrim(log, left) {
		log.owed = amount{}
		return false
	}
	trim, held := &k.trimmed, log.heldFrom()
	for each := range log.index.Between(log.first, log.floor) {
		cause, drops := k.causeFor(log, &each, left)
		// Only the want of room overrules a rewind.
		drops = drops && (each.Position < held || log.owes())
		more = drops && count > 0 && (count >= limit || cause != trim.Cause)
		if !drops || more {
			break
		}
		trim.Cause = cause
		log.partitions[each.Partition].trimmedTo = each.Offset + 1
		left.add(-1, each.Size)
		log.owed.add(-1, each.Size)
		count++
	}
	if !more {
		log.owed = amount{}
	}
	if count > 0 {
		k.appendTrim(log, count)
	}
	return more
}

// mayTrim is a quick test, which spares most Steps the search for the groups' floors.
func (k *logKeeper) mayTrim(log *topicLog, retained amount) bool {
	tooOld := k.endOfOldest(log, func(partition int) uint64 { return log.index[partition].Next() }) <= k.clock.now
	return tooOld || log.owes() || log.rules().RetainsTooMuch(retained.messages, retained.bytes)
}

func (l *topicLog) owes() bool { return l.owed.messages > 0 || l.owed.bytes > 0 }

func (l *topicLog) retainMillis() int64 { return l.rules().RetainFor(l.readByOffset).Milliseconds() }

// causeFor returns why the oldest of the messages that are left must go, if it must.
func (k *logKeeper) causeFor(log *topicLog, oldest *retention.Place, left amount) (cause record.TrimCause, drops bool) {
	switch {
	case oldest.Time+log.retainMillis() <= k.clock.now:
		return record.TooOld, true
	case log.rules().RetainsTooMuch(left.messages, left.bytes):
		return record.TooMany, true
	default:
		return record.GaveWay, log.owes()
	}
}

// appendTrim logs each partition's trimmedTo.
func (k *logKeeper) appendTrim(log *topicLog, count int) {
	trim := &k.trimmed
	trim.Log = log.ID
	trim.Boundaries = trim.Boundaries[:0]
	for index := range log.index {
		trim.Boundaries = append(trim.Boundaries, log.index[index].Boundary(log.first(index)))
	}
	log.noteDropped(slices.Max(trim.Boundaries))
	k.journal.appendUnawaited(trim.Append(k.journal.begin()))
	k.journal.incur(count)
	k.meter.spend(count)
}

// endOfOldest returns when the first of the messages below each partition's limit is too old, with the patience.
func (k *logKeeper) endOfOldest(log *topicLog, limit func(partition int) uint64) int64 {
	end := int64(queue.Never)
	for index := range log.index {
		if first := log.first(index); first < limit(index) {
			end = min(end, log.index[index].At(first).Time+log.retainMillis()+agePatienceMillis)
		}
	}
	return end
}

// nextTimer leaves out the messages that wait for a cursor, whose move wakes the log, as does the end of a rewind.
func (k *logKeeper) nextTimer(log *topicLog) int64 {
	if len(log.holds) > 0 {
		return log.queue.NextTimer()
	}
	return min(log.queue.NextTimer(), k.endOfOldest(log, log.floor))
}

// isUnwanted is never true of a log whose offsets a client may know, since those must not be used again.
func (k *logKeeper) isUnwanted(log *topicLog) bool {
	return log.retainMillis() == 0 && !log.readByOffset && log.retained().messages == 0 && log.isEmpty() && len(log.holds) == 0
}
