package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/towline-mq/towline/internal/amqp"
)

// maxHeld is how many unread bytes close a receiver's window. One more window
// of frames can be on its way by then.
const maxHeld = 1 << 20

var (
	errSkipped = errors.New("the body can no longer be read: its delivery was settled, or the next message was asked for")
	errAborted = errors.New("the broker aborted the message")
	errCut     = fmt.Errorf("the message will come again: %w", ErrFailedOver)
)

// inbox holds a receiver's messages from their first frame until they are read.
type inbox struct {
	queue    []*arrival // not yet received by the application
	arriving *arrival   // has more frames to come
	arrived  int        // over the receiver's life
	held     int        // unread bytes
}

// block is reused, so that a long body makes no garbage.
type block struct {
	data       [frameSize]byte
	start, end int
}

// arrival is one message's bytes.
type arrival struct {
	id       amqp.DeliveryID
	epoch    int      // of the link
	whole    []byte   // a message of one frame
	blocks   []*block // the unread part of any other
	complete bool
	err      error       // why its bytes are being discarded
	outcome  *amqp.State // given before the last frame, and sent after it
}

func (r *Receiver) onTransfer(piece *amqp.Incoming) {
	if piece.First {
		r.arriving = &arrival{id: piece.ID, epoch: r.link.epoch}
		r.queue = append(r.queue, r.arriving)
		r.arrived++
	}
	message := r.arriving
	switch {
	case piece.Aborted:
		r.discard(message, errAborted)
		r.queue = slices.DeleteFunc(r.queue, func(queued *arrival) bool { return queued == message })
		r.arrived--
	case piece.First && !piece.More:
		message.whole = append([]byte{}, piece.Payload...)
		r.hold(len(piece.Payload))
	case message.err == nil:
		r.store(message, piece.Payload)
	}
	if !piece.More {
		message.complete, r.arriving = true, nil
		if message.outcome != nil {
			r.link.wire.Settle(message.id, *message.outcome)
		}
		r.replenish()
	}
}

func (r *Receiver) store(message *arrival, payload []byte) {
	r.hold(len(payload))
	for len(payload) > 0 {
		if count := len(message.blocks); count == 0 || message.blocks[count-1].end == frameSize {
			fresh, _ := r.link.connection.blocks.Get().(*block)
			fresh.start, fresh.end = 0, 0
			message.blocks = append(message.blocks, fresh)
		}
		last := message.blocks[len(message.blocks)-1]
		copied := copy(last.data[last.end:], payload)
		last.end, payload = last.end+copied, payload[copied:]
	}
}

func (r *Receiver) hold(change int) {
	r.held += change
	r.link.wire.Session().HoldWindow(r.held >= maxHeld)
}

// discard drops a message's unread bytes, and those that are still to come.
func (r *Receiver) discard(message *arrival, reason error) {
	for _, unread := range message.blocks {
		r.hold(unread.start - unread.end)
		r.link.connection.blocks.Put(unread)
	}
	if len(message.blocks) > 0 || !message.complete {
		message.blocks, message.err = nil, cmp.Or(message.err, reason)
		r.link.changed.notify()
	}
}

// onSuspend drops what was prefetched, since the next broker gives it to whoever is then its consumer.
func (r *Receiver) onSuspend() {
	r.arrived -= len(r.queue)
	for _, queued := range r.queue {
		r.discard(queued, errCut)
	}
	if open := r.streaming; open != nil && open.err == nil {
		if r.discard(open, errCut); open.err != nil {
			r.arrived--
		}
	}
	r.queue, r.arriving, r.held = nil, nil, 0
}

func (r *Receiver) onEnd() { r.queue, r.arriving = nil, nil }

// A release needs no waiting: closing the link releases too.
func (r *Receiver) unfinished() bool {
	return r.arriving != nil && r.arriving.outcome != nil && r.arriving.outcome.Outcome != amqp.Released
}

// open returns the reader of a message that has left the queue.
func (r *Receiver) open(ctx context.Context, message *arrival) io.Reader {
	if whole := message.whole; whole != nil {
		message.whole = nil
		r.hold(-len(whole))
		return bytes.NewReader(whole)
	}
	r.streaming = message
	return readerFunc(func(buffer []byte) (int, error) { return r.read(ctx, message, buffer) })
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(buffer []byte) (int, error) { return read(buffer) }

func (r *Receiver) read(ctx context.Context, message *arrival, buffer []byte) (count int, err error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	c := r.link.connection
	c.mutex.Lock()
	defer c.unlock()
	err = r.link.await(ctx, func() bool { return len(message.blocks) > 0 || message.complete || message.err != nil })
	if err = cmp.Or(err, message.err); err != nil {
		return 0, err
	}
	if len(message.blocks) == 0 {
		return 0, io.EOF
	}
	for count < len(buffer) && len(message.blocks) > 0 {
		first := message.blocks[0]
		copied := copy(buffer[count:], first.data[first.start:first.end])
		count += copied
		if first.start += copied; first.start == first.end {
			c.blocks.Put(first)
			message.blocks = slices.Delete(message.blocks, 0, 1)
		}
	}
	r.hold(-count)
	return count, nil
}
