package rocketmq

import (
	"encoding/binary"
	"strconv"
)

// Builder appends one frame: Begin, then any fields, then End. Names must need no escaping.
type Builder struct {
	wire     []byte
	encoding Encoding
	// start and fields are where the frame and its first field begin.
	start, fields int
}

// Begin starts a frame at the end of wire. The remark may be empty.
func Begin(wire []byte, header Header, remark string) Builder {
	b := Builder{encoding: header.Encoding, start: len(wire)}
	wire = appendInt64(wire, 0)
	if header.Encoding == Binary {
		const java = 0
		wire = append(binary.BigEndian.AppendUint16(wire, uint16(header.Code)), java)
		wire = binary.BigEndian.AppendUint16(wire, Version)
		wire = appendInt32(appendInt32(wire, header.Opaque), header.Flag)
		wire = append(appendInt32(wire, int32(len(remark))), remark...)
		wire = appendInt32(wire, 0)
	} else {
		wire = strconv.AppendInt(append(wire, `{"code":`...), int64(header.Code), 10)
		wire = strconv.AppendInt(append(wire, `,"flag":`...), int64(header.Flag), 10)
		wire = strconv.AppendInt(append(wire, `,"language":"JAVA","opaque":`...), int64(header.Opaque), 10)
		wire = strconv.AppendInt(append(wire, `,"version":`...), Version, 10)
		if remark != "" {
			wire = append(appendEscaped(append(wire, `,"remark":"`...), remark), '"')
		}
		wire = append(wire, `,"extFields":{`...)
	}
	b.wire = wire
	b.fields = len(wire)
	return b
}

// Text adds a field.
func (b *Builder) Text(name, value string) { b.Bytes(name, []byte(value)) }

// Number adds a field.
func (b *Builder) Number(name string, value int64) {
	var digits [20]byte
	b.Bytes(name, strconv.AppendInt(digits[:0], value, 10))
}

// Bytes adds a field whose value is UTF-8.
func (b *Builder) Bytes(name string, value []byte) {
	wire := b.wire
	if b.encoding == Binary {
		wire = append(binary.BigEndian.AppendUint16(wire, uint16(len(name))), name...)
		b.wire = append(appendInt32(wire, int32(len(value))), value...)
		return
	}
	if len(wire) > b.fields {
		wire = append(wire, ',')
	}
	wire = append(append(append(wire, '"'), name...), `":"`...)
	b.wire = append(appendEscaped(wire, value), '"')
}

// End completes the header. The caller must send a body of that size behind the result.
func (b *Builder) End(bodySize int) []byte {
	wire := b.wire
	if b.encoding == Binary {
		binary.BigEndian.PutUint32(wire[b.fields-lengthSize:], uint32(len(wire)-b.fields))
	} else {
		wire = append(wire, "}}"...)
	}
	headerSize := len(wire) - b.start - PrefixSize
	binary.BigEndian.PutUint32(wire[b.start:], uint32(lengthSize+headerSize+bodySize))
	binary.BigEndian.PutUint32(wire[b.start+lengthSize:], uint32(b.encoding)<<24|uint32(headerSize))
	return wire
}

// EndWith completes the frame with its body.
func (b *Builder) EndWith(body []byte) []byte { return append(b.End(len(body)), body...) }
