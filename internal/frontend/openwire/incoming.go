package openwirefront

import (
	"cmp"

	"github.com/towline-mq/towline/internal/frontend/openwire/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// incoming is the room in which a connection's messages get the stored encoding.
type incoming struct {
	inbound transcode.Inbound
}

func (in *incoming) endRead() { in.inbound.Release() }

func (c *conn) send(message *openwire.Message) {
	p := c.producers.senderOf(message)
	if p == nil {
		return
	}
	piece := gateway.Piece{Token: p.tokenOf(message, message.WindowSize()), First: true, Last: true}
	p.describe(message, &piece)
	wire, fault := c.incoming.inbound.Append(nil, message, min(c.client.MaxMessageSize(), maxMessageFrame))
	piece.Data = wire
	piece.Fault = cmp.Or(piece.Fault, fault)
	p.inGateway.Receive(&piece)
}
