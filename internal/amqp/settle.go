package amqp

import "bytes"

// Update is the peer's word on one delivery. If it has a terminal outcome and is not settled, the peer
// waits for Link.Settle: that is how a receiver in ReceiveSecond mode answers. Echo the outcome without
// its error, which go-amqp would take for a failure of its own call.
type Update struct {
	ID      DeliveryID
	Token   uint64
	State   State // its slices live as long as the bytes that were passed to Input
	Settled bool  // the delivery is forgotten
}

// Settle gives a delivery its final state, and forgets it. It does nothing if the delivery is already
// settled, by either side, or if this side has detached. Consecutive deliveries with equal states share
// one frame; errors are equal if they are the same pointer, and must not change afterwards.
//
// A receiver in ReceiveSecond mode keeps the delivery until the sender settles, which OnDisposition reports.
//
// If a message is still arriving, its remaining pieces are discarded unreported, and the state is sent
// after the last one, since go-amqp would miss it before.
func (l *Link) Settle(id DeliveryID, state State) {
	if a := l.arriving; a != nil && a.ID == id {
		if a.answer == nil {
			answer := state.Clone()
			a.answer = &answer
		}
		return
	}
	table := l.session.table(l.role)
	i := table.find(l, id)
	if i < 0 || l.detachSent {
		return
	}
	settled := !table.entries[i].second
	if settled {
		table.remove(i)
	}
	l.session.queueDisposition(l.role, uint32(id), settled, &state)
}

// Report tells the peer a delivery's state, and leaves it unsettled.
func (l *Link) Report(id DeliveryID, state State) {
	if !l.detachSent && l.session.table(l.role).find(l, id) >= 0 {
		l.session.queueDisposition(l.role, uint32(id), false, &state)
	}
}

// table returns the deliveries in which this side has the given role.
func (s *Session) table(role Role) *unsettled {
	if role == Sender {
		return &s.sent
	}
	return &s.received
}

// onDisposition ignores ids that are unknown: JMS, for one, releases messages after their link has gone.
// A transaction must not miss an outcome in silence, so that is reported.
func (s *Session) onDisposition(disposition *Disposition) {
	width := disposition.Last - disposition.First
	if int32(width) < 0 {
		s.fail(Errorf(ConditionInvalidField, "disposition ends at %d, before its start at %d", disposition.Last, disposition.First))
		return
	}
	table, newest := &s.sent, s.nextSentID-1
	if disposition.Role == Sender {
		table, newest = &s.received, s.lastReceivedID
	}
	// A number on the wire means the latest delivery that had it.
	first := newest - DeliveryID(uint32(newest)-disposition.First)
	last := first + DeliveryID(width)
	c := s.conn
	if state := &disposition.State; state.Transactional() && disposition.Role == Receiver && s.namesAbandoned(first, last) {
		c.handler.OnLateOutcome(state.TxnID)
	}
	if table.live == 0 {
		return
	}
	update := &c.update
	for i := table.nextLive(table.seek(first)); i < len(table.entries); i = table.nextLive(i + 1) {
		entry := &table.entries[i]
		l, id, token := entry.link, entry.id, entry.token
		if id > last {
			break
		}
		if disposition.Settled {
			table.remove(i)
		}
		update.ID, update.Token, update.State, update.Settled = id, token, disposition.State, disposition.Settled
		if a := l.arriving; a != nil && a.ID == id && disposition.Settled {
			a.Settled = true
		}
		if !l.finished {
			c.handler.OnDisposition(l, update)
		}
		if id == last {
			break
		}
	}
	update.State = State{}
}

// dispositionRun is a disposition that is still open to the next delivery. There is one per connection,
// so dispositions keep their order across sessions.
type dispositionRun struct {
	session *Session // nil if there is none
	Disposition
	txnID [MaxTxnIDSize]byte
}

// extends reports whether the run can take in id. It stops at the wrap, over which go-amqp cannot count.
func (r *dispositionRun) extends(role Role, id uint32, settled bool, state *State) bool {
	own := &r.State
	return id == r.Last+1 && id != 0 && role == r.Role && settled == r.Settled &&
		state.Outcome == own.Outcome && state.Error == own.Error && state.Annotations == nil &&
		state.DeliveryFailed == own.DeliveryFailed && state.UndeliverableHere == own.UndeliverableHere &&
		state.SectionNumber == own.SectionNumber && state.SectionOffset == own.SectionOffset &&
		(state.TxnID == nil) == (own.TxnID == nil) && bytes.Equal(state.TxnID, own.TxnID)
}

func (s *Session) queueDisposition(role Role, id uint32, settled bool, state *State) {
	c := s.conn
	run := &c.disposition
	if run.session == s && run.extends(role, id, settled, state) {
		run.Last = id
		return
	}
	c.flushDisposition()
	run.session = s
	run.Role, run.First, run.Last, run.Settled = role, id, id, settled
	run.State = *state
	if state.TxnID != nil {
		run.State.TxnID = run.txnID[:copy(run.txnID[:], state.TxnID)]
	}
	if state.Annotations != nil {
		// Annotations that no frame can carry are left out: the outcome matters more.
		if len(state.Annotations) > c.fieldRoom() {
			run.State.Annotations = nil
		}
		c.flushDisposition()
	}
}

func (c *Conn) flushDisposition() {
	run := &c.disposition
	if run.session == nil {
		return
	}
	run.State.Error = c.fit(run.State.Error)
	control := c.controlBuffer()
	extended := run.encode(beginFrame(control.b, run.session.channel))
	endFrame(extended, len(control.b), 0)
	c.commitControl(extended)
	run.session, run.State = nil, State{}
}
