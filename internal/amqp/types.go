package amqp

import (
	"errors"
	"time"
)

// Limits on what Decode and Cursor.Value build. Each is checked before the memory is allocated.
const (
	// MaxDepth is how deep lists, maps, arrays and described values may nest.
	MaxDepth = 32
	// MaxValues is how many elements one value may hold, counted over all its levels.
	MaxValues = 1 << 20
	// MaxEmptyElements is how many more elements than bytes one value may have. Only arrays of a
	// zero-width type, such as null, have elements that take no bytes.
	MaxEmptyElements = 4096
)

// The ways in which bytes fail to be a value. They are fixed, so reporting one allocates nothing.
var (
	ErrTruncated   = errors.New("value is cut short")
	ErrConstructor = errors.New("unknown type constructor")
	ErrType        = errors.New("value has the wrong type")
	ErrCount       = errors.New("element count does not match the size")
	ErrTooDeep     = errors.New("values are nested too deeply")
	ErrTooMany     = errors.New("value has too many elements")
	ErrText        = errors.New("text is not valid UTF-8")
	ErrMissing     = errors.New("mandatory field is missing")
	ErrRange       = errors.New("number is out of range")
)

// Symbol is a name from a constrained domain, such as a capability or an error condition.
type Symbol string

// Char is one Unicode code point.
type Char rune

// Timestamp is a time in milliseconds since the Unix epoch.
type Timestamp int64

// Time returns the timestamp in UTC.
func (t Timestamp) Time() time.Time { return time.UnixMilli(int64(t)).UTC() }

// UUID is an RFC 4122 identifier in network order.
type UUID [16]byte

// Entry is one pair of a Map.
type Entry struct{ Key, Value any }

// Map keeps its wire order and takes keys of any type, neither of which a Go map does.
type Map []Entry

// Get returns the value under a string or symbol key.
func (m Map) Get(key string) (any, bool) {
	for _, entry := range m {
		if name, ok := text(entry.Key); ok && name == key {
			return entry.Value, true
		}
	}
	return nil, false
}

func text(v any) (string, bool) {
	switch v := v.(type) {
	case string:
		return v, true
	case Symbol:
		return string(v), true
	}
	return "", false
}

// Fields is a map with symbol keys: the properties, filters and error details of the protocol.
type Fields map[Symbol]any

// Array is a sequence of values of one kind.
type Array struct {
	Descriptors []any // describe every item, outermost first; usually none
	Kind        Kind
	Items       []any
}

// Described is a value with a descriptor, which is a uint64 or a Symbol in all standard types.
type Described struct{ Descriptor, Value any }

// Code returns the descriptor's numeric form, or DescriptorUnknown.
func (d Described) Code() uint64 {
	switch descriptor := d.Descriptor.(type) {
	case uint64:
		return descriptor
	case Symbol:
		return descriptorCode([]byte(descriptor))
	}
	return DescriptorUnknown
}

// Kind is an AMQP type, whichever encoding it came in. The comments give the Go type that Decode returns.
type Kind uint8

// The kinds. The unsigned integers are adjacent, and so are the signed ones.
const (
	KindInvalid    Kind = iota
	KindNull            // nil
	KindBool            // bool
	KindUbyte           // uint8
	KindUshort          // uint16
	KindUint            // uint32
	KindUlong           // uint64
	KindByte            // int8
	KindShort           // int16
	KindInt             // int32
	KindLong            // int64
	KindFloat           // float32
	KindDouble          // float64
	KindDecimal32       // Decimal32
	KindDecimal64       // Decimal64
	KindDecimal128      // Decimal128
	KindChar            // Char
	KindTimestamp       // Timestamp
	KindUUID            // UUID
	KindBinary          // []byte
	KindString          // string
	KindSymbol          // Symbol
	KindList            // []any
	KindMap             // Map
	KindArray           // Array
	KindDescribed       // Described
)

var kindNames = [...]string{
	"invalid", "null", "boolean", "ubyte", "ushort", "uint", "ulong", "byte", "short", "int", "long", "float",
	"double", "decimal32", "decimal64", "decimal128", "char", "timestamp", "uuid", "binary", "string", "symbol",
	"list", "map", "array", "described",
}

// String returns the type's name in the specification.
func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		k = KindInvalid
	}
	return kindNames[k]
}

// Unsigned reports whether k is ubyte, ushort, uint or ulong.
func (k Kind) Unsigned() bool { return k >= KindUbyte && k <= KindUlong }

// Signed reports whether k is byte, short, int or long.
func (k Kind) Signed() bool { return k >= KindByte && k <= KindLong }

// Constructors. The upper four bits give the width of the value, or of its size field.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeBinary32   = 0xb0
	codeString32   = 0xb1
	codeSymbol32   = 0xb3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeList32     = 0xd0
	codeMap32      = 0xd1
	codeArray8     = 0xe0
	codeArray32    = 0xf0

	codeWide = 0x10 // set in a sized constructor whose size field has four bytes
)

var kindOfCode = [256]Kind{
	codeDescribed: KindDescribed, codeNull: KindNull,
	codeTrue: KindBool, codeFalse: KindBool, codeBool: KindBool,
	codeUbyte: KindUbyte, codeUshort: KindUshort,
	codeUint0: KindUint, codeSmallUint: KindUint, codeUint: KindUint,
	codeUlong0: KindUlong, codeSmallUlong: KindUlong, codeUlong: KindUlong,
	codeByte: KindByte, codeShort: KindShort,
	codeSmallInt: KindInt, codeInt: KindInt, codeSmallLong: KindLong, codeLong: KindLong,
	codeFloat: KindFloat, codeDouble: KindDouble,
	codeDecimal32: KindDecimal32, codeDecimal64: KindDecimal64, codeDecimal128: KindDecimal128,
	codeChar: KindChar, codeTimestamp: KindTimestamp, codeUUID: KindUUID,
	codeBinary8: KindBinary, codeBinary32: KindBinary,
	codeString8: KindString, codeString32: KindString,
	codeSymbol8: KindSymbol, codeSymbol32: KindSymbol,
	codeList0: KindList, codeList8: KindList, codeList32: KindList,
	codeMap8: KindMap, codeMap32: KindMap,
	codeArray8: KindArray, codeArray32: KindArray,
}

// widestCode is the one encoding of each kind that fits all its values, as an array needs.
var widestCode = [...]byte{
	KindNull: codeNull, KindBool: codeBool, KindUbyte: codeUbyte, KindUshort: codeUshort, KindUint: codeUint,
	KindUlong: codeUlong, KindByte: codeByte, KindShort: codeShort, KindInt: codeInt, KindLong: codeLong,
	KindFloat: codeFloat, KindDouble: codeDouble, KindDecimal32: codeDecimal32, KindDecimal64: codeDecimal64,
	KindDecimal128: codeDecimal128, KindChar: codeChar, KindTimestamp: codeTimestamp, KindUUID: codeUUID,
	KindBinary: codeBinary32, KindString: codeString32, KindSymbol: codeSymbol32, KindList: codeList32,
	KindMap: codeMap32, KindArray: codeArray32,
}

// widthOfCode is indexed by a constructor's upper four bits.
var widthOfCode = [16]uint8{0x5: 1, 0x6: 2, 0x7: 4, 0x8: 8, 0x9: 16, 0xa: 1, 0xb: 4, 0xc: 1, 0xd: 4, 0xe: 1, 0xf: 4}
