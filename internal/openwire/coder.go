package openwire

import (
	"encoding/binary"
	"fmt"
	"math"
)

const (
	// MaxArray is the most objects that an array can hold.
	MaxArray = math.MaxInt16
	// MaxString is the length in bytes at which a string is cut when it is written.
	MaxString = math.MaxUint16

	maxCommandDepth = 3
)

// coder reads or writes fields, through the same calls. When it writes, it changes no field. When it reads,
// the fields must be zero beforehand. After a failure it reads only zeros, so no layout checks for errors.
type coder struct {
	data    []byte   // the input that is left, or the output so far
	decoder *Decoder // nil when writing
	err     error
	depth   int
}

func (c *coder) writing() bool { return c.decoder == nil }

func (c *coder) fail(cause error) {
	if c.err == nil {
		c.err = cause
	}
	c.data = nil
}

func (c *coder) failType(kind Type) { c.fail(fmt.Errorf("%w %d", ErrType, kind)) }

// take returns nil after a failure, and otherwise never.
func (c *coder) take(size int) []byte {
	if size < 0 || size > len(c.data) {
		c.fail(ErrShort)
		return nil
	}
	taken := c.data[:size:size]
	c.data = c.data[size:]
	return taken
}

func (c *coder) uint8(v *uint8) {
	if c.writing() {
		c.data = append(c.data, *v)
	} else if taken := c.take(1); taken != nil {
		*v = taken[0]
	}
}

func (c *coder) int8(v *int8) {
	if c.writing() {
		c.data = append(c.data, byte(*v))
	} else if taken := c.take(1); taken != nil {
		*v = int8(taken[0])
	}
}

func (c *coder) uint16(v *uint16) {
	if c.writing() {
		c.data = binary.BigEndian.AppendUint16(c.data, *v)
	} else if taken := c.take(2); taken != nil {
		*v = binary.BigEndian.Uint16(taken)
	}
}

func (c *coder) int32(v *int32) {
	if c.writing() {
		c.data = binary.BigEndian.AppendUint32(c.data, uint32(*v))
	} else if taken := c.take(4); taken != nil {
		*v = int32(binary.BigEndian.Uint32(taken))
	}
}

func (c *coder) int64(v *int64) {
	if c.writing() {
		c.data = binary.BigEndian.AppendUint64(c.data, uint64(*v))
	} else if taken := c.take(8); taken != nil {
		*v = int64(binary.BigEndian.Uint64(taken))
	}
}

func (c *coder) bool(v *bool) {
	if c.writing() {
		c.present(*v)
	} else {
		*v = c.present(false)
	}
}

// present codes the flag before a field that can be null, and returns it. Its argument counts only when writing.
func (c *coder) present(is bool) bool {
	var flag uint8
	if is && c.writing() {
		flag = 1
	}
	c.uint8(&flag)
	return flag != 0
}

// object codes the start of an object, whose type must be from first to last. Type 0 stands for null.
func (c *coder) object(kind, first, last Type) Type {
	if !c.present(kind != 0) {
		return 0
	}
	c.uint8((*uint8)(&kind))
	if !c.writing() && (kind < first || kind > last) {
		c.failType(kind)
		return 0
	}
	return kind
}

// objectOf codes the start of an object that can have only one type, and reports whether it is there.
func (c *coder) objectOf(kind Type, is bool) bool {
	if is {
		return c.object(kind, kind, kind) != 0
	}
	return c.object(0, kind, kind) != 0
}

// null codes an object of which no type is known here.
func (c *coder) null() { c.objectOf(0, false) }

func (c *coder) bytes(v *[]byte) {
	if !c.present(*v != nil) {
		return
	}
	size := int32(len(*v))
	c.int32(&size)
	if c.writing() {
		c.data = append(c.data, *v...)
	} else {
		*v = c.take(int(size))
	}
}

// binary codes bytes that are held in a string, and are never null.
func (c *coder) binary(v *string) {
	if c.writing() {
		c.data = binary.BigEndian.AppendUint32(append(c.data, 1), uint32(len(*v)))
		c.data = append(c.data, *v...)
		return
	}
	var raw []byte
	c.bytes(&raw)
	*v = c.decoder.names.intern(raw)
}

func (c *coder) text(v *Text) {
	if !c.present(*v != nil) {
		return
	}
	if c.writing() {
		c.data = appendShortText(c.data, *v)
		return
	}
	var size uint16
	c.uint16(&size)
	*v = c.take(int(size))
}

func (c *coder) string(v *string) {
	if !c.writing() {
		*v = string(c.readUTF8())
	} else if c.present(*v != "") {
		c.data = appendShortText(c.data, *v)
	}
}

// name codes a string that is likely to come again.
func (c *coder) name(v *string) {
	if c.writing() {
		c.string(v)
	} else {
		*v = c.decoder.names.intern(c.readUTF8())
	}
}

func (c *coder) readUTF8() []byte {
	var raw Text
	c.text(&raw)
	if plainPrefix(raw) == len(raw) {
		return raw
	}
	text, err := AppendUTF8(nil, raw)
	if err != nil {
		c.fail(err)
	}
	return text
}

func (c *coder) unused(size int) {
	if !c.writing() {
		c.take(size)
		return
	}
	for range size {
		c.data = append(c.data, 0)
	}
}

func (c *coder) unusedString() { c.text(new(Text)) }

// unusedPath codes an array of the ids of brokers or consumers.
func (c *coder) unusedPath() {
	if !c.present(false) {
		return
	}
	var count uint16
	c.uint16(&count)
	for ; count > 0 && c.err == nil; count-- {
		switch c.object(0, TypeConsumerID, TypeBrokerID) {
		case TypeBrokerID:
			c.unusedString()
		case TypeConsumerID, TypeProducerID:
			c.unusedString()
			c.unused(16)
		}
	}
}
