package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/queue"
)

// destinationBytes is about the memory of an empty destination.
const destinationBytes = 2048

// destination is a queue, a topic or a subscription. It is its queue's Host.
type destination struct {
	definition
	engine *Engine
	policy policy.Policy
	queue  *queue.Queue // nil for a topic

	durable bool
	// stored is set once its creation is applied, and deleted as soon as its
	// deletion is appended. A checkpoint has it from the one until the other
	// is applied.
	stored  bool
	deleted bool
	owner   *Client // of a temporary destination

	// Subscriptions.
	filter    *filter.Filter
	noLocalTo *Client
	consumers int

	// Topics: the feeds that its name matches, as of feedsVersion.
	feeds        []*feed
	feedsVersion uint64

	keys    duplicateWindow
	blocked []*blockedSend
	// Sends that are appended and not yet in the queue, and those of them that
	// open transactions hold.
	coming, staging amount
	// The sequence of the last Unmark. Until it is applied, marks are not to be trusted.
	unmarkedAt uint64
	successors []uint64
	counters   Counters

	dirty       bool
	scannable   bool
	timerAt     int64
	queueMemory int64
}

type amount struct{ messages, bytes int64 }

func (a *amount) add(sign, size int64) {
	a.messages += sign
	a.bytes += sign * size
}

// address returns the name that producers send to.
func (d *definition) address() string { return cmp.Or(d.topic, d.name) }

// subscriptionKey returns what identifies a JMS subscription whatever its
// topic, or "" for any other destination.
func (d *definition) subscriptionKey() string {
	if d.kind == Subscription && strings.Contains(d.name[len(d.topic):], "|") {
		return d.name[len(d.topic)+len(groupSeparator):]
	}
	return ""
}

func (d *definition) String() string { return fmt.Sprintf("%s %q", d.kind, d.name) }

// register makes a destination known by its id and its name.
func (e *Engine) register(defined definition, selector *filter.Filter, durable bool) *destination {
	added := &destination{
		definition: defined, engine: e, policy: e.Policy(defined.address()),
		durable: durable, filter: selector, timerAt: queue.Never,
	}
	e.byID.Put(added.id, added)
	e.memory += destinationBytes
	if added.kind == Topic {
		e.topics[added.name] = added
		return added
	}
	added.queue = queue.New(added, added.policy)
	added.queue.LastResort = added.name == added.policy.DeadLetterQueue
	e.queues[added.name] = added
	if added.kind == Subscription {
		e.feeds.add(added)
	}
	if key := added.subscriptionKey(); key != "" {
		e.subscriptions[key] = added
	}
	return added
}

func (e *Engine) unregister(removed *destination) {
	removed.deleted = true
	if removed.kind == Topic {
		delete(e.topics, removed.name)
		return
	}
	delete(e.queues, removed.name)
	delete(e.subscriptions, removed.subscriptionKey())
	if removed.kind == Subscription {
		e.feeds.remove(removed)
	}
}

func (e *Engine) create(defined definition, selector *filter.Filter, durable bool) *destination {
	defined.id = e.newID()
	if durable {
		e.append(e.begin(recordCreate).definition(&defined), true)
	}
	return e.register(defined, selector, durable)
}

func (e *Engine) applyCreate(fields *decoder, live bool) error {
	defined := fields.definition()
	if fields.err != nil {
		return fields.err
	}
	if live {
		created, _ := e.byID.Get(defined.id)
		created.stored = true
		return nil
	}
	if defined.kind == AnyKind || defined.kind > Subscription ||
		(defined.kind == Subscription && !strings.HasPrefix(defined.name, defined.topic+groupSeparator)) {
		return fmt.Errorf("the destination %q is of an unknown kind", defined.name)
	}
	selector, err := storedFilter(&defined, defined.selector)
	if err == nil {
		e.nextID = max(e.nextID, defined.id)
		e.register(defined, selector, true).stored = true
	}
	return err
}

func storedFilter(owner *definition, text string) (*filter.Filter, error) {
	selector, err := filter.Compile(text, "jms")
	if err != nil {
		return nil, fmt.Errorf("the stored filter of %s: %w", owner, err)
	}
	return selector, nil
}

