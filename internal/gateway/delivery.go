package gateway

import (
	"errors"
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// A delivery waits with its consumer as a pin, which holds no memory. Each round the writer stages some
// under the mutex, loads them without it, and sends them under it again.

func (k *consumer) list() {
	if !k.listed {
		k.listed, k.connection.busy = true, append(k.connection.busy, k)
	}
}

func (w *writer) pruneBusy() {
	w.busy = slices.DeleteFunc(w.busy, func(k *consumer) bool {
		k.noteOutflow()
		k.listed = k.waiting.count > 0 || k.download != nil || k.drained || k.eviction != nil || (k.link.Queued() > 0 && !k.stopped)
		return !k.listed
	})
}

// stage shares a round among the busy consumers. Those that get nothing are first in the next.
func (w *writer) stage() {
	budget, served := roundSize, 0
	share := max(roundSize/max(len(w.busy), 1), 16<<10)
	if w.wire.QueuedSize() >= connectionBacklog {
		share = 1
	}
	for index, k := range w.busy {
		if k.tidy() && budget > 0 {
			budget -= k.stage(w, share)
			served = index + 1
		}
	}
	if budget <= 0 {
		slices.Reverse(w.busy[:served])
		slices.Reverse(w.busy[served:])
		slices.Reverse(w.busy)
	}
}

// tidy does what is due apart from sending, and reports whether the consumer can send.
func (k *consumer) tidy() bool {
	if k.detachIfEvicted(); k.stopped {
		k.stop()
	}
	if k.stopped || !k.answered {
		return false
	}
	if !k.browses {
		k.returnUncovered()
	}
	if k.drained && (k.waiting.count == 0 || k.link.Credit() == 0) {
		k.drained = false
		k.link.Drained(k.drainTicket)
	}
	return true
}

// stage takes about share of a round, and returns how much.
func (k *consumer) stage(w *writer, share int) (taken int) {
	if backlog := k.link.QueuedSize(); backlog >= linkBacklog || (backlog > 0 && share == 1) {
		return 0
	}
	for credit := k.link.Credit(); taken < share; credit-- {
		next := k.download
		if next == nil {
			if k.waiting.count == 0 || credit == 0 {
				break
			}
			next = k.waiting.pop()
		}
		w.staged = append(w.staged, next)
		if next.body.BlobSize() > 0 {
			k.download, next.wanted = nil, max((share-taken)/store.BlobPieceSize, 1)
			return taken + next.wanted*store.BlobPieceSize
		}
		taken += int(queue.Cost(next.Size))
	}
	return taken
}

func (w *writer) load() {
	if w.heads = w.heads[:0]; cap(w.heads) > roundSize {
		w.heads = nil
	}
	for _, each := range w.staged {
		if each.err = each.read(w); each.err != nil {
			each.report(w)
		}
	}
	// The view must not keep a body's memory from the collector.
	_ = w.outgoing.Reset(nil)
}

// unstage lets go of what a round that panicked had staged.
func (w *writer) unstage() {
	for _, each := range w.staged {
		if each != nil {
			each.Release(0)
		}
	}
	w.staged = nil
}

// throttle keeps a large message from filling the socket ahead of small ones.
func (w *writer) throttle() {
	if !w.throttled {
		w.throttled = true
		limitUnsent(w.socket, maxUnsent)
	}
}

func (k *consumer) send(p *parcel) {
	size := uint64(len(p.head)+len(p.rest)) + uint64(p.body.BlobSize())
	switch {
	case p.err != nil:
		k.dropUnreadable(p)
	case p.stream != nil:
		k.feed(p)
	case k.stopped || k.skipping:
		k.returnParcel(p)
	case k.outlet != nil && k.maxMessageSize != 0 && uint64(p.Size) > k.maxMessageSize:
		k.outlet.refuseOversized(p)
	case k.outlet == nil && k.maxMessageSize != 0 && size > k.maxMessageSize:
		k.dropOversized(p)
	case p.file == nil:
		delivery := amqp.Delivery{Token: p.Position, Settled: k.final, Format: k.outlet.format(), Head: p.head, Payload: [3][]byte{p.rest}, Release: p}
		if k.link.Send(&delivery) != nil {
			k.stopped = true
			k.returnParcel(p)
			return
		}
		k.sentTo = p.Number
	default:
		var err error
		delivery := amqp.Delivery{Token: p.Position, Settled: k.final, Format: k.outlet.format(), Head: p.head}
		if p.stream, err = k.link.SendStream(&delivery); err != nil {
			k.stopped = true
			k.returnParcel(p)
			return
		}
		k.sentTo = p.Number
		k.feed(p)
	}
}

// feed passes on a large message's pieces. That they move is progress, for the hold limit and the idle timeout.
func (k *consumer) feed(p *parcel) {
	c := k.connection
	k.download = p
	ended := p.unread == 0
	for index, each := range p.pieces {
		if p.stream.Feed(each.room[:each.size], p.unread == 0 && index == len(p.pieces)-1, each) != nil {
			each.Release(0)
			ended = true
		}
	}
	p.pieces = p.pieces[:0]
	c.wire.Touch()
	if now := time.Now(); ended || now.Sub(p.touchedAt) >= touchInterval {
		p.touchedAt = now
		c.call(func(e *engine.Engine) { e.Touch(k.at) })
	}
	if ended {
		k.endDownload()
	}
}

func (k *consumer) endDownload() {
	if k.download != nil {
		k.download.Release(0)
		k.download = nil
	}
}

// dropUnreadable detaches a link that has a part of the message, since Qpid JMS stalls on an aborted
// transfer. A failure that may pass leaves the message in its queue.
func (k *consumer) dropUnreadable(p *parcel) {
	damaged := errors.Is(p.err, store.ErrDamaged)
	if damaged {
		k.withdraw(p.Position, queue.Unreadable, false)
	} else if p.stream == nil {
		k.giveBack(p.Position)
	}
	switch {
	case !damaged:
		k.interrupt(refuse(broker.Internal, "the broker cannot read a message now: its log has the cause"))
	case p.stream != nil:
		k.interrupt(refuse(broker.Internal, "the message that was being delivered is damaged, and has been set aside"))
	default:
		k.drained = false
		k.grant()
	}
	p.Release(0)
}

// dropOversized leaves a message that the peer cannot take to other consumers.
func (k *consumer) dropOversized(p *parcel) {
	if k.browses {
		k.givenBack++
		k.drained = false
		k.grant()
	} else {
		k.startReturning()
		k.withdraw(p.Position, queue.Unseen, true)
		k.returnWaiting(0)
		k.skipping = true
	}
	p.Release(0)
}
