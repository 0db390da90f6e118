package engine

import (
	"unsafe"

	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/ordered"
)

const (
	// deliveryBytes is what an unsettled delivery takes outside the queue: in an AMQP session,
	// or in the transaction that has settled it.
	deliveryBytes = 48
	// flightBytes is about what it takes in the queue.
	flightBytes    = 16
	heldEventBytes = int64(unsafe.Sizeof(heldEvent{}))

	// minUnsettled is what a consumer may have however short memory is, and whatever its client's others have.
	minUnsettled = 16
	// maxQuota is the most deliveries between two looks at the budget.
	maxQuota = 64
	// The waiting consumers are looked at again once this part of the share has been freed.
	freedDivisor = 64
)

// unsettledLimit charges consumers' unsettled deliveries to their clients, and stops the consumers
// that have no room for more. One goes on when it settles, or when others have freed room.
type unsettledLimit struct {
	memory *memoryBudget
	jobs   *jobs
	spares *spares

	// changed has the consumers whose charges are out of date.
	changed []*Consumer
	// waiting has those that are stopped, by id.
	waiting ordered.Table[*Consumer]
	// leastSlack is the least that was left of the share since the last pass over them began.
	leastSlack int64
	// A pass goes on at the id passFrom. Another follows if passAgain is set.
	passing, passAgain bool
	passFrom           uint64
}

// unsettledCharge is one consumer's part of an unsettledLimit.
type unsettledCharge struct {
	// perDelivery is what a delivery takes outside the queue.
	perDelivery      int64
	charged          int64
	changed, waiting bool
}

// note has a consumer's charge brought up to date by the next review.
func (u *unsettledLimit) note(consumer *Consumer) {
	if !consumer.charge.changed {
		consumer.charge.changed = true
		u.changed = append(u.changed, consumer)
	}
}

// quota answers a queue that has a message for a consumer.
func (u *unsettledLimit) quota(consumer *Consumer) int {
	u.note(consumer)
	u.recharge(consumer)
	quota := u.room(consumer)
	if quota == 0 {
		if u.waiting.Len() == 0 {
			u.leastSlack = u.slack()
		}
		consumer.charge.waiting = true
		u.waiting.Put(consumer.id, consumer)
	}
	return quota
}

// room returns how many more deliveries a consumer may have. It is a holder of its own, so that it does not wait
// for its client's other consumers. But the budget's allowance is the client's, which may have any number of them.
func (u *unsettledLimit) room(consumer *Consumer) int {
	size := flightBytes + consumer.charge.perDelivery
	count := consumer.at.Unsettled()
	shared := u.memory.Room(budget.Unsettled, max(int64(count)*size, budget.Allowance))
	allowed := budget.Allowance - int64(max(consumer.client.connection.Unsettled(), count))*size
	return max(int(min(max(shared, allowed)/size, maxQuota)), minUnsettled-count, 0)
}

func (u *unsettledLimit) recharge(consumer *Consumer) {
	charge := &consumer.charge
	memory := consumer.at.Memory() + int64(consumer.at.Unsettled())*charge.perDelivery
	if len(consumer.held) > 0 {
		memory += int64(cap(consumer.held)) * heldEventBytes
	}
	consumer.client.Account.Add(budget.Unsettled, memory-charge.charged)
	charge.charged = memory
}

func (u *unsettledLimit) slack() int64 {
	return u.memory.Share(budget.Unsettled) - u.memory.Used(budget.Unsettled)
}

// review brings the charges up to date, and lets the consumers go on that have room again.
func (u *unsettledLimit) review() {
	for _, consumer := range u.changed {
		consumer.charge.changed = false
		consumer.at.Recounted()
		u.recharge(consumer)
		if consumer.closed {
			u.spares.release(&consumer.spare, consumer)
		} else {
			u.spares.keep(&consumer.spare, consumer, consumer.spareMemory())
		}
		u.readmit(consumer)
	}
	u.jobs.meter.spend(len(u.changed) / 2)
	clear(u.changed)
	u.changed = u.changed[:0]
	if u.waiting.Len() > 0 {
		u.watchSlack()
	}
}

// readmit ends a consumer's wait if it has room, or has closed.
func (u *unsettledLimit) readmit(consumer *Consumer) {
	if !consumer.charge.waiting || (!consumer.closed && u.room(consumer) == 0) {
		return
	}
	consumer.charge.waiting = false
	u.waiting.Delete(consumer.id)
	if !consumer.closed {
		consumer.source.queue.Readmit(consumer.at)
		consumer.source.wake()
	}
}

func (u *unsettledLimit) watchSlack() {
	slack := u.slack()
	u.leastSlack = min(u.leastSlack, slack)
	if slack-u.leastSlack <= u.memory.Share(budget.Unsettled)/freedDivisor {
		return
	}
	u.leastSlack = slack
	u.passAgain = u.passing
	if !u.passing {
		u.passing = true
		u.jobs.add(u)
	}
}

// advance is the pass over the waiting consumers.
func (u *unsettledLimit) advance(limit int) (more bool) {
	for range limit {
		id, consumer, found := u.waiting.Seek(u.passFrom)
		if !found {
			u.passing, u.passAgain, u.passFrom = u.passAgain, false, 0
			break
		}
		u.passFrom = id + 1
		u.jobs.meter.spend(1)
		u.readmit(consumer)
	}
	return u.passing
}

func (c *Consumer) spareMemory() int64 {
	if len(c.held) > 0 {
		return c.at.Spare()
	}
	return c.at.Spare() + int64(cap(c.held))*heldEventBytes
}

// tidy gives back the spareMemory.
func (c *Consumer) tidy() {
	c.at.Tidy()
	if len(c.held) == 0 {
		c.held = nil
	}
}
