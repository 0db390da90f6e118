package openwirefront

import (
	"errors"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/frontend/openwire/transcode"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// largeMessageSize is about the memory of a largeMessage.
const largeMessageSize = 64 + transcode.UploadMemory

// largeMessage is a message whose content goes to disk as it arrives. Its frame has three parts:
//
//	start: the ids and most headers | content | end: the properties and some flags
//
// The start and the end are each read whole, so they are bounded as a head is. The gateway keeps the start, as
// its producer's note, until the end completes the head.
type largeMessage struct {
	producer             *producer
	upload               *transcode.Upload
	contentSize, endSize int64
}

// maxHeadPart is the most that the start or the end of a message within the limit on heads can take. Text
// can have twice the bytes here that it has when it is stored.
func (c *conn) maxHeadPart() int64 { return 2*c.client.MaxHeaderSize() + maxStrangerFrame }

// beginLarge reads a frame that may be too large to wait for.
func (c *conn) beginLarge(data []byte, size int64) (used int) {
	limit := min(size, c.maxHeadPart())
	start := data[:min(limit, int64(len(data)))]
	message, used, declared, err := c.frames.decoder.DecodeStart(start)
	contentSize := int64(max(declared, 0))
	endSize := size - int64(used) - contentSize
	isShort := errors.Is(err, openwire.ErrShort)
	switch {
	case isShort && int64(len(start)) < limit:
		return 0
	case isShort && limit < size:
		c.refuseFrame(openwire.FaultOf(data, c.client.RefuseHeaderSize()))
	case err != nil:
		fault, _ := errors.AsType[*openwire.Fault](err)
		c.refuseFrame(fault)
	case endSize < openwire.PropertiesStartSize || declared < openwire.NullContent:
		c.refuseFrame(openwire.FaultOf(data, openwire.ErrShort))
	case contentSize <= c.client.LargeMessageSize() && endSize <= c.maxHeadPart():
		return c.readWhole(data, size)
	case c.beginUpload(message, data[:used], contentSize, endSize):
		return used
	}
	return c.skipFrame(data, size)
}

// beginUpload reports whether the message has a producer. If not, it has been refused.
func (c *conn) beginUpload(message *openwire.Message, start []byte, contentSize, endSize int64) bool {
	p := c.producers.senderOf(message)
	if p == nil {
		return false
	}
	piece := gateway.Piece{Token: p.tokenOf(message, openwire.WindowSize(int(contentSize), 0)), Data: start}
	p.describe(message, &piece)
	p.inGateway.BeginBody(&piece)
	switch {
	case contentSize > c.client.MaxMessageSize():
		p.inGateway.RefuseBody(c.client.RefuseMessageSize())
	case endSize > c.maxHeadPart():
		p.inGateway.RefuseBody(c.client.RefuseHeaderSize())
	}
	upload := transcode.NewUpload(p.inGateway, message.Kind, contentSize)
	c.frames.large = &largeMessage{producer: p, upload: upload, contentSize: contentSize, endSize: endSize}
	return true
}

var errCutOff = broker.Refuse(broker.LimitExceeded, "the connection stopped inside a message, which has been given up (limits.upload_timeout)")

func (c *conn) continueLarge(data []byte) (used int) {
	m := c.frames.large
	switch arrived := int64(len(data)); {
	case m.producer.inGateway.Note() == nil:
		// Its producer takes nothing more, which only a new connection mends.
		c.fail(errCutOff)
		return 0
	case m.upload.Left() > 0:
		return m.upload.Write(data)
	case m.endSize > c.maxHeadPart() && arrived >= openwire.PropertiesStartSize:
		c.endLarge(nil, openwire.PropertiesSize(data))
	case arrived >= m.endSize:
		c.endLarge(data[:m.endSize], openwire.PropertiesSize(data))
	default:
		return 0
	}
	return c.skipFrame(data, m.endSize)
}

// endLarge is given a nil end for a message that has been refused for its size.
func (c *conn) endLarge(end []byte, propertiesSize int) {
	m, decoder := c.frames.large, &c.frames.decoder
	c.frames.large = nil
	to := m.producer.inGateway
	message, err := decoder.DecodeAround(to.Note(), end)
	if err != nil {
		to.RefuseBody(broker.Refuse(broker.Malformed, "%v", err))
		message, _, _, _ = decoder.DecodeStart(to.Note()) // as it did at first
	}
	last := gateway.Piece{Token: m.producer.tokenOf(message, openwire.WindowSize(int(m.contentSize), propertiesSize))}
	last.Data, last.Fault = c.incoming.inbound.AppendHead(c.incoming.room(len(to.Note())+len(end)), message)
	to.EndBody(&last, m.upload.End(message.Compressed))
}
