package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// relay is where the messages for one destination wait to be forwarded: until
// they are committed and stored, and for a queue until its host is known. One
// record then numbers a run of them and moves it into the lanes of its routes.
type relay struct {
	plans plans
	lanes map[*route]*destination
	// Every message before cursor has been dealt with.
	cursor uint64
	// The next number in this broker's own stream, or 0 before the first.
	number uint64
	// reason is why it waits for news of the network, while it is stalled.
	reason string
	// patientUntil is when it goes on without that news, or queue.Never.
	patientUntil int64
}

func relayName(kind broker.Kind, name string) string {
	return routePrefix + broker.GroupSeparator + kind.Prefixed(name)
}

func (e *Engine) relayFor(kind broker.Kind, name string) *destination {
	full := relayName(kind, name)
	if found := e.queues[full]; found != nil {
		return found
	}
	return e.create(definition{kind: broker.Relay, name: full, topic: name, carries: kind}, nil, true)
}

// relayOf returns the relay that a topic's message also enters, or nil.
func (e *Engine) relayOf(topic *destination, from *trail) *destination {
	if len(e.usable) == 0 || !topic.durable || len(e.planFor(&topic.plans, broker.Topic, topic.name, from).routes) == 0 {
		return nil
	}
	if topic.onward == nil || topic.onward.deleted {
		topic.onward = e.relayFor(broker.Topic, topic.name)
	}
	return topic.onward
}

func (e *Engine) planAt(from *destination, t *trail) *plan {
	return e.planFor(&from.relay.plans, from.carries, from.topic, t)
}

// atCap reports whether a route can take no more of a relay's messages, with
// pending still to come.
func (e *Engine) atCap(from *destination, via *route, pending amount) bool {
	if from.policy.OnFull == policy.DropOldest {
		return false
	}
	messages, bytes := e.laneFor(from, via).queue.Depth()
	messages, bytes = messages+pending.messages, bytes+pending.bytes
	return from.policy.Exceeded(messages+1, bytes+1) ||
		(via.bytes+pending.bytes >= via.MaxBacklog && (via.client == nil || bytes >= via.MaxBacklog/laneShare))
}

// admitRoutes returns the routes of a plan that take a copy. One at its cap is
// left out if the copy travels another path to where that route leads; the
// first for which it does not is returned as full.
func (e *Engine) admitRoutes(from *destination, chosen *plan, pending amount) (taken []*route, full *route) {
	capped := func(via *route) bool { return e.atCap(from, via, pending) }
	if !slices.ContainsFunc(chosen.routes, capped) {
		return chosen.routes, nil
	}
	open := slices.DeleteFunc(slices.Clone(chosen.routes), capped)
	to := broker.Address{Kind: from.carries, Name: from.topic}
	others := e.reach(to, chosen.next, open...)
	for _, via := range chosen.routes {
		if !slices.Contains(open, via) {
			if len(open) > 0 && (from.carries == broker.Queue || covers(others, e.reach(to, chosen.next, via), to.Name)) {
				continue
			}
			if full == nil {
				full = via
			}
		}
		taken = append(taken, via)
	}
	return taken, full
}

// covers reports whether others include each broker to which a route takes a
// topic's messages. The route's own target may be missing if it only passes them on.
func covers(others, ahead []*node, topic string) bool {
	if len(ahead) > 1 && !matchesAny(ahead[0].subscribed, topic) {
		ahead = ahead[1:]
	}
	return len(ahead) > 0 && !slices.ContainsFunc(ahead, func(each *node) bool { return !includes(others, each.id) })
}

// checkRoutes refuses a send that a relay could not pass on.
func (e *Engine) checkRoutes(to *destination, from *trail) *broker.Error {
	pending := to.coming
	messages, bytes := to.queue.Depth()
	pending.messages, pending.bytes = pending.messages+messages, pending.bytes+bytes
	chosen := e.planAt(to, from)
	if chosen.action == keepWaiting {
		for _, each := range e.Routing.Targets {
			if pending.bytes >= each.MaxBacklog || to.policy.Exceeded(pending.messages+1, pending.bytes+1) {
				return broker.Refuse(broker.LimitExceeded, "the backlog for the queue %q is at its limit, and %s", to.topic, chosen.reason)
			}
		}
	}
	if _, full := e.admitRoutes(to, chosen, pending); full != nil {
		return broker.Refuse(broker.LimitExceeded, "the backlog for the target %s is at its limit (routing.max_backlog, or the policy's max_messages or max_bytes)", full.Name)
	}
	return nil
}

