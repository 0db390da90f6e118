package transcode

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// errNoForm says that a stored body or value cannot have the form that was tried.
var errNoForm = errors.New("the value has no such form")

// values turns a walk into primitive values, a few KiB at a time.
//
// A client reads a stream's strings, and may read keys, in modified UTF-8, and their lengths come first. So a first
// walk notes the lengths of those that are longer than a piece, and a second can write them.
type values struct {
	walker *message.Walker
	client Client
	// isBody says that the outermost map or list is a body. isStream says that it is a list.
	isBody, isStream bool

	noting  bool
	lengths []uint32

	// copying is set inside a binary or a string, and modifies if that is written in the modified form.
	copying, modifies, isText, isKey bool
}

// next appends a piece, and returns io.EOF at the end.
func (v *values) next(out []byte) ([]byte, error) {
	if v.copying {
		return v.continueData(out)
	}
	step, ok := v.walker.Next()
	isText := step.Kind == amqp.KindString || step.Kind == amqp.KindSymbol
	v.isText = isText
	switch {
	case !ok && v.walker.Err() != nil:
		return out, v.walker.Err()
	case !ok:
		return out, io.EOF
	case v.isBody && step.Depth == 0:
		return v.beginBody(out, step)
	case step.IsKey && (!isText || step.Size > openwire.MaxString):
		return out, errNoForm
	case step.IsKey && v.client.standardKeys:
		v.copying, v.modifies = true, false
		return binary.BigEndian.AppendUint16(out, uint16(step.Size)), nil
	case step.IsKey, isText && v.isStream:
		return v.beginModified(out, step)
	case step.Kind == amqp.KindChar && v.isStream && step.Int64() > math.MaxUint16:
		return appendShortModified(out, message.AppendScalar(nil, step.Item), false)
	case step.Kind < amqp.KindBinary:
		return appendScalar(out, step.Item), nil
	case step.Kind >= amqp.KindList:
		return v.beginCompound(out, step)
	}
	v.copying, v.modifies = true, false
	if isText {
		return openwire.AppendStringToken(out, int(step.Size)), nil
	}
	return openwire.AppendToken(out, openwire.TagBytes, uint64(step.Size)), nil
}

func (v *values) beginBody(out []byte, step message.Step) ([]byte, error) {
	switch step.Kind {
	case amqp.KindMap:
		return binary.BigEndian.AppendUint32(out, uint32(step.Size/2)), nil
	case amqp.KindList, amqp.KindArray:
		v.isStream = true
		return out, nil
	default:
		return out, errNoForm
	}
}

func (v *values) beginCompound(out []byte, step message.Step) ([]byte, error) {
	switch {
	case v.isStream, step.Depth > openwire.MaxDepth, step.Depth == openwire.MaxDepth && !v.isBody:
		return out, errNoForm
	case step.Kind == amqp.KindMap:
		return openwire.AppendToken(out, openwire.TagMap, uint64(step.Size/2)), nil
	default:
		return openwire.AppendToken(out, openwire.TagList, uint64(step.Size)), nil
	}
}

func (v *values) beginModified(out []byte, step message.Step) ([]byte, error) {
	if step.Size <= message.MaxPiece {
		return appendShortModified(out, v.walker.Piece(), step.IsKey)
	}
	v.copying, v.modifies, v.isKey = true, true, step.IsKey
	var length uint32
	if v.noting {
		v.lengths = append(v.lengths, 0)
	} else {
		length = v.lengths[0]
		v.lengths = v.lengths[1:]
	}
	if step.IsKey {
		return binary.BigEndian.AppendUint16(out, uint16(length)), nil
	}
	return openwire.AppendToken(out, openwire.TagBigString, uint64(length)), nil
}

