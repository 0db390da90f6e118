package amqp

import (
	"bytes"
	"math"
	"unicode/utf8"
)

// Decode returns the first value in b as the Go type that Kind lists, and the bytes after it. The
// result shares no memory with b. It is bounded by MaxDepth, MaxValues and MaxEmptyElements.
func Decode(b []byte) (value any, rest []byte, err error) {
	d := decoder{budget: min(len(b), MaxValues-MaxEmptyElements) + MaxEmptyElements}
	return d.value(b, 0)
}

type decoder struct {
	// budget is the number of elements that may still be allocated. All levels share it, or each of them
	// could claim the same bytes for a count of its own.
	budget int
}

func (d *decoder) spend(count uint32) error {
	if uint64(count) > uint64(d.budget) {
		return ErrTooMany
	}
	d.budget -= int(count)
	return nil
}

func (d *decoder) value(b []byte, depth int) (value any, rest []byte, err error) {
	if len(b) == 0 {
		return nil, nil, ErrTruncated
	}
	if b[0] != codeDescribed {
		return d.body(b[0], b[1:], depth)
	}
	if depth >= MaxDepth {
		return nil, nil, ErrTooDeep
	}
	if err = d.spend(2); err != nil {
		return nil, nil, err
	}
	var described Described
	described.Descriptor, b, err = d.value(b[1:], depth+1)
	if err != nil {
		return nil, nil, err
	}
	described.Value, b, err = d.value(b, depth+1)
	if err != nil {
		return nil, nil, err
	}
	return described, b, nil
}

// body decodes a value whose constructor has been read.
func (d *decoder) body(code byte, b []byte, depth int) (value any, rest []byte, err error) {
	kind := kindOfCode[code]
	if kind == KindInvalid {
		return nil, nil, ErrConstructor
	}
	start, end := span(b, 0, code)
	if end < 0 {
		return nil, nil, ErrTruncated
	}
	item := Item{Data: b[start:end], Kind: kind, code: code}
	if kind >= KindList {
		value, err = d.compound(item, depth+1)
	} else {
		value, err = scalar(item)
	}
	if err != nil {
		return nil, nil, err
	}
	return value, b[end:], nil
}

func (d *decoder) compound(item Item, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	count, b, err := item.elements()
	if err != nil {
		return nil, err
	}
	if err = d.spend(count); err != nil {
		return nil, err
	}
	if item.Kind == KindArray {
		return d.array(int(count), b, depth)
	}
	values := make([]any, count)
	for i := range values {
		values[i], b, err = d.value(b, depth)
		if err != nil {
			return nil, err
		}
	}
	if len(b) != 0 {
		return nil, ErrCount
	}
	if item.Kind == KindList {
		return values, nil
	}
	pairs := make(Map, count/2)
	for i := range pairs {
		pairs[i] = Entry{values[2*i], values[2*i+1]}
	}
	return pairs, nil
}

func (d *decoder) array(count int, b []byte, depth int) (any, error) {
	var array Array
	var err error
	for len(b) > 0 && b[0] == codeDescribed {
		depth++
		if depth > MaxDepth {
			return nil, ErrTooDeep
		}
		var descriptor any
		descriptor, b, err = d.value(b[1:], depth)
		if err != nil {
			return nil, err
		}
		array.Descriptors = append(array.Descriptors, descriptor)
	}
	if len(b) == 0 {
		if count > 0 || array.Descriptors != nil {
			return nil, ErrTruncated
		}
		b = []byte{codeNull} // some encoders give an empty array no constructor
	}
	code := b[0]
	b = b[1:]
	array.Kind = kindOfCode[code]
	if array.Kind == KindInvalid {
		return nil, ErrConstructor
	}
	if widthOfCode[code>>4] > 0 && count > len(b) {
		return nil, ErrCount
	}
	array.Items = make([]any, count)
	for i := range array.Items {
		array.Items[i], b, err = d.body(code, b, depth)
		if err != nil {
			return nil, err
		}
	}
	if len(b) != 0 {
		return nil, ErrCount
	}
	return array, nil
}

func scalar(item Item) (value any, err error) {
	switch item.Kind {
	case KindBool:
		value = item.Bool()
	case KindUbyte:
		value = uint8(item.Uint64())
	case KindUshort:
		value = uint16(item.Uint64())
	case KindUint:
		value = uint32(item.Uint64())
	case KindUlong:
		value = item.Uint64()
	case KindByte:
		value = int8(item.Int64())
	case KindShort:
		value = int16(item.Int64())
	case KindInt:
		value = int32(item.Int64())
	case KindLong:
		value = item.Int64()
	case KindFloat:
		value = math.Float32frombits(uint32(unsigned(item.Data)))
	case KindDouble:
		value = item.Float64()
	case KindDecimal32:
		value = Decimal32(item.Data)
	case KindDecimal64:
		value = Decimal64(item.Data)
	case KindDecimal128:
		value = Decimal128(item.Data)
	case KindChar:
		value = Char(item.Int64())
	case KindTimestamp:
		value = Timestamp(item.Int64())
	case KindUUID:
		value = UUID(item.Data)
	case KindBinary:
		value = bytes.Clone(item.Data)
	case KindString, KindSymbol:
		return decodeText(item)
	default:
	}
	return value, nil
}

func decodeText(item Item) (any, error) {
	if !utf8.Valid(item.Data) {
		return nil, ErrText
	}
	if item.Kind == KindSymbol {
		return Symbol(item.Data), nil
	}
	return string(item.Data), nil
}
