package amqp

// Credit returns how many more messages a receiver has allowed. For a sender it is how many more Sends
// would not wait for credit.
func (l *Link) Credit() uint32 {
	if l.ended() || l.drainAnswered || uint64(l.queue.waiting) >= uint64(l.credit) {
		return 0
	}
	return l.credit - uint32(l.queue.waiting)
}

// Limit returns how many Sends the peer has allowed over a sender's whole life; recalled ones do not count.
// Unlike Credit it stays true while Sends are on their way from another goroutine. It can fall.
func (l *Link) Limit() uint64 {
	return l.queue.started + min(uint64(l.queue.waiting), uint64(l.credit)) + uint64(l.Credit())
}

// SetCredit allows the peer of a receiver so many messages from now on, and ends a drain. Calls between
// two Outputs make one flow. Messages that were allowed before are still taken, but some clients miscount
// when their credit falls.
func (l *Link) SetCredit(credit uint32) {
	if l.role == Receiver {
		l.credit, l.tolerated, l.draining = credit, max(l.tolerated, credit), false
		l.queueFlow()
	}
}

// RequestDrain asks the peer of a receiver to use its credit now or give it up. The link is Draining until
// an OnTransfer or OnFlow finds no credit left.
func (l *Link) RequestDrain() {
	if l.role == Receiver && l.credit > 0 {
		l.draining = true
		l.queueFlow()
	}
}

// Draining reports whether the receiver's request for a drain is open.
func (l *Link) Draining() bool { return l.draining && !l.drainAnswered && !l.ended() }

// DrainTicket names the peer's latest flow, for Drained.
func (l *Link) DrainTicket() uint32 { return l.drainTicket }

// Drained says that a Draining sender has sent all it had when it took the ticket. The rest of the credit
// is given up, behind the queued deliveries that it covers. A ticket that a later flow has overtaken is
// ignored, since that flow may have brought more credit: its own OnFlow starts over.
func (l *Link) Drained(ticket uint32) {
	if l.role == Sender && l.draining && ticket == l.drainTicket {
		l.drainAnswered = true
		l.schedule()
	}
}

func (l *Link) onFlow(flow *Flow) {
	if l.role == Sender {
		l.onReceiverFlow(flow)
	} else {
		l.onSenderFlow(flow)
	}
	// The answer to a drain serves as its echo: rhea objects to a drain flag beside credit.
	if flow.Echo && (l.role == Receiver || !flow.Drain) {
		l.queueFlow()
	}
	l.session.conn.handler.OnFlow(l)
}

func (l *Link) onReceiverFlow(flow *Flow) {
	if flow.HasLinkCredit {
		seen := l.initialCount
		if flow.HasDeliveryCount {
			seen = flow.DeliveryCount
		}
		l.credit = remaining(flow.LinkCredit, seen, l.deliveryCount)
	}
	l.draining, l.drainAnswered = flow.Drain, false
	l.drainTicket++
	if l.queue.first != nil {
		l.schedule()
	}
}

func (l *Link) onSenderFlow(flow *Flow) {
	// A sender that counts a message at its last frame can be one behind, so the count only moves forward.
	if flow.HasDeliveryCount && int32(flow.DeliveryCount-l.deliveryCount) > 0 {
		l.credit = remaining(l.credit, l.deliveryCount, flow.DeliveryCount)
		l.deliveryCount = flow.DeliveryCount
	}
	l.draining = l.draining && l.credit > 0
}

func (l *Link) queueFlow() {
	l.flowDue = true
	if !l.flowQueued && l.usable() {
		c := l.session.conn
		l.flowQueued = true
		c.linkFlows = append(c.linkFlows, l)
	}
}

func (l *Link) writeFlow(out *Output, drain bool) {
	l.flowDue = false
	l.session.writeFlow(out, &Flow{
		Handle: l.handle, HasHandle: true,
		DeliveryCount: l.deliveryCount, HasDeliveryCount: true,
		LinkCredit: l.credit, HasLinkCredit: true,
		Available: uint32(l.queue.waiting), HasAvailable: l.role == Sender,
		Drain: drain,
	})
}

// answerDrain gives up the credit once no queued delivery can use it. It answers even if none was left,
// because go-amqp drains with a credit of zero.
func (l *Link) answerDrain(out *Output) {
	if first := l.queue.first; first != nil && (first.started() || l.credit > 0) {
		return
	}
	l.deliveryCount += l.credit
	l.credit, l.draining, l.drainAnswered = 0, false, false
	l.writeFlow(out, true)
}