// delete removes a destination with its messages, and detaches its consumers.
func (e *Engine) delete(removed *destination) {
	if removed.deleted {
		return
	}
	e.unregister(removed)
	cause := refuse(Deleted, "the %s was deleted", removed)
	if removed.kind == Topic {
		for _, subscription := range e.feeds.subscriptionsOf(removed.name) {
			e.delete(subscription)
		}
	} else {
		for _, each := range removed.queue.Consumers() {
			e.expelConsumer(consumerOf(each), Orderly, cause)
		}
	}
	e.refuseBlocked(removed, func(*blockedSend) bool { return true }, cause)
	e.append(e.begin(recordDelete).number(removed.id), removed.durable)
}

func (e *Engine) applyDelete(id uint64, live bool) {
	removed, found := e.byID.Delete(id)
	if !found {
		return
	}
	if !removed.deleted {
		e.unregister(removed)
	}
	e.memory -= destinationBytes + removed.keys.memory()
	if removed.queue == nil {
		return
	}
	e.clearTimer(removed)
	e.dismantled = append(e.dismantled, removed)
	if !live {
		// The store may have freed their files, and must not look for them.
		e.continueDismantling(math.MaxInt)
	} else if messages, _ := removed.queue.Depth(); messages > 0 && removed.durable {
		e.Logger.Info("deleted with its messages", "destination", removed.name, "messages", messages)
	}
}

// continueDismantling frees the bodies of deleted queues.
func (e *Engine) continueDismantling(limit int) {
	if len(e.dismantled) == 0 {
		return
	}
	e.dismantled = slices.DeleteFunc(e.dismantled, func(each *destination) bool {
		more := each.queue.Dismantle(limit, func(position uint64) {
			e.Store.Release(position)
			e.deletedMessages++
		})
		if !more {
			e.memory -= each.queueMemory
		}
		return !more
	})
}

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

// resolve returns the queue or topic at an address, made now if its policy allows.
func (e *Engine) resolve(address Address) (*destination, *Error) {
	if found := e.existing(address); found != nil {
		return found, nil
	}
	kind := cmp.Or(address.Kind, Queue)
	if strings.HasPrefix(address.Name, temporaryPrefix) {
		return nil, refuse(NotFound, "the temporary destination %q is gone", address.Name)
	}
	if !policy.IsPattern(address.Name) && !e.Policy(address.Name).AutoCreate {
		return nil, refuse(NotFound, "there is no %s %q, and its policy has auto_create = false", kind, address.Name)
	}
	if err := e.memoryRoom(); err != nil {
		return nil, err
	}
	if err := e.Declare(kind, address.Name); err != nil {
		return nil, err
	}
	return e.existing(Address{Kind: kind, Name: address.Name}), nil
}

// Declare creates a queue or a topic, unless it exists.
func (e *Engine) Declare(kind Kind, name string) *Error {
	if err := checkName(kind.String()+" name", name); err != nil {
		return err
	}
	switch {
	case policy.IsPattern(name):
		return refuse(Invalid, "the %s name %q has a wildcard, which only a topic's consumers may use", kind, name)
	case strings.Contains(name, groupSeparator) || strings.HasPrefix(name, temporaryPrefix):
		return refuse(Invalid, "the %s name %q may neither have %q nor start with %q", kind, name, groupSeparator, temporaryPrefix)
	case e.existing(Address{Kind: kind, Name: name}) == nil:
		e.create(definition{kind: kind, name: name}, nil, true)
	}
	return nil
}

// CreateTemporary makes a queue or topic that anyone may send to and only this
// client may consume from. It lasts until DeleteTemporary or Disconnect.
func (e *Engine) CreateTemporary(client *Client, kind Kind) (name string, err *Error) {
	if err := e.memoryRoom(); err != nil {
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

func (e *Engine) memoryRoom() *Error {
	if used := e.memory + e.storeMemory; used >= e.Memory {
		return refuse(LimitExceeded, "the broker is at its memory limit (limits.memory): its indexes take %d MiB", used>>20)
	}
	return nil
}

func byID(a, b *destination) int { return cmp.Compare(a.id, b.id) }

func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(items, func(each T) bool { return each == unwanted })
}

func sortedKeys[K cmp.Ordered, V any](items map[K]V) []K { return slices.Sorted(maps.Keys(items)) }
