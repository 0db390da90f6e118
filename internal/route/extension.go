package route

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	amqpfront "github.com/towline-mq/towline/internal/frontend/amqp"
)

// Extension serves the brokers that dial this one, as an amqpfront.Extension.
type Extension struct{}

// downlink is the state of a connection from a broker that has dialled this one. Each of its two links
// for adverts is attached once, since a watch lasts as long as its connection.
type downlink struct {
	conn                 *amqpfront.Conn
	inlets               inlets
	advertises, forwards bool
}

// Capabilities implements amqpfront.Extension.
func (Extension) Capabilities() []amqp.Symbol { return []amqp.Symbol{routeVersion, routeReplies} }

// Attach implements amqpfront.Extension.
func (Extension) Attach(c *amqpfront.Conn, link *amqp.Link, attach *amqp.Attach) (taken bool, refusal *amqp.Error) {
	if !isRouteLink(attach) {
		return false, nil
	}
	d, known := c.Extended.(*downlink)
	if !known {
		d = &downlink{conn: c, inlets: inlets{conn: c}}
		c.Extended = d
	}
	return true, amqpfront.WireError(d.attach(link, attach))
}

func (d *downlink) attach(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	switch {
	case attach.Role == amqp.Receiver:
		return d.attachAdvertiser(link, attach)
	case attach.Target != nil && attach.Target.Address == advertAddress:
		return d.attachReturnLink(link, attach)
	default:
		return d.inlets.attach(link, attach)
	}
}
