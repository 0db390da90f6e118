package amqp

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/towline-mq/towline/internal/pool"
)

// Control frames are encoded when they are called for, and wait in one buffer. Flows and transfers are
// encoded only in Output, because they state counters that must be true at their place in the stream.

type buffer struct{ b []byte }

// outputPool lets a connection with nothing to say hold no buffer.
var outputPool = sync.Pool{New: func() any { return new(buffer) }}

func putOutputBuffer(spare *buffer) {
	if spare != nil {
		pool.Bytes.Put(spare.b)
		spare.b = nil
		outputPool.Put(spare)
	}
}

// controlBuffer has room for a usual frame.
func (c *Conn) controlBuffer() *buffer {
	const usualFrameSize = 512
	if c.control == nil {
		c.control, _ = outputPool.Get().(*buffer)
	}
	c.control.b = pool.Bytes.Grow(c.control.b, usualFrameSize)
	return c.control
}

func (c *Conn) discardControl() {
	putOutputBuffer(c.control)
	c.control, c.disposition.session = nil, nil
}

// sendControl queues a frame. It fails only if the frame has no encoding or is larger than limit.
func (c *Conn) sendControl(channel uint16, p Performative, limit int) error {
	c.flushDisposition()
	control := c.controlBuffer()
	extended, err := AppendFrame(control.b, Frame{Channel: channel, Body: p})
	if err != nil {
		return fmt.Errorf("encode frame: %w", err)
	}
	if size := len(extended) - len(control.b); size > limit && c.openReceived {
		return frameTooSmall(size, limit)
	}
	c.commitControl(extended)
	return nil
}

// sendSmall queues a frame that is known to encode and to fit.
func (c *Conn) sendSmall(channel uint16, p Performative) {
	if err := c.sendControl(channel, p, c.sendFrameSize); err != nil {
		panic("amqp: " + err.Error())
	}
}

// commitControl keeps the frame that was appended to the control buffer, unless that is full. The caller
// may be the application, so the handler is told later, by checkOverflow.
func (c *Conn) commitControl(extended []byte) {
	c.overflowed = c.overflowed || len(extended) > c.config.MaxControlSize
	if !c.overflowed {
		c.control.b = extended
	}
}

func (c *Conn) checkOverflow() {
	if c.overflowed {
		c.failOverflow()
	}
}

func (c *Conn) failOverflow() {
	c.fail(Errorf(ConditionResourceLimitExceeded,
		"the peer does not read: more than %d bytes of answers wait for it", c.config.MaxControlSize))
	c.overflowed = false
}

// Congested reports whether an eighth of Config.MaxControlSize waits for Output. A reader that pauses
// until it no longer does slows a peer down, in place of losing it.
func (c *Conn) Congested() bool {
	return c.control != nil && len(c.control.b) > c.config.MaxControlSize/8
}

// fit cuts an error down to what any frame can carry to this peer.
func (c *Conn) fit(e *Error) *Error { return e.within(c.fieldRoom()) }

// fieldRoom returns the size that one field of a detach, end, close or disposition may have.
func (c *Conn) fieldRoom() int {
	const otherFields = 128 // a disposition in a transaction has the most
	return min(c.sendFrameSize, MaxPerformativeSize) - otherFields
}

// checkHeldFrames checks the frames that were queued before the peer's limits were known.
func (c *Conn) checkHeldFrames() *Error {
	if c.control == nil {
		return nil
	}
	for b := c.control.b; len(b) > 0; {
		size, channel := int(binary.BigEndian.Uint32(b)), binary.BigEndian.Uint16(b[6:])
		if size > c.peerFrameSize {
			return frameTooSmall(size, c.peerFrameSize)
		}
		if channel > c.sendChannelMax {
			return tooManySessions(c.sendChannelMax)
		}
		b = b[size:]
	}
	return nil
}

func frameTooSmall(size, limit int) *Error {
	return Errorf(ConditionFrameSizeTooSmall, "a frame needs %d bytes, and the connection allows %d", size, limit)
}
