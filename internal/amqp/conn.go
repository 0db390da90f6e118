package amqp

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"
)

// phase is what the connection expects from the peer next.
type phase uint8

const (
	expectHeader phase = iota
	expectSASL
	expectSecondHeader
	expectOpen
	expectFrames
	expectNothing // the handler has had OnClose, and input is discarded
)

// Conn is one side of a connection. It is not safe for concurrent use: see the package comment.
type Conn struct {
	config  Config
	handler Handler
	server  bool

	phase        phase
	headerSent   bool // the AMQP header, as opposed to the SASL one
	openCalled   bool
	openSent     bool
	openReceived bool
	closeSent    bool // or never will be: nothing more is added to the output
	sasl         negotiation

	sendFrameSize  int // the lowest of the two sides' limits and PartSize
	peerFrameSize  int
	sendChannelMax uint16
	peerIdle       time.Duration

	sessions    numbering[Session]  // by this side's channel
	peerChannel map[uint16]*Session // by the peer's
	lastSession *Session            // saves the lookup for a run of frames
	linkCount   int
	exemptLinks int
	long        longTransfer

	// What waits for Output, in the order in which it goes.
	handshake    [][]byte // headers, SASL frames and open
	heldOpen     []byte   // an open that waits for the header
	control      *buffer
	overflowed   bool
	disposition  dispositionRun
	linkFlows    []*Link
	sessionFlows []*Session
	ready        linkList
	heartbeatDue bool
	releases     []release // of payloads that were dropped
	queuedSize   int

	timers timers
	spares spares

	// The handler is given pointers to these, which would otherwise be allocated.
	incoming Incoming
	update   Update
}

// NewServer returns the side of a connection that waits for the peer's protocol header.
func NewServer(config Config, handler Handler) *Conn {
	return &Conn{
		config: config.withDefaults(), handler: handler, server: true,
		sendFrameSize: MinFrameSize, sendChannelMax: math.MaxUint16,
	}
}

// NewClient returns the side of a connection that speaks first. Its protocol header is already pending.
func NewClient(config Config, handler Handler) *Conn {
	c := NewServer(config, handler)
	c.server = false
	if len(config.Mechanisms) > 0 {
		c.handshake = append(c.handshake, []byte(HeaderSASL))
	} else {
		c.sendHeader()
	}
	return c
}

// Open sends this side's open. The frame size, channel and idle limits are taken from the Config.
func (c *Conn) Open(open Open) error {
	if c.closeSent {
		return ErrEnded
	}
	if c.openCalled {
		return errors.New("the connection is already open")
	}
	open.ContainerID = cmp.Or(open.ContainerID, c.config.ContainerID)
	open.MaxFrameSize, open.ChannelMax = c.config.MaxFrameSize, c.config.ChannelMax
	open.IdleTimeoutMillis = uint32(min((c.config.IdleTimeout.Milliseconds()+1)/2, math.MaxInt32))
	frame, err := AppendFrame(nil, Frame{Body: &open})
	if err != nil {
		return fmt.Errorf("encode open: %w", err)
	}
	if len(frame) > c.sendFrameSize {
		return frameTooSmall(len(frame), c.sendFrameSize)
	}
	c.openCalled, c.heldOpen = true, frame
	c.sendOpen()
	return nil
}

func (c *Conn) sendHeader() {
	c.handshake, c.headerSent = append(c.handshake, []byte(HeaderAMQP)), true
	c.sendOpen()
}

func (c *Conn) sendOpen() {
	if c.headerSent && c.heldOpen != nil {
		c.handshake, c.heldOpen, c.openSent = append(c.handshake, c.heldOpen), nil, true
	}
}

func (c *Conn) onOpen(open *Open) {
	if open.MaxFrameSize < MinFrameSize {
		c.fail(Errorf(ConditionInvalidField, "max-frame-size %d is below the minimum of %d", open.MaxFrameSize, MinFrameSize))
		return
	}
	c.sendFrameSize = int(min(open.MaxFrameSize, c.config.MaxFrameSize, PartSize))
	c.peerFrameSize = int(min(open.MaxFrameSize, math.MaxInt32))
	c.sendChannelMax = open.ChannelMax
	c.peerIdle = time.Duration(open.IdleTimeoutMillis) * time.Millisecond
	if e := c.checkHeldFrames(); e != nil {
		c.fail(e)
		return
	}
	c.phase, c.openReceived = expectFrames, true
	c.handler.OnOpen(open)
}

// Close sends close, to end the connection or to answer the peer's. Deliveries that are still queued are
// not sent. Before Open it refuses the connection, in the way that JMS clients understand.
func (c *Conn) Close(e *Error) {
	if c.closeSent {
		return
	}
	if !c.headerSent {
		c.halt()
		return
	}
	if !c.openCalled || !c.openReceived {
		c.discardControl()
	}
	if !c.openCalled {
		var open Open
		if e != nil {
			open.Properties = Fields{PropertyEstablishmentFailed: true}
		}
		if c.Open(open) != nil {
			c.halt()
			return
		}
	}
	c.flushDisposition()
	control := c.controlBuffer()
	start := len(control.b)
	control.b = appendEnding(beginFrame(control.b, 0), DescriptorClose, c.fit(e))
	endFrame(control.b, start, 0)
	c.halt()
}

// halt stops all further output.
func (c *Conn) halt() {
	c.closeSent, c.heartbeatDue = true, false
	if !c.openSent {
		c.discardControl()
	}
	for s := range c.sessions.all() {
		s.halt()
	}
}

// Abort ends the connection without a word to the peer, and discards the pending output. The cause may be
// nil. One more Output then collects the release hooks of the payloads that were queued.
func (c *Conn) Abort(cause error) {
	c.handshake = nil
	c.discardControl()
	c.halt()
	e := &Error{Condition: ConditionConnectionForced, Description: "connection lost"}
	if cause != nil {
		e.Description += ": " + cause.Error()
	}
	c.finish(Ending{Cause: Lost, Error: e})
}

// fail ends the connection for a fault that this side found.
func (c *Conn) fail(e *Error) {
	c.Close(e)
	c.finish(Ending{Cause: Failed, Error: e})
}

// finish tells the handler that the connection and all in it have ended.
func (c *Conn) finish(ending Ending) {
	if c.phase == expectNothing {
		return
	}
	c.phase = expectNothing
	for s := range c.sessions.all() {
		s.finish(ending)
	}
	c.handler.OnClose(ending)
}

// Ended reports whether the connection has ended. In OnDetach that tells its end from a link's.
func (c *Conn) Ended() bool { return c.phase == expectNothing }

// Done reports whether the socket can be closed, once the output already taken is written.
func (c *Conn) Done() bool {
	return c.closeSent && (c.phase == expectNothing || !c.openSent) && !c.Pending()
}

// Identity returns whom SASL authenticated, and the mechanism. Both are empty without SASL.
func (c *Conn) Identity() (identity string, mechanism Symbol) {
	return c.sasl.identity, c.sasl.mechanism
}

// QueuedSize returns the payload bytes of all links that are not yet in an Output.
func (c *Conn) QueuedSize() int { return c.queuedSize }
