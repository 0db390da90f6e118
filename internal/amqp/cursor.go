package amqp

import (
	"math"
	"unicode/utf8"
)

// Cursor reads encoded values in place, one after another. Only Text and Value allocate.
//
// The first fault sticks: later reads return zero, and Err reports it. A cursor over a list reads null
// past the last element, since a sender may leave out trailing fields. The typed reads return zero for
// null; call Null first where the difference matters.
type Cursor struct {
	buf  []byte
	at   int
	left int // elements left in the list or map, or unbounded
	err  error
}

const unbounded = math.MaxInt

// NewCursor returns a cursor over a sequence of values, such as the sections of a message.
func NewCursor(b []byte) Cursor { return Cursor{buf: b, left: unbounded} }

// Err returns the first fault.
func (c *Cursor) Err() error { return c.err }

// Fail records err as the cursor's fault, unless err is nil or there already is one.
func (c *Cursor) Fail(err error) {
	if c.err == nil && err != nil {
		c.err, c.left = err, 0
	}
}

// More reports whether a value is left and nothing has failed.
func (c *Cursor) More() bool { return c.left > 0 && (c.left != unbounded || c.at < len(c.buf)) }

// Len returns how many elements are left in a cursor that List or Map returned. A pair counts as two.
func (c *Cursor) Len() int { return c.left }

// Offset returns how many bytes this cursor has passed.
func (c *Cursor) Offset() int { return c.at }

// Rest returns the bytes that this cursor has not passed.
func (c *Cursor) Rest() []byte { return c.buf[c.at:] }

// Kind returns the kind of the next value without reading it.
func (c *Cursor) Kind() Kind {
	switch {
	case c.left == 0 && c.err == nil:
		return KindNull
	case c.left == 0 || c.at >= len(c.buf):
		return KindInvalid
	}
	return kindOfCode[c.buf[c.at]]
}

// Null reads the next value if it is null or absent, and reports whether it was. It is true after a fault.
func (c *Cursor) Null() bool {
	if c.left == 0 {
		return true
	}
	if c.at < len(c.buf) && c.buf[c.at] == codeNull {
		c.advance(c.at + 1)
		return true
	}
	return false
}

func (c *Cursor) advance(to int) {
	c.at = to
	if c.left != unbounded {
		c.left--
	}
}

// Next reads a value of any kind. After a fault it returns null.
func (c *Cursor) Next() Item {
	if c.left == 0 {
		return Item{Kind: KindNull, code: codeNull}
	}
	if c.at >= len(c.buf) {
		return c.failItem(ErrTruncated)
	}
	code := c.buf[c.at]
	kind := kindOfCode[code]
	var start, end int
	if kind == KindInvalid || kind == KindDescribed {
		var err error
		start = c.at + 1
		end, err = skip(c.buf, c.at)
		if err != nil {
			return c.failItem(err)
		}
	} else {
		start, end = span(c.buf, c.at+1, code)
		if end < 0 {
			return c.failItem(ErrTruncated)
		}
	}
	c.advance(end)
	return Item{Data: c.buf[start:end:end], Kind: kind, code: code}
}

func (c *Cursor) failItem(err error) Item {
	c.Fail(err)
	return Item{Kind: KindNull, code: codeNull}
}

// Skip passes one value. It checks that a compound fits, but does not look inside it.
func (c *Cursor) Skip() { c.Next() }

// Raw reads one value and returns its whole encoding, which is empty for an absent one.
func (c *Cursor) Raw() []byte {
	start := c.at
	c.Next()
	return c.buf[start:c.at:c.at]
}

// Descriptor reads the start of a described value, and leaves the cursor on the value itself. A symbolic
// descriptor is returned as its code, or as DescriptorUnknown.
func (c *Cursor) Descriptor() uint64 {
	rest := c.buf[c.at:]
	switch {
	case c.left > 0 && len(rest) >= 3 && rest[0] == codeDescribed && rest[1] == codeSmallUlong:
		c.at += 3
		return uint64(rest[2])
	case c.left > 0 && len(rest) == 0:
		c.Fail(ErrTruncated)
		return DescriptorUnknown
	case c.left == 0 || rest[0] != codeDescribed:
		c.Fail(ErrType)
		return DescriptorUnknown
	}
	inner := NewCursor(rest[1:])
	descriptor := inner.Next()
	c.Fail(inner.err)
	c.at += 1 + inner.at
	if descriptor.Kind == KindUlong {
		return descriptor.Uint64()
	}
	if descriptor.Kind == KindSymbol {
		return descriptorCode(descriptor.Data)
	}
	return DescriptorUnknown
}

