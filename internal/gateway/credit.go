package gateway

import (
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/queue"
)

// credit reconciles what the core may deliver to a consumer with what its peer will take.
type credit struct {
	// givenBack counts deliveries that never started. The core counts them, and the receiver does not.
	givenBack uint64
	// window is the total cost that the core may deliver.
	window uint64
	// returning is set from when a delivery is given back until all behind it are too, and skipping extends
	// that to the rest of the round that is staged.
	returning, skipping bool
	// drained says that the core has ended the drain with drainTicket.
	drained     bool
	drainTicket uint32
	// takeBack is takeBackUncovered, bound once so that a round allocates nothing.
	takeBack func(position uint64)

	// The writer's alone: the cost of the deliveries that it has finished with.
	written    uint64
	renewalDue bool
	// resumeDue says that the last of them was the last that the core makes until it is told.
	resumeDue bool
}

// Flow tells the core what the receiver can take now.
func (k *Consumer) Flow() {
	if k.listed {
		k.client.reader.wakesWriter = true
	}
	if !k.stopped && !k.credit.returning {
		k.allow(k.receiver.Limit() + k.credit.givenBack)
	}
}

func (k *Consumer) allow(messages uint64) {
	grant := queue.Grant{Messages: messages, Window: k.credit.window, Drain: k.receiver.Draining()}
	k.client.commands.batch().Flow(k.id, grant, uint64(k.receiver.DrainTicket()))
}

// replace asks for another delivery in place of one that was dropped.
func (k *Consumer) replace() {
	k.credit.drained = false
	k.Flow()
}

// noteWritten has the window renewed once half of it is used, or the core waits for this delivery.
// It needs no mutex.
func (k *Consumer) noteWritten(size int64, last bool) {
	c := &k.credit
	c.written += queue.Cost(size)
	c.resumeDue = c.resumeDue || last
	if (last || c.written+consumerWindow/2 >= c.window) && !c.renewalDue {
		c.renewalDue = true
		k.client.outbox.renewals = append(k.client.outbox.renewals, k)
	}
}

func (k *Consumer) renewWindow() {
	k.credit.window = k.credit.written + consumerWindow
	k.credit.renewalDue = false
	if k.credit.resumeDue {
		k.credit.resumeDue = false
		k.client.commands.tell(core.ResumeConsumer{ID: k.id})
	}
	k.Flow()
}

// GiveBack returns a delivery that never started.
func (k *Consumer) GiveBack(position uint64) {
	k.withdraw(position, core.Settlement{Outcome: queue.Unseen})
}

func (k *Consumer) withdraw(position uint64, settlement core.Settlement) {
	k.credit.givenBack++
	k.client.commands.batch().Settle(k.id, position, settlement)
}

func (k *Consumer) returnUnsent(unsent *Delivery) {
	k.GiveBack(unsent.Position)
	unsent.Release(0)
}

// startReturning stops the core's deliveries. All that is on its way arrives before the answer.
func (k *Consumer) startReturning() {
	if k.credit.returning {
		return
	}
	k.credit.returning = true
	k.credit.drained = false
	k.allow(0)
	k.client.commands.ask(nil, func(*core.Answer) {
		k.credit.returning = false
		k.credit.skipping = false
		k.Flow()
	})
}

// returnUncovered gives back the deliveries for which the peer has withdrawn its credit.
func (k *Consumer) returnUncovered() {
	k.receiver.RecallUncovered(k.credit.takeBack)
	if covered := uint64(k.receiver.Credit()); uint64(k.waiting.count) > covered {
		k.startReturning()
		k.returnWaiting(int(covered))
	}
}

func (k *Consumer) takeBackUncovered(position uint64) {
	k.startReturning()
	k.GiveBack(position)
	if k.download != nil && k.download.Position == position {
		k.endDownload()
	}
}

// returnWaiting gives back all waiting deliveries but the first few.
func (k *Consumer) returnWaiting(keep int) {
	for index := range k.waiting.count {
		next := k.waiting.pop()
		if index < keep {
			k.waiting.push(next)
		} else {
			k.returnUnsent(next)
		}
	}
}

// returnAll stops the consumer, and lets go of every delivery that is not wholly in an Output.
func (k *Consumer) returnAll() {
	k.stopped = true
	k.credit.drained = false
	k.returnWaiting(0)
	k.endDownload()
	k.receiver.Recall(k.GiveBack)
}
