package engine

import (
	"fmt"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/record"
)

// registrar makes destinations, and enters them in the catalog and the routes.
// It checks no limit and no permission: see resolver.
type registrar struct {
	ids       *idSource
	memory    *memoryBudget
	counters  *brokerCounters
	journal   *journal
	catalog   *catalog
	policies  *policies
	routes    *routeTable
	returns   *returnPaths
	standings *standings
	wildcards *wildcards

	newBacklog func() *backlog
}

const (
	// carrierBytes is about the memory that a transit queue or a lane takes beyond any other
	// backlog's, here and in the connection that it is offered to.
	carrierBytes = 384
	// carrierWork is the units of work that it takes to make one, or to delete it.
	carrierWork = 16
)

func carrierMemory(carrier *destination) int64 { return carrierBytes + int64(len(carrier.Name)) }

// create makes any destination but a subscription.
func (r *registrar) create(defined record.Definition, durable bool) *destination {
	return r.logAndRegister(defined, terms{}, durable)
}

// createNamed makes a queue or a topic that a client or an operator has named.
func (r *registrar) createNamed(kind broker.Kind, name string, standing record.Standing) *destination {
	defined := record.Definition{Kind: kind, Name: name}
	if kind == broker.Queue {
		defined.Traits.Standing = standing
	}
	return r.create(defined, true)
}

func (r *registrar) createSubscription(defined record.Definition, agreed terms, durable bool) *subscription {
	defined.Selector = agreed.filter.String()
	unfilled := defined.Traits.Unfilled
	defined.Traits = agreed.traits()
	defined.Traits.Unfilled = unfilled
	return r.logAndRegister(defined, agreed, durable).asBacklog().asSubscription()
}

// transitFor returns the transit queue of an address, made now if there is none.
func (r *registrar) transitFor(kind broker.Kind, name string) *transitQueue {
	found := r.catalog.transitFor(kind, name)
	if found == nil {
		found = r.create(record.Definition{Kind: broker.Relay, Name: transitName(kind, name), Topic: name, Carries: kind}, true).asBacklog()
	}
	return found.asTransit()
}

// laneFor returns the lane from a transit queue to a route, made now if there is none.
func (r *registrar) laneFor(from *transitQueue, via *route) *backlog {
	if known := from.lanes[via]; known != nil {
		return known
	}
	name := laneName(via.Name, from.carried())
	found := r.catalog.backlogs[name]
	if found == nil {
		found = r.create(record.Definition{Kind: broker.Outbox, Name: name, Topic: from.Topic, Carries: from.Carries, Target: via.Name}, true).asBacklog()
	}
	from.lanes[via] = found
	return found
}

func (r *registrar) logAndRegister(defined record.Definition, agreed terms, durable bool) *destination {
	defined.ID = r.ids.next()
	if durable {
		created := record.Create{Definition: defined}
		r.journal.append(created.Append(r.journal.begin()), true)
	}
	return r.register(defined, agreed, durable)
}

// restore registers a destination that an earlier run or another member created.
func (r *registrar) restore(defined *record.Definition) (*destination, error) {
	misnamed := (defined.Kind == broker.Subscription || defined.Kind == broker.PullGroup) && !strings.HasPrefix(defined.Name, defined.Topic+broker.GroupSeparator)
	unpartitioned := defined.Kind == broker.Log && defined.Traits.Partitions == 0
	if defined.Kind == broker.AnyKind || defined.Kind > broker.PullGroup || defined.Carries > broker.Topic || misnamed || unpartitioned {
		return nil, fmt.Errorf("the destination %q is of an unknown kind", defined.Name)
	}
	stored, err := storedTerms(defined)
	if err != nil {
		return nil, err
	}
	r.ids.observe(defined.ID)
	restored := r.register(*defined, stored, true)
	// A snapshot that is being written covers this id if a leader's checkpoint had it, and must leave it out.
	r.catalog.preserve(restored)
	restored.stored = true
	return restored, nil
}

// register makes a destination known by its id and its name. Only a subscription has terms.
func (r *registrar) register(defined record.Definition, agreed terms, durable bool) *destination {
	added := r.allocate(&defined)
	added.Definition = defined
	added.durable = durable
	r.counters.enrol(added)
	r.policies.enrol(added)

	r.catalog.version++
	r.catalog.byID.Put(added.ID, added)
	if added.isOutbound() {
		r.catalog.carriers++
		r.memory.Add(budget.Routing, carrierMemory(added))
		r.journal.meter.spend(carrierWork)
	}
	switch added.Kind {
	case broker.Topic:
		r.catalog.topics[added.Name] = added.asTopic()
	case broker.Log:
		r.registerLog(added.asBacklog())
	case broker.PullGroup:
		r.registerPullGroup(added.asPullGroup())
	default:
		r.catalog.backlogs[added.Name] = added.asBacklog()
		r.assignRole(added.asBacklog(), agreed)
	}
	r.memory.Add(budget.Destinations, added.ownMemory())
	return added
}

// allocate returns an empty destination. A backlog may be a placeholder, with its browsers.
func (r *registrar) allocate(defined *record.Definition) *destination {
	switch defined.Kind {
	case broker.Topic:
		return newTopic().base()
	case broker.PullGroup:
		return &newPullGroup().destination
	case broker.Log:
		return r.newBacklog().base()
	default:
	}
	made := r.catalog.placeholders.take(defined.Name)
	if made == nil {
		made = r.newBacklog()
	}
	made.queue.Pause(defined.Paused)
	return made.base()
}

