package client

import (
	"errors"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// Delivery is a received message. It stays with its receiver until it is
// settled, once, by Accept, Release, Modify, Reject or [Transaction.Accept].
//
// Settling does not wait for the broker. Closing the receiver or the connection does.
type Delivery struct {
	Message
	// Count is 1 on a message's first delivery, and higher if it may have been seen before.
	Count int
	// Expires is when the message's time to live ends, if its sender said.
	Expires time.Time

	receiver *Receiver
	arrival  *arrival
	sections sectionReader
	priority int
	settled  bool
}

// Modification says how [Delivery.Modify] hands a message back.
type Modification struct {
	// Failed counts the delivery toward max_deliveries, and starts the retry delay.
	Failed bool
	// UndeliverableHere asks that the message go to another receiver.
	UndeliverableHere bool
}

// Accept acknowledges the message, which removes it.
func (d *Delivery) Accept() error { return d.settle(nil, amqp.State{Outcome: amqp.Accepted}) }

// Release hands the message back to its place in the queue, without counting a failure.
func (d *Delivery) Release() error { return d.settle(nil, amqp.State{Outcome: amqp.Released}) }

// Modify hands the message back, typically as failed.
func (d *Delivery) Modify(how Modification) error {
	return d.settle(nil, amqp.State{Outcome: amqp.Modified, DeliveryFailed: how.Failed, UndeliverableHere: how.UndeliverableHere})
}

// Reject says that the message can never be handled, which dead-letters it.
func (d *Delivery) Reject(reason string) error {
	return d.settle(nil, amqp.State{Outcome: amqp.Rejected, Error: &amqp.Error{Condition: amqp.ConditionPreconditionFailed, Description: reason}})
}

func (d *Delivery) settle(within *Transaction, outcome amqp.State) (err error) {
	r := d.receiver
	c := r.link.connection
	c.mutex.Lock()
	defer c.unlock()
	if d.settled {
		return errors.New("the delivery is already settled")
	}
	if err := r.link.err(); err != nil {
		return err
	}
	if d.settled = true; d.arrival.epoch != r.link.epoch {
		return errCut
	}
	if err = within.lost(); err != nil {
		outcome = amqp.State{Outcome: amqp.Released}
	}
	r.discard(d.arrival, errSkipped)
	if d.arrival.complete {
		r.link.wire.Settle(d.arrival.id, outcome)
	} else {
		d.arrival.outcome = new(outcome)
	}
	return err
}
