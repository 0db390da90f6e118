package engine

import (
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// journal appends the engine's records to the store, and knows how far they have got.
//
// Records are numbered by their sequence, and applied in that order. Removals and
// marks are not appended one by one: they gather in an open list, which becomes one
// record before anything else is appended and at the end of each Step. So the order
// of the records is always the order of the decisions.
type journal struct {
	store *store.Store
	meter *meter

	// Each is the sequence of the last record of its sort.
	appended, applied uint64
	durable           uint64
	awaited           uint64 // by a client or by other messages

	debt debt
	// unlogged has the removals that the bypass is to apply.
	unlogged rota[unloggedRemoval]
	list     openList
	buffer   []byte
}

type unloggedRemoval struct {
	queue, position uint64
	reason          queue.Reason
}

// openList is the positions that the next record will have.
type openList struct {
	listHead
	awaited   bool
	positions record.Spans
}

// listHead is what all of a list's positions have in common.
type listHead struct {
	queue  uint64
	change listChange
	reason queue.Reason // of a removal
}

type listChange uint8

const (
	removal listChange = iota
	mark
	finalMark
	unmark
)

// marksPerUnit is how many marks are a unit of work.
const marksPerUnit = 4

// maxKeptBuffer bounds the buffer that is reused for the next record.
const maxKeptBuffer = 1 << 20

// begin returns an empty buffer for a record. The journal's next call must be
// one that appends it, which takes the buffer back.
func (j *journal) begin() []byte {
	j.closeList()
	return j.buffer[:0]
}

// append adds a record that something waits for.
func (j *journal) append(data []byte, durable bool) {
	j.noteAppended(data, j.store.Append(data, durable), durable)
	j.awaited = j.appended
}

// appendUnawaited adds a durable record that may be synced a little late.
func (j *journal) appendUnawaited(data []byte) {
	j.noteAppended(data, j.store.Append(data, true), true)
}

// appendWithBody adds a send's record. Its confirmation is what waits for it.
func (j *journal) appendWithBody(data []byte, id uint64, wire []byte, blob *store.Blob, durable bool) {
	j.noteAppended(data, j.store.AppendBody(data, id, wire, blob, durable), durable)
}

func (j *journal) noteAppended(data []byte, sequence uint64, durable bool) {
	if cap(data) <= maxKeptBuffer {
		j.buffer = data
	}
	j.appended = sequence
	j.meter.spend(1)
	j.incur(1)
	if durable {
		j.durable = sequence
	}
}

// incur adds to the work that the last record will take to apply, which is at least 1.
func (j *journal) incur(units int) { j.debt.incur(j.appended, units) }

// owed returns the work of the records that are not yet applied.
func (j *journal) owed() int { return j.debt.owed(j.applied) }

// remove logs a message's removal. That of one which is not durable needs no record.
func (j *journal) remove(from, position uint64, reason queue.Reason, durable, awaited bool) {
	if durable {
		j.addToList(listHead{queue: from, change: removal, reason: reason}, position, awaited)
	} else {
		j.unlogged.push(unloggedRemoval{from, position, reason})
	}
}

// addToList logs a change of one durable message.
func (j *journal) addToList(head listHead, position uint64, awaited bool) {
	if j.list.listHead != head {
		j.closeList()
		j.list.listHead = head
	}
	j.list.positions.Add(position)
	if head.change == removal || position%marksPerUnit == 0 {
		j.debt.incur(j.appended+1, 1)
	}
	j.list.awaited = j.list.awaited || awaited
}

// closeList appends the open list, if there is one.
func (j *journal) closeList() {
	if len(j.list.positions) > 0 {
		j.appendList()
	}
}

func (j *journal) appendList() {
	list := &j.list
	data := list.encode(j.buffer[:0])
	j.noteAppended(data, j.store.Append(data, true), true)
	if list.awaited {
		j.awaited = j.appended
	}
	list.awaited = false
	list.positions = list.positions[:0]
}

func (l *openList) encode(buffer []byte) []byte {
	if l.change == removal {
		return (&record.Removal{Queue: l.queue, Reason: l.reason, Positions: l.positions}).Append(buffer)
	}
	marks := record.Marks{Queue: l.queue, Clear: l.change == unmark, Final: l.change == finalMark, Positions: l.positions}
	return marks.Append(buffer)
}

// horizon returns the sequence by which all that has been decided is applied.
func (j *journal) horizon() uint64 {
	if len(j.list.positions) > 0 {
		return j.appended + 1
	}
	return j.appended
}

// await says that something waits for the horizon, and returns it.
func (j *journal) await() uint64 {
	j.awaited = j.horizon()
	return j.awaited
}

func (j *journal) isApplied(sequence uint64) bool { return sequence <= j.applied }

// isAwaited reports whether anything waits for a record that is not yet applied.
func (j *journal) isAwaited() bool { return !j.isApplied(j.awaited) }

// canApply reports whether records can be applied with no flush.
func (j *journal) canApply() bool {
	return j.unlogged.len() > 0 || (!j.isApplied(j.appended) && j.isApplied(j.durable))
}
