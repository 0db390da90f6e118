package gateway

import (
	"bytes"
	"cmp"
	"time"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/pool"
)

// assembly is a message that is large, or comes in several pieces. It gathers in a buffer until it is both
// over the threshold and past its head; from then on its body goes to an upload. After a fault, the rest
// is discarded. A client that gathers more than its part of the memory has its uploads begin earlier.
type assembly struct {
	received
	sections message.SectionScanner
	// framing is set if the gateway makes the body's sections itself, which then need no check.
	framing *framing
	weight  int // counted in the intake's receivingSize
	memory  int // counted in the intake's gathered
	// stashed says that wire is on disk.
	stashed bool
	// headless says that the head follows the body, and that wire is the front end's note until then.
	headless bool
	movedAt  time.Time
	grace    *time.Timer
}

func (p *Producer) beginAssembly(first *Piece) {
	in := &p.client.intake
	p.assembly = &assembly{received: received{to: first.To, sequence: first.Sequence, dropsLateReply: first.DropsLateReply}}
	if in.receiving == nil {
		in.receiving = map[*Producer]struct{}{}
	}
	in.receiving[p] = struct{}{}
}

func (p *Producer) receivePiece(piece *Piece) {
	fault := piece.Fault
	if piece.First {
		p.beginAssembly(piece)
		fault = cmp.Or(fault, p.failure)
	}
	m := p.assembly
	if m == nil {
		return // it was cut off
	}
	m.token = piece.Token
	m.size += int64(len(piece.Data))
	m.movedAt = p.client.reader.now
	if m.transaction == nil && piece.Transaction != nil {
		m.transaction = piece.Transaction
		m.transaction.receiving++
	}
	if p.forwarded != nil && fault == nil {
		if unresumable := p.forwarded.resume(m, piece); unresumable != nil {
			p.spoilAssembly(unresumable)
		}
	}
	// A message that is refused anyway is still kept as far as its head, which names its ordering group.
	if m.fault == nil {
		fault = cmp.Or(fault, p.keep(piece))
	}
	if fault != nil {
		p.spoilAssembly(fault)
	}
	if piece.Last {
		p.finishAssembly()
	} else {
		p.cutIfSpoilt()
	}
}

// keep stores a piece, or says why the message cannot be taken.
func (p *Producer) keep(piece *Piece) *broker.Error {
	c, m := p.client, p.assembly
	body := piece.Data
	if m.upload == nil {
		var fault *broker.Error
		body, fault = p.gather(piece)
		if fault != nil || m.upload == nil {
			return fault
		}
	}
	m.scan(body)
	switch {
	case max(m.size, m.sections.Size()) > c.options.MaxMessageSize:
		return c.options.errMessageSize()
	case m.sections.Broken() || (piece.Last && !m.sections.Complete()):
		return broker.Refuse(broker.Malformed, "%v: the body is not a sequence of whole sections", message.ErrMalformed)
	}
	work := fileWork{producer: p, upload: m.upload, data: body}
	if piece.Borrowed {
		c.intake.addCopy(work)
	} else {
		c.intake.addFileWork(work)
	}
	if pacer := p.options.Pacer; pacer != nil && c.intake.spool.active && m.size > minPacedSize {
		pacer.Pace(len(body), c.reader.now)
	}
	return nil
}

func (m *assembly) scan(body []byte) {
	if m.framing == nil {
		m.sections.Scan(body)
	}
}

// gather adds a piece to the buffer. If that starts the upload, it returns the piece's part of the body.
func (p *Producer) gather(piece *Piece) (body []byte, fault *broker.Error) {
	options, m := p.client.options, p.assembly
	gathered := len(m.buffer)
	m.buffer = appendPooled(m.buffer, piece.Data)
	m.wire = m.buffer
	p.countGathered()
	head, complete, err := message.HeadLength(m.wire)
	weight := head + uploadWeight
	switch {
	case err != nil:
		return nil, broker.Refuse(broker.Malformed, "%v", err)
	case int64(head) > options.MaxHeaderSize:
		return nil, options.errHeaderSize()
	case m.size > options.MaxMessageSize:
		return nil, options.errMessageSize()
	case complete && m.size > options.LargeMessageSize:
	case complete && !piece.Last && len(m.wire)-head >= minEarlyUpload && p.client.intake.gathersOver(1, 0):
		weight = cap(m.wire)
	default:
		return nil, p.reserve(cap(m.wire), !piece.Last)
	}
	if fault := p.checkHead(m.wire[:head]); fault != nil {
		return nil, fault
	}
	p.beginUpload(head, max(head, gathered))
	return piece.Data[max(head-gathered, 0):], p.reserve(weight, !piece.Last)
}

// beginUpload keeps only the head in memory. The body that was gathered up to end is written from the
// buffer, which is then recycled.
func (p *Producer) beginUpload(head, end int) {
	m := p.assembly
	earlier, buffer := m.wire[head:end], m.buffer
	m.wire = bytes.Clone(m.wire[:head])
	m.buffer = nil
	m.upload = new(upload)
	m.sections = message.ScanSections(head)
	if p.forwarded != nil {
		p.forwarded.track(m)
	}
	m.scan(earlier)
	p.client.intake.addFileWork(fileWork{producer: p, upload: m.upload, data: earlier, buffer: buffer})
}

