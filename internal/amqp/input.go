package amqp

import "encoding/binary"

// Input handles the whole frames at the start of b, and returns how many bytes they took. The caller
// passes the rest again with what follows it; that is always less than one frame. transport.ReadBuffer does so.
// Faults are reported to the handler. Once the connection has ended, all input is taken and discarded.
func (c *Conn) Input(b []byte) int {
	if len(b) > 0 {
		c.timers.gotInput = true
	}
	at := 0
	for {
		c.checkOverflow()
		if c.phase == expectNothing || c.closeSent && !c.openSent {
			return len(b)
		}
		rest := b[at:]
		if c.long.left > 0 {
			taken := c.onLaterPart(rest)
			if taken == 0 {
				return at
			}
			at += taken
			continue
		}
		if len(rest) < headerSize {
			return at
		}
		if c.phase == expectHeader || c.phase == expectSecondHeader {
			c.onHeader(string(rest[:headerSize]))
			at += headerSize
			continue
		}
		size, e := c.checkFrameHeader(rest)
		switch {
		case e != nil:
			c.fail(e)
		case c.startsLongTransfer(rest, size):
			c.long = longTransfer{size: size, left: size - PartSize}
			c.onFrame(binary.BigEndian.Uint16(rest[6:]), rest[4*int(rest[4]):PartSize:PartSize])
			at += PartSize
		case size > len(rest):
			return at
		default:
			c.onFrame(binary.BigEndian.Uint16(rest[6:]), rest[4*int(rest[4]):size:size])
			at += size
		}
	}
}

func (c *Conn) onHeader(header string) {
	wanted := HeaderAMQP
	if c.phase == expectHeader && (len(c.config.Mechanisms) > 0 || c.config.RequireSASL) {
		skipsSASL := c.server && !c.config.RequireSASL && header == HeaderAMQP
		if !skipsSASL {
			wanted = HeaderSASL
		}
	}
	switch {
	case header != wanted:
		if c.server {
			c.handshake = append(c.handshake, []byte(wanted))
		}
		c.discardControl()
		c.halt()
		c.fail(headerError(header, wanted))
	case header == HeaderSASL:
		c.phase = expectSASL
		if c.server {
			c.handshake = append(c.handshake, []byte(HeaderSASL))
			c.sendSASL(&SASLMechanisms{Mechanisms: c.mechanismNames()})
		}
	default:
		c.phase = expectOpen
		if c.server {
			c.sendHeader()
		}
	}
}

func headerError(header, wanted string) *Error {
	switch {
	case header == HeaderAMQP:
		return Errorf(ConditionUnauthorizedAccess, "the peer does not use SASL, which this side requires")
	case header == HeaderSASL:
		return Errorf(ConditionUnauthorizedAccess, "the peer asks for SASL, which this side does not offer here")
	case header[0] == 0x15 || header[0] == 0x16:
		return Errorf(ConditionFramingError, "the peer speaks TLS on a plain connection")
	}
	return Errorf(ConditionFramingError, "the peer does not speak AMQP 1.0: it sent %q in place of %q", header, wanted)
}

// checkFrameHeader judges a frame by its first bytes, so that no more of a bad one is ever buffered.
func (c *Conn) checkFrameHeader(b []byte) (int, *Error) {
	limit, frameType := c.config.MaxFrameSize, byte(frameTypeAMQP)
	if c.phase == expectSASL {
		limit, frameType = MaxSASLFrameSize, frameTypeSASL
	} else if !c.openReceived {
		limit = min(limit, PartSize)
	}
	size, offset := binary.BigEndian.Uint32(b), 4*uint32(b[4])
	switch {
	case size > limit:
		return 0, Errorf(ConditionFramingError, "frame of %d bytes is larger than the limit of %d", size, limit)
	case offset < headerSize || offset > size:
		return 0, Errorf(ConditionFramingError, "frame of %d bytes cannot have its body at offset %d", size, offset)
	case b[5] != frameType:
		return 0, Errorf(ConditionFramingError, "frame has type %d in place of %d", b[5], frameType)
	case frameType == frameTypeSASL && offset == size:
		return 0, Errorf(ConditionFramingError, "SASL frame is empty")
	}
	return int(size), nil
}

