package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// appendMove logs a dead letter's move to a queue, which is made on demand. The texts are those of encoder.cause.
func (e *Engine) appendMove(from *destination, position uint64, name string, reason queue.Reason, durable bool, detail, path string) {
	target := e.queues[name]
	if target == nil {
		target = e.create(definition{kind: broker.Queue, name: name}, nil, true)
	}
	record := e.begin(recordMove).number(from.id).number(position).number(target.id).number(e.newID())
	e.append(record.number(uint64(reason)).signed(e.now).text(detail).text(path), durable)
	target.transferAt = e.log.appended
}

// applyMove makes a dead letter. The body stays where it is, under a second id.
func (e *Engine) applyMove(fields *decoder, live bool) {
	source, position := e.destination(fields.number()), fields.number()
	target, newPosition := e.destination(fields.number()), fields.number()
	origin := new(queue.Origin)
	fields.cause(origin)
	e.nextID = max(e.nextID, newPosition)
	letter := &e.lookup
	if source == nil || target == nil || fields.err != nil || !source.queue.Lookup(position, letter) {
		return
	}
	origin.Address, origin.Queue = source.address(), source.name
	letter.Position, letter.Arrived, letter.Expires = newPosition, origin.Time, 0
	letter.Marked, letter.Attempts, letter.Origin = false, queue.Attempts{Remarks: letter.Attempts.LastingRemarks()}, origin
	e.Store.Alias(position, newPosition)
	e.add(target, letter, nil, hop{}, live)
	e.remove(source, position, origin.Reason, live)
}

// transfer logs a message's move to the back of another queue, where it is
// described as moved is. It gives moved its new position.
func (e *Engine) transfer(from, to *destination, moved *queue.Message, place hop, reason queue.Reason) {
	position := moved.Position
	moved.Position, moved.Marked = e.newID(), false
	if len(moved.Ordering) == 0 && to.relay == nil {
		moved.Ordering = append(moved.Ordering, to.policy.OrderingGroup...)
	}
	record := e.begin(recordTransfer).number(from.id).number(position).number(uint64(reason)).number(to.id)
	e.append(record.hop(place).message(moved, &queue.Message{}), moved.Durable)
	to.transferAt = e.log.appended
}

func (e *Engine) applyTransfer(fields *decoder, live bool) {
	source, position, reason := e.destination(fields.number()), fields.number(), fields.reason()
	target, place := e.destination(fields.number()), fields.hop(e.trails)
	var moved queue.Message
	fields.message(&moved)
	e.nextID = max(e.nextID, moved.Position)
	if source == nil || target == nil || fields.err != nil || !source.queue.Lookup(position, &e.lookup) {
		return
	}
	moved.Durable = e.lookup.Durable && target.durable
	moved.Attempts.Remarks = e.lookup.Attempts.LastingRemarks()
	e.Store.Alias(position, moved.Position)
	e.add(target, &moved, nil, place, live)
	target.queue.NoteReturned()
	e.remove(source, position, reason, live)
}
