package engine

import "github.com/towline-mq/towline/internal/queue"

// Wake has the next Step dispatch this destination.
func (d *destination) Wake() {
	if !d.dirty {
		d.dirty = true
		d.engine.dirty = append(d.engine.dirty, d)
	}
}

// Deliver passes a delivery on once the log says that it may have happened: by
// the message's mark, which is final if it goes pre-settled.
func (d *destination) Deliver(to *queue.Consumer, delivery queue.Delivery) {
	e, consumer := d.engine, consumerOf(to)
	needsRecord := delivery.Durable && !to.Browse && d.lane == nil
	switch {
	case !needsRecord:
	case to.Presettled:
		e.list(listHead{kind: recordMark, target: d, reason: finalMark, durable: true}, delivery.Position, true)
	default:
		needsRecord = !delivery.Marked || d.unmarkedAt > e.log.applied
		if needsRecord {
			d.Mark(delivery.Position)
		}
	}
	event := e.eventFor(consumer, needsRecord)
	event.Kind, event.Delivery, event.Body = Delivered, delivery, e.Store.Pin(delivery.Position)
	if d.lane != nil {
		event.hop, _ = d.hops.Get(delivery.Position)
	}
}

// Mark logs that a message may be delivered. Another broker has no use for that.
func (d *destination) Mark(position uint64) {
	if d.lane == nil {
		d.engine.list(listHead{kind: recordMark, target: d, durable: true}, position, true)
	}
}

// markSuccessor saves an ordering group the sync between an acknowledgement
// and the next delivery.
func (d *destination) markSuccessor(position uint64) {
	if next := d.queue.Successor(position); next != 0 {
		d.successors = append(d.successors, next)
	}
}

// markSuccessors is apart from markSuccessor so that neither the marks nor the
// acknowledgements lose their one record.
func (d *destination) markSuccessors() {
	for _, position := range d.successors {
		d.Mark(position)
	}
	d.successors = d.successors[:0]
}

// Transmitter is a consumer's Link that can say why its deliveries are not being written.
type Transmitter interface {
	// Obstacle is called by the engine's owner, so it must neither block nor call the engine.
	Obstacle() queue.Obstacle
}

// Obstacle asks the consumer's link.
func (d *destination) Obstacle(of *queue.Consumer) queue.Obstacle {
	if link, ok := consumerOf(of).link.(Transmitter); ok {
		return link.Obstacle()
	}
	return queue.Obstacle{}
}

// Drained follows the consumer's last delivery.
func (d *destination) Drained(to *queue.Consumer) {
	consumer := consumerOf(to)
	event := d.engine.eventFor(consumer, false)
	event.Kind, event.Token = Drained, consumer.drainToken
}

type eviction struct {
	consumer *Consumer
	cause    queue.Eviction
}

// Evict is carried out after Dispatch, which must not be re-entered.
func (d *destination) Evict(consumer *queue.Consumer, cause queue.Eviction) {
	d.engine.evictions = append(d.engine.evictions, eviction{consumerOf(consumer), cause})
}

// Expel logs a removal, as a move if the policy names a queue for this reason.
func (d *destination) Expel(position uint64, reason queue.Reason, durable, awaited bool) {
	var rejection queue.Rejection
	if reason == queue.Skipped {
		rejection = d.queue.AttemptsOf(position).Rejection()
	}
	d.expel(position, reason, rejection, durable, awaited)
}

// Reject logs the removal of a rejected message. Its dead letter says why.
func (d *destination) Reject(position uint64, rejection queue.Rejection, durable bool) {
	d.expel(position, queue.Rejected, rejection, durable, true)
}

func (d *destination) expel(position uint64, reason queue.Reason, rejection queue.Rejection, durable, awaited bool) {
	e, name := d.engine, ""
	switch reason {
	case queue.Expired:
		name = d.policy.ExpiryQueue
	case queue.Exhausted, queue.Rejected, queue.Skipped:
		name = d.policy.DeadLetterQueue
	default:
	}
	switch {
	case d.deleted:
	case d.lane != nil && reason == queue.Rejected:
		e.fail(d, position, d.lane.refusal, durable)
	case name == "" || name == d.name:
		e.list(listHead{kind: recordRemove, target: d, reason: reason, durable: durable}, position, awaited)
		if awaited && reason == queue.Acknowledged {
			d.markSuccessor(position)
		}
	default:
		e.appendMove(d, position, name, reason, durable, rejection.Description, rejection.Condition)
	}
}

// Count logs a message's attempts.
func (d *destination) Count(position uint64, before, attempts queue.Attempts) {
	e := d.engine
	if d.recounts == nil {
		d.recounts = map[uint64]recount{}
	}
	if pending := d.recounts[position]; pending.records > 0 {
		d.recounts[position] = recount{pending.applied, pending.records + 1}
	} else {
		d.recounts[position] = recount{before, 1}
	}
	record := e.begin(recordAttempts).number(d.id).number(position).attempts(attempts)
	if attempts.Remarks != nil {
		record = record.remarks(attempts.Remarks)
	}
	e.append(record, true)
	if attempts.Held {
		e.Logger.Warn("an ordering group is held until an operator retries or skips its head", "queue", d.name, "message", position)
	}
}

// recount is what a checkpoint holds of a message whose new attempts are not yet
// applied. Those may never be stored, and would then set one member apart from the others.
type recount struct {
	applied queue.Attempts
	records int
}

func (d *destination) applyCount(position uint64, attempts queue.Attempts, live bool) {
	if !live {
		d.queue.SetAttempts(position, attempts)
	} else if left := d.recounts[position].records - 1; left > 0 {
		d.recounts[position] = recount{attempts, left}
	} else if delete(d.recounts, position); len(d.recounts) == 0 {
		d.recounts = nil
	}
}

// Unmark logs that a message's count is exact. Its next delivery needs a new
// mark, and so also waits until the new count is stored.
func (d *destination) Unmark(position uint64) {
	if d.lane != nil {
		return
	}
	d.engine.list(listHead{kind: recordUnmark, target: d, durable: true}, position, false)
	d.unmarkedAt = d.engine.horizon()
}
