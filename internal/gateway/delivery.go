package gateway

import (
	"errors"
	"sync"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Delivery is a message on its way to a consumer, from the mailbox until its bytes are written. Only the
// writer touches it.
type Delivery struct {
	// Position names the message to its consumer, and Size is that of the stored message.
	Position uint64
	Size     int64

	// In the stored encoding, the message is Head, then Rest. As content, Head is exactly its head and
	// Rest is its content. Head and a content last only for the call of Send.
	Head, Rest []byte
	// Streamed says that the rest comes through Feed. With a Conversion, Head and Length are as for a content.
	Streamed bool
	// Length is that of all that is delivered, or of the content. It may be UnknownSize for JSON.
	Length int64
	// Kind is that of a content.
	Kind message.BodyKind
	// ZeroFree says that the content is a text which is known to have no zero byte.
	ZeroFree bool
	// Source, with a content or for a Sourced consumer, is the queue or topic that the message comes from, and no pattern if that is known.
	Source broker.Address

	// Route and Offset are for a lane, as in a Piece.
	Route  []byte
	Offset int64

	about queue.Delivery
	to    *Consumer
	// part is the source of a delivery to a consumer that has several.
	part *broker.Address
	next *Delivery
	body store.Body
	err  error
	// started says that the receiver has taken a streamed delivery.
	started bool
	// last says that the core makes no further delivery until it hears that this one is finished with.
	last bool
	// headSize is 0 unless the head has been found long. headAdmitted says that it is counted in longHeads.
	headAdmitted bool
	headSize     int32
	// sparesBehind counts the rest of its chain, while it is unused.
	sparesBehind int32
	// loaded holds Head and Rest.
	loaded *outBuffer
	// stream is set once it is staged to go out in pieces.
	stream *stream
}

// Number rises with each delivery to a consumer, from 1. It may skip.
func (d *Delivery) Number() uint64 { return d.about.Number }

// Failures counts the earlier attempts that consumers reported as failed. Crashes and lost connections are
// not among them, and an operator's retry starts afresh.
func (d *Delivery) Failures() uint32 { return d.about.Failures }

// Redelivered reports whether an application may have seen the message in this queue before.
func (d *Delivery) Redelivered() bool { return d.about.Deliveries > 0 }

// maxSpares bounds a chain of unused deliveries.
const maxSpares = 256

// spares is a chain of unused deliveries. A writer has one while it works, so that the pool is used once
// a round and not once a message, and a client that is idle or blocked holds none.
type spares struct{ first *Delivery }

var sparesPool = sync.Pool{New: func() any { return new(Delivery) }}

func (s *spares) take() *Delivery {
	if s.first == nil {
		s.first, _ = sparesPool.Get().(*Delivery)
	}
	taken := s.first
	s.first = taken.next
	taken.next = nil
	return taken
}

func (s *spares) add(unused *Delivery) {
	if s.first != nil {
		unused.sparesBehind = s.first.sparesBehind + 1
	}
	unused.next = s.first
	s.first = unused
	if unused.sparesBehind == maxSpares {
		s.giveUp()
	}
}

func (s *spares) giveUp() {
	if s.first != nil {
		sparesPool.Put(s.first)
		s.first = nil
	}
}

func newDelivery(to *Consumer, event *core.Event) *Delivery {
	d := to.client.outbox.spares.take()
	d.Position = event.Delivery.Position
	d.Size = event.Delivery.Size
	d.about = event.Delivery
	d.to = to
	d.part = event.Source
	d.body = event.Body
	d.last = event.Last
	if to.forwards {
		d.Route = append(d.Route, event.Route...)
		// No application has seen it on the way, however often its link was lost.
		d.about.Deliveries = 0
	}
	return d
}

// Release implements Releaser, and opens the consumer's window.
func (d *Delivery) Release(uint64) {
	if d.stream != nil {
		d.stream.close()
	}
	if d.headAdmitted {
		d.to.client.outbox.passedHeads += int(d.headSize)
	}
	d.loaded.Release(0)
	d.body.Release()
	d.to.noteWritten(d.Size, d.last)
	outbox, route := &d.to.client.outbox, d.Route[:0]
	outbox.holdings.finished++
	*d = Delivery{}
	d.Route = route
	outbox.spares.add(d)
}

// unload lets go of Head and Rest.
func (d *Delivery) unload() {
	d.loaded.Release(0)
	d.loaded = nil
	d.Head = nil
	d.Rest = nil
}

func (d *Delivery) hasLongHead() bool { return d.err != nil && errors.Is(d.err, errLongHead) }

func (d *Delivery) isGone() bool { return d.err != nil && errors.Is(d.err, store.ErrGone) }

// settlementOfError returns what becomes of a delivery that could not be loaded, if trying again cannot help.
func (d *Delivery) settlementOfError() (settlement core.Settlement, lasting bool) {
	switch {
	case errors.Is(d.err, store.ErrDamaged):
		return core.Settlement{Outcome: queue.Unreadable}, true
	case errors.Is(d.err, message.ErrMalformed):
		rejection := queue.Rejection{Condition: "towline:unconvertible", Description: d.err.Error()}
		return core.Settlement{Outcome: queue.Reject, Remarks: queue.NewRemarks(nil, rejection)}, true
	default:
		return core.Settlement{}, false
	}
}

type deliveryQueue struct {
	first, last *Delivery
	count       int
}

func (q *deliveryQueue) push(added *Delivery) {
	if q.first == nil {
		q.first = added
	} else {
		q.last.next = added
	}
	q.last = added
	q.count++
}

func (q *deliveryQueue) pushFront(added *Delivery) {
	if q.first == nil {
		q.last = added
	}
	added.next = q.first
	q.first = added
	q.count++
}

func (q *deliveryQueue) pop() *Delivery {
	taken := q.first
	q.first = taken.next
	taken.next = nil
	if q.first == nil {
		q.last = nil
	}
	q.count--
	return taken
}
