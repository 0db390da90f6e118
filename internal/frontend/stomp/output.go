package stompfront

import (
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/stomp"
)

// output gathers the frames for the client. While a large message's frame is open, other frames wait behind it.
type output struct {
	version stomp.Version
	filling round
	// writing is the writer's, from take to release.
	writing round

	open   bool
	behind []byte
	closed bool
}

// round is the bytes of one write: copied ones, and between them the pieces of a large message.
type round struct {
	bytes  pool.Gather
	pieces []gateway.Releaser
	// pieceSize is how much of bytes those are.
	pieceSize int
}

func (o *output) pending() bool { return o.filling.bytes.Size() > 0 || len(o.filling.pieces) > 0 }

// size leaves out a large message's pieces, which come only as fast as they are written.
func (o *output) size() int { return o.filling.bytes.Size() - o.filling.pieceSize + len(o.behind) }

// sizeOfHead returns the most that a head takes, unless it has much to escape.
func sizeOfHead(headers stomp.Headers) int {
	size := 64
	for _, each := range headers {
		size += len(each.Name) + len(each.Value) + 4
	}
	return size
}

// tail returns where a whole frame of about a size goes.
func (o *output) tail(size int) *[]byte {
	if o.open || o.closed {
		return &o.behind
	}
	o.filling.bytes.Reserve(size)
	return &o.filling.bytes.Tail
}

// control adds a frame that has no body.
func (o *output) control(command stomp.Command, headers stomp.Headers) {
	tail := o.tail(sizeOfHead(headers))
	*tail = stomp.AppendFrame(*tail, o.version, command, headers, "")
}

// fail adds an ERROR. Behind a frame that is never finished, it is never sent.
func (o *output) fail(cause string, headers stomp.Headers) {
	tail := o.tail(sizeOfHead(headers))
	*tail = appendError(*tail, o.version, cause, headers)
}

func (o *output) beat() {
	if !o.open && !o.pending() {
		o.filling.bytes.Copy([]byte{stomp.HeartBeat})
	}
}

// beginMessage opens a MESSAGE, with the start of its body.
func (o *output) beginMessage(headers stomp.Headers, body []byte) {
	o.open = true
	bytes := &o.filling.bytes
	bytes.Reserve(sizeOfHead(headers))
	bytes.Tail = stomp.AppendHead(bytes.Tail, o.version, stomp.Message, headers)
	bytes.Copy(body)
}

func (o *output) addPiece(data []byte, piece gateway.Releaser) {
	r := &o.filling
	r.bytes.Refer(data)
	r.pieces = append(r.pieces, piece)
	r.pieceSize += len(data)
}

func (o *output) endMessage() {
	o.open = false
	o.filling.bytes.Copy([]byte{stomp.Terminator})
	o.filling.bytes.Copy(o.behind)
	o.behind = nil
}

// close lets nothing more be added.
func (o *output) close() { o.closed = true }

func (o *output) take() [][]byte {
	o.filling, o.writing = o.writing, o.filling
	return o.writing.bytes.Vectors()
}

func (o *output) release() {
	r := &o.writing
	for _, each := range r.pieces {
		each.Release(0)
	}
	r.bytes.Release()
	clear(r.pieces)
	*r = round{pieces: r.pieces[:0]}
}
