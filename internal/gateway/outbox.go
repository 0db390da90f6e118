package gateway

import (
	"slices"
	"time"

	"github.com/towline-mq/towline/internal/pool"
	"github.com/towline-mq/towline/internal/queue"
)

// outbox shares the writer among a client's consumers. Each round it stages some deliveries under the
// mutex, loads them without it, and sends them under it again.
type outbox struct {
	client *Client
	// busy has the consumers with deliveries that are not yet in an Output.
	busy []*Consumer
	// streaming is the consumer whose large message has the connection to itself, or nil.
	streaming *Consumer
	writing   []written

	// The writer's alone.
	staged []*Delivery
	// stagedSize is about how much those load, without their pieces.
	stagedSize int
	// room is what the budget had for this round, and retryAt when a long head next looks for some.
	room    int
	retryAt time.Time
	// passedHeads is the size of the admitted heads that the front end has taken, and may not have written.
	passedHeads int
	// heavy says that the last round with deliveries staged at least heavyRound, or all that the budget allowed.
	heavy    bool
	holdings holdings
	spares   spares
	// renewals has the consumers whose windows are half used.
	renewals []*Consumer
}

var stagedPool pool.Slices[*Delivery]

func (o *outbox) renewWindows() {
	for _, k := range o.renewals {
		k.renewWindow()
	}
	clear(o.renewals)
	o.renewals = o.renewals[:0]
}

// stage shares a round among the busy consumers. Those that get nothing are first in the next.
func (o *outbox) stage() {
	if o.streaming != nil && o.streaming.download == nil {
		o.streaming = nil
	}
	if len(o.busy) == 0 {
		return
	}
	room := o.holdings.roundRoom(o.client.options.Core.Memory())
	size := min(room, roundSize)
	share := min(max(size/len(o.busy), 16<<10), size)
	if o.client.conn.QueuedSize() >= clientBacklog {
		share = 1
	} else if o.streaming != nil {
		share = size
	}
	o.stagedSize = 0
	o.room = room
	left, served := size, 0
	for index, k := range o.busy {
		canSend := k.tidy()
		if canSend && left > 0 && (o.streaming == nil || o.streaming == k) {
			left -= o.stageFrom(k, share, room)
			served = index + 1
		}
	}
	if left <= 0 || o.streaming != nil {
		rotate(o.busy, served)
	}
	o.heavy = size-left >= min(size, heavyRound)
	// Other writers must not count on the same room while this one loads.
	o.holdings.charge(2 * (size - left))
}

// rotate moves the first count consumers to the end.
func rotate(consumers []*Consumer, count int) {
	slices.Reverse(consumers[:count])
	slices.Reverse(consumers[count:])
	slices.Reverse(consumers)
}

// stageFrom takes about share of a round, and returns how much. A body above room goes in pieces.
func (o *outbox) stageFrom(k *Consumer, share, room int) (taken int) {
	if backlog := k.receiver.QueuedSize(); backlog >= consumerBacklog || (backlog > 0 && share == 1) || k.receiver.WaitsForWindow() {
		return 0
	}
	for credit := k.receiver.Credit(); taken < share; credit-- {
		next := k.download
		if next == nil {
			if k.waiting.count == 0 || credit == 0 || !o.admitHead(k.waiting.first, room) {
				break
			}
			next = k.waiting.pop()
		}
		o.staged = stagedPool.Append(o.staged, next)
		if next.stream != nil || next.body.BlobSize() > 0 || next.body.Len() > room {
			return taken + o.stagePieces(next, share-taken, room)
		}
		o.stagedSize += next.body.Len()
		taken += int(queue.Cost(next.Size))
	}
	return taken
}

func (o *outbox) stagePieces(d *Delivery, share, room int) (taken int) {
	if !o.client.conn.Multiplexes() {
		o.streaming = d.to
	}
	d.to.download = nil
	if d.stream == nil {
		d.stream = o.holdings.newStream()
	}
	return d.stream.plan(&d.body, share, room)
}

func (o *outbox) send() {
	for index, each := range o.staged {
		o.staged[index] = nil
		each.to.send(each)
	}
	o.staged = stagedPool.Recycle(o.staged)
}

// unstage lets go of what a round that panicked had staged.
func (o *outbox) unstage() {
	for _, each := range o.staged {
		if each != nil {
			each.Release(0)
		}
	}
	o.staged = nil
}

// prune follows each Output.
func (o *outbox) prune() {
	o.holdings.queued = 0
	o.busy = slices.DeleteFunc(o.busy, func(k *Consumer) bool {
		queued := uint64(k.receiver.Queued())
		o.holdings.queued += int(queued) * queuedMemory
		k.outflow.WrittenTo.Store(k.sentTo - min(queued, k.sentTo))
		k.outflow.WindowClosed.Store(k.receiver.WaitsForWindow())
		k.listed = k.waiting.count > 0 || k.download != nil || k.credit.drained || k.eviction != nil || (queued > 0 && !k.stopped)
		return !k.listed
	})
}
