package amqp

import "math"

// Session is a numbered channel of a connection, with its own windows and delivery ids.
type Session struct {
	// Context is the application's.
	Context any

	conn          *Conn
	channel       uint16
	peerChannel   uint16
	beginReceived bool
	endSent       bool // or never will be
	endReceived   bool
	finished      bool // the handler has had OnEnd

	links         numbering[Link]  // by this side's handle
	peerHandle    map[uint32]*Link // by the peer's
	lastLink      *Link            // saves the lookup for a run of frames
	unanswered    map[linkKey]*Link
	sendHandleMax uint32

	// Transfer ids and windows count frames.
	nextIncomingID uint32
	incomingWindow uint32 // what is left of the last window that the peer was told
	tolerated      uint32 // incomingWindow, or more under LimitWindow
	windowLimit    uint32
	windowHeld     bool
	nextOutgoingID uint32
	peerWindow     uint32
	blocked        linkList // links that wait for peerWindow
	flowDue        bool
	flowQueued     bool

	nextSentID     DeliveryID
	lastReceivedID DeliveryID
	sent, received unsettled
	// abandoned covers the sent deliveries whose links ended before they were settled.
	abandoned idSpan
}

// outgoingWindow is advertised always: this side never holds back for a window of its own.
const outgoingWindow = math.MaxInt32

// Begin starts a session. Links can be attached at once.
func (c *Conn) Begin() (*Session, error) {
	if c.closeSent || c.phase == expectNothing {
		return nil, ErrEnded
	}
	s, e := c.newSession(Begin{})
	if e != nil {
		return nil, e
	}
	return s, nil
}

func (c *Conn) newSession(begin Begin) (*Session, *Error) {
	s := &Session{
		conn: c, sendHandleMax: c.config.HandleMax, incomingWindow: c.config.SessionWindow, nextSentID: firstDeliveryID,
		tolerated: c.config.SessionWindow, windowLimit: c.config.SessionWindow,
	}
	limit := min(c.sendChannelMax, c.config.ChannelMax)
	channel, ok := c.sessions.add(s, uint32(limit))
	if !ok {
		return nil, tooManySessions(limit)
	}
	s.channel = uint16(channel)
	begin.IncomingWindow, begin.OutgoingWindow, begin.HandleMax = s.incomingWindow, outgoingWindow, c.config.HandleMax
	c.sendSmall(s.channel, &begin)
	return s, nil
}

func tooManySessions(channelMax uint16) *Error {
	return Errorf(ConditionResourceLimitExceeded, "the connection allows %d sessions", int(channelMax)+1)
}

func (c *Conn) onBegin(channel uint16, begin *Begin) {
	s, e := c.sessionFor(channel, begin)
	if e != nil {
		c.fail(e)
		return
	}
	if c.peerChannel == nil {
		c.peerChannel = make(map[uint16]*Session)
	}
	c.peerChannel[channel] = s
	s.peerChannel, s.beginReceived = channel, true
	s.nextIncomingID, s.peerWindow = begin.NextOutgoingID, begin.IncomingWindow
	s.sendHandleMax = min(s.sendHandleMax, begin.HandleMax)
	if !s.endSent {
		c.handler.OnBegin(s, begin)
	}
}

// sessionFor returns the session that a begin answers, or a new one that answers it.
func (c *Conn) sessionFor(channel uint16, begin *Begin) (*Session, *Error) {
	switch {
	case channel > c.config.ChannelMax:
		return nil, Errorf(ConditionFramingError, "channel %d is above the channel-max of %d", channel, c.config.ChannelMax)
	case c.peerChannel[channel] != nil:
		return nil, Errorf(ConditionIllegalState, "channel %d already has a session", channel)
	case !begin.HasRemoteChannel:
		return c.newSession(Begin{RemoteChannel: channel, HasRemoteChannel: true})
	}
	s := c.sessions.get(uint32(begin.RemoteChannel))
	if s == nil || s.beginReceived {
		return nil, Errorf(ConditionIllegalState, "begin answers channel %d, which awaits no answer", begin.RemoteChannel)
	}
	return s, nil
}

// Conn returns the session's connection.
func (s *Session) Conn() *Conn { return s.conn }

// End sends end, to end the session or to answer the peer's. Deliveries that are still queued are not sent.
func (s *Session) End(e *Error) {
	if s.endSent {
		return
	}
	if s.endReceived || !s.finished {
		s.conn.sendSmall(s.channel, &End{Error: s.conn.fit(e)})
	}
	s.halt()
	s.freeIfEnded()
}

