package openwire

import (
	"encoding/binary"
	"fmt"
)

// Tag tells the type of a value in a primitive map, a list or a stream's body.
type Tag uint8

const (
	TagNull Tag = iota
	TagBoolean
	TagByte
	TagChar
	TagShort
	TagInt
	TagLong
	TagDouble
	TagFloat
	TagString
	TagBytes
	TagMap
	TagList
	TagBigString
)

const (
	// MaxDepth is how deeply maps and lists may be nested.
	MaxDepth = 16
	// MaxTokenSize is the most bytes that a Token takes.
	MaxTokenSize = 9
	// BigStringSize is the length from which a string is written with TagBigString.
	BigStringSize = 8191
)

var tagWidths = [...]uint8{
	TagBoolean: 1, TagByte: 1, TagChar: 2, TagShort: 2, TagInt: 4, TagLong: 8, TagDouble: 8, TagFloat: 4,
	TagString: 2, TagBytes: 4, TagMap: 4, TagList: 4, TagBigString: 4,
}

// Token is the start of a value: all of a number, but only the length or the count of anything else.
// A string's or an array's bytes follow it, as do a list's values, and a map's keys and values. A key is a
// length of two bytes and its text.
type Token struct {
	Tag  Tag
	Bits uint64 // as on the wire, without a sign
}

// ReadToken reads a token. The error is ErrShort if the data ends inside it.
func ReadToken(data []byte) (token Token, size int, err error) {
	if len(data) == 0 {
		return token, 0, ErrShort
	}
	token.Tag = Tag(data[0])
	if token.Tag > TagBigString {
		return token, 0, fmt.Errorf("%w of value, %d", ErrType, token.Tag)
	}
	size = 1 + int(tagWidths[token.Tag])
	if len(data) < size {
		return token, 0, ErrShort
	}
	for _, b := range data[1:size] {
		token.Bits = token.Bits<<8 | uint64(b)
	}
	return token, size, nil
}

// AppendToken appends a token, with as many of the low bits as its tag takes.
func AppendToken(dst []byte, tag Tag, bits uint64) []byte {
	dst = append(dst, byte(tag))
	for shift := 8 * int(tagWidths[tag]); shift > 0; shift -= 8 {
		dst = append(dst, byte(bits>>(shift-8)))
	}
	return dst
}

// AppendStringToken appends the token of a string of so many bytes.
func AppendStringToken(dst []byte, size int) []byte {
	if size < BigStringSize {
		return AppendToken(dst, TagString, uint64(size))
	}
	return AppendToken(dst, TagBigString, uint64(size))
}

// AppendKey appends a map's key, which is cut as a string is.
func AppendKey[T ~string | ~[]byte](dst []byte, key T) []byte { return appendShortText(dst, key) }

// ReadKey reads a map's key. The error is ErrShort if the data ends inside it.
func ReadKey(data []byte) (key Text, size int, err error) {
	if len(data) < 2 {
		return nil, 0, ErrShort
	}
	size = 2 + int(binary.BigEndian.Uint16(data))
	if len(data) < size {
		return nil, 0, ErrShort
	}
	return data[2:size], size, nil
}
