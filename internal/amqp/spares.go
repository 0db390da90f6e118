package amqp

import "sync"

// spares keeps a chain of used outgoings at hand, which is several times cheaper than the shared pool
// behind it. Each Output gives the chain to the pool whole.
type spares struct{ first *outgoing }

const (
	outgoingSize  = 256
	maxSparesSize = 128 << 10
	maxPooledHead = 16 << 10
)

var outgoingPool = sync.Pool{New: func() any {
	d := new(outgoing)
	d.head = d.headRoom[:0]
	return d
}}

func (s *spares) get() *outgoing {
	if s.first == nil {
		s.first, _ = outgoingPool.Get().(*outgoing)
	}
	d := s.first
	s.first, d.next = d.next, nil
	return d
}

// put takes a delivery that has no payload left.
func (s *spares) put(d *outgoing) {
	if d.stream != nil {
		d.stream.delivery, d.stream = nil, nil
	}
	if cap(d.head) > maxPooledHead {
		d.head = d.headRoom[:0]
	}
	d.chainSize = outgoingSize + cap(d.head)
	if s.first != nil {
		d.chainSize += s.first.chainSize
	}
	s.first, d.next = d, s.first
	if d.chainSize >= maxSparesSize {
		s.giveUp()
	}
}

func (s *spares) giveUp() {
	if s.first != nil {
		outgoingPool.Put(s.first)
		s.first = nil
	}
}
