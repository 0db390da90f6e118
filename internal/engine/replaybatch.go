package engine

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

const (
	// mergeWork is what it costs to list one identity.
	mergeWork = 4
	// A batch has a turn's worth of steps at this cost, and ends at the message that takes it over so many bytes.
	rewindStepWork = 16
	maxReplayBytes = 1 << 20
)

// replayBatch is a slice of a rewind's merge or inclusion on its way through a Scan.
type replayBatch struct {
	rewind *Rewind
	items  []replayItem
	// size sums their bodies.
	size int
	// transaction is the one whose staged sends they are, in an inclusion.
	transaction *Transaction
	// last says that the merge has reached its cut, or the inclusion its end.
	last bool

	filter       *filter.Filter
	lastValueKey string
	isWildcard   bool
	now          int64
	// err is that of a read which may succeed later.
	err error
}

// replayItem is a message that the subscription has, or a log, or both.
type replayItem struct {
	merged
	// index is a staged send's.
	index uint64
	// reads is false if it cannot be replayed. Otherwise it has a body, a topic, and the ordering group of its policy.
	reads           bool
	body            store.Body
	topic, ordering string

	// The rest is set by read.
	matches   bool
	described queue.Message
	damage    error
}

func (r *Rewind) newBatch() *replayBatch {
	b := r.backlog
	batch := &replayBatch{rewind: r, filter: r.merge.filter, now: r.rewinder.clock.now, isWildcard: b.Kind == broker.Subscription && isTopicPattern(b.Topic)}
	if b.keepsLastValues() {
		batch.lastValueKey = b.rules().LastValueKey
	}
	return batch
}

func (b *replayBatch) add(item replayItem) {
	b.items = append(b.items, item)
	b.size += item.body.Len()
}

func (b *replayBatch) isFull() bool {
	return len(b.items)*rewindStepWork >= b.rewind.rewinder.turnSize || b.size > maxReplayBytes
}

// nextBatch lists messages until the meter reaches end, and pins those that may be replayed.
func (r *Rewind) nextBatch(end uint64) *replayBatch {
	w, merge, batch := r.rewinder, &r.merge, r.newBatch()
	// Nothing moves unless something is replayed.
	batch.last = r.steps == 0 && merge.nextRetained() == noIdentity
	for !batch.last {
		w.meter.spend(mergeWork)
		next, found := merge.take()
		batch.last = !found
		if next.position != 0 || next.log != nil {
			batch.add(r.itemFor(next))
		}
		if batch.isFull() || w.meter.total >= end {
			break
		}
	}
	return batch
}

func (r *Rewind) itemFor(next merged) replayItem {
	b, bodies := r.backlog, r.rewinder.journal.store
	item := replayItem{merged: next}
	if next.log == nil || b.queue.IsWaiting(next.position) || r.isLocal(next.sender) {
		return item
	}
	item.reads, item.topic, item.ordering = true, next.log.Topic, next.log.rules().OrderingGroup
	if b.asPlain() != nil {
		item.ordering = cmp.Or(b.rules().OrderingGroup, item.ordering)
	}
	// A message that has just become due may not have its new id yet.
	if size, _ := bodies.Size(next.retainedAt); size > 0 {
		item.body = bodies.Pin(next.retainedAt)
	} else {
		item.body = bodies.Pin(next.delayedAt)
	}
	return item
}

// isLocal reports whether no-local keeps out the messages that have a Sender.
func (r *Rewind) isLocal(sender uint64) bool {
	role := r.backlog.asSubscription()
	if sender == 0 || role == nil {
		return false
	}
	if role.noLocalTo != nil {
		return sender == senderTag(role.noLocalTo.ID)
	}
	return role.NoLocalID != "" && sender == senderTag(role.NoLocalID)
}

// read evaluates the filter and describes the messages. It does I/O, and touches nothing of the engine.
func (b *replayBatch) read() {
	var keys lastValueKeys
	for index := range b.items {
		each := &b.items[index]
		if each.reads && b.err == nil {
			b.readOne(each, &keys)
		}
		each.body.Release()
	}
}

