package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
)

// UnknownSize is the size of a content that only its end tells.
const UnknownSize = -1

// Content starts a message from a protocol whose bodies are plain text or bytes. The gateway gives it the
// stored encoding as it streams by.
type Content struct {
	// Token, Sequence, Transaction, To and DropsLateReply are as in a Piece.
	Token          uint64
	Sequence       uint64
	Transaction    *Transaction
	To             broker.Address
	DropsLateReply bool
	// Head is the encoded message.Head.
	Head []byte
	// Kind is message.TextBody or message.BytesBody.
	Kind message.BodyKind
	Size int64
}

// framing turns a content into body sections.
type framing struct {
	kind message.BodyKind
	text message.TextChecker
	// A content of known size has a splitter. One of unknown size has one section, whose start lies at
	// startAt and gets its size at the end.
	splitter message.Splitter
	unsized  bool
	startAt  int
	size     int64
}

// BeginContent starts a message. Its body follows through WriteContent and EndContent, which do nothing
// once it has been cut off.
func (p *Producer) BeginContent(content *Content) {
	p.receivePiece(&Piece{
		Token: content.Token, First: true, Data: content.Head, Transaction: content.Transaction, To: content.To,
		Sequence: content.Sequence, DropsLateReply: content.DropsLateReply,
	})
	if p.assembly == nil {
		return
	}
	f := &framing{kind: content.Kind, unsized: content.Size == UnknownSize, startAt: len(content.Head)}
	p.assembly.framing = f
	if f.unsized {
		p.writeFramed(message.AppendOpenBodyStart(nil, f.kind, 0), nil)
		return
	}
	f.splitter = message.NewSplitter(f.kind, content.Size, message.MaxSectionSize)
	start, _ := f.splitter.Next(nil, 0)
	var fault *broker.Error
	if options := p.client.options; content.Size > options.MaxMessageSize-int64(len(content.Head)+len(start)) {
		fault = options.errMessageSize()
	}
	p.writeFramed(start, fault)
}

// WriteContent adds to the body. A content of known size must come to exactly that.
func (p *Producer) WriteContent(data []byte) {
	if p.assembly == nil {
		return
	}
	f := p.assembly.framing
	f.size += int64(len(data))
	switch {
	case f.kind == message.TextBody && !f.text.Continues(data):
		p.writeFramed(nil, errNotText)
	case f.unsized && f.size > message.MaxSectionSize:
		p.writeFramed(nil, broker.Refuse(broker.TooLarge, "a body of more than %d bytes must state its size first", int64(message.MaxSectionSize)))
	case f.unsized:
		p.writeFramed(data, nil)
	default:
		p.writeSplit(&f.splitter, data)
	}
}

var errNotText = broker.Refuse(broker.Invalid, "the body is sent as text, and is not UTF-8: send it as bytes")

func (p *Producer) writeSplit(splitter *message.Splitter, data []byte) {
	for len(data) > 0 && splitter.Left() > 0 {
		start, count := splitter.Next(nil, len(data))
		if len(start) > 0 {
			p.writeFramed(start, nil)
		}
		p.writeFramed(data[:count], nil)
		data = data[count:]
	}
}

func (p *Producer) writeFramed(data []byte, fault *broker.Error) {
	if m := p.assembly; m != nil {
		p.receivePiece(&Piece{Token: m.token, Data: data, Fault: fault})
	}
}

// EndContent completes the message.
func (p *Producer) EndContent() {
	m := p.assembly
	if m == nil {
		return
	}
	last := Piece{Token: m.token, Last: true}
	switch f := m.framing; {
	case m.fault != nil:
	case !f.text.Complete():
		last.Fault = errNotText
	case f.unsized && m.upload != nil:
		m.upload.start = message.AppendOpenBodyStart(nil, f.kind, uint32(f.size))
	case f.unsized:
		copy(m.wire[f.startAt:], message.AppendOpenBodyStart(nil, f.kind, uint32(f.size)))
	}
	p.receivePiece(&last)
}
