package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// transitQueue is the role of the backlog in which the messages for one destination
// wait to be forwarded: until they are committed and stored, and for a queue until
// its host is known. Its stored kind, which operators see, is broker.Relay.
type transitQueue struct {
	*backlog
	plans planCache
	// lanes saves looking them up by name.
	lanes map[*route]*backlog

	// Every message before the position cursor has been dealt with.
	cursor uint64

	// While it is stalled, reason says what news it waits for, and waitsUntil
	// when it goes on without, or is queue.Never.
	reason     string
	waitsUntil int64
}

func transitName(kind broker.Kind, name string) string {
	return routePrefix + broker.GroupSeparator + kind.Prefixed(name)
}

const (
	// maxBatch bounds the messages in one forward record.
	maxBatch = 1024
	// advertPatienceMillis is how long a message waits under topology.GiveUpLater.
	advertPatienceMillis = 3000
)

// forwarder empties transit queues, strictly in order. It takes a batch of messages
// that have one plan, and one record numbers them and moves them into their lanes.
type forwarder struct {
	clock     *clock
	ids       *idSource
	meter     *meter
	journal   *journal
	scheduler *scheduler
	catalog   *catalog
	routes    *routeTable
	series    *seriesTable
	planner   *planner
	registrar *registrar
	mover     *mover
	caps      *routeCaps
	numbering numbering

	// Buffers.
	positions []uint64
	branches  []laneBranch
	found     queue.Message
	record    record.Forward
}

// batch is messages that are next to each other in a transit queue, and can share a record.
type batch struct {
	positions []uint64
	// trail is nil if this broker is their origin.
	trail   *topology.Trail
	durable bool
}

// forward deals with a slice of the messages, and reports whether more remain.
func (f *forwarder) forward(from *transitQueue, limit int) (more bool) {
	if from.schedule.stalled && f.clock.now < from.waitsUntil {
		return false
	}
	for end := f.meter.total + uint64(limit); f.meter.total < end; {
		next := f.nextBatch(from, min(maxBatch, f.meter.left(end)))
		if len(next.positions) == 0 {
			return false
		}
		f.meter.spend(1 + len(next.positions))
		plan := f.planner.planTransit(from, next.trail)
		ready, until := f.countReady(from, plan, next.positions)
		if ready == 0 {
			from.reason = plan.reason
			from.waitsUntil = until
			f.scheduler.stall(from.backlog)
			return false
		}
		next.positions = next.positions[:ready]
		if plan.action == topology.Forward && len(plan.routes) > 0 {
			next.positions = f.moveToLanes(from, plan, next)
		} else {
			f.endHere(from, plan, next)
		}
		for _, position := range next.positions {
			from.queue.Claim(position)
			from.cursor = position + 1
		}
	}
	return true
}

// nextBatch returns a batch that is valid until the next call. It is empty if nothing waits.
func (f *forwarder) nextBatch(from *transitQueue, limit int) batch {
	next := batch{positions: f.positions[:0]}
	for position, durable := range from.queue.Waiting(from.cursor) {
		trail := from.hopAt(position).Trail
		if len(next.positions) == 0 {
			next.trail = trail
			next.durable = durable
		} else if trail != next.trail || durable != next.durable || len(next.positions) >= limit {
			break
		}
		next.positions = append(next.positions, position)
	}
	f.positions = next.positions
	return next
}

// countReady counts the messages before the first that waits for news of the
// network, and returns when that one stops waiting.
func (f *forwarder) countReady(from *transitQueue, plan *routePlan, positions []uint64) (ready int, until int64) {
	if plan.action == topology.Wait {
		return 0, queue.Never
	}
	if plan.action == topology.GiveUpLater {
		for index, position := range positions {
			from.queue.Lookup(position, &f.found)
			if until := f.found.Arrived + advertPatienceMillis; f.clock.now < until {
				return index, until
			}
		}
	}
	return len(positions), queue.Never
}

// endHere deals with messages that go no further.
func (f *forwarder) endHere(from *transitQueue, plan *routePlan, ended batch) {
	for _, position := range ended.positions {
		switch plan.action {
		case topology.DeliverHere:
			f.mover.passOn(from.backlog, position, f.catalog.backlogs[from.Topic])
		case topology.GiveUp, topology.GiveUpLater:
			f.mover.giveUp(from.backlog, position, plan.reason, ended.durable)
		default:
			// It is a topic's message, and no target is left for it since it was sent.
			from.host.Expel(position, queue.Unroutable, ended.durable, false)
		}
	}
}

// moveToLanes logs the forwarding of the first messages of a batch, and returns their
// positions. One that starts down a new route goes alone.
func (f *forwarder) moveToLanes(from *transitQueue, plan *routePlan, moved batch) []uint64 {
	// A send that was accepted is kept, even over the cap.
	routes, _ := f.caps.choose(from, plan, amount{})
	series := f.series.get(seriesKey{plan.next.Origin(), from.Carries, from.Topic})
	var behind *topology.Trail
	if slices.ContainsFunc(routes, series.isNewRoute) {
		moved.positions = moved.positions[:1]
		behind = record.Seal(f.routes.network.Behind(from.carried(), plan.next, series.forwarded, series.via))
	}
	// Applying the record touches an entry in each lane for each message.
	count := uint64(min(len(moved.positions), max(maxBatch/len(routes), 1)))

	forward := &f.record
	*forward = record.Forward{From: from.ID, Branches: forward.Branches[:0], Positions: forward.Positions[:0]}
	lastNumber := from.hopAt(moved.positions[count-1]).Number
	if moved.trail == nil {
		forward.FirstNumber, count = f.numbering.take(&series.numbers, count)
		lastNumber = forward.FirstNumber + count - 1
	}
	moved.positions = moved.positions[:count]
	f.branches = f.branches[:0]
	for _, via := range plan.routes {
		if len(routes) < len(plan.routes) && !slices.Contains(routes, via) {
			via.skipped += count
			continue
		}
		taken := laneBranch{f.registrar.laneFor(from, via), plan.next}
		if series.isNewRoute(via) {
			taken.trail = behind
		}
		f.branches = append(f.branches, taken)
		forward.Branches = append(forward.Branches, record.Branch{Lane: taken.lane.ID, Trail: taken.trail})
	}
	forward.FirstPosition = f.ids.reserve(count)
	for _, position := range moved.positions {
		forward.Positions.Add(position)
	}
	f.journal.append(forward.Append(f.journal.begin()), moved.durable)
	f.journal.incur(int(count) * (1 + len(routes)))
	f.meter.spend(int(count) * len(routes))

	f.series.noteForwarded(series, lastNumber, f.branches)
	for _, each := range f.branches {
		each.lane.transferAt = f.journal.appended
	}
	clear(f.branches)
	return moved.positions
}
