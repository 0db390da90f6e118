package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// Chosen is a message that an operator's command applies to, as Inspect gave
// it. Those that are in flight or gone by now are passed over.
//
// A route's backlog does not keep priorities and groups, so for a message that
// is or was in one the caller reads those fields from the body again.
type Chosen = queue.Message

// Remove deletes chosen messages, and returns how many.
func (e *Engine) Remove(name string, chosen []Chosen) (int, *broker.Error) {
	return e.intervene(name, chosen, func(from *destination, each *Chosen) *broker.Error {
		from.Expel(each.Position, queue.Purged, each.Durable, true)
		return nil
	})
}

// Move puts chosen messages at the back of another queue or subscription, in
// order, each atomically, and returns how many. The queue's limits do not apply.
func (e *Engine) Move(name string, chosen []Chosen, target string) (int, *broker.Error) {
	if target == name {
		return 0, broker.Refuse(broker.Invalid, "the messages are in %q already", abridged(name))
	}
	var to *destination
	return e.intervene(name, chosen, func(from *destination, each *Chosen) (err *broker.Error) {
		// Finding the target may create it, so that waits for a message to move.
		if to == nil {
			to, err = e.moveTarget(target)
		}
		if err != nil {
			return err
		}
		if place, _ := from.hops.Get(each.Position); from.lane != nil {
			each.Attempts.Due = place.due
		}
		each.Attempts = queue.Attempts{Deliveries: each.Attempts.Deliveries, Due: each.Attempts.Due}
		e.transfer(from, to, each, hop{}, queue.Moved)
		return nil
	})
}

func (e *Engine) moveTarget(name string) (*destination, *broker.Error) {
	if found := e.queues[name]; found != nil && found.carries == broker.AnyKind {
		return found, nil
	}
	return e.resolve(nil, broker.Address{Kind: broker.Queue, Name: name}, true)
}

func (e *Engine) intervene(name string, chosen []Chosen, act func(*destination, *Chosen) *broker.Error) (count int, err *broker.Error) {
	from, err := e.named(broker.Queue, name)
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
func (e *Engine) Pause(name string, paused bool) *broker.Error {
	found, err := e.named(broker.Queue, name)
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
