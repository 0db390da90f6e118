package amqp

import (
	"errors"
	"fmt"
)

// Link is one end of a one-way route for messages.
type Link struct {
	// Context is the application's.
	Context any

	session        *Session
	name           string
	role           Role
	handle         uint32
	peerHandle     uint32
	sendMode       SenderSettleMode
	receiveMode    ReceiverSettleMode
	maxMessageSize uint64 // that this side receives

	attachSent     bool
	attachReceived bool
	detachSent     bool // or never will be
	detachReceived bool
	peerClosed     bool
	finished       bool // the handler has had OnDetach, or never knew the link

	deliveryCount uint32
	initialCount  uint32
	credit        uint32
	tolerated     uint32 // of a receiver: the credit, or more after some was taken back
	draining      bool
	drainAnswered bool // of a sender: the application is done, and the answer waits behind the queue
	drainTicket   uint32
	flowDue       bool
	flowQueued    bool

	unsettled                 int
	firstTracked, lastTracked uint32 // the ends of the link's chain in the session's table

	queue          sendQueue
	list           *linkList
	previous, next *Link

	arriving *arrival // a message with more frames to come
}

// linkKey finds the link that an attach answers.
type linkKey struct {
	name string
	role Role
}

// refusalAllowance is how many links beyond Config.MaxLinks may wait for the peer to answer their refusal.
const refusalAllowance = 256

// Session returns the link's session.
func (l *Link) Session() *Session { return l.session }

// Name returns the link's name.
func (l *Link) Name() string { return l.name }

// Role returns this side's role.
func (l *Link) Role() Role { return l.role }

// Unsettled returns how many deliveries have started on the link and are not settled.
func (l *Link) Unsettled() int { return l.unsettled }

func (l *Link) ended() bool { return l.detachSent || l.finished }

// usable reports whether flows and transfers may go out.
func (l *Link) usable() bool { return l.attachSent && l.attachReceived && !l.ended() }

// Attach starts a link. The handle is chosen here. Credit can be set and deliveries queued at once; both
// wait for the peer's answer.
func (s *Session) Attach(attach Attach) (*Link, error) {
	if s.endSent || s.finished {
		return nil, ErrEnded
	}
	key := linkKey{attach.Name, attach.Role}
	if s.unanswered[key] != nil {
		return nil, fmt.Errorf("a %s named %q is already being attached", attach.Role, attach.Name)
	}
	if s.conn.linkCount >= s.conn.maxLinks() {
		return nil, s.conn.tooManyLinks()
	}
	l, e := s.newLink(attach.Name, attach.Role)
	if e != nil {
		return nil, e
	}
	l.deliveryCount, l.initialCount = attach.InitialDeliveryCount, attach.InitialDeliveryCount
	if err := l.sendAttach(&attach, s.conn.peerFrameSize); err != nil {
		l.free()
		return nil, err
	}
	if s.unanswered == nil {
		s.unanswered = make(map[linkKey]*Link)
	}
	s.unanswered[key] = l
	return l, nil
}

func (s *Session) newLink(name string, role Role) (*Link, *Error) {
	l := &Link{session: s, name: name, role: role}
	var ok bool
	l.handle, ok = s.links.add(l, s.sendHandleMax)
	if !ok {
		return nil, Errorf(ConditionResourceLimitExceeded, "the session allows %d links", uint64(s.sendHandleMax)+1)
	}
	s.conn.linkCount++
	return l, nil
}

// ExemptLinks changes how many of the connection's links do not count against Config.MaxLinks.
func (c *Conn) ExemptLinks(change int) { c.exemptLinks += change }

func (c *Conn) maxLinks() int { return c.config.MaxLinks + c.exemptLinks }

func (c *Conn) tooManyLinks() *Error {
	refusal := Errorf(ConditionResourceLimitExceeded, "the connection allows %d links", c.config.MaxLinks)
	if c.config.MaxLinksKey != "" {
		refusal.Description += " (" + c.config.MaxLinksKey + ")"
	}
	return refusal
}

func (l *Link) sendAttach(attach *Attach, limit int) error {
	attach.Name, attach.Handle, attach.Role, attach.InitialDeliveryCount = l.name, l.handle, l.role, l.initialCount
	if err := l.session.conn.sendControl(l.session.channel, attach, limit); err != nil {
		return err
	}
	l.attachSent, l.maxMessageSize = true, attach.MaxMessageSize
	l.adoptModes(attach)
	return nil
}

// adoptModes takes from an attach the settle mode that its side decides.
func (l *Link) adoptModes(attach *Attach) {
	if attach.Role == Sender {
		l.sendMode = attach.SenderSettleMode
	} else {
		l.receiveMode = attach.ReceiverSettleMode
	}
}

func (s *Session) onAttach(attach *Attach) {
	c := s.conn
	const refusalFields = 64
	switch previous := s.peerHandle[attach.Handle]; {
	case attach.Handle > c.config.HandleMax:
		c.fail(Errorf(ConditionFramingError, "handle %d is above the handle-max of %d", attach.Handle, c.config.HandleMax))
	case previous != nil && !previous.detachReceived:
		s.fail(Errorf(ConditionHandleInUse, "handle %d already has a link", attach.Handle))
	case s.unanswered[linkKey{attach.Name, !attach.Role}] != nil:
		s.onAttachAnswer(attach)
	case len(attach.Name)+refusalFields > min(c.sendFrameSize, MaxPerformativeSize):
		s.fail(Errorf(ConditionFrameSizeTooSmall, "no answer with a link name of %d bytes fits a frame", len(attach.Name)))
	case c.linkCount >= c.maxLinks()+refusalAllowance:
		c.fail(c.tooManyLinks())
	default:
		s.onAttachRequest(attach)
	}
}