// List reads a list and returns a cursor over its elements; null reads as an empty list. A fault among
// the elements stays in the returned cursor: hand it up with c.Fail(list.Err()).
func (c *Cursor) List() Cursor { return c.enter(KindList) }

// Map is List for a map, whose elements are keys and values in turn.
func (c *Cursor) Map() Cursor { return c.enter(KindMap) }

func (c *Cursor) enter(kind Kind) Cursor {
	item := c.Next()
	if item.Kind != kind {
		c.expectNull(item)
		return Cursor{err: c.err}
	}
	count, data, err := item.elements()
	c.Fail(err)
	return Cursor{buf: data, left: int(count), err: err}
}

func (c *Cursor) expectNull(item Item) {
	if item.Kind != KindNull {
		c.Fail(ErrType)
	}
}

// Bool reads a boolean.
func (c *Cursor) Bool() bool {
	if c.left == 0 {
		return false
	}
	if c.at < len(c.buf) {
		if code := c.buf[c.at]; code >= codeNull && code <= codeFalse {
			c.advance(c.at + 1)
			return code == codeTrue
		}
	}
	item := c.Next()
	if item.Kind != KindBool {
		c.expectNull(item)
	}
	return item.Bool()
}

// Ubyte reads an unsigned integer of any width whose value fits a ubyte.
func (c *Cursor) Ubyte() uint8 { return uint8(c.atMost(math.MaxUint8)) }

// Ushort reads an unsigned integer of any width whose value fits a ushort.
func (c *Cursor) Ushort() uint16 { return uint16(c.atMost(math.MaxUint16)) }

// Uint reads an unsigned integer of any width whose value fits a uint.
func (c *Cursor) Uint() uint32 {
	if rest := c.buf[c.at:]; c.left > 0 && len(rest) > 0 {
		switch {
		case rest[0] == codeUint0:
			c.advance(c.at + 1)
			return 0
		case rest[0] == codeSmallUint && len(rest) >= 2:
			c.advance(c.at + 2)
			return uint32(rest[1])
		case rest[0] == codeUint && len(rest) >= 5:
			c.advance(c.at + 5)
			return uint32(rest[1])<<24 | uint32(rest[2])<<16 | uint32(rest[3])<<8 | uint32(rest[4])
		}
	}
	return uint32(c.atMost(math.MaxUint32))
}

// Ulong reads an unsigned integer of any width.
func (c *Cursor) Ulong() uint64 { return c.atMost(math.MaxUint64) }

func (c *Cursor) atMost(limit uint64) uint64 {
	item := c.Next()
	if !item.Kind.Unsigned() {
		c.expectNull(item)
		return 0
	}
	v := unsigned(item.Data)
	if v > limit {
		c.Fail(ErrRange)
		return 0
	}
	return v
}

// Long reads a timestamp, or an integer of any type whose value fits a long.
func (c *Cursor) Long() int64 {
	if c.Kind().Unsigned() {
		return int64(c.atMost(math.MaxInt64))
	}
	item := c.Next()
	if !item.Kind.Signed() && item.Kind != KindTimestamp {
		c.expectNull(item)
		return 0
	}
	return item.Int64()
}

// Bytes reads a binary, string or symbol, and returns its bytes in place. Only null gives nil.
func (c *Cursor) Bytes() []byte {
	item := c.Next()
	if item.Kind < KindBinary || item.Kind > KindSymbol {
		c.expectNull(item)
		return nil
	}
	return item.Data
}

// Text reads what Bytes reads, checks that it is UTF-8 and returns a copy.
func (c *Cursor) Text() string {
	b := c.Bytes()
	if !utf8.Valid(b) {
		c.Fail(ErrText)
		return ""
	}
	return string(b)
}

// Value reads a value of any kind as Decode does.
func (c *Cursor) Value() any {
	if c.Null() {
		return nil
	}
	raw := c.Raw()
	if c.err != nil {
		return nil
	}
	v, _, err := Decode(raw)
	c.Fail(err)
	return v
}
