package openwirefront

import (
	"cmp"

	"github.com/towline-mq/towline/internal/frontend/openwire/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
	"github.com/towline-mq/towline/internal/pool"
)

// incoming is the room in which a connection's messages get the stored encoding.
type incoming struct {
	inbound transcode.Inbound
	// wire is pooled, and held only during a read.
	wire []byte
}

// room returns an empty buffer for a message of about a size.
func (in *incoming) room(size int) []byte {
	if cap(in.wire) < size {
		pool.Bytes.Put(in.wire)
		in.wire = pool.Bytes.Get(size)
	}
	return in.wire
}

func (in *incoming) endRead() {
	in.inbound.Release()
	pool.Bytes.Put(in.wire)
	in.wire = nil
}

// send passes on a message that has arrived whole.
func (c *conn) send(message *openwire.Message) {
	p := c.producers.senderOf(message)
	if p == nil {
		return
	}
	in, size := &c.incoming, message.WindowSize()
	piece := gateway.Piece{Token: p.tokenOf(message, size), First: true, Last: true, Borrowed: true}
	p.describe(message, &piece)
	room := int(size)
	if message.Compressed {
		room += int(c.client.LargeMessageSize())
	}
	wire, fault := in.inbound.Append(in.room(room), message, c.client.LargeMessageSize())
	if fault == transcode.ErrInflates {
		sendInflating(p.inGateway, message, &piece, wire)
		return
	}
	piece.Data = wire
	piece.Fault = cmp.Or(piece.Fault, fault)
	p.inGateway.Receive(&piece)
}

// sendInflating takes the way of a large message for a small one whose body is large once it is inflated.
func sendInflating(to *gateway.Producer, message *openwire.Message, piece *gateway.Piece, head []byte) {
	to.BeginBody(piece)
	upload := transcode.NewUpload(to, message.Kind, int64(len(message.Content)))
	upload.Write(message.Content)
	piece.Data = head
	to.EndBody(piece, upload.End(message.Compressed))
}
