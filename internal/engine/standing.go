package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// standing says how firmly a queue holds its name. One that a sender made
// exists only because the sender came first, so it gives way to the topic or the
// remote queue that a later start would have found. The values are stored.
type standing uint8

const (
	// claimed was declared, or has been consumed from.
	claimed standing = iota
	// unclaimed has only been sent to. It gives way to another broker's claimed queue.
	unclaimed
	// guessed has only been sent to, by senders that named no kind. It also gives way to a topic with subscribers.
	guessed
)

// raiseStanding makes a queue at least as firm as its latest use calls for.
func (e *Engine) raiseStanding(used *destination, wanted standing) {
	if wanted < used.standing {
		e.setStanding(used, wanted)
		e.amend(used)
	}
}

func (e *Engine) setStanding(changed *destination, next standing) {
	changed.standing = next
	if next == claimed {
		e.unclaimed.Delete(changed.id)
	} else {
		e.unclaimed.Put(changed.id, changed)
	}
	e.ownNodeChanged()
}

// createNamed makes a queue or a topic that a client or an operator has named.
func (e *Engine) createNamed(kind broker.Kind, name string, firmness standing) *destination {
	defined := definition{kind: kind, name: name}
	if kind == broker.Queue {
		defined.traits.standing = firmness
	}
	return e.create(defined, nil, true)
}

// meansTopic reports whether a name with no kind means the topic that has it. A
// topic drops what nobody subscribes to, so it takes a queue's senders only while somebody does.
func (e *Engine) meansTopic(name string) bool {
	namesake := e.queues[name]
	switch {
	case namesake != nil && namesake.standing != guessed:
		return false
	case e.feeds.exact[name] != nil:
		return true
	default:
		return namesake == nil && e.queues[relayName(broker.Queue, name)] == nil
	}
}

// retireNamesake deletes the empty queue that a sender guessed at, once its
// topic has a subscription that lasts.
func (e *Engine) retireNamesake(topic string) {
	if namesake := e.queues[topic]; namesake != nil && namesake.standing == guessed && namesake.isUnused() {
		e.delete(namesake)
	}
}

// isEmpty reports whether a queue has no message, and none is on its way in.
func (d *destination) isEmpty() bool {
	messages, _ := d.queue.Depth()
	return messages == 0 && d.coming.messages == 0 && len(d.blocked) == 0 && d.transferAt <= d.engine.log.applied
}

// isUnused reports whether a queue's deletion would lose nothing. Browsers do not
// count, or looking would keep a queue alive.
func (d *destination) isUnused() bool {
	return d.isEmpty() && !d.paused && d.consumers == 0
}

// yields reports whether a queue gives way to one that a broker downstream has claimed.
// Without auto_create = true it was made before the broker had targets, and so is this broker's own.
func (e *Engine) yields(local *destination) bool {
	if local.standing == claimed || len(e.usable) == 0 || !local.policy.AutoCreate || !local.policy.AutoCreateIsSet {
		return false
	}
	if local.yieldsAt != e.topology.version {
		host := e.remoteHost(local.name)
		local.yieldsAt, local.yielding = e.topology.version, host != nil && host.claims(local.name) && !e.takesLetters(local.name)
	}
	return local.yielding
}

// handOver forwards a slice of the messages of a queue that yields, and reports
// whether more remain. Sends go on entering the queue until it is empty and
// deleted, so none passes its backlog.
func (e *Engine) handOver(local *destination) (more bool) {
	e.run = e.run[:0]
	for position := range local.queue.Waiting(0) {
		if len(e.run) == sliceSize {
			more = true
			break
		}
		e.run = append(e.run, position)
	}
	for _, position := range e.run {
		relay := e.relayFor(broker.Queue, local.name)
		local.queue.Lookup(position, &e.lookup)
		e.transfer(local, relay, &e.lookup, hop{}, queue.Forwarded)
		local.queue.Claim(position)
	}
	if local.isUnused() {
		e.Logger.Info("a queue that only senders had used gave way to another broker's", "queue", local.name)
		e.delete(local)
	}
	return more
}

// wakeUnclaimed has the queues that may yield looked at, after news of the network.
func (e *Engine) wakeUnclaimed() {
	for _, each := range e.unclaimed.All() {
		each.Wake()
	}
}
