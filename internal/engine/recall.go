package engine

import (
	"math"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// What a consumer's leaving costs apart from its messages and groups, in units of work.
const (
	detachWork = 8
	// deleteWork is for a subscription or a temporary destination that ends with it.
	deleteWork = 32
	// takenPerUnit is how many of a transaction's settlements can be passed over for one unit.
	takenPerUnit = 32
)

// run does the start of a job at once, which for most is all of it.
func (c *consumers) run(parts ...step) (unfinished *steps) {
	job := &steps{c.jobs.meter, parts}
	if !job.advance(c.turnSize / 4) {
		return nil
	}
	c.jobs.add(job)
	return job
}

// recall returns the unsettled messages of one client's consumers that have left.
//
// A queue is suspended from when its consumer joins the recall until all of that one's messages are
// back, so no other consumer can tell that it took more than a moment. The client's barriers wait for the end.
type recall struct {
	*consumers
	client  *Client
	members []*Consumer
	// taken has the settlements that transactions give back.
	taken      [][]takenMessage
	rolledBack bool
	outcome    queue.Outcome
}

// recalled is a consumer's part in a recall.
type recalled struct {
	at *queue.Recall
	// held has the events that never left.
	held []heldEvent
}

// recallFrom returns one detached consumer's messages, along with some that transactions had.
func (c *consumers) recallFrom(consumer *Consumer, how Departure, taken [][]takenMessage) {
	c.endSubscription(consumer.source)
	if consumer.parting || (consumer.at.Unsettled() == 0 && len(consumer.held) == 0) {
		return
	}
	r := &recall{consumers: c, client: consumer.client, taken: taken}
	r.join(consumer)
	decide := func(uint64) bool {
		r.outcome = outcomeOf(how, consumer.at.Unsettled())
		return false
	}
	r.start(eachOf(c.jobs.meter, &r.members, r.takeBackHeld), decide, r.giveBack(), eachOf(c.jobs.meter, &r.members, r.takeBack))
}

// dismiss closes the consumers of a client that has left, returns their messages along with those that
// its transactions had, and deletes its temporary destinations.
func (c *consumers) dismiss(client *Client, how Departure, taken [][]takenMessage) {
	work := c.jobs.meter
	r := &recall{consumers: c, client: client, taken: taken, rolledBack: how == Orderly}
	parting, open, temporaries := values(&client.parting), values(&client.consumers), values(&client.temporaries)
	for _, consumer := range open {
		c.stop(consumer)
	}
	work.spend(len(open) / 2)

	// What the connection had when it was lost leaves out the consumers that had closed before.
	awaitEarlier := func(uint64) bool { return client.recalls > 1 }
	endParting := func(consumer *Consumer, _ uint64) bool {
		consumer.endParting()
		r.join(consumer)
		return false
	}
	detach := func(consumer *Consumer, _ uint64) bool {
		c.detach(consumer)
		r.join(consumer)
		return false
	}
	decide := func(uint64) bool {
		r.outcome = outcomeOf(how, client.connection.Unsettled())
		client.connection.NoteLoss()
		return false
	}
	takeBack := func(consumer *Consumer, end uint64) bool {
		c.endSubscription(consumer.source)
		return r.takeBack(consumer, end)
	}
	remove := func(temporary *destination, _ uint64) bool {
		work.spend(deleteWork)
		c.delete(temporary)
		return false
	}
	r.start(
		awaitEarlier, eachOf(work, &parting, endParting), eachOf(work, &open, detach), eachOf(work, &r.members, r.takeBackHeld),
		decide, r.giveBack(), eachOf(work, &r.members, takeBack), eachOf(work, &temporaries, remove),
	)
}

// outcomeOf returns what becomes of the messages of a consumer or a client that leaves with so many.
func outcomeOf(how Departure, unsettled int) queue.Outcome {
	switch {
	case how == Orderly:
		return queue.Unseen
	case how == Interrupted:
		return queue.Interrupted
	case unsettled == 1:
		return queue.LostAlone
	default:
		return queue.Lost
	}
}

// endSubscription deletes one that ends with its last consumer.
func (c *consumers) endSubscription(source *backlog) {
	if source.Kind == broker.Subscription && !source.durable && source.consumers == 0 && !source.deleted {
		c.jobs.meter.spend(deleteWork)
		c.delete(source.base())
	}
}

func (r *recall) start(parts ...step) {
	client := r.client
	r.lastRecall++
	number := r.lastRecall
	finish := func(uint64) bool {
		r.recalls.Delete(number)
		client.recalls--
		if client.recalls == 0 {
			for _, barrier := range client.barriers {
				r.notifier.answerWhenApplied(barrier)
			}
			client.barriers = nil
		}
		return false
	}
	client.recalls++
	if job := r.run(append(parts, finish)...); job != nil {
		r.recalls.Put(number, job)
	}
}

// finishRecalls does all that is left of them at once.
func (c *consumers) finishRecalls() {
	for _, job := range values(&c.recalls) {
		for more := true; more; {
			more = job.advance(math.MaxInt32)
		}
	}
}

func (r *recall) join(consumer *Consumer) {
	consumer.recalled = &recalled{at: consumer.source.queue.BeginRecall(consumer.at), held: consumer.held}
	consumer.held = nil
	r.unsettled.note(consumer)
	r.members = append(r.members, consumer)
}

// takeBackHeld returns the deliveries that never left.
func (r *recall) takeBackHeld(consumer *Consumer, end uint64) (more bool) {
	part, work := consumer.recalled, r.jobs.meter
	for ; len(part.held) > 0 && work.total < end; part.held = part.held[1:] {
		work.spend(3)
		if event := &part.held[0].event; event.Kind == Delivered {
			consumer.takeBackUnsent(event, event.Delivery.Position, r.consumers)
		}
	}
	return len(part.held) > 0
}

// giveBack is the step that returns the taken messages to their consumers, which join the recall.
func (r *recall) giveBack() step {
	work, next := r.jobs.meter, 0
	return eachOf(work, &r.taken, func(taken []takenMessage, end uint64) bool {
		for ; next < len(taken); next++ {
			if work.total >= end {
				return true
			}
			work.spend(1)
			consumer := taken[next].consumer
			if consumer.recalled == nil {
				r.join(consumer)
			}
			if !consumer.source.deleted {
				consumer.source.queue.Unenlist(consumer.at, taken[next].position, r.rolledBack)
			}
		}
		next = 0
		return false
	})
}

func (r *recall) takeBack(consumer *Consumer, end uint64) (more bool) {
	if consumer.source.deleted {
		consumer.recalled.at.Abandon()
	} else {
		more = consumer.recalled.at.Advance(r.outcome, r.clock.now, r.jobs.meter.left(end))
	}
	if !more {
		consumer.recalled = nil
	}
	return more
}

// failTransactions fails the transactions that have a consumer's messages, and any other of its
// session. It takes those messages out of them, and returns them.
func (c *consumers) failTransactions(consumer *Consumer, cause *broker.Error) (taken [][]takenMessage) {
	isOwn := func(each takenMessage) bool { return each.consumer == consumer }
	isOthers := func(each takenMessage) bool { return each.consumer != consumer }
	for _, transaction := range consumer.client.transactions.All() {
		c.jobs.meter.spend(1 + len(transaction.taken)/takenPerUnit)
		hadMessages := slices.ContainsFunc(transaction.taken, isOwn)
		switch {
		case !hadMessages:
		case slices.ContainsFunc(transaction.taken, isOthers):
			taken = append(taken, slices.DeleteFunc(slices.Clone(transaction.taken), isOthers))
			transaction.taken = slices.DeleteFunc(transaction.taken, isOwn)
		default:
			taken = append(taken, transaction.taken)
			transaction.taken = nil
		}
		if hadMessages || transaction.session == consumer.session {
			transaction.Fail(cause)
		}
	}
	return taken
}
