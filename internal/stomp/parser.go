package stomp

import (
	"bytes"
	"fmt"
	"strings"
)

// StepKind is what one call of Parser.Next found.
type StepKind uint8

// A frame is one FrameHead, any number of BodyPiece, and one FrameEnd.
const (
	NeedMore   StepKind = iota // all the input is used
	HeartBeats                 // line ends between frames
	FrameHead
	BodyPiece
	FrameEnd
)

// Step is the result of Parser.Next.
type Step struct {
	Kind StepKind
	// Frame is set from a FrameHead to its FrameEnd. The parser reuses it, and its slice, for the next frame.
	Frame *Frame
	// Body is a BodyPiece's bytes. It points into the input, and is never empty.
	Body []byte
}

// place is where in the stream a Parser or a Follower stands.
type place uint8

const (
	betweenFrames place = iota
	inHead
	inBody
)

// A parser keeps its buffers from frame to frame. Trim lets go of those that have grown beyond these sizes.
const (
	keptHeadSize = 1 << 10
	keptHeaders  = 32
)

// Parser reads the frames that a client sends, from input that is cut anywhere. What it finds does not
// depend on the cuts. It copies a head, which it reads only once that is whole, and never a body.
type Parser struct {
	// Version decides the escapes and line ends. Change it between frames, once CONNECT is answered.
	Version Version

	maxHeadSize int
	place       place
	head        []byte // what has come of the head
	lineStart   int    // of the unfinished line in head
	frame       Frame
	longHead    bool  // frame's strings hold more than keptHeadSize
	bodyLeft    int64 // or NoLength
	fault       *Fault
}

// NewParser returns a parser that refuses a head of more than maxHeadSize bytes, with its empty line.
func NewParser(maxHeadSize int) *Parser { return &Parser{maxHeadSize: maxHeadSize} }

// Next takes one step, and returns how many bytes of input it used. The caller comes again with the rest,
// until the step is NeedMore. An error is a *Fault, and every later call returns it too.
func (p *Parser) Next(input []byte) (step Step, used int, err error) {
	switch {
	case p.fault != nil, len(input) == 0:
	case p.place == inBody:
		step, used = p.readBody(input)
	case p.place == betweenFrames && countLineEnds(input) > 0:
		step, used = Step{Kind: HeartBeats}, countLineEnds(input)
	default:
		step, used = p.readHead(input)
	}
	if p.fault != nil {
		return Step{}, 0, p.fault
	}
	return step, used, nil
}

// Between reports whether the input so far ends between two frames.
func (p *Parser) Between() bool { return p.place == betweenFrames }

// Rewind forgets the unfinished frame, for a caller that will pass it again from its first byte.
func (p *Parser) Rewind() {
	p.place = betweenFrames
	p.resetHead()
	p.Trim()
}

// Trim lets go of a long head that the caller has finished with. The rest of its frame has only the receipt.
func (p *Parser) Trim() {
	if cap(p.head) > keptHeadSize && len(p.head) == 0 {
		p.head = nil
	}
	if !p.longHead {
		return
	}
	p.longHead = false
	receipt, asked := p.frame.Headers.Lookup(receiptHeader)
	p.frame.Headers = nil
	if asked && p.place == inBody {
		p.frame.Headers = Headers{{receiptHeader, strings.Clone(receipt)}}
	}
}

func (p *Parser) resetHead() {
	p.head, p.lineStart = p.head[:0], 0
}

func countLineEnds(input []byte) (count int) {
	for count < len(input) && (input[count] == '\n' || input[count] == '\r') {
		count++
	}
	return count
}

// readHead gathers lines up to an empty one. It looks at no byte beyond the limit.
func (p *Parser) readHead(input []byte) (step Step, used int) {
	p.place = inHead
	allowed := input[:min(len(input), p.maxHeadSize-len(p.head))]
	for used < len(allowed) {
		part, ended := cutLine(allowed[used:])
		used += len(part)
		if bytes.IndexByte(part, Terminator) >= 0 {
			p.refuseHead(&Fault{Cause: ErrHeadCut})
			return Step{}, 0
		}
		p.head = append(p.head, part...)
		if !ended {
			break
		}
		if isEmptyLine(p.head[p.lineStart:]) {
			return p.endHead(), used
		}
		p.lineStart = len(p.head)
	}
	if len(p.head) == p.maxHeadSize {
		p.refuseHead(&Fault{Cause: ErrHeadSize, Detail: fmt.Sprintf("the limit is %d bytes", p.maxHeadSize)})
	}
	return Step{}, used
}

// cutLine returns input up to and with its first line feed, and whether it has one.
func cutLine(input []byte) (part []byte, ended bool) {
	if end := bytes.IndexByte(input, '\n'); end >= 0 {
		return input[:end+1], true
	}
	return input, false
}

func isEmptyLine(line []byte) bool { return string(line) == "\n" || string(line) == "\r\n" }

// refuseHead refuses a head that is not whole. Its whole lines may have the receipt.
func (p *Parser) refuseHead(fault *Fault) {
	_ = p.frame.parse(string(p.head[:p.lineStart]), p.Version)
	p.refuse(fault)
}

func (p *Parser) refuse(fault *Fault) {
	fault.Receipt = p.frame.Headers.Get(receiptHeader)
	p.fault = fault
}

func (p *Parser) endHead() Step {
	if fault := p.frame.parse(string(p.head[:p.lineStart]), p.Version); fault != nil {
		p.refuse(fault)
	}
	p.longHead = len(p.head) > keptHeadSize || cap(p.frame.Headers) > keptHeaders
	p.resetHead()
	p.place, p.bodyLeft = inBody, p.frame.ContentLength
	return Step{Kind: FrameHead, Frame: &p.frame}
}

func (p *Parser) readBody(input []byte) (step Step, used int) {
	switch {
	case p.bodyLeft > 0:
		used = int(min(int64(len(input)), p.bodyLeft))
		p.bodyLeft -= int64(used)
	case input[0] == Terminator:
		p.place = betweenFrames
		return Step{Kind: FrameEnd, Frame: &p.frame}, 1
	case p.bodyLeft == 0:
		detail := fmt.Sprintf("a zero byte must follow the %d bytes of its content-length", p.frame.ContentLength)
		p.refuse(&Fault{Cause: ErrNoTerminator, Detail: detail})
	default:
		body, _, _ := bytes.Cut(input, []byte{Terminator})
		used = len(body)
	}
	return Step{Kind: BodyPiece, Frame: &p.frame, Body: input[:used:used]}, used
}
