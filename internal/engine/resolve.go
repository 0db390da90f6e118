package engine

import (
	"cmp"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
)

// resolver says what a client's address means, and makes the destination on
// first use where the policy, the client's permissions and the limits allow.
type resolver struct {
	settings  *Settings
	memory    *memoryBudget
	counters  *brokerCounters
	catalog   *catalog
	routes    *routeTable
	returns   *returnPaths
	standings *standings
	registrar *registrar
}

// declareCost is the work of checking a name and making its destination.
const declareCost = 12

// Declare creates a queue or a topic, unless it exists.
func (e *Engine) Declare(kind broker.Kind, name string) *broker.Error {
	e.meter.spend(declareCost)
	return e.resolver.declare(kind, name)
}

func (r *resolver) declare(kind broker.Kind, name string) *broker.Error {
	if err := checkDeclared(kind, name); err != nil {
		return err
	}
	if found := r.catalog.existing(broker.Address{Kind: kind, Name: name}); found != nil {
		r.standings.raise(found, record.Claimed)
	} else {
		r.registrar.createNamed(kind, name, record.Claimed)
	}
	return nil
}

// forProducer is forSending, with the answer cached in the producer. A
// temporary destination of another broker gives the transit queue that leads there.
func (r *resolver) forProducer(producer *Producer, address broker.Address) (*destination, *broker.Error) {
	last := &producer.last
	if last.to != nil && last.version == r.catalog.version && last.address == address {
		return last.to, nil
	}
	if address.Composite {
		found, err := r.forComposite(producer.client, address)
		*last = resolution{address: address, to: found, version: r.catalog.version}
		return found, err
	}
	if r.staysWithTopic(producer) {
		last.version = r.catalog.version
		return last.to, nil
	}
	if address.Wants != nil {
		if err := r.checkOptions(producer.client, address, r.catalog.existing(address)); err != nil {
			return nil, err
		}
	}
	found, err := r.forSending(producer.client, address)
	if err == nil && address.Wants != nil {
		r.registrar.grantOptions(found, *address.Wants)
	}
	if requesterGone(address, err) {
		if lane := replyLaneOf(address.Name); lane != "" && r.returns.knows(ownerOf(lane)) {
			found, err = r.queueTransit(lane)
		}
	}
	*last = resolution{address: address, to: found, version: r.catalog.version, used: last.used && found == last.to}
	return found, err
}

// staysWithTopic reports whether a producer with an address of its own has sent
// to a topic that still has subscriptions. A queue of the same name that has been
// made since must not take the producer away from them.
func (r *resolver) staysWithTopic(producer *Producer) bool {
	to := producer.last.to
	if !producer.last.used || producer.address.Name == "" || to == nil {
		return false
	}
	existsHere := to.ID != 0 && !to.deleted
	return to.Kind == broker.Topic && existsHere && r.catalog.isSubscribed(producer.address.Name)
}

// forSending returns the queue or topic at an address, made now if its policy and
// the client, which may be nil, allow. For a destination on other brokers it
// returns a transit queue or an absent topic.
func (r *resolver) forSending(client *Client, address broker.Address) (*destination, *broker.Error) {
	address = r.qualify(address)
	if address.Group != "" {
		return r.groupForSending(client, address)
	}
	standing := record.Unclaimed
	if address.Kind == broker.AnyKind {
		standing = record.Guessed
	}
	if found := r.catalog.existing(address); found != nil {
		r.standings.raise(found, standing)
		return found, nil
	}
	kind := cmp.Or(address.Kind, broker.Queue)
	if err := checkAbsent(kind, address.Name); err != nil {
		return nil, err
	}
	switch {
	case r.createsOnUse(kind, address.Name, true):
		if err := r.checkCreation(client, kind, address.Name); err != nil {
			return nil, err
		}
		return r.registrar.createNamed(kind, address.Name, standing), nil
	case !r.hasTargets():
		return nil, r.errAbsent(kind, address.Name)
	case kind == broker.Queue:
		return r.queueTransit(address.Name)
	default:
		return r.absentTopic(address.Name), nil
	}
}

// withoutCreating returns the destination or the transit queue at an address, or nil.
func (r *resolver) withoutCreating(address broker.Address) *destination {
	if found := r.catalog.existing(address); found != nil {
		return found
	}
	return r.catalog.transitFor(cmp.Or(address.Kind, broker.Queue), address.Name).base()
}

func (r *resolver) hasTargets() bool { return len(r.settings.Routing.Targets) > 0 }