func (s *Session) onAttachAnswer(attach *Attach) {
	key := linkKey{attach.Name, !attach.Role}
	l := s.unanswered[key]
	delete(s.unanswered, key)
	l.bind(attach)
	if !l.ended() {
		l.resume()
		s.conn.handler.OnAttach(l, attach)
	}
}

func (s *Session) onAttachRequest(attach *Attach) {
	c := s.conn
	l, e := s.newLink(attach.Name, !attach.Role)
	if e != nil {
		s.fail(e)
		return
	}
	l.sendMode, l.receiveMode = attach.SenderSettleMode, attach.ReceiverSettleMode
	l.bind(attach)
	switch {
	case c.linkCount > c.maxLinks():
		e = c.tooManyLinks()
	case len(attach.Name) > MaxLinkNameSize:
		e = Errorf(ConditionInvalidField, "link name of %d bytes is longer than %d", len(attach.Name), MaxLinkNameSize)
	default:
		c.handler.OnAttach(l, attach)
		return
	}
	l.Refuse(e)
	l.name, l.finished = "", true
}

// bind records the peer's attach.
func (l *Link) bind(attach *Attach) {
	s := l.session
	if s.peerHandle == nil {
		s.peerHandle = make(map[uint32]*Link)
	}
	s.peerHandle[attach.Handle], s.lastLink = l, nil
	l.peerHandle, l.attachReceived = attach.Handle, true
	l.adoptModes(attach)
	if l.role == Receiver {
		l.deliveryCount = attach.InitialDeliveryCount
	}
}

// resume lets go what waited for both attaches.
func (l *Link) resume() {
	if l.flowDue {
		l.queueFlow()
	}
	l.schedule()
}

// Answer returns the usual answer to a: the same settle modes, and copies of its termini to adjust.
func (a *Attach) Answer() Attach {
	answer := Attach{SenderSettleMode: a.SenderSettleMode, ReceiverSettleMode: a.ReceiverSettleMode, Coordinator: a.Coordinator}
	if a.Source != nil {
		source := *a.Source
		answer.Source = &source
	}
	if a.Target != nil {
		target := *a.Target
		answer.Target = &target
	}
	return answer
}

// Accept answers the peer's attach. The name, handle, role and delivery count are filled in here. A
// receiver's MaxMessageSize is enforced by detaching. After an error other than ErrEnded, call Refuse.
func (l *Link) Accept(answer Attach) error {
	if l.detachSent {
		return ErrEnded
	}
	if l.attachSent {
		return errors.New("the link awaits no answer")
	}
	if err := l.sendAttach(&answer, l.session.conn.sendFrameSize); err != nil {
		return err
	}
	l.resume()
	return nil
}

// Refuse answers the peer's attach with null termini, and closes the link with the reason.
func (l *Link) Refuse(e *Error) { l.Detach(true, e) }

// Detach sends detach, to end the link or to answer the peer's; an attach that is not yet answered is
// refused first. An answer closes the link if the peer did. Deliveries that are still queued are not sent.
// Outcomes are reported until the peer's detach arrives.
func (l *Link) Detach(closed bool, e *Error) {
	if l.detachSent {
		return
	}
	s := l.session
	if !l.attachSent {
		// Both termini are null, because go-amqp takes any other answer for success.
		s.conn.sendSmall(s.channel, &Attach{
			Name: l.name, Handle: l.handle, Role: l.role, SenderSettleMode: l.sendMode, ReceiverSettleMode: l.receiveMode,
		})
	}
	s.conn.sendSmall(s.channel, &Detach{Handle: l.handle, Closed: closed || l.peerClosed, Error: s.conn.fit(e)})
	l.halt()
	if l.detachReceived {
		l.free()
	}
}

// halt stops all further output for the link.
func (l *Link) halt() {
	if l.detachSent {
		return
	}
	l.detachSent, l.arriving = true, nil
	l.dropPayloads()
	if l.role == Receiver {
		l.session.received.removeAll(l, func(uint64) {})
	}
}

func (s *Session) onDetach(detach *Detach) {
	l := s.linkOn(detach.Handle)
	if l == nil || l.detachReceived {
		return
	}
	l.detachReceived, l.peerClosed = true, detach.Closed
	l.finish(Ending{Cause: PeerDetached, Closed: detach.Closed, Error: detach.Error})
	if l.detachSent && !s.endSent {
		l.free()
	}
}

// fail ends the link for a fault that this side found. Its frames are discarded until the peer's detach.
func (l *Link) fail(e *Error) {
	l.Detach(true, e)
	l.finish(Ending{Cause: Failed, Error: e})
}

func (l *Link) finish(ending Ending) {
	if l.finished {
		return
	}
	l.finished = true
	if l.role == Sender {
		l.abandon()
	}
	l.session.conn.handler.OnDetach(l, ending)
}

func (l *Link) free() {
	s := l.session
	if s.links.remove(l.handle, l) {
		s.conn.linkCount--
	}
	if s.peerHandle[l.peerHandle] == l {
		delete(s.peerHandle, l.peerHandle)
		s.lastLink = nil
	}
}
