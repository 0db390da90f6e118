package openwirefront

import (
	"errors"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

const (
	// maxStrangerFrame bounds a frame before the login, and maxCommandFrame any later one that is no message.
	maxStrangerFrame = 16 << 10
	maxCommandFrame  = 512 << 10
)

// frames splits the input into commands. An unfinished frame is left to the gateway, which counts its memory
// and can move it to disk. A large message's is not: it is used as it comes.
type frames struct {
	decoder openwire.Decoder
	// large is the message whose content or end is still to come, or nil.
	large *largeMessage
	// unwanted is what is left of a frame that has been refused.
	unwanted int64
}

func (f *frames) kept() int {
	if f.large != nil {
		return f.decoder.Kept() + largeMessageSize
	}
	return f.decoder.Kept()
}

func (c *conn) readFrames(data []byte) (used int) {
	for used < len(data) && !c.held && !c.client.Leaving() {
		count := c.readNext(data[used:])
		used += count
		if count == 0 || c.client.MustYield() {
			break
		}
	}
	c.frames.decoder.Release()
	c.incoming.endRead()
	return used
}

// readNext uses a frame or a part of one, or nothing if more must come first.
func (c *conn) readNext(data []byte) (used int) {
	f := &c.frames
	switch {
	case f.unwanted > 0:
		used = int(min(f.unwanted, int64(len(data))))
		f.unwanted -= int64(used)
		return used
	case f.large != nil:
		return c.continueLarge(data)
	case len(data) <= openwire.PrefixSize:
		return 0
	}
	size, kind := openwire.FrameSize(data), openwire.Type(data[openwire.PrefixSize])
	switch limit := c.frameLimit(kind); {
	case size > limit:
		c.fail(broker.Refuse(broker.TooLarge, "a frame has %d bytes, and the limit is %d", size, limit))
		return 0
	case kind.IsMessage() && size > max(c.client.LargeMessageSize(), maxStrangerFrame):
		return c.beginLarge(data, size)
	default:
		return c.readWhole(data, size)
	}
}

func (c *conn) frameLimit(kind openwire.Type) int64 {
	switch {
	case c.id == "":
		return maxStrangerFrame
	case kind.IsMessage():
		return openwire.PrefixSize + openwire.MaxFrameSize
	default:
		return maxCommandFrame
	}
}

// readWhole waits for all of a frame.
func (c *conn) readWhole(data []byte, size int64) (used int) {
	if size > int64(len(data)) {
		return 0
	}
	c.readFrame(data[:size])
	return int(size)
}

// skipFrame uses some of a frame, and has the rest of it read past.
func (c *conn) skipFrame(data []byte, left int64) (used int) {
	used = int(min(left, int64(len(data))))
	c.frames.unwanted = left - int64(used)
	return used
}

func (c *conn) readFrame(frame []byte) {
	command, err := c.frames.decoder.Decode(frame)
	if fault, failed := errors.AsType[*openwire.Fault](err); failed {
		c.refuseFrame(fault)
	} else if message, isMessage := command.(*openwire.Message); isMessage {
		c.send(message)
	} else {
		c.take(command)
	}
}

// refuseFrame fails all open transactions, since the frame may have been a part of any.
func (c *conn) refuseFrame(fault *openwire.Fault) {
	cause := broker.Refuse(broker.Malformed, "%v", fault)
	if !fault.HasHeader || c.id == "" {
		c.fail(cause)
		return
	}
	if fault.Type.IsMessage() || fault.Type == openwire.TypeMessageAck {
		c.client.FailTransactions(cause)
	}
	c.answer(fault.Header, cause)
}
