// Package serial has what the front ends share whose protocols send one frame after another, with no channels.
package serial

import (
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/pool"
)

// MaxUnread pauses the reader of a client that asks for answers and does not read them.
const MaxUnread = 1 << 20

// Output gathers the frames for a client. While a large message's frame is open, other frames wait behind it.
type Output struct {
	filling round
	// writing is the writer's, from Take to Release.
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

// Pending reports whether Take has anything.
func (o *Output) Pending() bool { return o.filling.bytes.Size() > 0 || len(o.filling.pieces) > 0 }

// Size leaves out a large message's pieces, which come only as fast as they are written.
func (o *Output) Size() int { return o.filling.bytes.Size() - o.filling.pieceSize + len(o.behind) }

// Tail returns where a whole frame of about a size is appended. Behind a frame that is never finished, it is never sent.
func (o *Output) Tail(size int) *[]byte {
	if o.open || o.closed {
		return &o.behind
	}
	o.filling.bytes.Reserve(size)
	return &o.filling.bytes.Tail
}

// IsOpen reports whether a frame has begun and not ended.
func (o *Output) IsOpen() bool { return o.open }

// Begin opens a frame, and returns where a start of about a size is appended.
func (o *Output) Begin(size int) *[]byte {
	o.open = true
	o.filling.bytes.Reserve(size)
	return &o.filling.bytes.Tail
}

// Copy adds to the open frame.
func (o *Output) Copy(data []byte) { o.filling.bytes.Copy(data) }

// AddPiece adds to the open frame without a copy, and releases the piece once it is written.
func (o *Output) AddPiece(data []byte, piece gateway.Releaser) {
	r := &o.filling
	r.bytes.Refer(data)
	r.pieces = append(r.pieces, piece)
	r.pieceSize += len(data)
}

// End ends the open frame, and lets those behind it go.
func (o *Output) End() {
	o.open = false
	o.filling.bytes.Copy(o.behind)
	o.behind = nil
}

// Close lets nothing more be added.
func (o *Output) Close() { o.closed = true }

// Take is the Output of a gateway.Conn.
func (o *Output) Take() [][]byte {
	o.filling, o.writing = o.writing, o.filling
	return o.writing.bytes.Vectors()
}

// Memory is its OutputMemory.
func (o *Output) Memory() int { return o.writing.bytes.Memory() }

// Release follows each Take.
func (o *Output) Release() {
	r := &o.writing
	for _, each := range r.pieces {
		each.Release(0)
	}
	r.bytes.Release()
	clear(r.pieces)
	*r = round{pieces: r.pieces[:0]}
}
