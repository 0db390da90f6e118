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
	maxMessageFrame  = 8 << 20
)

// frames splits the input into commands. An unfinished frame is left to the gateway, which counts its memory
// and can move it to disk.
type frames struct {
	decoder openwire.Decoder
}

func (f *frames) kept() int { return f.decoder.Kept() }

func (c *conn) readFrames(data []byte) (used int) {
	for len(data)-used > openwire.PrefixSize && !c.held && !c.client.Leaving() {
		rest := data[used:]
		size := openwire.FrameSize(rest)
		if limit := c.frameLimit(openwire.Type(rest[openwire.PrefixSize])); size > limit {
			c.fail(broker.Refuse(broker.TooLarge, "a frame has %d bytes, and the limit is %d", size, limit))
			break
		}
		if size > int64(len(rest)) {
			break
		}
		c.readFrame(rest[:size])
		used += int(size)
	}
	c.frames.decoder.Release()
	c.incoming.endRead()
	return used
}

func (c *conn) frameLimit(kind openwire.Type) int64 {
	switch {
	case c.id == "":
		return maxStrangerFrame
	case kind.IsMessage():
		return maxMessageFrame
	default:
		return maxCommandFrame
	}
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
