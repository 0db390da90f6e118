package amqp

import (
	"encoding/binary"
	"math"
)

// Item is one encoded value, seen in place. Check Kind, then call the accessor for that kind; any
// other accessor returns zero.
type Item struct {
	// Data is what follows the constructor and the size: for a string, symbol, binary, uuid or decimal
	// its bytes, and for a described value the descriptor and the value. It points into the input.
	Data []byte
	Kind Kind
	code byte
}

// Bool returns a boolean.
func (i Item) Bool() bool { return i.code == codeTrue || i.code == codeBool && i.Data[0] != 0 }

// Uint64 returns a ubyte, ushort, uint or ulong.
func (i Item) Uint64() uint64 {
	if !i.Kind.Unsigned() {
		return 0
	}
	return unsigned(i.Data)
}

// Int64 returns a byte, short, int, long, timestamp or char.
func (i Item) Int64() int64 {
	if !i.Kind.Signed() && i.Kind != KindTimestamp && i.Kind != KindChar {
		return 0
	}
	shift := 64 - 8*uint(len(i.Data))
	return int64(unsigned(i.Data)<<shift) >> shift
}

// Float64 returns a float, a double or a decimal. Only a decimal allocates.
func (i Item) Float64() float64 {
	switch i.code {
	case codeFloat:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(i.Data)))
	case codeDouble:
		return math.Float64frombits(binary.BigEndian.Uint64(i.Data))
	case codeDecimal32, codeDecimal64, codeDecimal128:
		return decimalFloat(i.Data)
	}
	return 0
}

// elements splits a list, map or array into its count and the bytes after the count.
func (i Item) elements() (count uint32, data []byte, err error) {
	width := int(widthOfCode[i.code>>4])
	if len(i.Data) < width {
		return 0, nil, ErrTruncated
	}
	count, data = uint32(unsigned(i.Data[:width])), i.Data[width:]
	if i.Kind != KindArray && uint64(count) > uint64(len(data)) || i.Kind == KindMap && count%2 != 0 {
		return 0, nil, ErrCount
	}
	return count, data, nil
}

func unsigned(b []byte) uint64 {
	switch len(b) {
	case 1:
		return uint64(b[0])
	case 2:
		return uint64(binary.BigEndian.Uint16(b))
	case 4:
		return uint64(binary.BigEndian.Uint32(b))
	case 8:
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

// span finds the data of a value whose constructor is code and whose remaining bytes begin at b[at].
// It returns a negative end if b is too short.
func span(b []byte, at int, code byte) (start, end int) {
	width := int(widthOfCode[code>>4])
	if width > len(b)-at {
		return 0, -1
	}
	if code < codeBinary8 {
		return at, at + width
	}
	size := uint64(b[at])
	if width == 4 {
		size = uint64(binary.BigEndian.Uint32(b[at:]))
	}
	at += width
	if size > uint64(len(b)-at) {
		return 0, -1
	}
	return at, at + int(size)
}

// skip returns the end of the value at b[at]. It steps over a compound by its size, and a described
// value only adds one to the values still to pass, so it needs no stack.
func skip(b []byte, at int) (int, error) {
	for values := 1; values > 0; values-- {
		if at >= len(b) {
			return 0, ErrTruncated
		}
		code := b[at]
		at++
		if code == codeDescribed {
			values += 2
			continue
		}
		if kindOfCode[code] == KindInvalid {
			return 0, ErrConstructor
		}
		if _, at = span(b, at, code); at < 0 {
			return 0, ErrTruncated
		}
	}
	return at, nil
}
