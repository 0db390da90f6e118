package message

import (
	"encoding/base64"
	"fmt"
	"io"
	"strconv"
	"unicode/utf8"

	"github.com/towline-mq/towline/internal/amqp"
)

// Property is an application property or an annotation. Its value has a type that amqp.AppendValue takes.
type Property struct {
	Name  string
	Value any
}

// appendValue appends the value behind the name, which it checks.
func (p Property) appendValue(wire []byte) ([]byte, error) {
	if !utf8.ValidString(p.Name) {
		return nil, amqp.ErrText
	}
	return amqp.AppendValue(wire, p.Value)
}

// Text returns the value for a protocol that has only text: a binary in base64, a timestamp in epoch
// milliseconds, as a selector reads it, and a list or map as JSON. A null or malformed value has no text.
func (p Property) Text() (text string, ok bool) {
	switch value := p.Value.(type) {
	case nil:
		return "", false
	case string:
		return value, true
	}
	encoded, err := amqp.AppendValue(nil, p.Value)
	if err != nil {
		return "", false
	}
	cursor := amqp.NewCursor(encoded)
	item := cursor.Next()
	switch {
	case item.Kind == amqp.KindNull:
		return "", false
	case isText(item):
		return string(item.Data), true
	case item.Kind == amqp.KindBinary:
		return base64.StdEncoding.EncodeToString(item.Data), true
	case item.Kind < amqp.KindBinary:
		return string(AppendScalar(nil, item)), true
	}
	in := stream{window: encoded, size: int64(len(encoded))}
	json, err := io.ReadAll(newValueJSON(&in))
	return string(json), err == nil
}

// AppendScalar appends the text of a value of fixed width.
func AppendScalar(text []byte, item amqp.Item) []byte {
	switch item.Kind {
	case amqp.KindNull:
		return append(text, "null"...)
	case amqp.KindBool:
		return strconv.AppendBool(text, item.Bool())
	case amqp.KindUbyte, amqp.KindUshort, amqp.KindUint, amqp.KindUlong:
		return strconv.AppendUint(text, item.Uint64(), 10)
	case amqp.KindFloat:
		return appendFloat(text, item.Float64(), 32)
	case amqp.KindDouble:
		return appendFloat(text, item.Float64(), 64)
	case amqp.KindDecimal32:
		return fmt.Append(text, amqp.Decimal32(item.Data))
	case amqp.KindDecimal64:
		return fmt.Append(text, amqp.Decimal64(item.Data))
	case amqp.KindDecimal128:
		return fmt.Append(text, amqp.Decimal128(item.Data))
	case amqp.KindChar:
		return utf8.AppendRune(text, rune(item.Int64()))
	case amqp.KindUUID:
		return appendUUID(text, item.Data)
	default:
		return strconv.AppendInt(text, item.Int64(), 10)
	}
}

// appendFloat uses an exponent only where JavaScript does, so that an amount reads as it was typed.
func appendFloat(text []byte, number float64, bits int) []byte {
	magnitude := max(number, -number)
	if magnitude != 0 && (magnitude < 1e-6 || magnitude >= 1e21) {
		return strconv.AppendFloat(text, number, 'e', -1, bits)
	}
	return strconv.AppendFloat(text, number, 'f', -1, bits)
}