func (r *registrar) assignRole(b *backlog, agreed terms) {
	switch b.Kind {
	case broker.Subscription:
		added := &subscription{backlog: b, terms: agreed}
		b.role = added
		r.catalog.subscribers.add(added)
		if key := b.subscriptionKey(); key != "" {
			r.catalog.jmsSubscriptions[key] = added
		}
		if b.durable {
			r.catalog.advertise(b.ID, advertisedName{name: b.Topic, subscribed: true})
		}
		r.subscriptionsChanged(added)
	case broker.Relay:
		b.role = &transitQueue{backlog: b, lanes: map[*route]*backlog{}}
		// The reaper must see a carrier that no message ever enters, since the send was refused.
		b.wake()
	case broker.Timetable:
		b.role = newTimetable(b)
		b.wake()
	case broker.Outbox:
		added := &Lane{Address: b.carried(), backlog: b, route: r.routeOf(b)}
		b.role = added
		added.route.addLane(added)
		b.wake()
	default:
		added := &plainQueue{backlog: b}
		b.role = added
		if b.durable {
			r.standings.set(added, b.Traits.Standing)
			r.wildcards.noteQueue(b.ID)
		}
		r.setOptions(added, b.Traits.Options)
	}
}

func (r *registrar) routeOf(lane *backlog) *route {
	if lane.carriesReplies() {
		return r.returns.routeTo(ownerOf(lane.Topic))
	}
	return r.routes.named(lane.Target)
}

func (r *registrar) subscriptionsChanged(changed *subscription) {
	if changed.durable {
		r.advertChanged()
	}
}

// advertChanged renews the advert, which has the durable subscriptions and the logs of a broker that forwards.
func (r *registrar) advertChanged() {
	if r.routes.network.Forwards() {
		r.routes.ownNodeChanged()
	}
}

// unregister frees the name of a destination that is being deleted.
func (r *registrar) unregister(removed *destination) {
	removed.deleted = true
	r.catalog.version++
	if group := removed.asPullGroup(); group != nil {
		r.unregisterPullGroup(group)
		return
	}
	b := removed.asBacklog()
	if b == nil {
		delete(r.catalog.topics, removed.Name)
		return
	}
	delete(r.catalog.backlogs, b.Name)
	r.catalog.stopAdvertising(b.ID)
	b.schedule.scheduler.stalled.Delete(b.ID)
	b.mayHaveRoom()
	switch role := b.role.(type) {
	case *subscription:
		delete(r.catalog.jmsSubscriptions, b.subscriptionKey())
		r.catalog.subscribers.remove(role)
		r.subscriptionsChanged(role)
	case *topicLog:
		r.unregisterLog(role)
	case *Lane:
		role.route.removeLane(role)
		if from := r.catalog.transitFor(b.Carries, b.Topic).asTransit(); from != nil {
			delete(from.lanes, role.route)
		}
	case *transitQueue:
		if from := r.catalog.topics[b.Topic]; from != nil && from.transit == role {
			from.transit = nil
		}
	case *plainQueue:
		r.catalog.untap(role)
		if b.durable {
			r.catalog.unclaimed.Delete(b.ID)
			r.routes.ownNodeChanged()
		}
	}
}

// applyDelete takes a destination out of the catalog for good, and returns it, or nil if there is none.
func (r *registrar) applyDelete(id uint64) *destination {
	removed := r.catalog.withID(id)
	if removed == nil {
		return nil
	}
	r.catalog.byID.Delete(id)
	if !removed.deleted {
		r.unregister(removed)
	}
	if removed.isOutbound() {
		r.catalog.carriers--
		r.memory.Add(budget.Routing, -carrierMemory(removed))
	}
	r.memory.Add(budget.Destinations, -removed.ownMemory())
	removed.keys.release(r.memory)
	return removed
}

// applyAmend puts a new filter or new traits into a definition. The run that
// appended the record has made the change itself already.
func (r *registrar) applyAmend(amend *record.Amend, live bool) error {
	changed := r.catalog.backlogWithID(amend.Destination)
	if changed == nil {
		return nil
	}
	traits := amend.Traits
	if !amend.HasTraits {
		// Only an operator ever changed a JMS subscription's filter in place.
		traits.ByOperator = changed.subscriptionKey() != ""
	}
	traits.Unfilled = changed.Traits.Unfilled
	changed.Selector = amend.Selector
	changed.Traits = traits
	if live {
		if role := changed.asSubscription(); role != nil {
			changed.Selector = sharedText(changed.Selector, role.filter)
			changed.Traits.Requested = sharedText(traits.Requested, role.requested)
		}
		return nil
	}
	switch role := changed.role.(type) {
	case *topicLog:
		role.readByOffset = traits.ReadByOffset
	case *plainQueue:
		r.standings.set(role, traits.Standing)
		r.setOptions(role, traits.Options)
	case *subscription:
		stored, err := storedTerms(&changed.Definition)
		if err != nil {
			return err
		}
		r.catalog.subscribers.setTerms(role, stored)
	}
	return nil
}
