package stompfront

import (
	"github.com/towline-mq/towline/internal/frontend/serial"
	"github.com/towline-mq/towline/internal/stomp"
)

// output encodes the frames for the client.
type output struct {
	serial.Output
	version stomp.Version
}

// sizeOfHead returns the most that a head takes, unless it has much to escape.
func sizeOfHead(headers stomp.Headers) int {
	size := 64
	for _, each := range headers {
		size += len(each.Name) + len(each.Value) + 4
	}
	return size
}

// control adds a frame that has no body.
func (o *output) control(command stomp.Command, headers stomp.Headers) {
	tail := o.Tail(sizeOfHead(headers))
	*tail = stomp.AppendFrame(*tail, o.version, command, headers, "")
}

// fail adds an ERROR.
func (o *output) fail(cause string, headers stomp.Headers) {
	tail := o.Tail(sizeOfHead(headers))
	*tail = appendError(*tail, o.version, cause, headers)
}

func (o *output) beat() {
	if !o.IsOpen() && !o.Pending() {
		tail := o.Tail(1)
		*tail = append(*tail, stomp.HeartBeat)
	}
}

// beginMessage opens a MESSAGE, with the start of its body.
func (o *output) beginMessage(headers stomp.Headers, body []byte) {
	tail := o.Begin(sizeOfHead(headers))
	*tail = stomp.AppendHead(*tail, o.version, stomp.Message, headers)
	o.Copy(body)
}

func (o *output) endMessage() {
	o.Copy([]byte{stomp.Terminator})
	o.End()
}
