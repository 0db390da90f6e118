package core

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

type consumer struct {
	client  *client
	id      ID
	at      *engine.Consumer
	outflow *Outflow
	// permit is what it needs for as long as it lives.
	permit auth.Permit
	// partPermits takes its place for a composite or a queue pattern.
	partPermits []auth.Permit
	// temporary is the destination that was made for it, and ends with it.
	temporary string
	name      subscriberName
	// lane is set if it forwards to another broker.
	lane *engine.Lane
}

// Obstacle implements engine.Transmitter.
func (k *consumer) Obstacle() queue.Obstacle { return k.outflow.obstacle() }

// Charged implements engine.Throttled.
func (k *consumer) Charged() bool { return k.outflow != nil && k.outflow.Charged }

func (c *client) settle(of ID, position uint64, settlement *Settlement) {
	from := c.consumers[of]
	if from == nil {
		FailTransaction{settlement.Transaction, errConsumerClosed}.run(c)
		return
	}
	c.engine.Settle(from.at, position, engine.Settlement{
		Outcome: settlement.Outcome, Bar: settlement.Bar, Remarks: settlement.Remarks,
		Transaction: c.transaction(settlement.Transaction), Kept: settlement.Kept,
	})
}

var errConsumerClosed = broker.Refuse(broker.OutOfOrder, "it settled a message whose consumer had closed, and which has returned to its queue")

// CloseConsumer returns a consumer's unsettled messages, apart from those that a transaction holds.
type CloseConsumer struct {
	ID ID
	// Unsubscribe also deletes its durable subscription, which fails if that has other consumers.
	Unsubscribe bool
}

func (r CloseConsumer) run(c *client) Answer {
	closed := c.consumers[r.ID]
	if closed == nil {
		return Answer{}
	}
	delete(c.consumers, r.ID)
	closed.unclaim()
	c.releaseLane(closed.lane)
	refusal := c.engine.CloseConsumer(closed.at, r.Unsubscribe)
	c.deleteTemporary(closed.temporary)
	return Answer{Err: refusal}
}

// InterruptConsumer evicts a consumer. Its unsettled messages are marked redelivered.
type InterruptConsumer struct {
	ID    ID
	Cause *broker.Error
}

func (r InterruptConsumer) run(c *client) Answer {
	if found := c.consumers[r.ID]; found != nil {
		c.engine.Interrupt(found.at, r.Cause)
	}
	return Answer{}
}

// Reached comes before a consumer's end, and says that its unsettled deliveries up to a Number may have
// reached the application.
type Reached struct {
	ID     ID
	Number uint64
}

func (r Reached) run(c *client) Answer {
	if found := c.consumers[r.ID]; found != nil {
		c.engine.Reached(found.at, r.Number)
	}
	return Answer{}
}

// ResumeConsumer says that a Last delivery has been written or dropped. A Flow must follow.
type ResumeConsumer struct{ ID ID }

func (r ResumeConsumer) run(c *client) Answer {
	if found := c.consumers[r.ID]; found != nil {
		c.engine.ResumeConsumer(found.at)
	}
	return Answer{}
}

// Touch says that a delivery's bytes are moving, which the hold limit counts as progress.
type Touch struct{ ID ID }

func (r Touch) run(c *client) Answer {
	if found := c.consumers[r.ID]; found != nil {
		c.engine.Touch(found.at)
	}
	return Answer{}
}
