package engine

import (
	"cmp"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// existing returns the queue or topic at an address, or nil.
func (e *Engine) existing(address broker.Address) *destination {
	queue, topic := e.queues[address.Name], e.topics[address.Name]
	switch {
	case isTemporary(address.Name):
		return cmp.Or(queue, topic)
	case address.Kind == broker.Topic, address.Kind == broker.AnyKind && topic != nil && e.meansTopic(address.Name):
		return topic
	default:
		return queue
	}
}

// resolve returns the queue or topic at an address, made now if its policy and
// the client, which may be nil, allow. For sending, it may be one that stands
// for a destination on other brokers.
func (e *Engine) resolve(client *Client, address broker.Address, sending bool) (*destination, *broker.Error) {
	firmness := unclaimed
	if address.Kind == broker.AnyKind {
		firmness = guessed
	}
	if found := e.existing(address); found != nil {
		e.raiseStanding(found, firmness)
		return found, nil
	}
	kind, name := cmp.Or(address.Kind, broker.Queue), address.Name
	if err := checkAbsent(kind, name); err != nil {
		return nil, err
	}
	switch {
	case e.createsOnUse(kind, name, sending):
		if err := e.checkCreation(client, kind, name); err != nil {
			return nil, err
		}
		return e.createNamed(kind, name, firmness), nil
	case !sending || len(e.Routing.Targets) == 0:
		return nil, e.errAbsent(kind, name)
	case kind == broker.Queue:
		return e.limitedRelay(name)
	default:
		return e.absentTopic(name), nil
	}
}

// checkAbsent returns why a name that nothing has can never be used.
func checkAbsent(kind broker.Kind, name string) *broker.Error {
	if isTemporary(name) {
		return broker.Refuse(broker.NotFound, "the temporary destination %q is gone", name)
	}
	return checkDeclared(kind, name)
}

// createsOnUse reports whether using a queue or topic that does not exist makes it here.
func (e *Engine) createsOnUse(kind broker.Kind, name string, sending bool) bool {
	rules := e.Policy(name)
	switch {
	case kind == broker.Topic || len(e.Routing.Targets) == 0:
		return rules.AutoCreate
	case e.takesLetters(name):
		return true
	case !rules.AutoCreate || !rules.AutoCreateIsSet:
		return false
	}
	host := e.remoteHost(name)
	return host == nil || (!sending && !host.claims(name))
}

func (e *Engine) errAbsent(kind broker.Kind, name string) *broker.Error {
	if kind == broker.Queue && len(e.Routing.Targets) > 0 {
		return e.whereMessagesGo(name)
	}
	return broker.Refuse(broker.NotFound, "there is no %s %q, and its policy has auto_create = false", kind, name)
}

// takesLetters reports whether the broker itself puts messages into the queue
// with this name. Every broker has such a queue of its own.
func (e *Engine) takesLetters(name string) bool {
	return name == e.Routing.ErrorQueue || e.TakesLetters(name)
}

// checkCreation returns why a client, which may be nil, cannot make a destination now.
func (e *Engine) checkCreation(client *Client, kind broker.Kind, name string) *broker.Error {
	if client != nil && client.MayCreate != nil && !client.MayCreate(kind, name) {
		return broker.Refuse(broker.Unauthorized, "there is no %s %q, and this user may not create it", kind, name)
	}
	return e.destinationRoom()
}

func (e *Engine) limitedRelay(name string) (*destination, *broker.Error) {
	if err := e.destinationRoom(); err != nil && e.queues[relayName(broker.Queue, name)] == nil {
		return nil, err
	}
	return e.relayFor(broker.Queue, name), nil
}

func checkDeclared(kind broker.Kind, name string) *broker.Error {
	switch {
	case policy.IsPattern(name):
		return broker.Refuse(broker.Invalid, "the %s name %q has a wildcard, which only a topic's consumers may use", kind, abridged(name))
	case strings.Contains(name, broker.GroupSeparator):
		return broker.Refuse(broker.Invalid, "the %s name %q has %q, which names a consumer group", kind, abridged(name), broker.GroupSeparator)
	case strings.HasPrefix(name, broker.TemporaryPrefix) || strings.HasPrefix(name, routePrefix):
		return broker.Refuse(broker.Invalid, "names that start with %q or %q are the broker's own", broker.TemporaryPrefix, routePrefix)
	default:
		return broker.CheckName(kind.String()+" name", name)
	}
}

// Declare creates a queue or a topic, unless it exists.
func (e *Engine) Declare(kind broker.Kind, name string) *broker.Error {
	if err := checkDeclared(kind, name); err != nil {
		return err
	}
	if found := e.existing(broker.Address{Kind: kind, Name: name}); found != nil {
		e.raiseStanding(found, claimed)
	} else {
		e.createNamed(kind, name, claimed)
	}
	return nil
}

func (e *Engine) destinationRoom() *broker.Error {
	if e.MaxDestinations > 0 && e.byID.Len()-e.returns.carriers >= e.MaxDestinations {
		return broker.Refuse(broker.LimitExceeded, "the broker has its limit of %d queues, topics and subscriptions (limits.max_destinations)", e.MaxDestinations)
	}
	return e.memoryRoom()
}

func (e *Engine) usedMemory() int64 { return e.memory + e.storeMemory + min(e.keyMemory, e.Memory/4) }

func (e *Engine) memoryRoom() *broker.Error {
	if used := e.usedMemory(); used >= e.Memory {
		return broker.Refuse(broker.LimitExceeded, "the broker is at its memory limit (limits.memory): its indexes take %d MiB", used>>20)
	}
	return nil
}