func (b *replayBatch) readOne(item *replayItem, keys *lastValueKeys) {
	view := &keys.view
	wire, err := item.body.Bytes()
	if err != nil && !errors.Is(err, store.ErrDamaged) {
		b.err = err
		return
	}
	if err == nil {
		err = view.Reset(wire)
	}
	if err != nil {
		item.damage = err
		return
	}
	view.Home = message.Home{Name: item.topic, Topic: true}
	if b.filter != nil {
		if result, _ := b.filter.Weigh(view, filter.Unlimited); result != filter.Match {
			return
		}
	}
	// The timing and the groups were checked as the message was sent.
	timing, _ := view.Timing(item.arrived)
	if timing.Expires != 0 && timing.Expires <= b.now {
		return
	}
	item.matches = true
	item.describe(view, timing.Expires)
	if b.lastValueKey == "" {
		return
	}
	var topic string
	if b.isWildcard {
		topic = item.topic
	}
	if key, found := keys.keyOf(b.lastValueKey, topic); found {
		due := cmp.Or(item.due, timing.Due)
		item.described.LastValue = queue.LastValue{Key: key, From: max(item.arrived, due, 1), Scheduled: due > item.arrived}
	}
}

func (i *replayItem) describe(view *message.View, expires int64) {
	group, _ := view.GroupID()
	ordering, _ := view.OrderingGroup()
	if len(ordering) == 0 {
		ordering = []byte(i.ordering)
	}
	i.described = queue.Message{
		Position: i.identity, Size: i.size, Arrived: i.arrived, Expires: expires, Priority: min(view.Priority(), 9),
		Group: bytes.Clone(group), ClosesGroup: view.ClosesGroup() && len(group) > 0, Ordering: bytes.Clone(ordering),
		Attempts: queue.Attempts{Due: i.due},
	}
}

func (b *replayBatch) refusal() *broker.Error {
	if b.err == nil {
		return nil
	}
	return broker.Refuse(broker.LimitExceeded, "a retained message for the %s could not be read: %v", b.rewind.backlog, b.err)
}

func (b *replayBatch) reportDamage() {
	for index := range b.items {
		if item := &b.items[index]; item.damage != nil {
			b.rewind.rewinder.logger.Error("a rewind could not read a retained message, and left it out",
				"subscription", b.rewind.backlog.Name, "message", item.retainedAt, "error", item.damage)
		}
	}
}

// stage appends the steps of a batch that has been read. No message begins to be delivered during a
// rewind, so one that waits now will wait until it is moved, unless it goes before the last record.
func (r *Rewind) stage(batch *replayBatch) {
	w, b, merge := r.rewinder, r.backlog, &r.merge
	part, before := record.BeginRewindPart(w.journal.begin(), b.ID), r.steps
	for index := range batch.items {
		if step, needed := r.stepFor(&batch.items[index]); needed {
			part.Add(&step)
			r.steps++
		}
	}
	w.meter.spend(len(batch.items))
	merge.noteStaged()
	if r.steps > before {
		w.journal.append(part.Part, b.durable)
		w.journal.incur(int(r.steps - before))
		r.stagedAt = w.journal.appended
	}
}

func (r *Rewind) stepFor(item *replayItem) (step record.RewindStep, needed bool) {
	b := r.backlog
	if b.queue.IsWaiting(item.position) {
		if item.log != nil {
			r.result.Waiting++
		}
		// What comes before the first replayed message stays where it is.
		return record.RewindStep{Moved: item.position}, r.steps > 0
	}
	if !item.matches {
		return step, false
	}
	r.replayed.add(1, item.size)
	r.adds = true
	// A delayed message may have become due since it was listed.
	if stray, found := r.merge.strays.Get(item.identity); found {
		item.retained = stray
	}
	return record.RewindStep{Log: item.log.ID, Body: item.retainedAt, Superseded: item.position, Message: item.described}, true
}
