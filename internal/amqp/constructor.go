package amqp

import "encoding/binary"

// Constructor is the first byte of an encoded value. A reader of a stream learns from it how much to read.
type Constructor byte

// Kind returns the value's kind, which is KindInvalid if AMQP has no such constructor.
func (c Constructor) Kind() Kind { return kindOfCode[c] }

// Sized reports whether a size field follows the constructor.
func (c Constructor) Sized() bool { return c >= codeBinary8 }

// Width returns the length of the size field, or of the data if there is no such field.
// The count of a list, map or array has that length too.
func (c Constructor) Width() int { return int(widthOfCode[c>>4]) }

// Item returns the value that has this constructor and data.
func (c Constructor) Item(data []byte) Item { return Item{Data: data, Kind: c.Kind(), code: byte(c)} }

// AppendStringHeader appends the start of a string whose size bytes the caller supplies.
func AppendStringHeader(b []byte, size uint32) []byte {
	if size <= 0xff {
		return append(b, codeString8, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(b, codeString32), size)
}
