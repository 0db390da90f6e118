package amqp

import "bytes"

// Incoming is a transfer frame of a message, or a part of a long one. If First is set and More is not, it is the whole message.
// The pieces of one link's messages never mix.
type Incoming struct {
	// ID is what Link.Settle takes.
	ID DeliveryID
	// Payload is a slice of the bytes that were passed to Input. It can be empty.
	Payload []byte
	// Tag is the delivery's tag, with the first piece only. It lives as long as Payload.
	Tag []byte
	// LongFrameSize is the size of the frame if that comes in parts, and otherwise zero.
	LongFrameSize int
	// Size counts the message's bytes so far, with this payload.
	Size uint64
	// TxnID is the transaction that the message belongs to, or nil. It lives as long as Payload.
	TxnID []byte
	// Token is for the handler to set. It comes back with later pieces and in OnDisposition.
	Token  uint64
	Format uint32
	First  bool
	More   bool
	// Aborted ends the message, which is to be discarded and needs no Settle. It has used its credit.
	Aborted bool
	// Settled means that the sender awaits no outcome. It may be set only from the last piece on.
	Settled bool
}

// arrival is what a message's later frames need not repeat.
type arrival struct {
	Incoming
	answer  *State // from a Settle before the last frame
	ignored bool   // the handler hears nothing of it
}

func (s *Session) onTransfer(transfer *Transfer, payload []byte) {
	if s.tolerated == 0 {
		s.fail(Errorf(ConditionWindowViolation, "transfer came while the session's window was closed"))
		return
	}
	s.tolerated--
	s.incomingWindow -= min(s.incomingWindow, 1)
	s.nextIncomingID++
	s.refreshWindow()
	l := s.linkOn(transfer.Handle)
	if long := &s.conn.long; long.left > 0 {
		long.link, long.more, transfer.More = l, transfer.More, true
	}
	switch {
	case l == nil || l.ended():
	case l.role == Sender:
		l.fail(Errorf(ConditionNotAllowed, "transfer came from the link's receiver"))
	case l.arriving != nil:
		l.onLaterFrame(transfer, payload)
	case transfer.Resume:
		l.ignoreResumed(transfer)
	default:
		l.onFirstFrame(transfer, payload)
	}
}

func (l *Link) onFirstFrame(transfer *Transfer, payload []byte) {
	s := l.session
	if !l.admit(transfer) || !transfer.Aborted && !l.checkSize(uint64(len(payload))) {
		return
	}
	in := &s.conn.incoming
	*in = Incoming{} // filled in place: copying a literal shows in the profile
	in.ID, in.Payload, in.Size, in.Format = s.lastReceivedID, payload, uint64(len(payload)), transfer.MessageFormat
	in.First, in.More, in.Settled = true, transfer.More, transfer.Settled
	if transfer.State.Transactional() {
		in.TxnID = transfer.State.TxnID
	}
	if transfer.Aborted {
		in.Payload, in.Size, in.More, in.Aborted, in.Settled = nil, 0, false, true, true
	}
	if !in.Settled {
		second := l.receiveMode == ReceiveSecond &&
			(!transfer.HasReceiverSettleMode || transfer.ReceiverSettleMode == ReceiveSecond)
		s.received.add(l, in.ID, 0, second)
	}
	if in.More {
		l.arriving = &arrival{Incoming: *in}
		l.arriving.Payload, l.arriving.First, l.arriving.TxnID = nil, false, bytes.Clone(in.TxnID)
	}
	in.Tag = transfer.DeliveryTag
	l.report(in)
}

// ignoreResumed passes over a delivery that the sender resumes from an earlier attach. This side keeps none
// across attaches, and section 2.7.5 says to ignore one that it does not know. The handler returns credit
// only for the messages that it sees, so this one's is returned here.
func (l *Link) ignoreResumed(transfer *Transfer) {
	credit, draining := l.credit, l.draining
	if !l.admit(transfer) {
		return
	}
	if transfer.More && !transfer.Aborted {
		l.arriving = &arrival{Incoming: Incoming{ID: l.session.lastReceivedID, Settled: true}, ignored: true}
	}
	if draining {
		l.session.conn.handler.OnFlow(l) // it may have ended the drain
	} else {
		l.SetCredit(credit)
	}
}

// admit counts a new delivery against the session's ids and the link's credit, or fails one of them.
func (l *Link) admit(transfer *Transfer) bool {
	s := l.session
	step := int32(transfer.DeliveryID - uint32(s.lastReceivedID))
	switch {
	case !transfer.HasDeliveryID:
		l.fail(Errorf(ConditionInvalidField, "the first transfer of a delivery has no delivery-id"))
		return false
	case s.lastReceivedID == 0:
		s.lastReceivedID = firstDeliveryID + DeliveryID(transfer.DeliveryID)
	case step > 0:
		s.lastReceivedID += DeliveryID(step)
	default:
		s.fail(Errorf(ConditionInvalidField, "delivery-id %d does not follow %d", transfer.DeliveryID, uint32(s.lastReceivedID)))
		return false
	}
	if l.tolerated == 0 || !l.attachSent {
		l.fail(Errorf(ConditionTransferLimitExceeded, "transfer came without link credit"))
		return false
	}
	if limit := s.conn.config.MaxUnsettled; l.unsettled >= limit {
		l.fail(Errorf(ConditionResourceLimitExceeded, "the link allows %d unsettled deliveries", limit))
		return false
	}
	l.deliveryCount++
	l.tolerated--
	if l.credit > 0 {
		l.credit--
	}
	l.draining = l.draining && l.credit > 0
	return true
}

func (l *Link) checkSize(size uint64) bool {
	if l.maxMessageSize != 0 && size > l.maxMessageSize {
		l.fail(Errorf(ConditionMessageSizeExceeded, "message is larger than the limit of %d bytes", l.maxMessageSize))
		return false
	}
	return true
}

func (l *Link) onLaterFrame(transfer *Transfer, payload []byte) {
	a := l.arriving
	if transfer.HasDeliveryID && transfer.DeliveryID != uint32(a.ID) {
		l.fail(Errorf(ConditionInvalidField, "delivery %d began before delivery %d ended", transfer.DeliveryID, uint32(a.ID)))
		return
	}
	if transfer.Aborted {
		payload = nil
	}
	a.Size += uint64(len(payload))
	if !l.checkSize(a.Size) {
		return
	}
	if a.TxnID == nil && transfer.State.Transactional() {
		a.TxnID = bytes.Clone(transfer.State.TxnID)
	}
	if !a.Settled && (transfer.Settled || transfer.Aborted) {
		a.Settled = true
		l.session.received.forget(l, a.ID)
	}
	a.More, a.Aborted = transfer.More && !transfer.Aborted, transfer.Aborted
	if !a.More {
		l.arriving = nil
	}
	if a.ignored {
		return
	}
	if a.answer != nil {
		if !a.More {
			l.Settle(a.ID, *a.answer)
		}
		return
	}
	in := &l.session.conn.incoming
	*in = a.Incoming
	in.Payload = payload
	l.report(in)
}

// report calls the handler, and keeps the token that it sets.
func (l *Link) report(in *Incoming) {
	s := l.session
	id, token := in.ID, in.Token
	in.LongFrameSize = s.conn.long.size
	s.conn.handler.OnTransfer(l, in)
	in.Payload, in.Tag, in.TxnID = nil, nil, nil
	if in.Token == token {
		return
	}
	if l.arriving != nil {
		l.arriving.Token = in.Token
	}
	if i := s.received.find(l, id); i >= 0 {
		s.received.entries[i].token = in.Token
	}
}
