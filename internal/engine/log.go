package engine

import "github.com/towline-mq/towline/internal/queue"

// logState is the engine's end of the store.
type logState struct {
	appended uint64 // the sequence of the last record appended
	applied  uint64
	durable  uint64 // of the last durable record
	awaited  uint64 // of the last record that something waits for
	stepped  uint64 // of the last record appended before the last Step; a flush may have taken it
	buffer   encoder
	list     openList
	waiting  []waiter // by ascending sequence
}

// canProceed reports whether records can be applied, or waiters released, with no flush.
func (l *logState) canProceed() bool {
	return (l.applied < l.appended && l.applied >= l.durable) || (len(l.waiting) > 0 && l.waiting[0].sequence <= l.applied)
}

// openList gathers positions for one record until something else is appended.
// A run of acknowledgements thus costs a few bytes in all.
type openList struct {
	listHead
	awaited   bool
	positions []uint64
}

type listHead struct {
	kind    recordKind
	target  *destination
	reason  queue.Reason
	durable bool
}

// waiter is an event, or a consumer's held events, waiting for a record.
type waiter struct {
	sequence uint64
	client   *Client
	kind     EventKind
	link     any
	token    uint64
	count    int
	consumer *Consumer
}

// Urgent reports whether anything waits for the next flush. If not, the flush
// may be put off briefly, so that a sync for acknowledgements alone does not
// stand in the way of the next send's.
func (e *Engine) Urgent() bool { return e.log.awaited > e.log.applied || len(e.blocking) > 0 }

// begin starts a record in the shared buffer, which append takes back.
func (e *Engine) begin(kind recordKind) encoder {
	e.closeList()
	return append(e.log.buffer[:0], byte(kind))
}

func (e *Engine) append(record encoder, durable bool) {
	e.appended(record, e.Store.Append(record, durable), durable)
	e.log.awaited = e.log.appended
}

func (e *Engine) appended(record encoder, sequence uint64, durable bool) {
	if cap(record) <= 1<<20 {
		e.log.buffer = record
	}
	if e.log.appended = sequence; durable {
		e.log.durable = sequence
	}
}

func (e *Engine) list(head listHead, position uint64, awaited bool) {
	open := &e.log.list
	if open.listHead != head {
		e.closeList()
		open.listHead = head
	}
	open.positions = append(open.positions, position)
	open.awaited = open.awaited || awaited
}

func (e *Engine) closeList() {
	open := &e.log.list
	if len(open.positions) == 0 {
		return
	}
	record := e.log.buffer[:0].number(uint64(open.kind)).number(open.target.id).number(uint64(open.reason)).positions(open.positions)
	e.appended(record, e.Store.Append(record, open.durable), open.durable)
	if open.awaited {
		e.log.awaited = e.log.appended
	}
	*open = openList{positions: open.positions[:0]}
}

// horizon returns the sequence by which all that has been decided is applied.
func (e *Engine) horizon() uint64 {
	if len(e.log.list.positions) > 0 {
		return e.log.appended + 1
	}
	return e.log.appended
}

func (e *Engine) wait(added waiter) {
	added.sequence = e.horizon()
	e.log.awaited = added.sequence
	e.log.waiting = append(e.log.waiting, added)
}

// Barrier posts a Stored event once all that any client has done so far is
// stored. The answers to attach, detach, end and close wait for one.
func (e *Engine) Barrier(client *Client, link any, token uint64) {
	e.wait(waiter{client: client, kind: Stored, link: link, token: token})
}

func (e *Engine) releaseWaiting() {
	released := 0
	for ; released < len(e.log.waiting) && e.log.waiting[released].sequence <= e.log.applied; released++ {
		if due := &e.log.waiting[released]; due.consumer != nil {
			e.resume(due.consumer)
		} else {
			e.emitAnswer(due)
		}
	}
	if released > 0 {
		kept := copy(e.log.waiting, e.log.waiting[released:])
		clear(e.log.waiting[kept:])
		e.log.waiting = e.log.waiting[:kept]
	}
}
