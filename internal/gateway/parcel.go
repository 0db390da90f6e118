package gateway

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/core"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// parcel is a delivery from the mailbox until its bytes are written. Only the writer touches it.
type parcel struct {
	queue.Delivery
	to   *consumer
	next *parcel
	body store.Body
	// route is the route header of a lane's delivery. Its room outlasts the parcel.
	route []byte

	// What loading found: the rewritten head, which lasts for one round, and the rest.
	head, rest []byte
	err        error

	// A large message is read a few pieces a round.
	file      *store.BlobReader
	unread    int64
	wanted    int
	pieces    []*piece
	stream    *amqp.Stream
	touchedAt time.Time
}

var parcelPool = sync.Pool{New: func() any { return new(parcel) }}

func newParcel(to *consumer, event *engine.Event) *parcel {
	p, _ := parcelPool.Get().(*parcel)
	p.Delivery, p.to, p.body = event.Delivery, to, event.Body
	if to.outlet != nil {
		// No application has seen it on the way, however often its link was lost.
		p.route, p.Deliveries = event.AppendRouteHeader(p.route), 0
	}
	return p
}

// Release implements amqp.Releaser, and opens the consumer's window.
func (p *parcel) Release(uint64) {
	for _, each := range p.pieces {
		each.Release(0)
	}
	if p.file != nil {
		_ = p.file.Close()
	}
	p.body.Release()
	k := p.to
	if k.written += queue.Cost(p.Size); k.written+consumerWindow/2 >= k.window && !k.renewalDue {
		w := &k.connection.writer
		k.renewalDue, w.renewals = true, append(w.renewals, k)
	}
	*p = parcel{route: p.route[:0]}
	parcelPool.Put(p)
}

// piece is a verified part of a large body.
type piece struct {
	room *[store.BlobPieceSize]byte
	size int
}

var piecePool = sync.Pool{New: func() any { return &piece{room: new([store.BlobPieceSize]byte)} }}

// Release implements amqp.Releaser.
func (p *piece) Release(uint64) { piecePool.Put(p) }

// read does the parcel's I/O for one round.
func (p *parcel) read(w *writer) error {
	if p.stream == nil {
		if err := p.readHead(w); err != nil {
			return err
		}
	}
	for len(p.pieces) < p.wanted && p.unread > 0 {
		next, _ := piecePool.Get().(*piece)
		p.pieces = append(p.pieces, next)
		var err error
		if next.size, err = p.file.Read(next.room[:]); err != nil {
			return err
		}
		p.unread -= int64(next.size)
	}
	return nil
}

func (p *parcel) readHead(w *writer) error {
	wire, err := p.body.Bytes()
	if err != nil {
		return err
	}
	changes := engine.ChangesOf(p.Delivery)
	changes.ToBroker = p.to.outlet != nil
	if p.Expires != 0 {
		changes.Expires, changes.Now = p.Expires, time.Now().UnixMilli()
	}
	untouched := message.Untouched(wire, &changes)
	if !untouched {
		if err := w.outgoing.Reset(wire); err != nil {
			return fmt.Errorf("%w: %w", store.ErrDamaged, err)
		}
	}
	start := len(w.heads)
	var skipped int64
	if p.to.outlet != nil {
		w.heads, skipped = p.to.outlet.wrap(w.heads, p)
	}
	if skipped == 0 && untouched {
		p.rest = wire
	} else if skipped == 0 {
		w.heads, p.rest = w.outgoing.AppendHead(w.heads, changes)
	}
	if p.unread = p.body.BlobSize() - skipped; p.unread > 0 {
		w.heads, p.rest = append(w.heads, p.rest...), nil
		w.throttle()
		if p.file, err = p.body.OpenBlob(); err == nil && skipped > 0 {
			err = p.file.Skip(skipped)
		}
	}
	p.head = w.heads[start:]
	return err
}

// report logs why the parcel cannot be read, and keeps what is left of a damaged one.
func (p *parcel) report(w *writer) {
	if !errors.Is(p.err, store.ErrDamaged) {
		w.options.Logger.Error("cannot read a message, which stays in its queue", "message", p.Position, "error", p.err)
		return
	}
	directory, err := p.body.SetAside()
	if err != nil {
		w.options.Logger.Error("cannot keep a copy of a damaged message", "message", p.Position, "error", err)
	} else if directory == "" {
		// The other members have it whole, so no later message may pass it.
		p.err = core.ErrStopped
		return
	}
	w.options.Logger.Error("set a damaged message aside", "message", p.Position, "directory", directory, "error", p.err)
}

type parcelQueue struct {
	first, last *parcel
	count       int
}

func (q *parcelQueue) push(added *parcel) {
	if q.first == nil {
		q.first = added
	} else {
		q.last.next = added
	}
	q.last = added
	q.count++
}

func (q *parcelQueue) pop() *parcel {
	taken := q.first
	if q.first, taken.next = taken.next, nil; q.first == nil {
		q.last = nil
	}
	q.count--
	return taken
}
