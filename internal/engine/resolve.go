package engine

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/policy"
)

// existing returns the queue or topic at an address, or nil.
func (e *Engine) existing(address Address) *destination {
	if address.Kind != Topic || strings.HasPrefix(address.Name, temporaryPrefix) {
		if found := e.queues[address.Name]; found != nil {
			return found
		}
	}
	if address.Kind != Queue || strings.HasPrefix(address.Name, temporaryPrefix) {
		return e.topics[address.Name]
	}
	return nil
}

// resolve returns the queue or topic at an address, made now if its policy and
// the client, which may be nil, allow. For sending, it may be one that stands
// for a destination on other brokers.
func (e *Engine) resolve(client *Client, address Address, sending bool) (*destination, *Error) {
	if found := e.existing(address); found != nil {
		return found, nil
	}
	kind, name := cmp.Or(address.Kind, Queue), address.Name
	if strings.HasPrefix(name, temporaryPrefix) {
		return nil, refuse(NotFound, "the temporary destination %q is gone", name)
	}
	if err := checkDeclared(kind, name); err != nil {
		return nil, err
	}
	rules, forwards := e.Policy(name), len(e.Routing.Targets) > 0
	creates := rules.AutoCreate
	if kind == Queue {
		creates = e.createsQueue(name, rules)
	}
	switch {
	case creates && client != nil && client.MayCreate != nil && !client.MayCreate(kind, name):
		return nil, refuse(Unauthorized, "there is no %s %q, and this user may not create it", kind, name)
	case creates:
		if err := e.destinationRoom(); err != nil {
			return nil, err
		}
		return e.create(definition{kind: kind, name: name}, nil, true), nil
	case forwards && kind == Queue && sending:
		return e.limitedRelay(name)
	case forwards && kind == Queue:
		return nil, e.whereMessagesGo(name)
	case forwards && sending:
		return e.absentTopic(name), nil
	default:
		return nil, refuse(NotFound, "there is no %s %q, and its policy has auto_create = false", kind, name)
	}
}

func (e *Engine) limitedRelay(name string) (*destination, *Error) {
	if err := e.destinationRoom(); err != nil && e.queues[relayName(Queue, name)] == nil {
		return nil, err
	}
	return e.relayFor(Queue, name), nil
}

func checkDeclared(kind Kind, name string) *Error {
	switch {
	case policy.IsPattern(name):
		return refuse(Invalid, "the %s name %q has a wildcard, which only a topic's consumers may use", kind, abridged(name))
	case strings.Contains(name, groupSeparator):
		return refuse(Invalid, "the %s name %q has %q, which names a consumer group", kind, abridged(name), groupSeparator)
	case strings.HasPrefix(name, temporaryPrefix) || strings.HasPrefix(name, routePrefix):
		return refuse(Invalid, "names that start with %q or %q are the broker's own", temporaryPrefix, routePrefix)
	default:
		return checkName(kind.String()+" name", name)
	}
}

// Declare creates a queue or a topic, unless it exists.
func (e *Engine) Declare(kind Kind, name string) *Error {
	err := checkDeclared(kind, name)
	if err == nil && e.existing(Address{Kind: kind, Name: name}) == nil {
		e.create(definition{kind: kind, name: name}, nil, true)
	}
	return err
}

func (e *Engine) destinationRoom() *Error {
	if e.MaxDestinations > 0 && e.byID.Len() >= e.MaxDestinations {
		return refuse(LimitExceeded, "the broker has its limit of %d queues, topics and subscriptions (limits.max_destinations)", e.MaxDestinations)
	}
	return e.memoryRoom()
}

// CreateTemporary makes a queue or topic that anyone may send to and only this
// client may consume from. It lasts until DeleteTemporary or Disconnect.
func (e *Engine) CreateTemporary(client *Client, kind Kind) (name string, err *Error) {
	if err := e.destinationRoom(); err != nil {
		return "", err
	}
	name = temporaryPrefix + strconv.FormatUint(e.newID(), 36)
	created := e.create(definition{kind: kind, name: name}, nil, false)
	created.owner = client
	client.temporaries.Put(created.id, created)
	return name, nil
}

// DeleteTemporary deletes one of a client's temporary destinations.
func (e *Engine) DeleteTemporary(client *Client, name string) {
	if found := e.existing(Address{Name: name}); found != nil && found.owner == client {
		client.temporaries.Delete(found.id)
		e.delete(found)
	}
}

func (e *Engine) usedMemory() int64 { return e.memory + e.storeMemory + min(e.keyMemory, e.Memory/4) }

func (e *Engine) memoryRoom() *Error {
	if used := e.usedMemory(); used >= e.Memory {
		return refuse(LimitExceeded, "the broker is at its memory limit (limits.memory): its indexes take %d MiB", used>>20)
	}
	return nil
}