// reserve sets what the message counts against the client's limit of unfinished ones.
func (p *Producer) reserve(weight int, unfinished bool) *broker.Error {
	in, m := &p.client.intake, p.assembly
	in.receivingSize += weight - m.weight
	m.weight = weight
	p.countGathered()
	switch {
	case !unfinished:
		return nil
	case in.receivingSize > maxReceivingSize:
		return broker.Refuse(broker.LimitExceeded, "the connection's unfinished messages take more than %d MiB of memory", maxReceivingSize>>20)
	case in.gathersOver(2, 2*p.client.options.MaxHeaderSize):
		return broker.Refuse(broker.LimitExceeded, "the connection's unfinished messages take more than their part of the memory (limits.memory)")
	default:
		return nil
	}
}

func (p *Producer) countGathered() {
	m := p.assembly
	memory := 0
	if len(m.wire) > 0 {
		memory = cap(m.wire)
	}
	p.client.intake.gathered += memory - m.memory
	m.memory = memory
}

// gathersOver reports whether the unfinished messages take more than so many quarters of budget.Incoming's
// share, and some slack. They must all fit in memory at once.
func (in *intake) gathersOver(quarters, slack int64) bool {
	excess := int64(in.gathered) - slack
	return excess > minIncomingShare/4 && excess > quarters*in.client.gateway.incoming.share()/4
}

// spoilAssembly frees all but the head of a message that will be refused.
func (p *Producer) spoilAssembly(fault *broker.Error) {
	m := p.assembly
	if m.fault != nil {
		return
	}
	m.fault = fault
	p.endPacing()
	p.abortUpload()
	if m.buffer != nil {
		head, complete, _ := message.HeadLength(m.wire)
		if !complete {
			head = 0
		}
		m.wire = bytes.Clone(m.wire[:head])
		pool.Bytes.Put(m.buffer)
		m.buffer = nil
	}
	if p.reserve(len(m.wire), true) != nil {
		m.wire = nil
		_ = p.reserve(0, false)
	}
}

// cutIfSpoilt sees to it that a spoilt message is refused soon, even if it does not end.
func (p *Producer) cutIfSpoilt() {
	m := p.assembly
	switch {
	case m.fault == nil || m.grace != nil:
	case m.headless:
		// Only the head can say which ordering group the refusal fences.
	case p.forwarded != nil && !forwardedFault(m.fault).Passing():
		// The other broker takes a cut for a fault that may pass, and would send the message again.
	case p.options.Patient:
		m.grace = p.client.After(refusalGrace, func() {
			if p.assembly == m {
				p.cutAssembly()
			}
		})
	default:
		p.cutAssembly()
	}
}

func (p *Producer) cutAssembly() {
	m := p.assembly
	m.token |= cutFlag
	if m.headless {
		m.wire = nil
	}
	p.finishAssembly()
	if m.stashed || m.headless {
		// Without its head the refusal fences no ordering group, so no later message may pass.
		p.Interrupt(m.fault)
	}
}

func (p *Producer) checkProgress(now time.Time, listening bool) {
	c, m := p.client, p.assembly
	// On a slow path, one frame can take longer than the timeout.
	if c.reader.trickledAt.After(m.movedAt) {
		m.movedAt = c.reader.trickledAt
	}
	timeout := c.options.UploadTimeout
	if !listening || (p.options.Pacer != nil && p.options.Pacer.Holds()) {
		m.movedAt = now
	} else if timeout > 0 && now.Sub(m.movedAt) >= timeout {
		p.spoilAssembly(broker.Refuse(broker.LimitExceeded, "no more of the message came for %v (limits.upload_timeout)", timeout))
		p.cutAssembly()
	}
}

func (p *Producer) finishAssembly() {
	m := p.assembly
	if m.upload != nil {
		p.client.intake.addFileWork(fileWork{producer: p, upload: m.upload, finish: true})
	}
	p.send(&m.received)
	p.endAssembly()
}

// loseAssembly is for a message that its producer did not live to finish.
func (p *Producer) loseAssembly() {
	if m := p.assembly; m != nil && m.transaction != nil {
		m.transaction.Fail(broker.Refuse(broker.NotAllowed, "a link ended in the middle of a message"))
	}
	p.Abort()
}

// Abort drops the message that is being received, if there is one. It is not answered.
func (p *Producer) Abort() {
	if p.assembly != nil {
		p.abortUpload()
		pool.Bytes.Put(p.assembly.buffer)
		p.endAssembly()
	}
}

func (p *Producer) abortUpload() {
	c, m := p.client, p.assembly
	file := m.upload
	m.upload = nil
	switch {
	case file == nil:
	case file.partial != nil && (m.fault == nil || m.fault.Passing()):
		c.workers.Go(func() { c.gateway.keepPartial(file) })
	default:
		c.workers.Go(file.abort)
	}
}

func (p *Producer) endAssembly() {
	in, m := &p.client.intake, p.assembly
	p.assembly = nil
	in.receivingSize -= m.weight
	in.gathered -= m.memory
	delete(in.receiving, p)
	p.endPacing()
	if m.grace != nil {
		m.grace.Stop()
	}
	if m.transaction != nil {
		m.transaction.receiving--
		m.transaction.proceed()
	}
}

func (p *Producer) endPacing() {
	if p.options.Pacer != nil {
		p.options.Pacer.EndPacing()
	}
}
