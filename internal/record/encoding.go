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
	rest []byte
	err  error
}

// fieldsOf starts after the kind of a record or a block.
func fieldsOf(data []byte) decoder {
	if len(data) == 0 {
		return decoder{err: ErrShort}
	}
	return decoder{rest: data[1:]}
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) fail(cause error) {
	d.rest = nil
	if d.err == nil {
		d.err = cause
	}
}

func (d *decoder) number() uint64 {
	if rest := d.rest; len(rest) > 0 && rest[0] < 0x80 {
		d.rest = rest[1:]
		return uint64(rest[0])
	}
	value, length := binary.Uvarint(d.rest)
	if length <= 0 {
		d.fail(ErrShort)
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
		d.fail(ErrShort)
		return nil
	}
	value := d.rest[:length:length]
	d.rest = d.rest[length:]
	return value
}

func (d *decoder) texts() (values []string) {
	for count := d.number(); count > 0 && d.err == nil; count-- {
		values = append(values, d.text())
	}
	return values
}

func (d *decoder) broker() (id topology.BrokerID) {
	if len(d.rest) < len(id) {
		d.fail(ErrShort)
		return id
	}
	d.rest = d.rest[copy(id[:], d.rest):]
	return id
}

func (d *decoder) brokers() (ids []topology.BrokerID) {
	for count := d.number(); count > 0 && d.err == nil; count-- {
		ids = append(ids, d.broker())
	}
	return ids
}