// createsOnUse reports whether using a queue or topic that does not exist makes it here.
func (r *resolver) createsOnUse(kind broker.Kind, name string, sending bool) bool {
	rules := r.settings.Policy(name)
	switch {
	case kind == broker.Topic || !r.hasTargets():
		return rules.AutoCreate
	case r.settings.takesDeadLetters(name):
		return true
	case !rules.AutoCreate || !rules.AutoCreateIsSet:
		return false
	}
	host := r.routes.network.Host(name)
	return host == nil || (!sending && !host.Claims(name))
}

// checkCreation returns why a client, which may be nil, cannot make a destination now.
func (r *resolver) checkCreation(client *Client, kind broker.Kind, name string) *broker.Error {
	if client != nil && client.MayCreate != nil && !client.MayCreate(kind, name) {
		return broker.Refuse(broker.Unauthorized, "there is no %s %q, and this user may not create it", kind, name)
	}
	if kind == broker.Topic {
		return r.roomFor(name)
	}
	return r.room()
}

// room returns nil while the limits allow another destination.
func (r *resolver) room() *broker.Error { return cmp.Or(r.checkCount(), r.memory.room()) }

// roomFor is room for a topic, or for a pull group of it.
func (r *resolver) roomFor(topic string) *broker.Error {
	return cmp.Or(r.checkCount(), r.memory.roomForTopic(topic))
}

func (r *resolver) checkCount() *broker.Error {
	limit := r.settings.MaxDestinations
	if limit > 0 && r.catalog.byID.Len()-r.catalog.carriers-len(r.catalog.logs) >= limit {
		return broker.Refuse(broker.LimitExceeded, "the broker has its limit of %d queues, topics and subscriptions (limits.max_destinations)", limit)
	}
	return nil
}

// queueTransit returns the transit queue for a queue that is hosted elsewhere, or for a reply
// lane's address. Only memory limits those, since they go once they are empty.
func (r *resolver) queueTransit(name string) (*destination, *broker.Error) {
	if err := r.memory.roomForShallow(); err != nil && r.catalog.transitFor(broker.Queue, name) == nil {
		return nil, err
	}
	return r.registrar.transitFor(broker.Queue, name).base(), nil
}

// absentTopic stands in for a topic that does not exist here, and has no id.
// Wildcard subscriptions still get its messages, and so do the targets.
func (r *resolver) absentTopic(name string) *destination {
	absent := newTopic()
	absent.counters.sum = &r.counters.absentTopics
	absent.Definition = record.Definition{Kind: broker.Topic, Name: name}
	absent.durable = true
	absent.policy = r.settings.Policy(name)
	absent.policy.DuplicateWindow = 0
	return absent.base()
}

func (r *resolver) errAbsent(kind broker.Kind, name string) *broker.Error {
	if kind == broker.Queue && r.hasTargets() {
		return r.errNotHosted(name)
	}
	return broker.Refuse(broker.NotFound, "there is no %s %q, and its policy has auto_create = false", kind, name)
}

// errNotHosted tells a consumer where the messages go of a queue that is not hosted here.
func (r *resolver) errNotHosted(name string) *broker.Error {
	targets := r.routes.network.TargetsFor(name)
	if len(targets) == 0 {
		return broker.Refuse(broker.NotFound, "the queue %q is not hosted here, and matches no target's queues: declare it, or set auto_create = true", name)
	}
	where := strings.Join(targets, ", ")
	if host := r.routes.network.Host(name); host != nil {
		where = "the broker " + host.Name + ", by way of " + where
	}
	return broker.Refuse(broker.NotFound, "the queue %q is not hosted here: its messages are forwarded to %s", name, where)
}

// checkAbsent returns why a name that nothing has can never be used.
func checkAbsent(kind broker.Kind, name string) *broker.Error {
	if broker.IsTemporary(name) {
		return broker.Refuse(broker.NotFound, "the temporary destination %q is gone", name)
	}
	return checkDeclared(kind, name)
}

// checkDeclared returns why a queue or a topic cannot have a name.
func checkDeclared(kind broker.Kind, name string) *broker.Error {
	switch {
	case policy.IsPattern(name) && (kind != broker.Queue || broker.VirtualTopicOf(name) == ""):
		return broker.Refuse(broker.Invalid, "the %s name %q has a wildcard, which only consumers may use", kind, abridged(name))
	case strings.Contains(name, broker.GroupSeparator):
		return broker.Refuse(broker.Invalid, "the %s name %q has %q, which names a consumer group", kind, abridged(name), broker.GroupSeparator)
	case strings.HasPrefix(name, broker.TemporaryPrefix) || strings.HasPrefix(name, routePrefix):
		return broker.Refuse(broker.Invalid, "names that start with %q or %q are the broker's own", broker.TemporaryPrefix, routePrefix)
	case name == broker.TimetableTopic && kind == broker.Topic:
		return broker.Refuse(broker.Invalid, "the topic name %q is the broker's own", name)
	default:
		return broker.CheckName(kind.String()+" name", name)
	}
}
