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
	among     *inlets
	reserved  int
}

// inlets is those of one connection.
type inlets struct {
	conn *amqpfront.Conn
	open int
}

// reserveLink counts a lane's link beside so many others, and returns what to unreserve when it ends.
func reserveLink(client *gateway.Client, others int) (reserved int, refusal *broker.Error) {
	if others < minLaneLinks {
		return 0, nil
	}
	return laneLinkSize, client.Reserve(laneLinkSize)
}

func (s *inlets) attach(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	if attach.Target == nil {
		return broker.Refuse(broker.Invalid, "a route's link must name a queue or a topic")
	}
	address, refusal := broker.ParseLiteral(attach.Target.Address)
	if refusal != nil {
		return refusal
	}
	c := s.conn
	i := &inlet{Inlet: amqpfront.NewInlet(c, link, routeFormat, laneCredit), among: s}
	i.reserved, refusal = reserveLink(c.Client, s.open)
	if refusal != nil {
		return refusal
	}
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
	if refusal != nil {
		c.Client.Unreserve(i.reserved)
		return refusal
	}
	link.Context = i
	s.open++
	return nil
}

// Detached implements amqpfront.Endpoint.
func (i *inlet) Detached(ending amqp.Ending) {
	i.among.open--
	i.among.conn.Client.Unreserve(i.reserved)
	i.Inlet.Detached(ending)
}

// Transfer implements amqpfront.Inbound.
func (i *inlet) Transfer(in *amqp.Incoming) {
	piece := i.unwrapper.unwrap(in)
	i.TransferForwarded(piece, i.unwrapper.header, i.unwrapper.offset)
}
