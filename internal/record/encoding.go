// Package record has every layout that the engine logs: the journal's records,
// the blocks of a checkpoint, and the adverts and route headers that brokers
// exchange and then store. The engine and the offline tools both use it.
//
// The layouts are the disk format: add to them, and change none. Each type's
// comment lists its fields in their stored order, built from these:
//
//	number     an unsigned varint; a signed value is stored as its two's complement
//	flag       the number 0 or 1
//	text       a number, and that many bytes
//	broker     16 bytes
//	spans      for each, its length and its signed varint distance from the end
//	           of the one before; then the number 0
//
// Fields that the first release lacked come last and are optional. A reader
// ignores what follows the fields that it knows.
//
// Append methods append to a buffer and return it. Decode methods take all that
// Append wrote, with the kind, which the caller has looked at already. They reuse
// the receiver's slices, so decoding into the same value again allocates nothing,
// and the byte slices that they set point into the input. After an error the
// receiver's contents are undefined.
package record

import (
	"encoding/binary"
	"errors"

	"github.com/towline-mq/towline/internal/topology"
)

// ErrShort says that a record or a block ends inside a field.
var ErrShort = errors.New("a record ends too early")

// encoder appends fields.
type encoder []byte

func (e encoder) number(value uint64) encoder { return binary.AppendUvarint(e, value) }
func (e encoder) signed(value int64) encoder  { return e.number(uint64(value)) }
func (e encoder) flag(value bool) encoder     { return e.number(bit(value, 1)) }
func (e encoder) bytes(value []byte) encoder  { return append(e.number(uint64(len(value))), value...) }
func (e encoder) text(value string) encoder   { return append(e.number(uint64(len(value))), value...) }

func (e encoder) texts(values []string) encoder {
	e = e.number(uint64(len(values)))
	for _, each := range values {
		e = e.text(each)
	}
	return e
}

func (e encoder) broker(id topology.BrokerID) encoder { return append(e, id[:]...) }

func (e encoder) brokers(ids []topology.BrokerID) encoder {
	e = e.number(uint64(len(ids)))
	for _, id := range ids {
		e = e.broker(id)
	}
	return e
}

func bit(set bool, value uint64) uint64 {
	if set {
		return value
	}
	return 0
}

// decoder reads what an encoder wrote. After a fault every read gives zero.
type decoder struct {
	data []byte
	// read counts the bytes of data that have been read.
	read int
	err  error
}

// fieldsOf starts after the kind of a record or a block.
func fieldsOf(data []byte) decoder {
	if len(data) == 0 {
		return decoder{err: ErrShort}
	}
	return decoder{data: data, read: 1}
}

func (d *decoder) rest() []byte { return d.data[d.read:] }
func (d *decoder) more() bool   { return d.read < len(d.data) }

func (d *decoder) fail(cause error) {
	d.read = len(d.data)
	if d.err == nil {
		d.err = cause
	}
}

// number does what binary.Uvarint does, in place, since every message needs a dozen.
func (d *decoder) number() (value uint64) {
	data := d.data
	for at, shift := d.read, uint(0); at < len(data); at, shift = at+1, shift+7 {
		next := data[at]
		if shift == 63 && next > 1 {
			break
		}
		value |= uint64(next&0x7f) << (shift & 63)
		if next < 0x80 {
			d.read = at + 1
			return value
		}
	}
	d.fail(ErrShort)
	return 0
}

func (d *decoder) signed() int64 { return int64(d.number()) }
func (d *decoder) flag() bool    { return d.number() != 0 }
func (d *decoder) text() string  { return string(d.bytes()) }

func (d *decoder) bytes() []byte {
	length := d.number()
	rest := d.rest()
	if length > uint64(len(rest)) {
		d.fail(ErrShort)
		return nil
	}
	d.read += int(length)
	return rest[:length:length]
}

func (d *decoder) texts() (values []string) {
	for count := d.number(); count > 0 && d.err == nil; count-- {
		values = append(values, d.text())
	}
	return values
}

func (d *decoder) broker() (id topology.BrokerID) {
	if len(d.rest()) < len(id) {
		d.fail(ErrShort)
		return id
	}
	d.read += copy(id[:], d.rest())
	return id
}

func (d *decoder) brokers() (ids []topology.BrokerID) {
	for count := d.number(); count > 0 && d.err == nil; count-- {
		ids = append(ids, d.broker())
	}
	return ids
}