func (s *Session) halt() {
	s.endSent = true
	for l := range s.links.all() {
		l.halt()
	}
}

func (s *Session) onEnd(end *End) {
	c := s.conn
	s.endReceived, c.lastSession = true, nil
	delete(c.peerChannel, s.peerChannel)
	s.finish(Ending{Cause: PeerEnded, Error: end.Error})
	s.freeIfEnded()
}

// fail ends the session for a fault that this side found. Its frames are discarded until the peer's end.
func (s *Session) fail(e *Error) {
	s.End(e)
	s.finish(Ending{Cause: Failed, Error: e})
}

func (s *Session) finish(ending Ending) {
	if s.finished {
		return
	}
	s.finished = true
	for l := range s.links.all() {
		if !l.detachReceived {
			l.halt()
		}
	}
	for l := range s.links.all() {
		l.finish(ending)
	}
	s.conn.handler.OnEnd(s, ending)
}

func (s *Session) freeIfEnded() {
	if s.endSent && s.endReceived && s.conn.sessions.remove(uint32(s.channel), s) {
		for range s.links.all() {
			s.conn.linkCount--
		}
	}
}

// HoldWindow stops or resumes reopening the incoming window. While it is held, the peer's transfers stop
// within Config.SessionWindow frames, and its other frames still come.
func (s *Session) HoldWindow(hold bool) {
	s.windowHeld = hold
	s.refreshWindow()
}

// LimitWindow tells the peer of an incoming window smaller than Config.SessionWindow, or with zero of
// that one again. A peer that overshoots is forgiven, because some miscount when their window shrinks.
func (s *Session) LimitWindow(frames uint32) {
	s.windowLimit = s.conn.config.SessionWindow
	if frames > 0 {
		s.windowLimit = min(s.windowLimit, frames)
	}
	if s.incomingWindow > s.windowLimit {
		s.incomingWindow = s.windowLimit
		s.queueFlow()
	}
	s.refreshWindow()
}

func (s *Session) refreshWindow() {
	if s.incomingWindow <= s.windowLimit/2 && !s.windowHeld {
		s.queueFlow()
	}
}

func (s *Session) queueFlow() {
	s.flowDue = true
	if !s.flowQueued && !s.endSent {
		s.flowQueued, s.conn.sessionFlows = true, append(s.conn.sessionFlows, s)
	}
}

// writeFlow adds the session's fields to flow and writes it. Every flow reopens the window.
func (s *Session) writeFlow(out *Output, flow *Flow) {
	if !s.windowHeld {
		s.incomingWindow, s.tolerated = s.windowLimit, s.conn.config.SessionWindow
	}
	s.flowDue = false
	flow.NextIncomingID, flow.HasNextIncomingID, flow.IncomingWindow = s.nextIncomingID, true, s.incomingWindow
	flow.NextOutgoingID, flow.OutgoingWindow = s.nextOutgoingID, outgoingWindow
	b, start := out.beginFrame(s.channel)
	out.bytes.Tail = flow.encode(b)
	endFrame(out.bytes.Tail, start, 0)
}

func (s *Session) onFlow(flow *Flow) {
	// An absent next-incoming-id stands for this side's first id, which is zero.
	s.nextIncomingID = flow.NextOutgoingID
	s.peerWindow = remaining(flow.IncomingWindow, flow.NextIncomingID, s.nextOutgoingID)
	for s.peerWindow > 0 && s.blocked.first != nil {
		s.conn.ready.push(s.blocked.first)
	}
	if !flow.HasHandle {
		if flow.Echo {
			s.queueFlow()
		}
		return
	}
	if l := s.linkOn(flow.Handle); l != nil && !l.ended() {
		l.onFlow(flow)
	}
}

// remaining returns what is left of a grant that the peer made when it had counted seen, now that this
// side has counted sent. The counts wrap, and the grant may be less than what was already on its way.
func remaining(grant, seen, sent uint32) uint32 {
	return uint32(min(max(int64(grant)-int64(int32(sent-seen)), 0), math.MaxUint32))
}

// linkOn returns the link with the peer's handle. If there is none, it fails the session.
func (s *Session) linkOn(handle uint32) *Link {
	if l := s.lastLink; l != nil && l.peerHandle == handle {
		return l
	}
	l := s.peerHandle[handle]
	if l == nil {
		s.fail(Errorf(ConditionUnattachedHandle, "handle %d has no link", handle))
	}
	s.lastLink = l
	return l
}
