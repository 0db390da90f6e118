package engine

import (
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/queue"
)

// Chosen is a message that an operator's command applies to, as Inspect gave
// it. Those that are in flight or gone by now are passed over.
//
// A route's backlog does not keep priorities and groups, so for a message that
// is or was in one the caller reads those fields from the body again.
type Chosen = queue.Message

// Remove deletes chosen messages, and returns how many.
func (e *Engine) Remove(name string, chosen []Chosen) (int, *Error) {
	return e.intervene(name, chosen, func(from *destination, each *Chosen) *Error {
		from.Expel(each.Position, queue.Purged, each.Durable, true)
		return nil
	})
}

// Move puts chosen messages at the back of another queue or subscription, in
// order, each atomically, and returns how many. The queue's limits do not apply.
func (e *Engine) Move(name string, chosen []Chosen, target string) (int, *Error) {
	to, err := e.moveTarget(target)
	if err != nil {
		return 0, err
	}
	if to.name == name {
		return 0, refuse(Invalid, "the messages are in the %s already", to)
	}
	return e.intervene(name, chosen, func(from *destination, each *Chosen) *Error {
		if place, _ := from.hops.Get(each.Position); from.lane != nil {
			each.Attempts.Due = place.due
		}
		each.Attempts = queue.Attempts{Deliveries: each.Attempts.Deliveries, Due: each.Attempts.Due}
		e.transfer(from, to, each, hop{}, queue.Moved)
		return nil
	})
}

func (e *Engine) moveTarget(name string) (*destination, *Error) {
	if found := e.queues[name]; found != nil && found.carries == AnyKind {
		return found, nil
	}
	return e.resolve(nil, Address{Kind: Queue, Name: name}, true)
}

// Retry sends chosen dead letters back to the one queue or subscription that
// each came from, and has those of a route's backlog routed afresh. It goes in
// order, each atomically, and stops at one that has no place to go back to.
func (e *Engine) Retry(name string, chosen []Chosen) (int, *Error) {
	return e.intervene(name, chosen, func(from *destination, each *Chosen) *Error {
		if from.lane != nil {
			place, _ := from.hops.Get(each.Position)
			each.Attempts.Due = place.due
			e.transfer(from, e.relayFor(from.carries, from.topic), each, hop{trail: place.trail, number: place.number}, queue.Moved)
			return nil
		}
		if each.Origin == nil || each.Origin.Reason == queue.Moved {
			return refuse(Invalid, "message %d of the %s is no dead letter", each.Position, from)
		}
		to := e.queues[each.Origin.Queue]
		if to == nil {
			return refuse(NotFound, "message %d came from %q, which is gone: move it instead", each.Position, each.Origin.Queue)
		}
		if to.carries != AnyKind {
			to = e.relayFor(to.carries, to.topic)
		}
		// The origin that remains only has the old expiry cleared on delivery.
		each.Origin, each.Attempts, each.Arrived = &queue.Origin{Reason: queue.Moved}, queue.Attempts{}, e.now
		e.transfer(from, to, each, hop{}, queue.Moved)
		return nil
	})
}

func (e *Engine) intervene(name string, chosen []Chosen, act func(*destination, *Chosen) *Error) (count int, err *Error) {
	from, err := e.named(Queue, name)
	if err != nil {
		return 0, err
	}
	from.Wake()
	for _, each := range chosen {
		position := each.Position
		if !from.queue.IsWaiting(position) {
			continue
		}
		if err := act(from, &each); err != nil {
			return count, err
		}
		from.queue.Claim(position)
		count++
	}
	return count, nil
}

// Pause stops or resumes a queue's deliveries, across restarts. Sends go on.
func (e *Engine) Pause(name string, paused bool) *Error {
	found, err := e.named(Queue, name)
	if err == nil {
		e.append(e.begin(recordPause).number(found.id).flag(paused), found.durable)
	}
	return err
}

func (e *Engine) applyPause(fields *decoder) {
	if found, paused := e.destination(fields.number()), fields.flag(); found != nil {
		found.paused = paused
		found.queue.Pause(paused)
		found.Wake()
	}
}

// Refilter changes what enters a subscription from now on, and keeps its
// backlog. A consumer that later attaches with the old filter changes it back,
// and in JMS that starts the subscription afresh.
func (e *Engine) Refilter(name string, selector *filter.Filter) *Error {
	found, err := e.named(Queue, name)
	if err != nil {
		return err
	}
	if found.kind != Subscription {
		return refuse(Invalid, "the %s has no filter of its own: only a subscription has", found)
	}
	e.changeFilter(found, selector)
	return nil
}

// DeclareGroup creates a topic's consumer group, unless it exists.
func (e *Engine) DeclareGroup(address Address, selector *filter.Filter) *Error {
	if e.queues[address.Name+groupSeparator+address.Group] != nil {
		return nil
	}
	_, err := e.sourceOf(new(Client), &ConsumerOptions{Address: address, Selector: selector})
	return err
}

// Configure replaces the settings that can change while the broker runs.
func (e *Engine) Configure(settings Settings) {
	e.Settings = settings
	for _, each := range e.byID.All() {
		each.configure()
	}
	e.chooseRoutes()
}
