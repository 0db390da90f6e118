package amqp

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"
)

// AppendValue appends any value that Decode returns. It also takes int and uint (as long and ulong),
// time.Time, []Symbol and []string (as arrays), Fields and map[string]any (sorted by key), and Encoded.
// On an error it returns b as it was.
func AppendValue(b []byte, v any) ([]byte, error) {
	extended, err := appendValue(b, v, 0)
	if err != nil {
		return b, err
	}
	return extended, nil
}

// Encoded is one value that is already in wire form.
type Encoded []byte

func appendValue(b []byte, v any, depth int) ([]byte, error) {
	switch v := v.(type) {
	case nil:
		return AppendNull(b), nil
	case bool:
		return AppendBool(b, v), nil
	case uint8:
		return AppendUbyte(b, v), nil
	case uint16:
		return AppendUshort(b, v), nil
	case uint32:
		return AppendUint(b, v), nil
	case uint64:
		return AppendUlong(b, v), nil
	case uint:
		return AppendUlong(b, uint64(v)), nil
	case int8:
		return AppendByte(b, v), nil
	case int16:
		return AppendShort(b, v), nil
	case int32:
		return AppendInt(b, v), nil
	case int64:
		return AppendLong(b, v), nil
	case int:
		return AppendLong(b, int64(v)), nil
	case float32:
		return AppendFloat(b, v), nil
	case float64:
		return AppendDouble(b, v), nil
	case Decimal32:
		return append(append(b, codeDecimal32), v[:]...), nil
	case Decimal64:
		return append(append(b, codeDecimal64), v[:]...), nil
	case Decimal128:
		return append(append(b, codeDecimal128), v[:]...), nil
	case Char:
		return AppendChar(b, v), nil
	case Timestamp:
		return AppendTimestamp(b, int64(v)), nil
	case time.Time:
		return AppendTimestamp(b, v.UnixMilli()), nil
	case UUID:
		return AppendUUID(b, v), nil
	case []byte:
		return AppendBinary(b, v), nil
	case string:
		return AppendString(b, v), checkText(v)
	case Symbol:
		return AppendSymbol(b, v), checkText(string(v))
	case Encoded:
		return append(b, v...), nil
	}
	if depth >= MaxDepth {
		return nil, ErrTooDeep
	}
	start := len(b)
	b, err := appendCompound(b, v, depth+1)
	if err == nil && uint64(len(b)-start) > math.MaxUint32 {
		return nil, ErrRange
	}
	return b, err
}

func checkText(s string) error {
	if !utf8.ValidString(s) {
		return ErrText
	}
	return nil
}

func appendCompound(b []byte, v any, depth int) ([]byte, error) {
	switch v := v.(type) {
	case []any:
		b, start := BeginList(b)
		b, err := appendEach(b, depth, v...)
		if err != nil {
			return nil, err
		}
		return EndList(b, start, len(v)), nil
	case Map:
		return appendMap(b, v, depth)
	case Fields:
		return appendMap(b, sortedEntries(v), depth)
	case map[Symbol]any:
		return appendMap(b, sortedEntries(v), depth)
	case map[string]any:
		return appendMap(b, sortedEntries(v), depth)
	case Array:
		return appendArray(b, v, depth)
	case []Symbol:
		return AppendSymbols(b, v), nil
	case []string:
		array := Array{Kind: KindString, Items: make([]any, len(v))}
		for i, s := range v {
			array.Items[i] = s
		}
		return appendArray(b, array, depth)
	case Described:
		return appendEach(append(b, codeDescribed), depth, v.Descriptor, v.Value)
	}
	return nil, fmt.Errorf("%w: AMQP has no type for a Go %T", ErrType, v)
}

func appendEach(b []byte, depth int, values ...any) (_ []byte, err error) {
	for _, v := range values {
		b, err = appendValue(b, v, depth)
		if err != nil {
			return nil, err
		}
	}
	return b, nil
}

func sortedEntries[K ~string](m map[K]any) Map {
	entries := make(Map, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		entries = append(entries, Entry{key, m[key]})
	}
	return entries
}

func appendMap(b []byte, m Map, depth int) (_ []byte, err error) {
	b, start := BeginMap(b)
	for _, entry := range m {
		b, err = appendEach(b, depth, entry.Key, entry.Value)
		if err != nil {
			return nil, err
		}
	}
	return EndMap(b, start, len(m)), nil
}

func appendArray(b []byte, array Array, depth int) (_ []byte, err error) {
	if array.Kind == KindInvalid || array.Kind >= KindDescribed {
		return nil, fmt.Errorf("%w: an array cannot be of kind %s", ErrType, array.Kind)
	}
	start := len(b)
	b = append(b, codeArray8, 0, 0)
	for _, descriptor := range array.Descriptors {
		depth++
		if depth > MaxDepth {
			return nil, ErrTooDeep
		}
		b, err = appendValue(append(b, codeDescribed), descriptor, depth)
		if err != nil {
			return nil, err
		}
	}
	b = append(b, widestCode[array.Kind])
	var shortest []byte
	for _, v := range array.Items {
		shortest, err = appendValue(shortest[:0], v, depth)
		if err != nil {
			return nil, err
		}
		cursor := NewCursor(shortest)
		item := cursor.Next()
		if item.Kind != array.Kind {
			return nil, fmt.Errorf("%w: %s in an array of %s", ErrType, item.Kind, array.Kind)
		}
		b, err = appendWidest(b, item)
		if err != nil {
			return nil, err
		}
	}
	return endCompound(b, start, len(array.Items)), nil
}

// appendWidest appends item in the widest encoding of its kind, without the constructor.
func appendWidest(b []byte, item Item) ([]byte, error) {
	switch item.Kind {
	case KindBool:
		if item.Bool() {
			return append(b, 1), nil
		}
		return append(b, 0), nil
	case KindUint:
		return binary.BigEndian.AppendUint32(b, uint32(item.Uint64())), nil
	case KindUlong:
		return binary.BigEndian.AppendUint64(b, item.Uint64()), nil
	case KindInt:
		return binary.BigEndian.AppendUint32(b, uint32(item.Int64())), nil
	case KindLong:
		return binary.BigEndian.AppendUint64(b, uint64(item.Int64())), nil
	case KindBinary, KindString, KindSymbol:
		return append(binary.BigEndian.AppendUint32(b, uint32(len(item.Data))), item.Data...), nil
	case KindList, KindMap, KindArray:
		count, data, err := item.elements()
		b = binary.BigEndian.AppendUint32(b, uint32(4+len(data)))
		return append(binary.BigEndian.AppendUint32(b, count), data...), err
	default:
		return append(b, item.Data...), nil
	}
}