// forward deals with a relay's messages in order, and reports whether more remain.
func (e *Engine) forward(from *destination) (more bool) {
	state := from.relay
	if from.stalled && e.now < state.patientUntil {
		return false
	}
	for budget := sliceSize; ; budget -= len(e.run) {
		if budget <= 0 {
			return true
		}
		first, durable := e.gatherRun(from)
		if len(e.run) == 0 {
			break
		}
		chosen := e.planAt(from, first.trail)
		if until := e.holdBack(from, chosen); len(e.run) == 0 {
			state.reason, state.patientUntil = chosen.reason, until
			e.stall(from)
			break
		}
		if chosen.action == forward && len(chosen.routes) > 0 {
			e.appendForward(from, chosen, first, durable)
		} else {
			e.endRun(from, chosen, durable)
		}
		for _, position := range e.run {
			from.queue.Claim(position)
		}
		state.cursor = e.run[len(e.run)-1] + 1
	}
	return false
}

// gatherRun fills e.run with the next messages that can share a record.
func (e *Engine) gatherRun(from *destination) (first hop, durable bool) {
	e.run = e.run[:0]
	for position, isDurable := range from.queue.Waiting(from.relay.cursor) {
		each, _ := from.hops.Get(position)
		if len(e.run) == 0 {
			first, durable = each, isDurable
		} else if each.trail != first.trail || isDurable != durable || len(e.run) == forwardRun {
			break
		}
		e.run = append(e.run, position)
	}
	return first, durable
}

const forwardRun = 1024

// holdBack cuts e.run short before the first message that waits for news of the
// network, and returns when that one stops waiting.
func (e *Engine) holdBack(from *destination, chosen *plan) (until int64) {
	switch chosen.action {
	case keepWaiting:
		e.run = e.run[:0]
	case giveUpLater:
		for index, position := range e.run {
			from.queue.Lookup(position, &e.lookup)
			if until = e.lookup.Arrived + advertPatienceMillis; e.now < until {
				e.run = e.run[:index]
				return until
			}
		}
	default:
	}
	return queue.Never
}

// endRun deals with messages that go no further.
func (e *Engine) endRun(from *destination, chosen *plan, durable bool) {
	for _, position := range e.run {
		switch chosen.action {
		case deliverHere:
			local := e.queues[from.topic]
			from.queue.Lookup(position, &e.lookup)
			e.transfer(from, local, &e.lookup, hop{}, queue.Forwarded)
		case giveUp, giveUpLater:
			e.fail(from, position, chosen.reason, durable)
		default:
			// A topic's message, for which no target is left since it was sent.
			from.Expel(position, queue.Unroutable, durable, false)
		}
	}
}

// fail sends a message with nowhere to go to the error queue.
func (e *Engine) fail(from *destination, position uint64, reason string, durable bool) {
	place, _ := from.hops.Get(position)
	if e.Routing.ErrorQueue == "" {
		e.Logger.Warn("discarded a message with nowhere to go", "destination", from.topic, "reason", reason, "path", e.pathTo(place.trail))
		e.list(listHead{kind: recordRemove, target: from, reason: queue.Unroutable, durable: durable}, position, true)
		return
	}
	e.appendMove(from, position, e.Routing.ErrorQueue, queue.Unroutable, durable, reason, e.pathTo(place.trail))
}

