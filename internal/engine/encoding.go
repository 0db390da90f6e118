package engine

import (
	"encoding/binary"
	"errors"
)

// encoder appends the fields of a record. Numbers are unsigned varints, and
// text is a length and bytes.
type encoder []byte

func (e encoder) number(value uint64) encoder { return binary.AppendUvarint(e, value) }
func (e encoder) signed(value int64) encoder  { return e.number(uint64(value)) }
func (e encoder) bytes(value []byte) encoder  { return append(e.number(uint64(len(value))), value...) }
func (e encoder) text(value string) encoder   { return append(e.number(uint64(len(value))), value...) }

func (e encoder) flag(value bool) encoder { return e.number(bit(value, 1)) }

func bit(set bool, value uint64) uint64 {
	if set {
		return value
	}
	return 0
}

// positions writes runs of consecutive values, each as its length and its
// signed distance from the end of the one before, and then a zero.
func (e encoder) positions(values []uint64) encoder {
	var previous uint64
	for start, end := 0, 1; start < len(values); start, end = end, end+1 {
		for end < len(values) && values[end] == values[end-1]+1 {
			end++
		}
		e = binary.AppendVarint(e.number(uint64(end-start)), int64(values[start]-previous))
		previous = values[end-1]
	}
	return e.number(0)
}

var errShortRecord = errors.New("a record ends too early")

// decoder reads what an encoder wrote. After a fault every read gives zero.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) number() uint64 {
	if rest := d.rest; len(rest) > 0 && rest[0] < 0x80 {
		d.rest = rest[1:]
		return uint64(rest[0])
	}
	value, length := binary.Uvarint(d.rest)
	if length <= 0 {
		d.rest, d.err = nil, errShortRecord
		return 0
	}
	d.rest = d.rest[length:]
	return value
}

func (d *decoder) signed() int64 { return int64(d.number()) }
func (d *decoder) flag() bool    { return d.number() != 0 }
func (d *decoder) text() string  { return string(d.bytes()) }

func (d *decoder) bytes() []byte {
	length := d.number()
	if length > uint64(len(d.rest)) {
		d.rest, d.err = nil, errShortRecord
		return nil
	}
	value := d.rest[:length:length]
	d.rest = d.rest[length:]
	return value
}

func (d *decoder) positions(yield func(uint64) bool) {
	var position uint64
	for length := d.number(); length > 0; length = d.number() {
		distance := d.number()
		position += (distance>>1 ^ -(distance & 1)) - 1
		for ; length > 0 && d.err == nil; length-- {
			if position++; !yield(position) {
				return
			}
		}
	}
}
