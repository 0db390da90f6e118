package route

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// inlet is the receiving end of another broker's lane.
type inlet struct {
	*amqpfront.Inlet
	unwrapper unwrapper
}

func attachInlet(c *amqpfront.Conn, link *amqp.Link, attach *amqp.Attach) *broker.Error {
	if attach.Target == nil {
		return broker.Refuse(broker.Invalid, "a route's link must name a queue or a topic")
	}
	address, refusal := broker.ParseAddress(attach.Target.Address, broker.AnyKind)
	if refusal != nil {
		return refusal
	}
	i := &inlet{Inlet: amqpfront.NewInlet(c, link, routeFormat, laneCredit)}
	i.Producer, refusal = c.Client.OpenForwarded(i.Options(address), i, func(broken gateway.ResumePoint, refusal *broker.Error) {
		answer := attach.Answer()
		answer.OfferedCapabilities = []amqp.Symbol{routeLink}
		answer.Properties = amqp.Fields{maxSizeProperty: c.Client.MaxMessageSize()}
		if broken.Offset > 0 {
			answer.Properties[resumeProperty] = broken.Digest[:]
			answer.Properties[offsetProperty] = broken.Offset
		}
		i.Open(answer, refusal)
	})
	if refusal == nil {
		link.Context = i
	}
	return refusal
}

// Transfer implements amqpfront.Inbound.
func (i *inlet) Transfer(in *amqp.Incoming) {
	piece := i.unwrapper.unwrap(in)
	i.TransferForwarded(piece, i.unwrapper.header, i.unwrapper.offset)
}
