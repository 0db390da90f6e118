package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

const (
	// About the memory, in bytes, of a bundle with its front, and of each part with its consumer.
	bundleBytes = 3 << 10
	partBytes   = 1 << 10
	// attachWork is the units of work that it takes to add a part.
	attachWork = 16
)

// bundleMemory leaves out the parts. A bundle keeps its selector even while it has none.
func bundleMemory(options *ConsumerOptions) int64 {
	const addressBytes = 192
	return bundleBytes + int64(len(options.Parts))*addressBytes + options.Selector.Memory()
}

// bundles opens and ends the consumers that read many backlogs.
type bundles struct {
	ids       *idSource
	meter     *meter
	notifier  *notifier
	standings *standings
	registrar *registrar
	sources   *sources
	consumers *consumers
	selectors *selectorKeeper
	wildcards *wildcards
}

// open attaches a front, and a part for each destination that the options name. Wildcards find theirs later.
func (s *bundles) open(client *Client, options *ConsumerOptions) (*Consumer, *broker.Error) {
	if err := s.check(client, options); err != nil {
		return nil, err
	}
	parts, err := s.distinctParts(options.Parts)
	if err != nil {
		return nil, err
	}
	empty := s.registrar.newBacklog()
	empty.Definition = record.Definition{Kind: broker.Queue, Name: options.Address.Name}
	front := s.consumers.attach(client, empty, &ConsumerOptions{Link: options.Link, Session: options.Session, Browse: options.Browse})
	opened := &bundle{front: front, meter: s.meter, notifier: s.notifier, options: *options, reads: map[*backlog]*part{}}
	opened.options.frontID = front.id
	front.bundle = opened
	client.Account.Add(budget.Links, bundleMemory(options))
	for _, address := range parts {
		if address.ReadsManyQueues() {
			opened.addPattern(address.Name)
		} else if err := s.addNamed(opened, address); err != nil {
			s.consumers.close(front)
			return nil, err
		}
	}
	s.wildcards.add(opened)
	return front, nil
}

