package rocketmq

import "encoding/binary"

// cursor reads binary fields in turn. Once one reaches beyond the end, short is set and all others are zero.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(count int) []byte {
	if count < 0 || count > len(c.rest) {
		c.rest = nil
		c.short = true
		return nil
	}
	taken := c.rest[:count:count]
	c.rest = c.rest[count:]
	return taken
}

func (c *cursor) uint8() uint8 {
	if taken := c.take(1); len(taken) > 0 {
		return taken[0]
	}
	return 0
}

func (c *cursor) uint16() uint16 {
	if taken := c.take(2); len(taken) > 0 {
		return binary.BigEndian.Uint16(taken)
	}
	return 0
}

func (c *cursor) int32() int32 {
	if taken := c.take(4); len(taken) > 0 {
		return int32(binary.BigEndian.Uint32(taken))
	}
	return 0
}

func (c *cursor) int64() int64 {
	if taken := c.take(8); len(taken) > 0 {
		return int64(binary.BigEndian.Uint64(taken))
	}
	return 0
}

func appendInt32(wire []byte, number int32) []byte {
	return binary.BigEndian.AppendUint32(wire, uint32(number))
}

func appendInt64(wire []byte, number int64) []byte {
	return binary.BigEndian.AppendUint64(wire, uint64(number))
}
