package filter

import (
	"math"
	"strconv"
	"strings"
	"unsafe"
)

// Source gives a filter the properties and headers of one message.
type Source interface {
	// Lookup returns the named value, or the zero Value if the message has none.
	// A string must stay valid until the evaluation ends, and is not kept longer.
	Lookup(name *Name) Value
}

// Properties is a Source that holds every value, headers too, under the name that a filter calls it.
type Properties map[string]Value

// Lookup implements Source.
func (p Properties) Lookup(name *Name) Value { return p[name.Text] }

type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInteger
	kindFloat
	kindString
	kindOpaque
	kindFailed // only the evaluator makes these
)

// Value is a typed value of a property or header. The zero Value is NULL.
type Value struct {
	text string
	bits uint64 // the number or boolean; for a computed NULL or failure, its reason
	kind kind
}

// Boolean returns a boolean Value.
func Boolean(value bool) Value {
	if value {
		return Value{kind: kindBoolean, bits: 1}
	}
	return Value{kind: kindBoolean}
}

// Integer returns an exact number.
func Integer(value int64) Value { return Value{kind: kindInteger, bits: uint64(value)} }

// Unsigned returns an exact number, or the nearest floating-point one if value is beyond an int64.
func Unsigned(value uint64) Value {
	if value > math.MaxInt64 {
		return Float(float64(value))
	}
	return Integer(int64(value))
}

// Float returns a floating-point number.
func Float(value float64) Value { return Value{kind: kindFloat, bits: math.Float64bits(value)} }

// String returns a string Value.
func String(value string) Value { return Value{kind: kindString, text: value} }

// BorrowedString returns a string Value that shares the bytes, which must not change while it is in use.
func BorrowedString(value []byte) Value {
	return String(unsafe.String(unsafe.SliceData(value), len(value)))
}

// Opaque returns a Value of a type that filters cannot compare, such as binary. It is not NULL.
func Opaque() Value { return Value{kind: kindOpaque} }

// ValueOf takes a Go value of a JMS property type. Any other is opaque.
func ValueOf(value any) Value {
	switch value := value.(type) {
	case string:
		return String(value)
	case bool:
		return Boolean(value)
	case int8:
		return Integer(int64(value))
	case int16:
		return Integer(int64(value))
	case int32:
		return Integer(int64(value))
	case int64:
		return Integer(value)
	case float32:
		return Float(float64(value))
	case float64:
		return Float(value)
	default:
		return Opaque()
	}
}

// IsNull reports whether the value is NULL.
func (v Value) IsNull() bool { return v.kind == kindNull }

// Text returns a copy of a string, and "" for any other value.
func (v Value) Text() string { return strings.Clone(v.text) }

// AppendText appends a string as it is, and a number or a boolean as a string would spell it. It reports false for any other value.
func (v Value) AppendText(buffer []byte) ([]byte, bool) {
	switch v.kind {
	case kindString:
		return append(buffer, v.text...), true
	case kindBoolean:
		return strconv.AppendBool(buffer, v.boolean()), true
	case kindInteger:
		return strconv.AppendInt(buffer, v.integer(), 10), true
	case kindFloat:
		return append(buffer, v.String()...), true
	default:
		return buffer, false
	}
}

// String returns the value as a filter would spell it.
func (v Value) String() string {
	switch v.kind {
	case kindBoolean:
		if v.boolean() {
			return "TRUE"
		}
		return "FALSE"
	case kindInteger:
		return strconv.FormatInt(v.integer(), 10)
	case kindFloat:
		text := strconv.FormatFloat(v.float(), 'g', -1, 64)
		if !strings.ContainsAny(text, ".eIN") {
			text += ".0"
		}
		return text
	case kindString:
		return "'" + strings.ReplaceAll(v.text, "'", "''") + "'"
	case kindOpaque:
		return "(opaque)"
	default:
		return "NULL"
	}
}

func (v Value) boolean() bool  { return v.bits != 0 }
func (v Value) integer() int64 { return int64(v.bits) }
func (v Value) isNumber() bool { return v.kind == kindInteger || v.kind == kindFloat }

// float promotes an integer as Java does.
func (v Value) float() float64 {
	if v.kind == kindInteger {
		return float64(v.integer())
	}
	return math.Float64frombits(v.bits)
}
