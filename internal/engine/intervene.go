package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// Chosen is a message that an operator's command applies to, as Inspect gave
// it. Those that are in flight or gone by now are passed over.
//
// A route's backlog does not keep priorities and groups, so for a message that
// is or was in one the caller reads those fields from the body again.
type Chosen = queue.Message

// Remove deletes chosen messages, and returns how many.
func (e *Engine) Remove(name string, chosen []Chosen) (int, *broker.Error) {
	return e.intervene(name, chosen, func(from *backlog, each *Chosen) *broker.Error {
		from.host.Expel(each.Position, queue.Purged, each.Durable, true)
		return nil
	})
}

// Move puts chosen messages at the back of another queue or subscription, in
// order, each atomically, and returns how many. The queue's limits do not apply.
func (e *Engine) Move(name string, chosen []Chosen, target string) (int, *broker.Error) {
	if target == name {
		return 0, broker.Refuse(broker.Invalid, "the messages are in %q already", abridged(name))
	}
	var to *backlog
	return e.intervene(name, chosen, func(from *backlog, each *Chosen) (err *broker.Error) {
		// Finding the target may create it, so that waits for a message to move.
		if to == nil {
			to, err = e.moveDestination(target)
		}
		if err != nil {
			return err
		}
		if from.asLane() != nil {
			each.Attempts.Due = from.hopAt(each.Position).Due
		}
		each.Attempts = queue.Attempts{Deliveries: each.Attempts.Deliveries, Due: each.Attempts.Due}
		e.mover.transfer(from, to, each, record.Hop{}, queue.Moved)
		return nil
	})
}

func (e *Engine) moveDestination(name string) (*backlog, *broker.Error) {
	if e.catalog.pullGroups[name] != nil {
		return e.catalog.namedBacklog(name)
	}
	if found := e.catalog.backlogs[name]; found != nil && !found.isOutbound() {
		return found, nil
	}
	found, err := e.resolver.forSending(nil, broker.Address{Kind: broker.Queue, Name: name})
	return found.asBacklog(), err
}

// intervene has act log the removal of each chosen message that is still waiting.
func (e *Engine) intervene(name string, chosen []Chosen, act func(*backlog, *Chosen) *broker.Error) (count int, err *broker.Error) {
	from, err := e.catalog.namedBacklog(name)
	if err == nil {
		err = from.checkNotRewinding()
	}
	if err != nil {
		return 0, err
	}
	from.wake()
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

// Pause stops or resumes a queue's or a pull group's deliveries, across restarts. Sends go on.
func (e *Engine) Pause(name string, paused bool) *broker.Error {
	found, err := e.catalog.named(broker.Queue, name)
	if err != nil {
		return err
	}
	pause := record.Pause{Queue: found.ID, Paused: paused}
	e.journal.append(pause.Append(e.journal.begin()), found.durable)
	return nil
}