// appendForward logs e.run, which it may shorten. The record is: relay, first
// new position, first number or 0, the lanes each with its trail, and positions.
func (e *Engine) appendForward(from *destination, chosen *plan, first hop, durable bool) {
	// A send that was accepted is kept, even over the cap.
	routes, _ := e.admitRoutes(from, chosen, amount{})
	flow := e.stream(streamKey{chosen.next.path[0], from.carries, from.topic})
	isNew := func(via *route) bool { return flow.forwarded != 0 && !slices.Contains(flow.via, via.Name) }
	joining := chosen.next
	if slices.ContainsFunc(routes, isNew) {
		e.run, joining = e.run[:1], e.behindOthers(chosen.next, flow)
	}
	for _, via := range chosen.routes {
		if e.laneFor(from, via); !slices.Contains(routes, via) {
			via.skipped += uint64(len(e.run))
		}
	}

	last, _ := from.hops.Get(e.run[len(e.run)-1])
	var number uint64
	if state := from.relay; first.trail == nil {
		// Every number takes an id too, so a fresh id is above all earlier numbers.
		if state.number == 0 {
			state.number = e.newID()
		}
		number, state.number = state.number, state.number+uint64(len(e.run))
		last.number = state.number - 1
	}
	record := e.begin(recordForward).number(from.id).number(e.nextID + 1).number(number).number(uint64(len(routes)))
	e.nextID += uint64(len(e.run))
	for _, via := range routes {
		next := chosen.next
		if isNew(via) {
			next = joining
		}
		record = record.number(e.laneFor(from, via).id).bytes(next.encoded)
	}
	e.append(record.positions(e.run), durable)
	for _, via := range routes {
		e.laneFor(from, via).transferAt = e.log.appended
	}
	flow.forwarded, flow.via = last.number, flow.via[:0]
	for _, via := range routes {
		flow.via = append(flow.via, via.Name)
	}
}

// behindOthers is the trail of the first message down a route that the ones
// before it did not take: it must not overtake them where the paths join.
func (e *Engine) behindOthers(next *trail, flow *stream) *trail {
	joining := *next
	joining.after, joining.waiters = flow.forwarded, slices.Clip(next.waiters)
	earlier := slices.DeleteFunc(slices.Clone(e.usable), func(via *route) bool { return !slices.Contains(flow.via, via.Name) })
	for _, each := range e.reach(broker.Address{Kind: flow.kind, Name: flow.name}, next, earlier...) {
		if !slices.Contains(joining.waiters, each.id) && len(joining.waiters) < maxWaiters {
			joining.waiters = append(joining.waiters, each.id)
		}
	}
	return joining.sealed()
}

const maxWaiters = 1024

func (e *Engine) applyForward(fields *decoder, live bool) {
	from, newPosition, number := e.destination(fields.number()), fields.number(), fields.number()
	type branch struct {
		lane  *destination
		trail *trail
	}
	var room [4]branch
	branches := room[:0]
	for count := fields.number(); count > 0 && fields.err == nil; count-- {
		if each := (branch{e.destination(fields.number()), fields.trail(e.trails)}); each.lane != nil && each.trail != nil {
			branches = append(branches, each)
		}
	}
	moved := &e.lookup
	var place hop
	for position := range fields.positions {
		e.nextID = max(e.nextID, newPosition)
		if from != nil && from.queue.Lookup(position, moved) {
			if place, _ = from.hops.Get(position); number != 0 {
				place.number = number
			}
			place.due, place.expires = moved.Attempts.Due, moved.Expires
			plain := queue.Message{
				Position: newPosition, Size: moved.Size, Arrived: moved.Arrived, Expires: moved.Expires, Durable: moved.Durable, Origin: moved.Origin,
				Attempts: queue.Attempts{Remarks: moved.Attempts.Remarks},
			}
			e.Store.Alias(position, newPosition)
			for _, each := range branches {
				place.trail = each.trail
				e.add(each.lane, &plain, nil, place, live)
			}
			e.share(newPosition, len(branches))
			e.remove(from, position, queue.Forwarded, live)
		}
		if newPosition++; number != 0 {
			number++
		}
	}
	if !live && place.trail != nil {
		flow := e.stream(streamKey{place.trail.path[0], from.carries, from.topic})
		flow.forwarded, flow.via = place.number, flow.via[:0]
		for _, each := range branches {
			flow.via = append(flow.via, each.lane.target)
		}
	}
}
