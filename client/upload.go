package client

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/towline-mq/towline/internal/amqp"
)

// piecesInFlight lets the next piece be read while those before it are written.
const piecesInFlight = 3

// piece is a buffer that comes back once its bytes are in the socket.
type piece struct {
	data []byte
	free chan *piece
}

func (p *piece) Release(uint64) { p.free <- p }

// sendStreamUntilConfirmed starts again after each failover, if the body can be read again.
func (s *Sender) sendStreamUntilConfirmed(ctx context.Context, delivery *amqp.Delivery, body *bodyStream) (*Confirmation, error) {
	unread, start := *body, int64(-1)
	source, seeks := body.source.(io.Seeker)
	if seeks {
		if offset, err := source.Seek(0, io.SeekCurrent); err == nil {
			start = offset
		}
	}
	for {
		confirmation, err := s.sendStream(ctx, new(*delivery), nil, body)
		if err != nil || !errors.Is(confirmation.Wait(ctx), ErrFailedOver) || start < 0 {
			return confirmation, err
		}
		if _, err := source.Seek(start, io.SeekStart); err != nil {
			return confirmation, nil
		}
		*body = unread
	}
}

// sendStream sends a body as fast as the socket takes it. If the body cannot be
// finished, the transfer is aborted, and the broker discards what it has.
func (s *Sender) sendStream(ctx context.Context, delivery *amqp.Delivery, within *Transaction, body *bodyStream) (*Confirmation, error) {
	var stream *amqp.Stream
	confirmation, err := s.enqueue(ctx, delivery, within, func(wire *amqp.Link, delivery *amqp.Delivery) (err error) {
		stream, err = wire.SendStream(delivery)
		return err
	})
	if err != nil {
		return nil, err
	}
	complete, err := s.feed(ctx, stream, body, confirmation)
	if complete {
		return confirmation, nil
	}
	c := s.link.connection
	c.mutex.Lock()
	defer c.unlock()
	stream.Abort()
	if confirmation.resolved() && confirmation.err != nil {
		return confirmation, nil // the broker's reason says more than the cut that followed it
	}
	delete(s.pending, delivery.Token)
	s.link.changed.notify()
	if err == nil {
		err = refusal(amqp.Errorf(amqp.ConditionIllegalState, "the broker accepted a message before its end"))
	}
	return nil, err
}

// feed stops early, without an error, if the broker answers before the body's end.
func (s *Sender) feed(ctx context.Context, stream *amqp.Stream, body *bodyStream, confirmation *Confirmation) (complete bool, err error) {
	c, free := s.link.connection, make(chan *piece, piecesInFlight)
	for range piecesInFlight {
		free <- &piece{free: free}
	}
	for size, last := int64(0), false; !last; {
		var next *piece
		select {
		case next = <-free:
		case <-confirmation.done:
		case <-ctx.Done():
		}
		if ctx.Err() != nil || confirmation.resolved() {
			return false, context.Cause(ctx)
		}
		if next.data, last, err = body.appendPiece(next.data[:0]); err != nil {
			return false, err
		}
		size += int64(len(next.data))
		if err := s.checkSize(size); err != nil {
			return false, err
		}
		c.mutex.Lock()
		if stream.Feed(next.data, last, next) != nil {
			err = cmp.Or(s.link.err(), ErrClosed)
		}
		c.unlock()
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
