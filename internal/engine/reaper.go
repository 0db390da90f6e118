package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// A transit queue or a lane that has had no message for a whole period of idleCarrierMillis is deleted.
const idleCarrierMillis = 60_000

// reaper deletes the transit queues and lanes that are empty: after a while, or
// at once while they take more than their share of the memory. The next message makes them again.
type reaper struct {
	clock   *clock
	meter   *meter
	catalog *catalog
	deleter *deleter
	// limit is how many fit the share.
	limit int

	// idle has each that has been found empty since it was last looked at, in that order.
	idle rota[idleCarrier]
}

type idleCarrier struct {
	*backlog
	since int64
	// enqueued is its count of messages at that time.
	enqueued uint64
}

// review takes a transit queue or a lane that has changed.
func (r *reaper) review(b *backlog) {
	if !b.schedule.idle && b.isEmpty() {
		b.schedule.idle = true
		r.idle.push(idleCarrier{b, r.clock.now, b.counters.own.Enqueued})
	}
}

func (r *reaper) nextTimer() int64 {
	if r.idle.len() == 0 {
		return queue.Never
	}
	return r.idle.all()[0].since + idleCarrierMillis
}

func (r *reaper) hasWork() bool { return r.idle.len() > r.limit || r.nextTimer() <= r.clock.now }

// advance does about limit units of work.
func (r *reaper) advance(limit int) {
	for end := r.meter.total + uint64(limit); r.hasWork() && r.meter.total < end; {
		r.meter.spend(1)
		oldest := r.idle.pop()
		oldest.schedule.idle = false
		switch {
		case oldest.deleted || !oldest.isEmpty() || r.isNeeded(oldest.backlog):
		case oldest.counters.own.Enqueued != oldest.enqueued:
			r.review(oldest.backlog)
		default:
			r.meter.spend(carrierWork)
			r.deleter.delete(oldest.base())
		}
	}
}

// isNeeded reports whether an empty carrier still says something: an operator's pause, the duplicate
// keys of a queue that is hosted elsewhere, or that a name without a kind means that queue and not a topic.
func (r *reaper) isNeeded(b *backlog) bool {
	leadsToQueue := b.Kind == broker.Relay && b.Carries == broker.Queue
	return b.Paused || len(b.keys.applied) > 0 || (leadsToQueue && r.catalog.topics[b.Topic] != nil)
}