func (c *Conn) onFrame(channel uint16, body []byte) {
	if len(body) == 0 {
		return
	}
	cursor := NewCursor(body)
	descriptor := cursor.Descriptor()
	list := cursor.List()
	if c.closeSent && descriptor != DescriptorClose {
		return
	}
	if c.phase != expectFrames || descriptor < DescriptorFlow || descriptor > DescriptorDisposition ||
		len(list.buf) > MaxPerformativeSize {
		c.onRareFrame(channel, descriptor, list)
		return
	}
	s := c.sessionOn(channel)
	if s == nil || s.endSent {
		return
	}
	switch descriptor {
	case DescriptorTransfer:
		var transfer Transfer
		transfer.decode(&list)
		if list.err == nil {
			s.onTransfer(&transfer, cursor.Rest())
		}
	case DescriptorDisposition:
		var disposition Disposition
		disposition.decode(&list)
		if list.err == nil {
			s.onDisposition(&disposition)
		}
	default:
		var flow Flow
		flow.decode(&list)
		if list.err == nil {
			s.onFlow(&flow)
		}
	}
	if list.err != nil {
		c.failDecoding(descriptor, list.err)
	}
}

// onRareFrame handles the frames that may allocate.
func (c *Conn) onRareFrame(channel uint16, descriptor uint64, list Cursor) {
	p, err := decodePerformative(descriptor, list)
	if err != nil {
		c.failDecoding(descriptor, err)
		return
	}
	if c.phase == expectSASL {
		c.onSASL(p)
		return
	}
	if closing, ok := p.(*Close); ok {
		c.finish(Ending{Cause: PeerClosed, Error: closing.Error})
		return
	}
	if c.phase == expectOpen {
		if open, ok := p.(*Open); ok {
			c.onOpen(open)
		} else {
			c.fail(Errorf(ConditionIllegalState, "%s came before open", frameName(descriptor)))
		}
		return
	}
	switch p := p.(type) {
	case *Begin:
		c.onBegin(channel, p)
	case *Attach:
		if s := c.sessionOn(channel); s != nil && !s.endSent {
			s.onAttach(p)
		}
	case *Detach:
		if s := c.sessionOn(channel); s != nil && !s.endSent {
			s.onDetach(p)
		}
	case *End:
		if s := c.sessionOn(channel); s != nil {
			s.onEnd(p)
		}
	default:
		c.fail(Errorf(ConditionIllegalState, "%s came on a connection that is already open", frameName(descriptor)))
	}
}

// sessionOn returns the session on the peer's channel. If there is none, it fails the connection.
func (c *Conn) sessionOn(channel uint16) *Session {
	if s := c.lastSession; s != nil && s.peerChannel == channel {
		return s
	}
	s := c.peerChannel[channel]
	if s == nil {
		c.fail(Errorf(ConditionIllegalState, "channel %d has no session", channel))
	}
	c.lastSession = s
	return s
}

func (c *Conn) failDecoding(descriptor uint64, err error) {
	c.fail(Errorf(ConditionDecodeError, "cannot decode %s: %v", frameName(descriptor), err))
}

func frameName(descriptor uint64) string {
	names := [...]string{"open", "begin", "attach", "flow", "transfer", "disposition", "detach", "end", "close"}
	switch {
	case descriptor >= DescriptorOpen && descriptor <= DescriptorClose:
		return names[descriptor-DescriptorOpen]
	case descriptor >= DescriptorSASLMechanisms && descriptor <= DescriptorSASLOutcome:
		return "a SASL frame"
	}
	return "a frame"
}
