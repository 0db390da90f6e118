// Package stomp is the wire format of STOMP 1.0, 1.1 and 1.2, as a broker needs it: a Parser for what
// clients send, an encoder for the answers, and a Follower for a relay that passes those on.
// It has no I/O, no clock and no rule of the broker's.
package stomp

// Version is a version of the protocol. A connection speaks 1.0 until it has agreed on another.
type Version uint8

// The versions, in rising order.
const (
	V10 Version = iota
	V11
	V12
)

// String returns the version as the headers accept-version and version spell it.
func (v Version) String() string { return [...]string{"1.0", "1.1", "1.2"}[v] }

// Command is the kind of a frame.
type Command uint8

// The commands of a client, and from Connected on those of a broker.
const (
	Connect Command = iota + 1
	Stomp
	Send
	Subscribe
	Unsubscribe
	Ack
	Nack
	Begin
	Commit
	Abort
	Disconnect

	Connected
	Message
	Receipt
	Error
)

var commandNames = [...]string{
	Connect: "CONNECT", Stomp: "STOMP", Send: "SEND", Subscribe: "SUBSCRIBE", Unsubscribe: "UNSUBSCRIBE", Ack: "ACK", Nack: "NACK",
	Begin: "BEGIN", Commit: "COMMIT", Abort: "ABORT", Disconnect: "DISCONNECT",
	Connected: "CONNECTED", Message: "MESSAGE", Receipt: "RECEIPT", Error: "ERROR",
}

func (c Command) String() string { return commandNames[c] }

// Terminator is the byte that ends every frame.
const Terminator byte = 0

// HeartBeat is the byte that is sent between frames to show that a connection is alive.
const HeartBeat byte = '\n'

// The headers that the wire format itself depends on.
const (
	contentLengthHeader = "content-length"
	receiptHeader       = "receipt"
)

// Header is one header, without escapes.
type Header struct{ Name, Value string }

// Headers are a frame's headers, in wire order.
type Headers []Header

// Lookup returns the value of the first header with this name, and whether there is one.
func (h Headers) Lookup(name string) (value string, found bool) {
	for _, header := range h {
		if header.Name == name {
			return header.Value, true
		}
	}
	return "", false
}

// Get is Lookup for a header that means the same when it is empty as when it is absent.
func (h Headers) Get(name string) string {
	value, _ := h.Lookup(name)
	return value
}

// NoLength is the ContentLength of a frame whose body ends at the first zero byte.
const NoLength = -1

// Frame is the head of a frame that a client sent.
type Frame struct {
	Command Command
	// Headers has each name once. Its strings are UTF-8, have no zero byte, and are parts of one string
	// for the whole head, so clone any that is kept for long.
	Headers       Headers
	ContentLength int64
}
