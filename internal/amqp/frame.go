package amqp

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// The protocol headers that start a connection, and start it again after authentication.
const (
	HeaderAMQP = "AMQP\x00\x01\x00\x00"
	HeaderSASL = "AMQP\x03\x01\x00\x00"
)

// Limits on frames.
const (
	// MinFrameSize is the frame size that every peer must accept.
	MinFrameSize = 512
	// MaxPerformativeSize bounds the fields of a frame, apart from its payload and an attach's selector,
	// whatever the frame size.
	MaxPerformativeSize = 128 << 10
	// PartSize bounds the frames that are sent, apart from Session.Attach's, and the payload of an Incoming.
	PartSize = 128 << 10
)

const (
	headerSize = 8 // of a protocol header and of a frame header alike

	frameTypeAMQP = 0
	frameTypeSASL = 1
)

var (
	errFrameHeader      = errors.New("frame header is malformed")
	errPerformativeSize = fmt.Errorf("performative is larger than %d bytes", MaxPerformativeSize)
)

// Performative is the body of a frame: a pointer to Open, Begin, Attach, Flow, Transfer, Disposition,
// Detach, End, Close or one of the five SASL types.
type Performative interface {
	append(b []byte) ([]byte, error)
	// decode fills a zero value, and leaves any fault in the cursor.
	decode(list *Cursor)
}

// Frame is one whole frame. Conn does its own framing; Frame serves scripted peers and diagnostics.
type Frame struct {
	Channel uint16
	Body    Performative // nil in a heartbeat
	Payload []byte
}

// AppendFrame appends f. On an error it returns b as it was.
func AppendFrame(b []byte, f Frame) ([]byte, error) {
	extended := beginFrame(b, f.Channel)
	switch f.Body.(type) {
	case *SASLMechanisms, *SASLInit, *SASLChallenge, *SASLResponse, *SASLOutcome:
		extended[len(b)+5] = frameTypeSASL
	}
	if f.Body != nil {
		var err error
		extended, err = f.Body.append(extended)
		if err != nil {
			return b, err
		}
	}
	extended = append(extended, f.Payload...)
	endFrame(extended, len(b), 0)
	return extended, nil
}

// DecodeFrame returns the first frame in b and the bytes after it. If b does not hold all of the
// frame, rest is b and the error is ErrTruncated.
func DecodeFrame(b []byte) (f Frame, rest []byte, err error) {
	if len(b) < headerSize || uint64(binary.BigEndian.Uint32(b)) > uint64(len(b)) {
		return Frame{}, b, ErrTruncated
	}
	size, offset := int(binary.BigEndian.Uint32(b)), 4*int(b[4])
	if offset < headerSize || offset > size {
		return Frame{}, nil, errFrameHeader
	}
	f.Channel = binary.BigEndian.Uint16(b[6:])
	if offset == size {
		return f, b[size:], nil
	}
	body := NewCursor(b[offset:size])
	descriptor := body.Descriptor()
	list := body.List()
	f.Body, err = decodePerformative(descriptor, list)
	if err != nil {
		return Frame{}, nil, err
	}
	f.Payload = body.Rest()
	return f, b[size:], nil
}

func decodePerformative(descriptor uint64, list Cursor) (Performative, error) {
	if list.err != nil {
		return nil, list.err
	}
	if excess := len(list.buf) - MaxPerformativeSize; excess > 0 && (descriptor != DescriptorAttach || longestFilter(list) < excess) {
		return nil, errPerformativeSize
	}
	p := newPerformative(descriptor)
	if p == nil {
		return nil, fmt.Errorf("%w: descriptor %#x is no performative", ErrType, descriptor)
	}
	p.decode(&list)
	return p, list.err
}

func newPerformative(descriptor uint64) Performative {
	switch descriptor {
	case DescriptorOpen:
		return new(Open)
	case DescriptorBegin:
		return new(Begin)
	case DescriptorAttach:
		return new(Attach)
	case DescriptorFlow:
		return new(Flow)
	case DescriptorTransfer:
		return new(Transfer)
	case DescriptorDisposition:
		return new(Disposition)
	case DescriptorDetach:
		return new(Detach)
	case DescriptorEnd:
		return new(End)
	case DescriptorClose:
		return new(Close)
	case DescriptorSASLMechanisms:
		return new(SASLMechanisms)
	case DescriptorSASLInit:
		return new(SASLInit)
	case DescriptorSASLChallenge:
		return new(SASLChallenge)
	case DescriptorSASLResponse:
		return new(SASLResponse)
	case DescriptorSASLOutcome:
		return new(SASLOutcome)
	}
	return nil
}

func beginFrame(b []byte, channel uint16) []byte {
	return append(b, 0, 0, 0, 0, headerSize/4, frameTypeAMQP, byte(channel>>8), byte(channel))
}

// endFrame sets the size of the frame at b[start], whose last payloadSize bytes are not in b.
func endFrame(b []byte, start, payloadSize int) {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start+payloadSize))
}
