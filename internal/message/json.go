package message

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
)

// tooDeep stands in JSON for a value below amqp.MaxDepth levels, so that the rest still arrives.
const tooDeep = "(nested too deeply)"

// jsonReader translates encoded values to JSON as it is read.
//
// A map is an object, and a list or array an array. A binary is a string in base64, and a timestamp one in
// RFC 3339. A char, a uuid, NaN and the infinities are strings too. Descriptors are left out. A key that
// is not text is put in quotes, and one that is a list, map or array gives way to the name of its type.
// Bytes that are not UTF-8 become U+FFFD.
//
// Each step translates a few KiB at most, so the state between steps is the open compounds and string.
type jsonReader struct {
	nesting
	out     bytes.Buffer
	escaper *json.Encoder // writes to out

	stringLeft int64 // unread bytes of the string, symbol or binary that is open
	binary     bool
}

func newJSONReader(in *stream) *jsonReader {
	r := &jsonReader{nesting: newNesting(in)}
	r.escaper = json.NewEncoder(&r.out)
	r.escaper.SetEscapeHTML(false)
	return r
}

// newValueJSON translates the stream's next value.
func newValueJSON(in *stream) *jsonReader {
	r := newJSONReader(in)
	r.startValue(in.valueConstructor(), false)
	return r
}

// newSequenceJSON translates the stream's next list, and the sequence sections behind it, as one array.
func newSequenceJSON(in *stream) *jsonReader {
	r := newJSONReader(in)
	first := r.readCompound(in.nextConstructor())
	first.joins = true
	r.open = append(r.open, first)
	r.out.WriteByte('[')
	return r
}

func (r *jsonReader) Read(target []byte) (int, error) {
	for r.out.Len() < min(len(target), maxPeek) && r.in.err == nil && !r.finished() {
		r.step()
	}
	switch {
	case r.in.err != nil:
		return 0, r.in.err
	case r.out.Len() == 0 && r.finished():
		return 0, io.EOF
	default:
		return r.out.Read(target)
	}
}

func (r *jsonReader) finished() bool { return r.stringLeft == 0 && len(r.open) == 0 }

func (r *jsonReader) step() {
	if r.stringLeft > 0 {
		r.continueString()
		return
	}
	inner := &r.open[len(r.open)-1]
	switch {
	case inner.miscounted(r.in.offset):
		r.in.failMalformed(amqp.ErrCount)
	case inner.left > 0:
		r.startElement(inner)
	default:
		r.endCompound(inner)
	}
}

func (r *jsonReader) startElement(parent *compound) {
	isKey := parent.kind == amqp.KindMap && parent.left%2 == 0
	if parent.kind == amqp.KindMap && !isKey {
		r.out.WriteByte(':')
	} else if parent.started {
		r.out.WriteByte(',')
	}
	parent.started = true
	parent.left--
	if parent.kind == amqp.KindArray {
		r.startValue(parent.element, false)
	} else {
		r.startValue(r.in.valueConstructor(), isKey)
	}
}

func (r *jsonReader) startValue(constructor amqp.Constructor, isKey bool) {
	kind := constructor.Kind()
	switch {
	case r.in.err != nil:
	case kind < amqp.KindBinary:
		r.writeScalar(constructor.Item(r.in.take(constructor.Width())), isKey)
	case kind < amqp.KindList:
		r.out.WriteByte('"')
		r.stringLeft, r.binary = r.in.dataSize(constructor), kind == amqp.KindBinary
		r.continueString()
	case isKey:
		r.in.skip(r.in.dataSize(constructor))
		r.writeString("(" + kind.String() + ")")
	case len(r.open) == amqp.MaxDepth:
		r.in.skip(r.in.dataSize(constructor))
		r.writeString(tooDeep)
	default:
		r.open = append(r.open, r.readCompound(constructor))
		r.out.WriteByte(brackets(kind)[0])
	}
}

func brackets(kind amqp.Kind) string {
	if kind == amqp.KindMap {
		return "{}"
	}
	return "[]"
}

func (r *jsonReader) endCompound(inner *compound) {
	if r.continues(inner) {
		return
	}
	r.out.WriteByte(brackets(inner.kind)[1])
	r.open = r.open[:len(r.open)-1]
}

// continueString translates a piece of the open string. A piece ends with a whole character or
// base64 group, unless it is the last.
func (r *jsonReader) continueString() {
	const pieceSize = maxPeek - maxPeek%3
	piece := r.in.peek(int(min(r.stringLeft, pieceSize)))
	if r.binary {
		r.out.Write(base64.StdEncoding.AppendEncode(r.out.AvailableBuffer(), piece))
	} else {
		if int64(len(piece)) < r.stringLeft {
			piece = piece[:WholeCharacters(piece)]
		}
		r.writeEscaped(string(piece))
	}
	r.in.skip(int64(len(piece)))
	r.stringLeft -= int64(len(piece))
	if r.stringLeft == 0 {
		r.out.WriteByte('"')
	}
}

func (r *jsonReader) writeScalar(item amqp.Item, isKey bool) {
	if item.Kind == amqp.KindTimestamp {
		r.writeString(amqp.Timestamp(item.Int64()).Time().Format(time.RFC3339Nano))
		return
	}
	text := AppendScalar(r.out.AvailableBuffer(), item)
	if isKey || item.Kind == amqp.KindChar || item.Kind == amqp.KindUUID || (isFraction(item.Kind) && !json.Valid(text)) {
		r.writeString(string(text))
	} else {
		r.out.Write(text)
	}
}

func (r *jsonReader) writeString(text string) {
	r.out.WriteByte('"')
	r.writeEscaped(text)
	r.out.WriteByte('"')
}

// writeEscaped writes a part of a string, by taking off the quotes and the line end that the encoder adds.
func (r *jsonReader) writeEscaped(text string) {
	start := r.out.Len()
	_ = r.escaper.Encode(text) // a string can be encoded, and a buffer written
	written := r.out.Bytes()[start:]
	length := copy(written, written[len(`"`):len(written)-len("\"\n")])
	r.out.Truncate(start + length)
}