func appendShortModified(out, text []byte, isKey bool) ([]byte, error) {
	switch {
	case !utf8.Valid(text):
		return out, errNoForm
	case isKey:
		return openwire.AppendKey(out, text), nil
	default:
		return openwire.AppendModified(openwire.AppendStringToken(out, openwire.ModifiedSize(text)), text), nil
	}
}

func (v *values) continueData(out []byte) ([]byte, error) {
	piece := v.walker.Piece()
	v.copying = len(piece) > 0
	if v.noting && v.isText && !utf8.Valid(piece) {
		return out, errNoForm
	}
	if !v.modifies {
		return append(out, piece...), nil
	}
	if v.noting {
		length := &v.lengths[len(v.lengths)-1]
		*length += uint32(openwire.ModifiedSize(piece))
		if v.isKey && *length > openwire.MaxString {
			return out, errNoForm
		}
	}
	return openwire.AppendModified(out, piece), nil
}

// appendScalar appends a stored value of fixed width. An unsigned number takes the next wider type.
func appendScalar(out []byte, item amqp.Item) []byte {
	tag, bits := openwire.TagString, uint64(item.Int64())|item.Uint64()
	switch item.Kind {
	case amqp.KindNull:
		tag = openwire.TagNull
	case amqp.KindBool:
		tag = openwire.TagBoolean
		if item.Bool() {
			bits = 1
		}
	case amqp.KindByte:
		tag = openwire.TagByte
	case amqp.KindShort, amqp.KindUbyte:
		tag = openwire.TagShort
	case amqp.KindInt, amqp.KindUshort:
		tag = openwire.TagInt
	case amqp.KindLong, amqp.KindUint, amqp.KindTimestamp:
		tag = openwire.TagLong
	case amqp.KindUlong:
		if bits <= math.MaxInt64 {
			tag = openwire.TagLong
		}
	case amqp.KindFloat:
		tag, bits = openwire.TagFloat, uint64(binary.BigEndian.Uint32(item.Data))
	case amqp.KindDouble:
		tag, bits = openwire.TagDouble, binary.BigEndian.Uint64(item.Data)
	case amqp.KindChar:
		if bits <= math.MaxUint16 {
			tag = openwire.TagChar
		}
	}
	if tag != openwire.TagString {
		return openwire.AppendToken(out, tag, bits)
	}
	text := message.AppendScalar(nil, item)
	return append(openwire.AppendStringToken(out, len(text)), text...)
}

// appendPropertyValue appends an encoded value of any kind. A compound that no primitive map holds becomes JSON.
func (c Client) appendPropertyValue(out, encoded []byte) []byte {
	cursor := amqp.NewCursor(encoded)
	switch item := cursor.Next(); {
	case item.Kind < amqp.KindBinary:
		return appendScalar(out, item)
	case item.Kind == amqp.KindBinary:
		return append(openwire.AppendToken(out, openwire.TagBytes, uint64(len(item.Data))), item.Data...)
	case item.Kind < amqp.KindList:
		return appendString(out, item.Data)
	}
	first := values{walker: message.WalkValue(encoded), client: c, noting: true}
	extended, err := first.appendAll(out)
	if err == nil && len(first.lengths) > 0 {
		second := values{walker: message.WalkValue(encoded), client: c, lengths: first.lengths}
		extended, err = second.appendAll(out)
	}
	if err == nil {
		return extended
	}
	text, ok := message.Property{Value: amqp.Encoded(encoded)}.Text()
	if !ok {
		return openwire.AppendValue(out, encoded)
	}
	return appendString(out, []byte(text))
}

// appendString appends a property's text. A client that forwards the message would send a flaw back, and be refused.
func appendString(out, stored []byte) []byte {
	text := mended(stored)
	return append(openwire.AppendStringToken(out, len(text)), text...)
}

func (v *values) appendAll(out []byte) (_ []byte, err error) {
	for err == nil {
		out, err = v.next(out)
	}
	if err == io.EOF { //nolint:errorlint // A wrapped one is a fault.
		return out, nil
	}
	return out, err
}
