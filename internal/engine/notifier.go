package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// notifier gathers the clients' events, and posts them at the end of each Step.
//
// An event that promises something about the disk waits until all that was
// decided before it has been applied. A consumer's events keep their order, so
// those behind one that waits are held with it, in Consumer.held.
type notifier struct {
	journal  *journal
	outgoing outgoing

	// touched has the clients with events to post.
	touched []*Client
	// waiting is in ascending order of sequence.
	waiting []waiter
	// unplaced has the answers whose records are applied, and whose receipts wait behind a commit.
	unplaced []answer
	// posted is the last record appended before the last post. A flush may have taken it.
	posted uint64
}

// waiter is an answer that waits for a record. With a consumer, it stands for
// that consumer's held events and drain instead.
type waiter struct {
	sequence uint64
	consumer *Consumer
	answer
}

// answer is a Confirmed or a Stored event.
type answer struct {
	client  *Client
	kind    EventKind
	link    any
	token   uint64
	count   int
	receipt *expectedReceipt // or nil
}

// emit adds an event to a client's next post. The caller fills in the rest at once.
func (n *notifier) emit(client *Client, link any, kind EventKind) *Event {
	if len(client.events) == 0 {
		n.touched = append(n.touched, client)
		client.events = eventPool.Get(client.usualPost)
	}
	client.events = eventPool.Grow(client.events, 1)
	event := appendZero(&client.events)
	event.Kind = kind
	event.Link = link
	return event
}

// refuse answers a send or a commit with Refused.
func (n *notifier) refuse(client *Client, link any, token uint64, cause *broker.Error) {
	event := n.emit(client, link, Refused)
	event.Token = token
	event.Count = 1
	event.Err = cause
}

// answerWhenApplied gives an answer once all that has been decided is applied.
func (n *notifier) answerWhenApplied(given answer) {
	if client := given.client; client.dismissals > 0 {
		client.postponed = append(client.postponed, given)
		return
	}
	n.wait().answer = given
}

// confirmSend is answerWhenApplied for a send. Consecutive tokens share an event.
func (n *notifier) confirmSend(producer *Producer, token uint64) {
	if count := len(n.waiting); count > 0 {
		last := &n.waiting[count-1]
		// A link means something only to its own client.
		sameProducer := last.client == producer.client && last.link == producer.link
		follows := sameProducer && last.consumer == nil && last.receipt == nil && last.kind == Confirmed && last.token+uint64(last.count) == token
		// A range that the next flush would end is not stretched into the one after.
		if follows && last.sequence > n.posted {
			last.sequence = n.journal.await()
			last.count++
			return
		}
	}
	added := n.wait()
	added.client = producer.client
	added.kind = Confirmed
	added.link = producer.link
	added.token = token
	added.count = 1
}

// confirmNow confirms a send that waits for no record. Consecutive tokens share an event.
func (n *notifier) confirmNow(producer *Producer, token uint64) {
	if events := producer.client.events; len(events) > 0 {
		last := &events[len(events)-1]
		if last.Kind == Confirmed && last.Receipt == nil && last.Link == producer.link && last.Token+uint64(last.Count) == token {
			last.Count++
			return
		}
	}
	event := n.emit(producer.client, producer.link, Confirmed)
	event.Token = token
	event.Count = 1
}

// emitInOrder is emit for a consumer: the event goes behind any that are held. With
// needsRecord it is itself held until all that has been decided is applied.
func (n *notifier) emitInOrder(consumer *Consumer, kind EventKind, needsRecord bool) *Event {
	count := len(consumer.held)
	if count == 0 && !needsRecord {
		return n.emit(consumer.client, consumer.link, kind)
	}
	var after uint64
	if needsRecord {
		after = n.journal.horizon()
		if count == 0 || consumer.held[count-1].after != after {
			n.resumeWhenApplied(consumer)
		}
	}
	consumer.held = heldPool.Append(consumer.held, heldEvent{after, Event{Kind: kind, Link: consumer.link}})
	return &consumer.held[count].event
}

func (n *notifier) resumeWhenApplied(consumer *Consumer) {
	n.wait().consumer = consumer
}

// wait adds a waiter for all that has been decided. The caller fills in the rest at once.
func (n *notifier) wait() *waiter {
	added := appendZero(&n.waiting)
	added.sequence = n.journal.await()
	return added
}

// canRelease reports whether releaseApplied has work.
func (n *notifier) canRelease() bool {
	return (len(n.waiting) > 0 && n.journal.isApplied(n.waiting[0].sequence)) || (len(n.unplaced) > 0 && !n.unplaced[0].receipt.isAwaited())
}

// releaseApplied emits all that waited for records which are now applied.
func (n *notifier) releaseApplied() {
	if !n.canRelease() {
		return
	}
	for len(n.unplaced) > 0 && !n.unplaced[0].receipt.isAwaited() {
		if !n.unplaced[0].client.gone {
			n.give(&n.unplaced[0])
		}
		n.unplaced[0] = answer{}
		n.unplaced = n.unplaced[1:]
	}
	released := 0
	for ; released < len(n.waiting) && n.journal.isApplied(n.waiting[released].sequence); released++ {
		switch due := &n.waiting[released]; {
		case due.consumer != nil:
			n.resume(due.consumer)
		case due.receipt != nil && due.receipt.isAwaited():
			n.unplaced = append(n.unplaced, due.answer)
		default:
			n.give(&due.answer)
		}
	}
	n.waiting = slices.Delete(n.waiting, 0, released)
}

func (n *notifier) give(given *answer) {
	event := n.emit(given.client, given.link, given.kind)
	event.Token = given.token
	event.Count = given.count
	if given.receipt != nil {
		event.Receipt = given.receipt.complete()
	}
}

// resume emits a consumer's held events whose records are applied, and starts a drain that waited.
func (n *notifier) resume(consumer *Consumer) {
	// The recall of a client that has left takes them back.
	if consumer.client.gone {
		return
	}
	consumer.source.host.unsettled.note(consumer)
	released := 0
	for ; released < len(consumer.held) && n.journal.isApplied(consumer.held[released].after); released++ {
		held := &consumer.held[released].event
		*n.emit(consumer.client, held.Link, held.Kind) = *held
	}
	consumer.held = slices.Delete(consumer.held, 0, released)
	if len(consumer.held) == 0 {
		consumer.held = heldPool.Recycle(consumer.held)
	}
	if consumer.grant.Drain && consumer.drainAfter != 0 && n.journal.isApplied(consumer.drainAfter) {
		consumer.flow(consumer.grant, consumer.drainToken, n)
	}
}

// post hands each client its events.
func (n *notifier) post() {
	n.outgoing.refundAdvances()
	for _, client := range n.touched {
		client.usualPost = max(len(client.events), client.usualPost-client.usualPost/4)
		eventPool.Put(client.Sink.Post(client.events))
		client.events = nil
	}
	clear(n.touched)
	n.touched = n.touched[:0]
	n.posted = n.journal.appended
}
