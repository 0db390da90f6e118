package gateway

import (
	"slices"

	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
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
	loader loader
	spares spares
	// renewals has the consumers whose windows are half used.
	renewals []*Consumer
}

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
	share := max(roundSize/max(len(o.busy), 1), 16<<10)
	if o.client.conn.QueuedSize() >= clientBacklog {
		share = 1
	} else if o.streaming != nil {
		share = roundSize
	}
	budget, served := roundSize, 0
	for index, k := range o.busy {
		canSend := k.tidy()
		if canSend && budget > 0 && (o.streaming == nil || o.streaming == k) {
			budget -= o.stageFrom(k, share)
			served = index + 1
		}
	}
	if budget <= 0 || o.streaming != nil {
		rotate(o.busy, served)
	}
}

// rotate moves the first count consumers to the end.
func rotate(consumers []*Consumer, count int) {
	slices.Reverse(consumers[:count])
	slices.Reverse(consumers[count:])
	slices.Reverse(consumers)
}

// stageFrom takes about share of a round, and returns how much.
func (o *outbox) stageFrom(k *Consumer, share int) (taken int) {
	if backlog := k.receiver.QueuedSize(); backlog >= consumerBacklog || (backlog > 0 && share == 1) {
		return 0
	}
	for credit := k.receiver.Credit(); taken < share; credit-- {
		next := k.download
		if next == nil {
			if k.waiting.count == 0 || credit == 0 {
				break
			}
			next = k.waiting.pop()
		}
		o.staged = append(o.staged, next)
		if next.body.BlobSize() > 0 {
			if !o.client.conn.Multiplexes() {
				o.streaming = k
			}
			k.download = nil
			if next.stream == nil {
				next.stream = new(stream)
			}
			next.stream.wanted = max((share-taken)/store.BlobPieceSize, 1)
			return taken + next.stream.wanted*store.BlobPieceSize
		}
		taken += int(queue.Cost(next.Size))
	}
	return taken
}

func (o *outbox) load() { o.loader.load(o.client, o.staged) }

func (o *outbox) send() {
	for index, each := range o.staged {
		o.staged[index] = nil
		each.to.send(each)
	}
	o.staged = o.staged[:0]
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
	o.busy = slices.DeleteFunc(o.busy, func(k *Consumer) bool {
		queued := uint64(k.receiver.Queued())
		k.outflow.WrittenTo.Store(k.sentTo - min(queued, k.sentTo))
		k.outflow.WindowClosed.Store(k.receiver.WaitsForWindow())
		k.listed = k.waiting.count > 0 || k.download != nil || k.credit.drained || k.eviction != nil || (queued > 0 && !k.stopped)
		return !k.listed
	})
}
