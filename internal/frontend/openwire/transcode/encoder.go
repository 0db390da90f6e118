package transcode

import (
	"encoding/binary"
	"math"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/openwire"
)

// unknown is the size or the count of something that ends with its input.
const unknown = -1

// encoder turns one content, or one map of properties, into one section. Its input may come in pieces.
//
// AMQP puts a size before each string and compound, and only their ends tell it. So sizes are filled in
// afterwards: in out while they are there, and as patches once the caller has taken them.
type encoder struct {
	out []byte
	// taken is how much came before out, and patches what must change in that.
	taken   int64
	patches []patch

	kind openwire.Type
	// begun says that the section's start is written, and ended that its value is complete.
	begun, ended bool
	run          run
	open         [openwire.MaxDepth + 1]compound // outermost first
	depth        int
}

type patch struct {
	offset int64
	data   []byte
}

// run is a string or a binary that is being copied.
type run struct {
	active, isText bool
	left           int64 // of the input, or unknown
	// The size, which was written as guess, has width bytes and ends at start.
	start, guess int64
	width        int
}

type compound struct {
	isMap bool
	left  int64 // elements, of which a pair is two; or unknown
	count uint32
	start int64 // of the size
}

func (e *encoder) offset() int64 { return e.taken + int64(len(e.out)) }

// begin starts a body that is appended to out. The size is that of a content of bytes, or unknown.
func (e *encoder) begin(out []byte, kind openwire.Type, size int64) {
	descriptor := amqp.DescriptorValue
	switch kind {
	case openwire.TypeBytesMessage, openwire.TypeObjectMessage:
		descriptor = amqp.DescriptorData
	case openwire.TypeStreamMessage:
		descriptor = amqp.DescriptorSequence
	}
	e.beginSection(out, descriptor, kind)
	switch descriptor {
	case amqp.DescriptorData:
		e.begun = true
		e.beginRun(false, size)
	case amqp.DescriptorSequence:
		e.begun = true
		e.beginCompound(false, unknown)
	}
}

func (e *encoder) beginSection(out []byte, descriptor uint64, kind openwire.Type) {
	e.out = amqp.AppendDescriptor(out, descriptor)
	e.taken = 0
	e.patches = nil
	e.kind = kind
	e.begun, e.ended = false, false
	e.run = run{}
	e.depth = 0
}

// write converts what it can. Unless the piece is the last, a few bytes may be left, which must start the next.
func (e *encoder) write(piece []byte, last bool) (used int, err error) {
	for !e.ended {
		count, err := e.step(piece[used:], last)
		used += count
		if err == openwire.ErrShort && !last { //nolint:errorlint // step does not wrap it
			return used, nil
		}
		if err != nil {
			return used, err
		}
	}
	if used < len(piece) {
		return used, openwire.ErrTrailing
	}
	return used, nil
}

// step returns ErrShort when it needs more input.
func (e *encoder) step(data []byte, last bool) (used int, err error) {
	switch {
	case !e.begun:
		return e.beginCounted(data)
	case e.run.active:
		return e.continueRun(data, last)
	case e.depth == 0:
		e.ended = true
		return 0, nil
	}
	inner := &e.open[e.depth-1]
	switch {
	case inner.left == 0, inner.left == unknown && last && len(data) == 0:
		e.endCompound(inner)
		return 0, nil
	case inner.isMap && inner.left%2 == 0:
		return e.beginKey(inner, data)
	}
	token, used, err := openwire.ReadToken(data)
	if err != nil {
		return 0, err
	}
	inner.pass()
	return used, e.beginValue(token)
}

func (c *compound) pass() {
	c.count++
	if c.left != unknown {
		c.left--
	}
}

// beginCounted reads the length of a text or the count of a map, where a negative one is null.
func (e *encoder) beginCounted(data []byte) (used int, err error) {
	if len(data) < 4 {
		return 0, openwire.ErrShort
	}
	e.begun = true
	count := int64(int32(binary.BigEndian.Uint32(data)))
	switch {
	case e.kind == openwire.TypeMapMessage:
		e.beginCompound(true, 2*max(count, 0))
	case count < 0:
		e.out = amqp.AppendNull(e.out)
	default:
		e.beginRun(true, count)
	}
	return 4, nil
}

