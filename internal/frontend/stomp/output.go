package stompfront

import (
	"github.com/towline-mq/towline/internal/gateway"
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

// round is the bytes of one write: copied ones in buffer, and between them the pieces of a large message.
type round struct {
	buffer  []byte
	sealed  int // how much of buffer is in vectors
	vectors [][]byte
	pieces  []gateway.Releaser
}

// seal makes a vector of what was appended since the last one. If the buffer moves later, the vector
// keeps the old array, whose bytes are still right.
func (r *round) seal() {
	if len(r.buffer) > r.sealed {
		r.vectors = append(r.vectors, r.buffer[r.sealed:])
		r.sealed = len(r.buffer)
	}
}

func (o *output) pending() bool { return len(o.filling.buffer) > 0 || len(o.filling.vectors) > 0 }

// size leaves out a large message's pieces, which come only as fast as they are written.
func (o *output) size() int { return len(o.filling.buffer) + len(o.behind) }

// tail returns where a whole frame goes.
func (o *output) tail() *[]byte {
	if o.open || o.closed {
		return &o.behind
	}
	return &o.filling.buffer
}

// control adds a frame that has no body.
func (o *output) control(command stomp.Command, headers stomp.Headers) {
	tail := o.tail()
	*tail = stomp.AppendFrame(*tail, o.version, command, headers, "")
}

// fail adds an ERROR. Behind a frame that is never finished, it is never sent.
func (o *output) fail(cause string, headers stomp.Headers) {
	tail := o.tail()
	*tail = appendError(*tail, o.version, cause, headers)
}

func (o *output) beat() {
	if !o.open && !o.pending() {
		o.filling.buffer = append(o.filling.buffer, stomp.HeartBeat)
	}
}

// beginMessage opens a MESSAGE, with the start of its body.
func (o *output) beginMessage(headers stomp.Headers, body []byte) {
	o.open = true
	o.filling.buffer = stomp.AppendHead(o.filling.buffer, o.version, stomp.Message, headers)
	o.filling.buffer = append(o.filling.buffer, body...)
}

func (o *output) addPiece(data []byte, piece gateway.Releaser) {
	r := &o.filling
	r.seal()
	r.vectors = append(r.vectors, data)
	r.pieces = append(r.pieces, piece)
}

func (o *output) endMessage() {
	o.open = false
	o.filling.buffer = append(o.filling.buffer, stomp.Terminator)
	o.filling.buffer = append(o.filling.buffer, o.behind...)
	o.behind = nil
}

// close lets nothing more be added.
func (o *output) close() { o.closed = true }

func (o *output) take() [][]byte {
	o.filling.seal()
	o.filling, o.writing = o.writing, o.filling
	return o.writing.vectors
}

func (o *output) release() {
	r := &o.writing
	for _, each := range r.pieces {
		each.Release(0)
	}
	clear(r.pieces)
	clear(r.vectors)
	*r = round{buffer: r.buffer[:0], vectors: r.vectors[:0], pieces: r.pieces[:0]}
}

// trim gives back the room that a burst took. The two rounds take turns, so two ticks free both.
func (o *output) trim() {
	const kept = 4 << 10
	if !o.pending() && cap(o.filling.buffer) > kept {
		o.filling = round{}
	}
}
