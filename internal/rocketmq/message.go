package rocketmq

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"net/netip"
)

// Host is an address and a port as a message has them: 4 or 16 bytes, and then 4.
type Host []byte

const (
	hostV4Size = 8
	hostV6Size = 20
)

// NoHost stands where the address is not known.
var NoHost = make(Host, hostV4Size)

// HostOf encodes ADDRESS:PORT. Anything else, such as a name in place of the address, gives NoHost.
func HostOf(address string) Host {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return NoHost
	}
	return appendInt32(parsed.Addr().Unmap().AsSlice(), int32(parsed.Port()))
}

// Valid reports whether a client can decode the host.
func (h Host) Valid() bool {
	return (len(h) == hostV4Size || len(h) == hostV6Size) && h.port() <= math.MaxUint16
}

func (h Host) port() uint32 { return binary.BigEndian.Uint32(h[len(h)-4:]) }

// String returns ADDRESS:PORT, of a valid host.
func (h Host) String() string {
	address, _ := netip.AddrFromSlice(h[:len(h)-4])
	return netip.AddrPortFrom(address, uint16(h.port())).String()
}

// AppendOffsetID appends the id from which a client reads a message's position again.
func AppendOffsetID(text []byte, store Host, position int64) []byte {
	var id [hostV6Size + 8]byte
	for _, b := range appendInt64(append(id[:0], store...), position) {
		text = append(text, hexDigits[b>>4], hexDigits[b&0xf])
	}
	return text
}

// Message is a stored message, as a pull's answer carries it. Times are epoch milliseconds.
type Message struct {
	Topic         string
	Queue         int32
	SysFlag, Flag int32
	// Offset is its place in the queue. Position is what RocketMQ calls its physical offset.
	Offset, Position    int64
	BornTime, StoreTime int64
	BornHost, StoreHost Host
	ReconsumeTimes      int32
	// HalfPosition is that of the half message that it was, or 0.
	HalfPosition     int64
	Body, Properties []byte
}

const (
	messageMagic = 0xDAA320A7
	// messageOverhead is all of a message but its hosts, body, topic and properties.
	messageOverhead = 75
	// MaxBodySize is the most that a frame can carry of one message, whatever the rest of that is.
	MaxBodySize = MaxFrameSize - 64<<10
)

// Size returns the length of the message, if its body has a size.
func (m *Message) Size(bodySize int) int {
	return messageOverhead + len(m.BornHost) + len(m.StoreHost) + bodySize + len(m.Topic) + len(m.Properties)
}

// Append appends the whole message. Its hosts must be valid, and its topic and properties within their limits.
func (m *Message) Append(wire []byte) []byte {
	wire = m.appendStart(wire, len(m.Body), crc32.ChecksumIEEE(m.Body)&math.MaxInt32)
	return m.AppendEnd(append(wire, m.Body...))
}

// AppendStart appends what comes before a body that the caller streams. That has no checksum, and no client reads one.
func (m *Message) AppendStart(wire []byte, bodySize int) []byte {
	return m.appendStart(wire, bodySize, 0)
}

func (m *Message) appendStart(wire []byte, bodySize int, checksum uint32) []byte {
	sysFlag := m.SysFlag &^ (bornHostV6Flag | storeHostV6Flag)
	if len(m.BornHost) == hostV6Size {
		sysFlag |= bornHostV6Flag
	}
	if len(m.StoreHost) == hostV6Size {
		sysFlag |= storeHostV6Flag
	}
	wire = appendInt32(wire, int32(m.Size(bodySize)))
	wire = binary.BigEndian.AppendUint32(wire, messageMagic)
	wire = binary.BigEndian.AppendUint32(wire, checksum)
	wire = appendInt32(appendInt32(wire, m.Queue), m.Flag)
	wire = appendInt64(appendInt64(wire, m.Offset), m.Position)
	wire = appendInt32(wire, sysFlag)
	wire = append(appendInt64(wire, m.BornTime), m.BornHost...)
	wire = append(appendInt64(wire, m.StoreTime), m.StoreHost...)
	wire = appendInt64(appendInt32(wire, m.ReconsumeTimes), m.HalfPosition)
	return appendInt32(wire, int32(bodySize))
}

// AppendEnd appends what comes after the body.
func (m *Message) AppendEnd(wire []byte) []byte {
	wire = append(append(wire, byte(len(m.Topic))), m.Topic...)
	return append(binary.BigEndian.AppendUint16(wire, uint16(len(m.Properties))), m.Properties...)
}

// NextMessage reads the message that starts a pull's body, and returns what follows it.
func NextMessage(body []byte) (m Message, rest []byte, err error) {
	in := cursor{rest: body}
	size, magic := in.int32(), uint32(in.int32())
	in.int32() // the checksum
	m.Queue, m.Flag = in.int32(), in.int32()
	m.Offset, m.Position = in.int64(), in.int64()
	m.SysFlag = in.int32()
	m.BornTime, m.BornHost = in.int64(), in.host(m.SysFlag&bornHostV6Flag != 0)
	m.StoreTime, m.StoreHost = in.int64(), in.host(m.SysFlag&storeHostV6Flag != 0)
	m.ReconsumeTimes, m.HalfPosition = in.int32(), in.int64()
	m.Body = in.take(int(in.int32()))
	m.Topic = string(in.take(int(in.uint8())))
	m.Properties = in.take(int(in.uint16()))
	if in.short || magic != messageMagic || int(size) != len(body)-len(in.rest) {
		return Message{}, nil, malformed("the lengths in a stored message do not add up")
	}
	return m, in.rest, nil
}

func (c *cursor) host(v6 bool) Host {
	if v6 {
		return c.take(hostV6Size)
	}
	return c.take(hostV4Size)
}
