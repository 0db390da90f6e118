package openwire

import (
	"encoding/binary"
	"math"
)

const (
	// PrefixSize is the size of the length that starts a frame.
	PrefixSize = 4
	// StartSize is how much of a frame holds its length, its type and its Header.
	StartSize = PrefixSize + 1 + 4 + 1
	// MaxFrameSize is the most that a frame's length can say.
	MaxFrameSize = math.MaxInt32

	magic = "ActiveMQ"
)

// Detect tells whether a connection's first bytes are OpenWire's. The answer stands only once it is sure.
func Detect(first []byte) (is, sure bool) {
	// A WireFormatInfo is far shorter than 64 KiB, so its length starts with two zeros.
	const start = "\x00\x00??\x01" + magic
	for i := range min(len(first), len(start)) {
		if start[i] != '?' && start[i] != first[i] {
			return false, true
		}
	}
	return true, len(first) >= len(start)
}

// FrameSize returns the size, with its prefix, of the frame that starts the data, which must have PrefixSize
// bytes. A negative length gives a size above PrefixSize + MaxFrameSize.
func FrameSize(data []byte) int64 { return PrefixSize + int64(binary.BigEndian.Uint32(data)) }

// FaultOf describes a frame that is refused, from its first StartSize bytes, or all of a shorter one.
func FaultOf(start []byte, cause error) *Fault {
	fault := &Fault{Cause: cause}
	if len(start) > PrefixSize {
		fault.Type = Type(start[PrefixSize])
	}
	if len(start) >= StartSize && fault.Type.hasHeader() {
		fault.HasHeader = true
		fault.Header.CommandID = int32(binary.BigEndian.Uint32(start[PrefixSize+1:]))
		fault.Header.ResponseRequired = start[StartSize-1] != 0
	}
	return fault
}

// Append appends a command as a whole frame.
func Append(dst []byte, command Command) []byte {
	c := coder{data: append(dst, 0, 0, 0, 0)}
	c.writeCommand(command)
	binary.BigEndian.PutUint32(c.data[len(dst):], uint32(len(c.data)-len(dst)-PrefixSize))
	return c.data
}

// Decode reads one whole frame, with its prefix. The command points into the frame. An error is a *Fault.
func Decode(frame []byte) (Command, error) { return new(Decoder).Decode(frame) }
