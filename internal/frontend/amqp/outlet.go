package amqpfront

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/gateway"
)

// Outlet is a link on which the peer receives messages. With Send, Stored and Evicted it is a
// gateway.Receiver, and with Disposition and Detached an Outbound.
type Outlet struct {
	*amqp.Link
	// Consumer is nil until it is opened.
	Consumer *gateway.Consumer

	stream *amqp.Stream
}

// Transmit sends a delivery, with head in place of its own.
func (o *Outlet) Transmit(d *gateway.Delivery, head []byte, format uint32) gateway.Verdict {
	transfer := amqp.Delivery{Token: d.Position, Settled: o.Consumer.Final(), Format: format, Head: head}
	var err error
	if d.Streamed {
		o.stream, err = o.SendStream(&transfer)
	} else {
		transfer.Payload[0] = d.Rest
		transfer.Release = d
		err = o.Send(&transfer)
	}
	if err != nil {
		return gateway.Ended
	}
	return gateway.Sent
}

// Feed implements gateway.Receiver.
func (o *Outlet) Feed(data []byte, last bool, piece gateway.Releaser) bool {
	return o.stream.Feed(data, last, piece) == nil
}

// Flow implements Outbound.
func (o *Outlet) Flow() {
	if o.Consumer != nil {
		o.Consumer.Flow()
	}
}

// Unsent implements Outbound.
func (o *Outlet) Unsent(position uint64) { o.Consumer.GiveBack(position) }