// check finds all that would refuse a part, short of the limits that the earlier parts may reach.
func (s *bundles) check(client *Client, options *ConsumerOptions) *broker.Error {
	if client.Account.Room(budget.Links) < bundleMemory(options)+int64(len(options.Parts))*partBytes {
		return errNoRoomForParts
	}
	for _, address := range options.Parts {
		one := options.at(address)
		wish := one.Subscription
		var err *broker.Error
		switch {
		case address.ReadsManyQueues() && address.Wants != nil:
			err = broker.Refuse(broker.NotAllowed, "the wildcard %q cannot make queues last-value or exclusive: set that in their policy", address.Name)
		case address.ReadsManyQueues():
			err = broker.CheckInnerWildcard(address.Name)
		case (wish.Durable || wish.Shared) && address.Group == "" && s.sources.kindAt(address) == broker.Topic:
			err = broker.Refuse(broker.NotAllowed,
				"a durable or shared subscription has one topic, and %q is a part of a composite: use a wildcard, or a subscription for each", address.Name)
		case options.Browse:
			_, err = s.sources.find(client, address)
		default:
			_, err = s.sources.plan(client, one)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var errNoRoomForParts = broker.Refuse(broker.LimitExceeded,
	"the consumer reads more queues than its connection has memory for (limits.memory): name fewer, or use a narrower wildcard")

// at returns the options of a bundle's part.
func (o *ConsumerOptions) at(address broker.Address) *ConsumerOptions {
	one := *o
	one.Address = address
	one.Parts = nil
	one.Prefetch = 0 // the bundle bounds its parts together
	return &one
}

func (s *bundles) addNamed(to *bundle, address broker.Address) *broker.Error {
	one := to.options.at(address)
	source, err := s.sources.forConsumer(to.front.client, one)
	if err == nil && to.reads[source] == nil {
		s.attach(to, source, one).named = true
	}
	return err
}

// addChosen adds a queue that a wildcard has chosen, or else ends the consumer, which would silently miss it.
func (s *bundles) addChosen(to *bundle, chosen *plainQueue) {
	if s.standings.yields(chosen) {
		return
	}
	one := to.options.at(broker.Address{Kind: broker.Queue, Name: chosen.Name})
	err := s.sources.roomForSelector(chosen.backlog, one)
	switch {
	case to.parts.Len() == MaxBundleParts:
		err = broker.Refuse(broker.LimitExceeded, "the wildcard matches more than %d queues: use a narrower one", MaxBundleParts)
	case to.front.client.Account.Room(budget.Links) < partBytes:
		err = errNoRoomForParts
	}
	if err != nil {
		s.consumers.interrupt(to.front, err)
		return
	}
	if !one.Browse {
		s.standings.raise(chosen.base(), record.Claimed)
	}
	s.attach(to, chosen.backlog, one)
}

func (s *bundles) attach(to *bundle, source *backlog, options *ConsumerOptions) *part {
	s.meter.spend(attachWork)
	client := to.front.client
	added := &part{bundle: to, consumer: s.consumers.attach(client, source, options), tag: to.freeTag(source.Name)}
	added.source = &broker.Address{Kind: broker.Queue, Name: source.Name}
	if source.Kind == broker.Subscription {
		added.source = &broker.Address{Kind: broker.Topic, Name: source.Topic}
		to.subscribes = true
	}
	added.consumer.part = added
	source.parts = append(source.parts, added)
	to.parts.Put(added.tag, added)
	to.reads[source] = added
	to.undrained++
	added.queueUp()
	client.Account.Add(budget.Links, partBytes)
	s.selectors.review(source)
	return added
}

// stopped follows consumers.stop, for a front or a part.
func (s *bundles) stopped(consumer *Consumer) {
	if consumer.part != nil {
		s.stopPart(consumer.part)
		return
	}
	consumer.client.Account.Add(budget.Links, -bundleMemory(&consumer.bundle.options))
	s.wildcards.remove(consumer.bundle)
	s.handBackHeld(consumer.bundle)
}

func (s *bundles) stopPart(stopped *part) {
	source := stopped.consumer.source
	source.parts = without(source.parts, stopped)
	stopped.consumer.client.Account.Add(budget.Links, -partBytes)
	stopped.leaveLine()
	if stopped.front.closed {
		// It stays in the table, since a parting consumer is still settled.
		return
	}
	stopped.parts.Delete(stopped.tag)
	delete(stopped.reads, source)
	stopped.promised -= stopped.share
	stopped.undecided -= stopped.counted
	if !stopped.drained {
		stopped.undrained--
	}
	stopped.shareOut()
}

// handBackHeld returns the deliveries that a front still holds. Those of a part that has gone stay with it.
func (s *bundles) handBackHeld(closed *bundle) {
	front := closed.front
	s.meter.spend(len(front.held) / 2)
	front.held = slices.DeleteFunc(front.held, func(held heldEvent) bool {
		if held.event.Kind != Delivered {
			return false
		}
		from, position := closed.untag(held.event.Delivery.Position, s.ids.last)
		if from == nil || !from.consumer.at.Holds(position) {
			return false
		}
		from.consumer.takeBackUnsent(&held.event, position, s.consumers)
		return true
	})
}

// takeBackUnsent returns a delivery that never left the engine.
func (c *Consumer) takeBackUnsent(unsent *Event, position uint64, all *consumers) {
	unsent.Body.Release()
	c.refundDelivery()
	all.settle(c, position, Settlement{Outcome: queue.Unseen})
}

// lose is consumers.evict for a part. A wildcard goes on without a queue that is deleted, and anything else ends the link.
func (s *bundles) lose(lost *part, how Departure, cause *broker.Error) {
	if !lost.named && lost.consumer.source.deleted {
		s.consumers.close(lost.consumer)
		return
	}
	front := lost.front
	if front.closed {
		s.consumers.expel(lost.consumer, how, cause)
		return
	}
	s.consumers.expel(front, how, cause)
	s.consumers.expel(lost.consumer, how, cause)
	s.consumers.finishEviction(front, cause)
}

// endParts visits the parts of a front that has ended. Its client's barriers wait for that.
func (s *bundles) endParts(of *bundle, end func(*Consumer)) {
	parts := values(&of.parts)
	ending := &recall{consumers: s.consumers, client: of.front.client}
	ending.start(eachOf(s.meter, &parts, func(each *part, _ uint64) bool {
		end(each.consumer)
		return false
	}))
}

// settle is Engine.Settle for a front. A message of a queue that has been deleted fails no transaction, as
// with any other consumer: a client that replays would fail with it again and again.
func (b *bundle) settle(e *Engine, tagged uint64, settlement Settlement) {
	from, position := b.untag(tagged, e.ids.last)
	if from == nil || from.isYoungerThan(position) {
		return
	}
	e.Settle(from.consumer, position, settlement)
	if !from.consumer.closed {
		from.recount()
		b.shareOut()
	}
}

// isYoungerThan reports whether a message was in an earlier queue of the same name, and so of the same tag.
func (p *part) isYoungerThan(position uint64) bool {
	return position < p.consumer.source.ID && !p.consumer.at.Holds(position)
}

// eachAt visits a consumer's place at each of its queues.
func (c *Consumer) eachAt(visit func(*queue.Consumer)) {
	if c.bundle == nil {
		visit(c.at)
		return
	}
	c.bundle.meter.spend(c.bundle.parts.Len() / takenPerUnit)
	for _, each := range c.bundle.parts.All() {
		visit(each.consumer.at)
	}
}