func (e *encoder) beginKey(inner *compound, data []byte) (used int, err error) {
	if len(data) < 2 {
		return 0, openwire.ErrShort
	}
	inner.pass()
	e.beginRun(true, int64(binary.BigEndian.Uint16(data)))
	return 2, nil
}

func (e *encoder) beginValue(token openwire.Token) error {
	count := int64(int32(token.Bits))
	switch token.Tag {
	case openwire.TagString, openwire.TagBigString, openwire.TagBytes:
		e.beginRun(token.Tag != openwire.TagBytes, int64(token.Bits))
	case openwire.TagMap, openwire.TagList:
		switch {
		case e.depth == len(e.open):
			return openwire.ErrDepth
		case count < 0:
			e.out = amqp.AppendNull(e.out)
		case token.Tag == openwire.TagMap:
			e.beginCompound(true, 2*count)
		default:
			e.beginCompound(false, count)
		}
	default:
		e.out = appendStoredScalar(e.out, token)
	}
	return nil
}

func appendStoredScalar(out []byte, token openwire.Token) []byte {
	switch token.Tag {
	case openwire.TagBoolean:
		return amqp.AppendBool(out, token.Bits != 0)
	case openwire.TagByte:
		return amqp.AppendByte(out, int8(token.Bits))
	case openwire.TagChar:
		return amqp.AppendChar(out, amqp.Char(token.Bits))
	case openwire.TagShort:
		return amqp.AppendShort(out, int16(token.Bits))
	case openwire.TagInt:
		return amqp.AppendInt(out, int32(token.Bits))
	case openwire.TagLong:
		return amqp.AppendLong(out, int64(token.Bits))
	case openwire.TagFloat:
		return amqp.AppendFloat(out, math.Float32frombits(uint32(token.Bits)))
	case openwire.TagDouble:
		return amqp.AppendDouble(out, math.Float64frombits(token.Bits))
	default:
		return amqp.AppendNull(out)
	}
}

// beginRun guesses that the size stays the same. A text can only shrink.
func (e *encoder) beginRun(isText bool, size int64) {
	before := len(e.out)
	switch {
	case size == unknown:
		e.out = amqp.AppendWideHeader(e.out, amqp.KindBinary, 0)
	case isText:
		e.out = amqp.AppendStringHeader(e.out, uint32(size))
	default:
		e.out = amqp.AppendBinaryHeader(e.out, uint32(size))
	}
	e.run = run{active: true, isText: isText, left: size, start: e.offset(), guess: max(size, 0), width: len(e.out) - before - 1}
}

func (e *encoder) continueRun(data []byte, last bool) (used int, err error) {
	r := &e.run
	ends := last
	if r.left != unknown {
		ends = r.left <= int64(len(data))
		data = data[:min(r.left, int64(len(data)))]
	}
	if r.isText {
		e.out, used, err = openwire.AppendUTF8Piece(e.out, data, ends)
	} else {
		e.out = append(e.out, data...)
		used = len(data)
	}
	if r.left != unknown {
		r.left -= int64(used)
	}
	switch {
	case err != nil:
		return used, err
	case !ends:
		return used, openwire.ErrShort
	}
	r.active = false
	if size := e.offset() - r.start; size != r.guess {
		e.fill(r.start-int64(r.width), r.width, uint64(size))
	}
	return used, nil
}

func (e *encoder) beginCompound(isMap bool, elements int64) {
	e.open[e.depth] = compound{isMap: isMap, left: elements, start: e.offset() + 1}
	e.depth++
	kind := amqp.KindList
	if isMap {
		kind = amqp.KindMap
	}
	e.out = append(amqp.AppendWideHeader(e.out, kind, 0), 0, 0, 0, 0)
}

func (e *encoder) endCompound(inner *compound) {
	size := e.offset() - inner.start - 4
	e.fill(inner.start, 8, uint64(size)<<32|uint64(inner.count))
	e.depth--
}

// fill writes a number where room was left for it. That room is never partly taken.
func (e *encoder) fill(offset int64, width int, number uint64) {
	var room []byte
	if offset >= e.taken {
		room = e.out[offset-e.taken:]
	} else {
		room = make([]byte, width)
		e.patches = append(e.patches, patch{offset, room})
	}
	for i := range width {
		room[i] = byte(number >> (8 * (width - 1 - i)))
	}
}
