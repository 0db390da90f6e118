package amqp

import "encoding/binary"

// schedule gives a sender a turn in the next Output, if it may have a use for one.
func (l *Link) schedule() {
	ready := &l.session.conn.ready
	if l.list != ready && l.usable() && (l.queue.first != nil || l.drainAnswered) {
		ready.push(l)
	}
}

// takeTurn writes frames until out is filled to limit or the link must wait. What it waits for (credit, a
// piece, the window) schedules it again.
func (l *Link) takeTurn(out *Output, limit int) {
	s := l.session
	for wrote := false; l.usable(); wrote = true {
		if !s.conn.writeLateControl(out) {
			return
		}
		d := l.queue.first
		if d == nil || !d.started() && l.credit == 0 {
			break
		}
		if stream := d.stream; stream != nil && !stream.prepare(d, out) {
			if !stream.fed && !stream.announced {
				stream.announced = true
				s.conn.handler.OnStreamReady(l, stream)
			}
			return
		}
		// A link that used up the window goes behind the others, or it would be first again when it opens.
		if wrote && (out.Size() >= limit || s.peerWindow == 0) {
			l.schedule()
			return
		}
		if s.peerWindow == 0 {
			s.blocked.push(l)
			return
		}
		l.writeFrame(d, out)
	}
	if l.drainAnswered && l.usable() {
		l.answerDrain(out)
	}
}

// start gives a delivery its id. That happens at its first frame, because clients fail on a gap in the ids.
func (l *Link) start(d *outgoing) {
	s := l.session
	d.id = s.nextSentID
	s.nextSentID++
	l.credit--
	l.deliveryCount++
	l.queue.waiting--
	l.queue.started++
	if !d.settled {
		s.sent.add(l, d.id, d.token, false)
	}
}

func (l *Link) writeFrame(d *outgoing, out *Output) {
	s := l.session
	if !d.started() {
		l.start(d)
	}
	s.nextOutgoingID++
	s.peerWindow--

	aborted := d.stream != nil && d.stream.aborted
	b, start := out.beginFrame(s.channel)
	b, moreAt := d.appendTransfer(b, l.handle, aborted)
	size := min(d.size, s.conn.sendFrameSize-(len(b)-start))
	more := size < d.size || d.stream != nil && d.stream.continues()
	if more {
		b[moreAt] = codeTrue
	}
	endFrame(b, start, size)
	out.bytes.Tail = b
	d.writePayload(out, size)
	l.addQueuedSize(-size)
	if d.size == 0 {
		out.releases = d.takeRelease(out.releases)
	}
	if !more {
		token, report := d.token, d.settled && !aborted
		l.pop()
		if report {
			s.conn.handler.OnSent(l, token)
		}
	}
}

// appendTransfer appends the performative with more set to false, and returns where that field is. Every
// frame of a delivery repeats the id, and the tag, which is the id with its wraps.
func (d *outgoing) appendTransfer(b []byte, handle uint32, aborted bool) (extended []byte, moreAt int) {
	b, start := BeginList(append(b, codeDescribed, codeSmallUlong, byte(DescriptorTransfer)))
	b = AppendUint(AppendUint(b, handle), uint32(d.id))
	b = binary.BigEndian.AppendUint64(append(b, codeBinary8, 8), uint64(d.id))
	b = append(AppendBool(AppendUint(b, d.format), d.settled), codeFalse)
	moreAt, count := len(b)-1, 6
	switch {
	case aborted:
		b, count = append(b, codeNull, codeNull, codeNull, codeTrue), 10
	case d.inTxn:
		state := State{TxnID: d.txnID[:d.txnSize]}
		b, count = state.Append(append(b, codeNull)), 8
	}
	return EndList(b, start, count), moreAt // short enough that nothing moves
}

func (d *outgoing) writePayload(out *Output, size int) {
	d.size -= size
	for i := range d.parts {
		part := d.parts[i]
		if part == nil {
			continue
		}
		if len(part) > size {
			part, d.parts[i] = part[:size], part[size:]
		} else {
			d.parts[i] = nil
		}
		size -= len(part)
		// The head is reused as soon as the delivery leaves the queue, so it is never referenced.
		if i == 0 || len(part) <= copyLimit {
			out.bytes.Copy(part)
		} else {
			out.bytes.Refer(part)
		}
	}
}
