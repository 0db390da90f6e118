package engine

// dispatcher gives each woken backlog its slice of a Step.
type dispatcher struct {
	clock     *clock
	memory    *memoryBudget
	scheduler *scheduler
	hosts     *hosts
	consumers *consumers

	lanes     laneKeeper
	forwarder forwarder
	handover  handover
}

func (d *dispatcher) dispatch() {
	d.scheduler.eachWoken(d.serve)
	for _, each := range d.hosts.evictions {
		d.consumers.evictFor(each.consumer, each.cause)
	}
	d.hosts.evictions = nil
}

func (d *dispatcher) serve(b *backlog) {
	b.host.markSuccessors()
	b.queue.Frugal = !d.memory.hasRoomForBindings()
	lane := b.asLane()
	if lane != nil {
		b.queue.Ceiling = lane.ceiling()
	}
	if b.queue.Dispatch(d.clock.now, sliceSize) || d.passOn(b) {
		b.wake()
	}
	if lane != nil {
		d.lanes.review(lane)
	}
	b.chargeMemory(d.memory)
	b.counters.setSelectorFailures(b.queue.SelectorFailures())
	d.scheduler.wakeBy(b, d.nextTimer(b))
	d.scheduler.considerScan(b)
}

// passOn moves a slice of the messages that are for other brokers, and reports whether more remain.
func (d *dispatcher) passOn(b *backlog) (more bool) {
	if b.Paused {
		return false
	}
	switch role := b.role.(type) {
	case *transitQueue:
		return d.forwarder.forward(role)
	case *plainQueue:
		return d.handover.advance(role)
	default:
		return false
	}
}

func (d *dispatcher) nextTimer(b *backlog) int64 {
	next := b.queue.NextTimer()
	if transit := b.asTransit(); transit != nil && transit.waitsUntil > d.clock.now {
		return min(next, transit.waitsUntil)
	}
	return next
}
