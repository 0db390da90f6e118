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
	// lanes saves looking them up by name. One may have been deleted.
	lanes map[*route]*backlog

	// Every message before the position cursor has been dealt with.
	cursor uint64
	// nextNumber is in this broker's own series. It is 0 before the run's first message.
	nextNumber uint64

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
	journal   *journal
	scheduler *scheduler
	catalog   *catalog
	routes    *routeTable
	series    *seriesTable
	planner   *planner
	registrar *registrar
	mover     *mover
	caps      *routeCaps

	// Buffers.
	positions []uint64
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
	for budget := limit; budget > 0; {
		next := f.nextBatch(from)
		if len(next.positions) == 0 {
			return false
		}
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
		budget -= len(next.positions)
	}
	return true
}

// nextBatch returns a batch that is valid until the next call. It is empty if nothing waits.
func (f *forwarder) nextBatch(from *transitQueue) batch {
	next := batch{positions: f.positions[:0]}
	for position, durable := range from.queue.Waiting(from.cursor) {
		trail := from.hopAt(position).Trail
		if len(next.positions) == 0 {
			next.trail = trail
			next.durable = durable
		} else if trail != next.trail || durable != next.durable || len(next.positions) == maxBatch {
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

// moveToLanes logs the forwarding of a batch, or of its first message alone if
// that starts down a new route. It returns the positions that it has logged.
func (f *forwarder) moveToLanes(from *transitQueue, plan *routePlan, moved batch) []uint64 {
	// A send that was accepted is kept, even over the cap.
	routes, _ := f.caps.choose(from, plan, amount{})
	series := f.series.get(seriesKey{plan.next.Origin(), from.Carries, from.Topic})
	var behind *topology.Trail
	if slices.ContainsFunc(routes, series.isNewRoute) {
		moved.positions = moved.positions[:1]
		behind = record.Seal(f.routes.network.Behind(from.carried(), plan.next, series.forwarded, series.via))
	}
	count := uint64(len(moved.positions))

	forward := &f.record
	*forward = record.Forward{From: from.ID, Branches: forward.Branches[:0], Positions: forward.Positions[:0]}
	for _, via := range plan.routes {
		lane := f.registrar.laneFor(from, via)
		switch {
		case !slices.Contains(routes, via):
			via.skipped += count
		case series.isNewRoute(via):
			forward.Branches = append(forward.Branches, record.Branch{Lane: lane.ID, Trail: behind})
		default:
			forward.Branches = append(forward.Branches, record.Branch{Lane: lane.ID, Trail: plan.next})
		}
	}
	lastNumber := from.hopAt(moved.positions[count-1]).Number
	if moved.trail == nil {
		forward.FirstNumber = f.takeNumbers(from, count)
		lastNumber = forward.FirstNumber + count - 1
	}
	forward.FirstPosition = f.ids.reserve(count)
	for _, position := range moved.positions {
		forward.Positions.Add(position)
	}
	f.journal.append(forward.Append(f.journal.begin()), moved.durable)

	series.forwarded = lastNumber
	series.via = series.via[:0]
	for _, via := range routes {
		series.via = append(series.via, via.Name)
		f.registrar.laneFor(from, via).transferAt = f.journal.appended
	}
	return moved.positions
}

// takeNumbers numbers messages that start at this broker, and returns the first number.
func (f *forwarder) takeNumbers(from *transitQueue, count uint64) (first uint64) {
	if from.nextNumber == 0 {
		// Every numbered message takes an id too, so a fresh id is above all earlier numbers.
		from.nextNumber = f.ids.next()
	}
	first = from.nextNumber
	from.nextNumber += count
	return first
}
