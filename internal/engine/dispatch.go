package engine

import "github.com/towline-mq/towline/internal/broker"

// dispatcher gives each backlog that has work its slice of a Step.
type dispatcher struct {
	clock      *clock
	memory     *memoryBudget
	scheduler  *scheduler
	hosts      *hosts
	consumers  *consumers
	selectors  *selectorKeeper
	reaper     *reaper
	timekeeper *timekeeper

	lanes     laneKeeper
	forwarder forwarder
	handover  handover
	logs      *logKeeper
}

func (d *dispatcher) serveWoken(limit int)      { d.dispatch(&d.scheduler.woken, limit) }
func (d *dispatcher) serveUnfinished(limit int) { d.dispatch(&d.scheduler.unfinished, limit) }

func (d *dispatcher) dispatch(backlogs *backlogRota, limit int) {
	backlogs.visit(d.hosts.meter, limit, d.serve)
	if evictions := d.hosts.evictions; len(evictions) > 0 {
		d.hosts.evictions = nil
		d.consumers.evictEach(evictions)
	}
}

func (d *dispatcher) serve(b *backlog, slice int) {
	b.refreshPolicy()
	b.host.markSuccessors()
	b.queue.Frugal = !d.memory.hasRoomForBindings()
	lane := b.asLane()
	if lane != nil {
		b.queue.Ceiling = lane.ceiling()
	}
	now := d.clock.now
	if b.Kind == broker.Timetable || b.Kind == broker.Log {
		now = 0 // its messages stay delayed, which keeps them in the order of their times
	}
	if b.dispatch(now, slice) || d.passOn(b, slice) {
		b.listIn(&d.scheduler.unfinished)
	}
	if lane != nil {
		d.lanes.review(lane, slice)
	}
	if b.isOutbound() {
		d.reaper.review(b)
	}
	b.chargeMemory(d.memory)
	d.selectors.review(b)
	b.counters.setSelectorFailures(b.queue.SelectorFailures())
	d.scheduler.wakeBy(b, d.nextTimer(b))
	d.scheduler.considerScan(b)
}

// passOn moves a slice of the messages that no consumer takes, and reports whether more remain.
func (d *dispatcher) passOn(b *backlog, limit int) (more bool) {
	if b.Paused || b.queue.Suspended() {
		return false
	}
	switch role := b.role.(type) {
	case *transitQueue:
		return d.forwarder.forward(role, limit)
	case *topicLog:
		return d.logs.advance(role, limit)
	case *plainQueue:
		return d.handover.advance(role, limit)
	default:
		return false
	}
}

func (d *dispatcher) nextTimer(b *backlog) int64 {
	if b.Kind == broker.Timetable {
		return d.timekeeper.review(b.asTimetable())
	}
	if log := b.asLog(); log != nil {
		return d.logs.nextTimer(log)
	}
	next := b.queue.NextTimer()
	if transit := b.asTransit(); transit != nil && transit.waitsUntil > d.clock.now {
		return min(next, transit.waitsUntil)
	}
	return next
}
