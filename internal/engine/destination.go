package engine

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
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

	// The standing and the terms change as soon as their record is appended. The
	// definition has them once it is applied.
	standing standing
	terms
	noLocalTo *Client
	// consumers leaves out browsers.
	consumers int

	// Topics: the feeds that its name matches, as of feedsVersion.
	feeds        []*feed
	feedsVersion uint64

	// Topics: where their messages are forwarded.
	plans  plans
	onward *destination

	// Queues that are not claimed: what yields found at this version of the topology.
	yielding bool
	yieldsAt uint64

	// stalled is set on a relay or a lane that waits for news of the network.
	stalled bool
	relay   *relay
	lane    *Lane
	hops    ordered.Table[hop]

	keys    duplicateWindow
	blocked []*blockedSend
	// Sends that are appended and not yet in the queue, and those of them that
	// open transactions hold.
	coming, staging amount
	// The sequence of the last record that brings a message from another queue.
	transferAt uint64
	// The sequence of the last Unmark. Until it is applied, marks are not to be trusted.
	unmarkedAt uint64
	successors []uint64
	recounts   map[uint64]recount
	counters   *Counters

	dirty                      bool
	scannable                  bool
	timerAt                    int64
	queueMemory, bindingMemory int64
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
	if d.kind == broker.Subscription && strings.Contains(d.name[len(d.topic):], "|") {
		return d.name[len(d.topic)+len(broker.GroupSeparator):]
	}
	return ""
}

func (d *definition) String() string { return fmt.Sprintf("%s %q", d.kind, d.name) }

func (e *Engine) newDestination(kind broker.Kind) *destination {
	made := &destination{engine: e, timerAt: queue.Never, counters: new(Counters)}
	if kind != broker.Topic {
		made.queue = queue.New(made, policy.Policy{})
	}
	return made
}

// register makes a destination known by its id and its name.
func (e *Engine) register(defined definition, agreed terms, durable bool) *destination {
	added := e.vacancies.fill(&defined)
	if added == nil {
		added = e.newDestination(defined.kind)
	}
	added.definition, added.durable, added.terms = defined, durable, agreed
	if added.queue != nil {
		added.queue.Pause(added.paused)
	}
	e.namesVersion++
	added.configure()
	e.byID.Put(added.id, added)
	e.memory += destinationBytes
	if added.isReplyCarrier() {
		e.returns.carriers++
	}
	if added.kind == broker.Topic {
		e.topics[added.name] = added
		return added
	}
	e.queues[added.name] = added
	switch added.kind {
	case broker.Subscription:
		e.feeds.add(added)
		e.subscriptionsChanged(added)
	case broker.Relay:
		added.relay = &relay{lanes: map[*route]*destination{}}
	case broker.Outbox:
		added.lane = &Lane{Address: broker.Address{Kind: added.carries, Name: added.topic}, self: added, route: e.routeOf(&added.definition)}
		added.lane.route.lanes[added] = struct{}{}
	default:
		if durable {
			e.setStanding(added, defined.traits.standing)
		}
	}
	if key := added.subscriptionKey(); key != "" {
		e.subscriptions[key] = added
	}
	return added
}

// configure gives a destination the policy that its name has now.
func (d *destination) configure() {
	if d.policy = d.engine.Policy(d.address()); d.queue == nil {
		return
	}
	if d.isReplyCarrier() {
		// Temporary destinations share it, and each has keys and limits of its own.
		d.policy.DuplicateWindow, d.policy.MaxMessages, d.policy.MaxBytes = 0, 0, 0
	}
	rules := d.policy
	if d.carries != broker.AnyKind {
		rules = lanePolicy(rules)
	}
	d.queue.SetPolicy(rules)
	d.queue.LastResort = d.name == rules.DeadLetterQueue
	d.Wake()
}

func (e *Engine) unregister(removed *destination) {
	removed.deleted = true
	e.namesVersion++
	if removed.kind == broker.Topic {
		delete(e.topics, removed.name)
		return
	}
	delete(e.queues, removed.name)
	delete(e.subscriptions, removed.subscriptionKey())
	switch {
	case removed.kind == broker.Subscription:
		e.feeds.remove(removed)
		e.subscriptionsChanged(removed)
	case removed.kind == broker.Outbox:
		delete(removed.lane.route.lanes, removed)
		removed.lane.route.bytes -= removed.lane.bytes
	case removed.kind == broker.Queue && removed.durable:
		e.unclaimed.Delete(removed.id)
		e.ownNodeChanged()
	}
}

// create makes a destination. Only a subscription has terms; for any other, agreed is nil.
func (e *Engine) create(defined definition, agreed *terms, durable bool) *destination {
	defined.id = e.newID()
	if agreed == nil {
		agreed = new(terms)
	} else {
		defined.selector, defined.traits = agreed.filter.String(), agreed.logged()
	}
	if durable {
		e.append(e.begin(recordCreate).definition(&defined), true)
	}
	return e.register(defined, *agreed, durable)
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
	if defined.kind == broker.AnyKind || defined.kind > broker.Outbox || defined.carries > broker.Topic ||
		(defined.kind == broker.Subscription && !strings.HasPrefix(defined.name, defined.topic+broker.GroupSeparator)) {
		return fmt.Errorf("the destination %q is of an unknown kind", defined.name)
	}
	stored, err := defined.storedTerms()
	if err == nil {
		e.nextID = max(e.nextID, defined.id)
		e.register(defined, stored, true).stored = true
	}
	return err
}

// delete removes a destination with its messages, and detaches its consumers.
func (e *Engine) delete(removed *destination) {
	if removed.deleted {
		return
	}
	e.unregister(removed)
	cause := broker.Refuse(broker.Deleted, "the %s was deleted", removed)
	if removed.kind == broker.Topic {
		for _, subscription := range e.feeds.subscriptionsOf(removed.name) {
			e.delete(subscription)
		}
	} else {
		for _, each := range removed.queue.Consumers() {
			e.expelConsumer(consumerOf(each), Orderly, cause)
		}
	}
	if removed.owner != nil {
		e.closeTemporary(removed)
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
	e.memory -= destinationBytes
	if removed.isReplyCarrier() {
		e.returns.carriers--
	}
	e.forgetKeys(removed)
	e.counters.retire(removed)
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
			e.counters.noteDeleted(each)
		})
		if !more {
			e.memory -= each.queueMemory
			e.bindingMemory -= each.bindingMemory
		}
		return !more
	})
}

func byID(a, b *destination) int { return cmp.Compare(a.id, b.id) }

func without[T comparable](items []T, unwanted T) []T {
	return slices.DeleteFunc(items, func(each T) bool { return each == unwanted })
}

func sortedKeys[K cmp.Ordered, V any](items map[K]V) []K { return slices.Sorted(maps.Keys(items)) }
