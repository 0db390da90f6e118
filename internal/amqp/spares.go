package amqp

import "sync"

// spares keeps a connection's used outgoings at hand, which is several times cheaper than the shared pool
// behind it. Tick empties it.
type spares struct {
	first *outgoing
	size  int // roughly, in bytes
}

const (
	outgoingSize  = 256
	maxSparesSize = 256 << 10
	maxPooledHead = 16 << 10
)

var outgoingPool = sync.Pool{New: func() any { return new(outgoing) }}

func (s *spares) get() *outgoing {
	d := s.first
	if d == nil {
		d, _ = outgoingPool.Get().(*outgoing)
		return d
	}
	s.first, d.next = d.next, nil
	s.size -= outgoingSize + cap(d.head)
	return d
}

// put takes a delivery that has no payload left.
func (s *spares) put(d *outgoing) {
	if d.stream != nil {
		d.stream.delivery, d.stream = nil, nil
	}
	if cap(d.head) > maxPooledHead {
		d.head = nil
	}
	if s.size >= maxSparesSize {
		d.next = nil
		outgoingPool.Put(d)
		return
	}
	s.first, d.next = d, s.first
	s.size += outgoingSize + cap(d.head)
}

func (s *spares) trim() {
	for s.first != nil {
		outgoingPool.Put(s.get())
	}
}
