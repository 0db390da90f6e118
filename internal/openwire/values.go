package openwire

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// maxValues bounds what DecodeMap allocates, since a value of one byte takes many in memory.
const maxValues = 1024

// Char is a Java char: one unit of UTF-16.
type Char uint16

// DecodeMap reads a small primitive map. A null map is nil. The values are nil, bool, int8, Char, int16, int32,
// int64, float64, float32, string, []byte, map[string]any and []any. Bytes point into the data.
func DecodeMap(data []byte) (map[string]any, error) {
	r := valueReader{coder: coder{data: data, decoder: new(Decoder)}}
	var count int32
	r.int32(&count)
	entries := r.readMap(count)
	if len(r.data) > 0 {
		r.fail(ErrTrailing)
	}
	return entries, r.err
}

type valueReader struct {
	coder
	values int
}

func (r *valueReader) readMap(count int32) map[string]any {
	if count < 0 {
		return nil
	}
	entries := make(map[string]any)
	for ; count > 0 && r.err == nil; count-- {
		var size uint16
		r.uint16(&size)
		key := r.readString(int(size))
		entries[key] = r.readValue()
	}
	return entries
}

func (r *valueReader) readList(count int32) []any {
	list := []any{}
	for ; count > 0 && r.err == nil; count-- {
		list = append(list, r.readValue())
	}
	return list
}

func (r *valueReader) readString(size int) string {
	text, err := AppendUTF8(nil, r.take(size))
	if err != nil {
		r.fail(err)
	}
	return string(text)
}

func (r *valueReader) readValue() any {
	token, size, err := ReadToken(r.data)
	r.values++
	switch {
	case err != nil:
		r.fail(err)
	case r.values > maxValues:
		r.fail(ErrCount)
	case r.depth == MaxDepth:
		r.fail(ErrDepth)
	default:
		r.take(size)
		r.depth++
		value := r.valueOf(token)
		r.depth--
		return value
	}
	return nil
}

func (r *valueReader) valueOf(token Token) any {
	switch token.Tag {
	case TagBoolean:
		return token.Bits != 0
	case TagByte:
		return int8(token.Bits)
	case TagChar:
		return Char(token.Bits)
	case TagShort:
		return int16(token.Bits)
	case TagInt:
		return int32(token.Bits)
	case TagLong:
		return int64(token.Bits)
	case TagDouble:
		return math.Float64frombits(token.Bits)
	case TagFloat:
		return math.Float32frombits(uint32(token.Bits))
	case TagString, TagBigString:
		return r.readString(int(token.Bits))
	case TagBytes:
		return r.take(int(token.Bits))
	case TagMap:
		return r.readMap(int32(token.Bits))
	case TagList:
		return r.readList(int32(token.Bits))
	}
	return nil
}

// AppendMap appends a primitive map, in the order of its keys. The values must be of DecodeMap's types.
func AppendMap(dst []byte, entries map[string]any) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(entries)))
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		dst = AppendValue(AppendKey(dst, key), entries[key])
	}
	return dst
}

// AppendValue appends a value of one of DecodeMap's types. A string stays standard UTF-8, which is how a
// client reads a map's.
func AppendValue(dst []byte, value any) []byte {
	switch value := value.(type) {
	case nil:
		return AppendToken(dst, TagNull, 0)
	case bool:
		if value {
			return AppendToken(dst, TagBoolean, 1)
		}
		return AppendToken(dst, TagBoolean, 0)
	case int8:
		return AppendToken(dst, TagByte, uint64(value))
	case Char:
		return AppendToken(dst, TagChar, uint64(value))
	case int16:
		return AppendToken(dst, TagShort, uint64(value))
	case int32:
		return AppendToken(dst, TagInt, uint64(value))
	case int64:
		return AppendToken(dst, TagLong, uint64(value))
	case float64:
		return AppendToken(dst, TagDouble, math.Float64bits(value))
	case float32:
		return AppendToken(dst, TagFloat, uint64(math.Float32bits(value)))
	case string:
		return append(AppendStringToken(dst, len(value)), value...)
	case []byte:
		return append(AppendToken(dst, TagBytes, uint64(len(value))), value...)
	case map[string]any:
		return AppendMap(append(dst, byte(TagMap)), value)
	case []any:
		dst = AppendToken(dst, TagList, uint64(len(value)))
		for _, item := range value {
			dst = AppendValue(dst, item)
		}
		return dst
	}
	panic("openwire: a value of a type that a primitive map lacks")
}
