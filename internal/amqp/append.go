package amqp

import (
	"encoding/binary"
	"math"
)

// The Append functions add one value to b in its shortest encoding. They allocate only to grow b.

// AppendNull appends null.
func AppendNull(b []byte) []byte { return append(b, codeNull) }

// AppendBool appends a boolean.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, codeTrue)
	}
	return append(b, codeFalse)
}

// AppendUbyte appends a ubyte.
func AppendUbyte(b []byte, v uint8) []byte { return append(b, codeUbyte, v) }

// AppendUshort appends a ushort.
func AppendUshort(b []byte, v uint16) []byte { return append(b, codeUshort, byte(v>>8), byte(v)) }

// AppendUint appends a uint.
func AppendUint(b []byte, v uint32) []byte {
	switch {
	case v == 0:
		return append(b, codeUint0)
	case v <= math.MaxUint8:
		return append(b, codeSmallUint, byte(v))
	}
	return append(b, codeUint, byte(v>>24), byte(v>>16), byte(v>>8), byte(v))
}

// AppendUlong appends a ulong.
func AppendUlong(b []byte, v uint64) []byte {
	switch {
	case v == 0:
		return append(b, codeUlong0)
	case v <= math.MaxUint8:
		return append(b, codeSmallUlong, byte(v))
	}
	return binary.BigEndian.AppendUint64(append(b, codeUlong), v)
}

// AppendByte appends a signed byte.
func AppendByte(b []byte, v int8) []byte { return append(b, codeByte, byte(v)) }

// AppendShort appends a short.
func AppendShort(b []byte, v int16) []byte { return append(b, codeShort, byte(v>>8), byte(v)) }

// AppendInt appends an int.
func AppendInt(b []byte, v int32) []byte {
	if v >= math.MinInt8 && v <= math.MaxInt8 {
		return append(b, codeSmallInt, byte(v))
	}
	return binary.BigEndian.AppendUint32(append(b, codeInt), uint32(v))
}

// AppendLong appends a long.
func AppendLong(b []byte, v int64) []byte {
	if v >= math.MinInt8 && v <= math.MaxInt8 {
		return append(b, codeSmallLong, byte(v))
	}
	return binary.BigEndian.AppendUint64(append(b, codeLong), uint64(v))
}

// AppendFloat appends a float.
func AppendFloat(b []byte, v float32) []byte {
	return binary.BigEndian.AppendUint32(append(b, codeFloat), math.Float32bits(v))
}

// AppendDouble appends a double.
func AppendDouble(b []byte, v float64) []byte {
	return binary.BigEndian.AppendUint64(append(b, codeDouble), math.Float64bits(v))
}

// AppendChar appends a char.
func AppendChar(b []byte, v Char) []byte {
	return binary.BigEndian.AppendUint32(append(b, codeChar), uint32(v))
}

// AppendTimestamp appends a time given in milliseconds since the Unix epoch.
func AppendTimestamp(b []byte, millis int64) []byte {
	return binary.BigEndian.AppendUint64(append(b, codeTimestamp), uint64(millis))
}

// AppendUUID appends a uuid.
func AppendUUID(b []byte, v UUID) []byte { return append(append(b, codeUUID), v[:]...) }

// AppendBinary appends a binary of less than 4 GiB.
func AppendBinary(b, v []byte) []byte { return append(appendSize(b, codeBinary8, len(v)), v...) }

// AppendBinaryHeader appends the start of a binary whose size bytes the caller supplies.
func AppendBinaryHeader(b []byte, size uint32) []byte {
	if size <= math.MaxUint8 {
		return append(b, codeBinary8, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(b, codeBinary32), size)
}

// AppendString appends a string, which must be valid UTF-8.
func AppendString[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(appendSize(b, codeString8, len(v)), v...)
}

// AppendSymbol appends a symbol.
func AppendSymbol[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(appendSize(b, codeSymbol8, len(v)), v...)
}

// AppendSymbols appends an array of symbols.
func AppendSymbols(b []byte, symbols []Symbol) []byte {
	code := byte(codeSymbol8)
	for _, symbol := range symbols {
		if len(symbol) > math.MaxUint8 {
			code = codeSymbol32
		}
	}
	start := len(b)
	b = append(b, codeArray8, 0, 0, code)
	for _, symbol := range symbols {
		if code == codeSymbol8 {
			b = append(b, byte(len(symbol)))
		} else {
			b = binary.BigEndian.AppendUint32(b, uint32(len(symbol)))
		}
		b = append(b, symbol...)
	}
	return endCompound(b, start, len(symbols))
}

// AppendDescriptor starts a described value. The value itself is appended next.
func AppendDescriptor(b []byte, code uint64) []byte {
	return AppendUlong(append(b, codeDescribed), code)
}

// BeginList starts a list. The caller appends the elements, then passes start to EndList.
func BeginList(b []byte) (extended []byte, start int) { return append(b, codeList8, 0, 0), len(b) }

// EndList completes a list of count elements. It may move them.
func EndList(b []byte, start, count int) []byte {
	if count == 0 {
		return append(b[:start], codeList0)
	}
	return endCompound(b, start, count)
}

// BeginMap starts a map. The caller appends keys and values in turn, then passes start to EndMap.
func BeginMap(b []byte) (extended []byte, start int) { return append(b, codeMap8, 0, 0), len(b) }

// EndMap completes a map of so many pairs. It may move them.
func EndMap(b []byte, start, pairs int) []byte { return endCompound(b, start, 2*pairs) }

func appendSize(b []byte, narrowCode byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(b, narrowCode, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(b, narrowCode|codeWide), uint32(size))
}

// endCompound fills in the one-byte size and count at start, and widens them if they do not suffice.
func endCompound(b []byte, start, count int) []byte {
	size := len(b) - start - 2
	if size <= math.MaxUint8 && count <= math.MaxUint8 {
		b[start+1], b[start+2] = byte(size), byte(count)
		return b
	}
	return widenCompound(b, start, count)
}

func widenCompound(b []byte, start, count int) []byte {
	b = append(b, 0, 0, 0, 0, 0, 0)
	copy(b[start+9:], b[start+3:])
	b[start] |= codeWide
	binary.BigEndian.PutUint32(b[start+1:], uint32(len(b)-start-5))
	binary.BigEndian.PutUint32(b[start+5:], uint32(count))
	return b
}

// AppendWideHeader appends the start of a binary, string, list or map in the form whose length does not
// depend on the size, so that the caller can fill that in later. A compound's count must follow, in four bytes.
func AppendWideHeader(b []byte, kind Kind, size uint32) []byte {
	code := [...]byte{KindBinary: codeBinary32, KindString: codeString32, KindList: codeList8 | codeWide, KindMap: codeMap8 | codeWide}[kind]
	return binary.BigEndian.AppendUint32(append(b, code), size)
}
