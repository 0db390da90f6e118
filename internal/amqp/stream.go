package amqp

import "errors"

// Stream is a delivery whose bytes come piece by piece. Like all else it is used under the driver's
// mutex, but the pieces are produced outside it. A feeder that owns two buffers, and refills each when its
// release hook has run, goes exactly as fast as the peer takes them.
type Stream struct {
	// Context is the application's.
	Context any

	link      *Link
	token     uint64
	delivery  *outgoing // nil once it has left the queue, or its payload was dropped
	pieces    []piece
	fed       bool
	complete  bool
	aborted   bool
	announced bool
}

type piece struct {
	data    []byte
	release Releaser
}

// SendStream queues a delivery that goes on with what is passed to Feed. It starts at the first Feed, and
// holds up the link's later deliveries until the last.
func (l *Link) SendStream(delivery *Delivery) (*Stream, error) {
	if err := l.Send(delivery); err != nil {
		return nil, err
	}
	d := l.queue.last
	d.stream = &Stream{link: l, token: d.token, delivery: d}
	return d.stream, nil
}

// Token returns the delivery's token.
func (s *Stream) Token() uint64 { return s.token }

// Feed adds a piece, which may be empty. If it succeeds, data must not change until release, which may be
// nil, is called with the delivery's token. It returns ErrEnded once the delivery is aborted, recalled or
// left without a link.
func (s *Stream) Feed(data []byte, last bool, release Releaser) error {
	if s.complete {
		return errors.New("the stream has had its last piece")
	}
	if s.delivery == nil {
		return ErrEnded
	}
	s.pieces, s.fed, s.complete = append(s.pieces, piece{data, release}), true, last
	s.link.addQueuedSize(len(data))
	s.link.schedule()
	return nil
}

// Abort withdraws a delivery whose last frame is not out, and reports whether it did; the handler then
// hears no more of it. If it has started, the peer is told to discard it. Qpid JMS and rhea cannot take
// that, so a broker detaches the link instead.
func (s *Stream) Abort() bool {
	d, l := s.delivery, s.link
	if d == nil {
		return false
	}
	l.dropPayload(d)
	s.aborted = true
	if d.started() {
		l.session.sent.forget(l, d.id)
	} else {
		l.queue.removeWaiting(d)
		l.session.conn.spares.put(d)
	}
	l.schedule()
	return true
}

func (q *sendQueue) removeWaiting(d *outgoing) {
	var previous *outgoing
	at := &q.first
	for *at != d {
		previous = *at
		at = &previous.next
	}
	*at = d.next
	if q.last == d {
		q.last = previous
	}
	q.waiting--
}

// prepare reports whether the stream, which is first in its queue, has a frame to give, and moves the
// next piece into d when d is empty.
func (s *Stream) prepare(d *outgoing, out *Output) bool {
	if s.aborted {
		return true
	}
	if !s.fed {
		return false
	}
	for d.size == 0 {
		out.releases = d.takeRelease(out.releases)
		if len(s.pieces) == 0 {
			return s.complete
		}
		d.parts[1], d.size, d.release = s.pieces[0].data, len(s.pieces[0].data), s.pieces[0].release
		left := copy(s.pieces, s.pieces[1:])
		s.pieces[left], s.pieces = piece{}, s.pieces[:left]
	}
	return true
}

// continues reports whether frames will follow the bytes that the delivery now holds.
func (s *Stream) continues() bool { return !s.aborted && (!s.complete || len(s.pieces) > 0) }
