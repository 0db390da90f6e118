// Package rocketmq is the wire format of RocketMQ's remoting protocol. It does no I/O and reads no clock.
//
// Numbers are big-endian, and both sides send frames of one layout:
//
//	length of the rest (4) | encoding (1) | length of the header (3) | header | body
//
// Headers, properties, batches and stored messages come with every message, so they are read in place and
// appended, without allocating. The JSON bodies of the rare requests go through encoding/json.
package rocketmq

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

const (
	// PrefixSize is the part of a frame that has its two lengths.
	PrefixSize = 8
	// MaxFrameSize is the most that the Java client reads, with the prefix.
	MaxFrameSize = 16 << 20
	// MaxFields bounds a header's fields. No client sends more than about twenty.
	MaxFields = 128

	lengthSize = 4
)

// ErrMalformed is wrapped by every error about bytes that break the protocol.
var ErrMalformed = errors.New("not valid in RocketMQ's protocol")

func malformed(format string, arguments ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, arguments...))
}

// Encoding is that of a header. An answer has its request's.
type Encoding uint8

// The encodings.
const (
	JSON Encoding = iota
	Binary
)

// The bits of a header's Flag.
const (
	AnswerFlag = 1
	OneWayFlag = 2
)

// Version is the release that this package speaks as, in the protocol's numbering: 5.3.3.
const Version = 479

// Header is the fixed part of a frame's header.
type Header struct {
	Encoding Encoding
	Code     Code
	// Opaque is the number by which an answer names its request.
	Opaque int32
	Flag   int32
}

// IsAnswer reports whether the frame answers a request.
func (h Header) IsAnswer() bool { return h.Flag&AnswerFlag != 0 }

// IsOneWay reports whether the frame is a request that wants no answer.
func (h Header) IsOneWay() bool { return h.Flag&OneWayFlag != 0 }

// Answer returns the header of an answer to this request.
func (h Header) Answer(code Code) Header {
	return Header{Encoding: h.Encoding, Code: code, Opaque: h.Opaque, Flag: AnswerFlag}
}

// Field is one of a header's named values, which are all text.
type Field struct{ Name, Value []byte }

// Frame is a request or an answer. Its slices point into the bytes that it was decoded from, or into its Decoder.
type Frame struct {
	Header
	Version int32
	Remark  []byte
	Fields  []Field
	Body    []byte
}

// Field returns a field's value, or nil if the frame has none of that name.
func (f *Frame) Field(name string) []byte {
	for index := range f.Fields {
		if string(f.Fields[index].Name) == name {
			return f.Fields[index].Value
		}
	}
	return nil
}

// Detect reports whether a client's first bytes start a frame. The answer is final only if it is sure.
func Detect(first []byte) (is, sure bool) {
	switch {
	case len(first) > 0 && first[0] != 0, len(first) > lengthSize && Encoding(first[lengthSize]) > Binary:
		return false, true
	case len(first) <= PrefixSize:
		return true, false
	}
	// OpenWire's first frame has its magic where the header's length is, and that is more than the whole frame.
	if _, err := FrameSize(first); err != nil {
		return false, true
	}
	if Encoding(first[lengthSize]) == JSON {
		return headerSize(first) > 0 && first[PrefixSize] == '{', true
	}
	return headerSize(first) >= minBinaryHeaderSize, true
}

func headerSize(prefix []byte) int {
	return int(binary.BigEndian.Uint32(prefix[lengthSize:]) & (1<<24 - 1))
}

// FrameSize returns the size, with its prefix, of the frame that starts the data, which must have PrefixSize bytes.
func FrameSize(data []byte) (int, error) {
	size := lengthSize + int64(binary.BigEndian.Uint32(data))
	switch {
	case size > MaxFrameSize:
		return 0, malformed("a frame has %d bytes, and the limit is %d", size, MaxFrameSize)
	case Encoding(data[lengthSize]) > Binary:
		return 0, malformed("a header has the unknown encoding %d", data[lengthSize])
	case int64(PrefixSize+headerSize(data)) > size:
		return 0, malformed("a frame of %d bytes has a header of %d", size, headerSize(data))
	}
	return int(size), nil
}

// Decoder reads frames, and uses its memory again for each. The zero value is ready.
type Decoder struct {
	frame Frame
	// unescaped has the JSON strings that cannot be used as they are.
	unescaped []byte
}

// Decode reads exactly one whole frame. The result lasts until the next call, while the data stays as it is.
func (d *Decoder) Decode(data []byte) (*Frame, error) {
	if len(data) < PrefixSize {
		return nil, malformed("a frame has only %d bytes", len(data))
	}
	size, err := FrameSize(data)
	if err != nil {
		return nil, err
	}
	if size != len(data) {
		return nil, malformed("a frame of %d bytes says that it has %d", len(data), size)
	}
	if err := d.readHeader(data); err != nil {
		return nil, err
	}
	return &d.frame, nil
}

// readHeader takes a frame that FrameSize has passed, as far as the end of its header at least.
func (d *Decoder) readHeader(data []byte) error {
	end := PrefixSize + headerSize(data)
	d.frame = Frame{Header: Header{Encoding: Encoding(data[lengthSize])}, Fields: d.frame.Fields[:0], Body: data[end:]}
	if d.frame.Encoding == JSON {
		return d.readJSONHeader(data[PrefixSize:end])
	}
	return d.frame.readBinaryHeader(data[PrefixSize:end])
}

// Trim lets go of the last frame, and of the room that a long header has taken.
func (d *Decoder) Trim() {
	const keptText, keptFields = 2 << 10, 32
	fields := d.frame.Fields[:0]
	clear(fields[:cap(fields)])
	if cap(fields) > keptFields {
		fields = nil
	}
	d.frame = Frame{Fields: fields}
	if cap(d.unescaped) > keptText {
		d.unescaped = nil
	}
}

func (f *Frame) addField(name, value []byte) error {
	if len(f.Fields) == MaxFields {
		return malformed("a header has more than %d fields", MaxFields)
	}
	f.Fields = append(f.Fields, Field{name, value})
	return nil
}

// minBinaryHeaderSize is a binary header without a remark or a field.
const minBinaryHeaderSize = 21

func (f *Frame) readBinaryHeader(header []byte) error {
	in := cursor{rest: header}
	f.Code = Code(int16(in.uint16()))
	in.take(1) // the client's language
	f.Version = int32(int16(in.uint16()))
	f.Opaque = in.int32()
	f.Flag = in.int32()
	f.Remark = in.take(int(in.int32()))
	fields := cursor{rest: in.take(int(in.int32()))}
	for len(fields.rest) > 0 {
		name := fields.take(int(fields.uint16()))
		if err := f.addField(name, fields.take(int(fields.int32()))); err != nil {
			return err
		}
	}
	if in.short || fields.short {
		return malformed("a length in a binary header reaches beyond it")
	}
	return nil
}

// ParseNumber reads a field or a property that is a whole number.
func ParseNumber(text []byte) (number int64, valid bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	const maxDigits = 19
	var magnitude uint64
	for _, digit := range text {
		if digit < '0' || digit > '9' {
			return 0, false
		}
		magnitude = magnitude*10 + uint64(digit-'0')
	}
	switch {
	case len(text) == 0 || len(text) > maxDigits:
		return 0, false
	case negative:
		return -int64(magnitude), magnitude <= -math.MinInt64
	default:
		return int64(magnitude), magnitude <= math.MaxInt64
	}
}
