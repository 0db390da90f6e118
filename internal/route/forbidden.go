package route

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
)

// refusalBatch is how many messages are set aside on the word of one refused attach.
const refusalBatch = 1024

// forbidsLane reports whether a refused attach is about the destination, and so would be refused again.
func forbidsLane(cause *amqp.Error) bool {
	if cause == nil {
		return false
	}
	switch cause.Condition {
	case amqp.ConditionUnauthorizedAccess, amqp.ConditionInvalidField, amqp.ConditionNotAllowed, amqp.ConditionNotFound:
		return true
	default:
		return false
	}
}

// forbidden is the gateway.Receiver of a lane whose link the target has refused for good. It drains one
// batch, and sets each message aside.
type forbidden struct {
	*outlet
	cause string
}

func (*forbidden) Limit() uint64  { return refusalBatch }
func (*forbidden) Credit() uint32 { return refusalBatch }
func (*forbidden) Draining() bool { return true }

func (f *forbidden) Send(d *gateway.Delivery) gateway.Verdict {
	f.lane.used = true
	f.refuse(d.Position, f.cause)
	return gateway.Settled
}

func (f *forbidden) Drained(uint32)        { f.close() }
func (f *forbidden) Evicted(*broker.Error) { f.close() }
