package gateway

import (
	"bytes"
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
)

// BeginBody starts a large message from a protocol that sends the body before the head. The body goes
// straight to a file, through WriteBody and RewriteBody, and EndBody brings the head. A message that is refused
// meanwhile is still read to its end, unless it stalls. All of these do nothing once it has been cut off.
//
// The piece's Data is a note of what the front end will need at the end, which is kept as a head would be.
func (p *Producer) BeginBody(first *Piece) {
	p.beginAssembly(first)
	m := p.assembly
	m.headless = true
	m.token = first.Token
	m.movedAt = p.client.reader.now
	m.transaction = first.Transaction
	if m.transaction != nil {
		m.transaction.receiving++
	}
	m.wire = bytes.Clone(first.Data)
	m.upload = new(upload)
	noRoom := p.reserve(len(m.wire)+uploadWeight, true)
	// Without a head, only the address is checked. That keeps a user who may not send from filling the disk.
	if fault := cmp.Or(first.Fault, p.failure, noRoom, p.checkHead(nil)); fault != nil {
		p.RefuseBody(fault)
	}
}

// Note returns what BeginBody was given, or nil if the message has been cut off or had no room.
func (p *Producer) Note() []byte {
	if p.assembly == nil {
		return nil
	}
	return p.assembly.wire
}

// TakesBody reports whether the body is still wanted. One that is not must still be passed to WriteBody, which
// tells that the message is moving.
func (p *Producer) TakesBody() bool { return p.assembly != nil && p.assembly.fault == nil }

// RefuseBody drops the body, and has the message refused at its end.
func (p *Producer) RefuseBody(fault *broker.Error) {
	if p.assembly != nil {
		p.spoilAssembly(fault)
	}
}

// WriteBody adds a copy of data, which the front end answers for being whole sections in the end.
func (p *Producer) WriteBody(data []byte) {
	c, m := p.client, p.assembly
	if m == nil {
		return
	}
	m.movedAt = c.reader.now
	m.size += int64(len(data))
	if m.size > c.options.MaxMessageSize {
		p.spoilAssembly(c.options.errMessageSize())
	}
	if m.fault == nil && len(data) > 0 {
		c.intake.addCopy(fileWork{producer: p, upload: m.upload, data: data})
	}
}

// RewriteBody replaces a few bytes that WriteBody has had.
func (p *Producer) RewriteBody(offset int64, data []byte) {
	if p.TakesBody() {
		p.client.intake.addCopy(fileWork{producer: p, upload: p.assembly.upload, data: data, rewrites: true, offset: offset})
	}
}

// EndBody completes the message. Of the last piece it takes the Token, the Fault, and the head in Data. Unless
// convert is nil, what was written is not the body, but what convert makes the body of.
func (p *Producer) EndBody(last *Piece, convert BodyConversion) {
	m := p.assembly
	if m == nil {
		return
	}
	m.headless = false
	m.token = last.Token
	m.wire = bytes.Clone(last.Data)
	m.size += int64(len(m.wire))
	p.client.commands.batch().size += m.received.memory()
	fault := last.Fault
	if fault == nil {
		fault = p.checkHead(m.wire)
	}
	if fault != nil {
		p.spoilAssembly(fault)
	}
	if m.upload != nil {
		m.upload.convert = convert
		m.upload.limit = p.client.options.MaxMessageSize - int64(len(m.wire))
	}
	p.finishAssembly()
}

// addCopy is addFileWork for data that does not last. It joins what one read brings into one write.
func (in *intake) addCopy(work fileWork) {
	if in.spool.active {
		in.addFileWork(work)
		return
	}
	last := len(in.fileWork) - 1
	if last < 0 || work.rewrites || !in.fileWork[last].canGrow(work.upload) {
		in.fileWork = append(in.fileWork, work)
		last++
	}
	joined := &in.fileWork[last]
	joined.buffer = appendPooled(joined.buffer, work.data)
	joined.data = joined.buffer
	in.client.commands.batch().size += len(work.data)
}

// canGrow reports whether more of an upload may follow in the work's buffer. One that has a head too cannot take it.
func (w *fileWork) canGrow(of *upload) bool {
	return w.upload == of && !w.rewrites && len(w.data) == len(w.buffer)
}
