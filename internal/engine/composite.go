package engine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// compositeBytes is about the memory of a composite.
const compositeBytes = 1 << 10

// composite stands for the destinations of one address, so that a send to them waits and is refused as one.
// It has no kind and no id, and is not in the catalog. Its parts are looked up for each offer.
type composite struct {
	destination
	whole broker.Address
	// named has the parts as they were when it was made, each once.
	named []namedPart
}

// forComposite makes the parts of an address that are missing, unless one is refused.
func (r *resolver) forComposite(client *Client, address broker.Address) (*destination, *broker.Error) {
	if err := r.registrar.journal.store.Allows(store.Format2); err != nil {
		return nil, broker.Refuse(broker.NotAllowed, "a composite destination cannot be sent to yet: %v", err)
	}
	for _, part := range address.Parts() {
		if err := r.checkPart(client, r.qualify(part)); err != nil {
			return nil, err
		}
	}
	parts, err := r.partsOf(client, address)
	if err != nil {
		return nil, err
	}
	made := &composite{whole: address}
	made.outer = made
	made.Name = address.Name
	made.counters.sum = &r.counters.absentTopics
	for _, each := range parts {
		if named := partOf(each); !slices.Contains(made.named, named) {
			made.named = append(made.named, named)
		}
	}
	return &made.destination, nil
}

// checkPart returns why forSending would refuse an address, and makes nothing.
func (r *resolver) checkPart(client *Client, address broker.Address) *broker.Error {
	if address.Group != "" {
		return r.checkGroup(client, address)
	}
	if r.catalog.existing(address) != nil {
		return nil
	}
	kind := cmp.Or(address.Kind, broker.Queue)
	switch err := checkAbsent(kind, address.Name); {
	case err != nil:
		return err
	case r.createsOnUse(kind, address.Name, true):
		return r.checkCreation(client, kind, address.Name)
	case !r.hasTargets():
		return r.errAbsent(kind, address.Name)
	default:
		return nil
	}
}

// partsOf returns the destinations of a composite, each once.
func (r *resolver) partsOf(client *Client, address broker.Address) (found []*destination, err *broker.Error) {
	for _, part := range address.Parts() {
		r.registrar.journal.meter.spend(1)
		to, err := r.forProducer(&Producer{client: client}, part)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(found, to) {
			found = append(found, to)
		}
	}
	return found, nil
}

// offerParts is offer for a composite. A part that has had the send's duplicate key is left out, and a
// backlog that several parts lead to gets the message once.
func (p *publisher) offerParts(send *submission, to *destination) (full *backlog) {
	whole, _ := to.outer.(*composite)
	parts, err := p.resolver.partsOf(send.producer.client, whole.whole)
	if err != nil {
		p.responder.refuse(send, to, err)
		return nil
	}
	var forked fork
	for _, part := range parts {
		claim := p.claimAt(part, send)
		if claim.Owner != 0 && part.keys.has(claim.Key) {
			forked.repeats = append(forked.repeats, part)
			continue
		}
		backlogs, err := p.backlogsAt(part, send)
		if err != nil {
			p.responder.refuse(send, part, err)
			return nil
		}
		forked.add(send, part, backlogs, claim)
	}
	return p.offerFork(send, to, &forked)
}

// backlogsAt returns those that a send enters by way of one part. A scheduled one has a schedule for each part.
func (p *publisher) backlogsAt(part *destination, send *submission) ([]*backlog, *broker.Error) {
	if !send.Scheduled {
		return p.matcher.match(part, send), nil
	}
	send.Durable = true
	alone := *send
	alone.address = part.address()
	kept, err := p.timetableOf(&alone, part)
	if err != nil {
		return nil, err
	}
	return []*backlog{kept.backlog}, nil
}

// forkBytes is storedBytes for a fork. A composite's message is marked, so that each consumer is shown its own part.
func (p *publisher) forkBytes(send *submission, to *destination, forked *fork) []byte {
	topics := p.topicsOf(forked)
	if to.Kind != broker.AnyKind || p.view.Reset(send.Wire) != nil || len(p.view.To()) == 0 {
		return p.withTopics(send, topics)
	}
	p.withTopic = p.view.AppendAsComposite(p.withTopic[:0], topics)
	return p.withTopic
}

// topicsOf names the topics by which a fork enters wildcard subscriptions, or returns "".
func (p *publisher) topicsOf(forked *fork) string {
	var topics []string
	for _, each := range forked.shares {
		if p.matcher.matchedByWildcard(each.to, each.backlogs) {
			topics = append(topics, each.to.Name)
		}
	}
	return strings.Join(slices.Compact(topics), message.TopicSeparator)
}

// claimAt returns no owner for a send that has no duplicate key, or a destination that keeps none.
func (p *publisher) claimAt(to *destination, send *submission) record.KeyClaim {
	if len(send.DuplicateKey) == 0 || to.rules().DuplicateWindow == 0 {
		return record.KeyClaim{}
	}
	return record.KeyClaim{Owner: to.ID, Window: p.memory.keyWindow(to.rules().DuplicateWindow), Key: keyOf(send.DuplicateKey)}
}

// blockedComposites counts the sends to composites that wait for room in a backlog, which may be nil.
func (b *backlog) blockedComposites() (count int) {
	if b == nil || b.waiting == nil {
		return 0
	}
	for _, lines := range [...]*ordered.Table[*blockedLine]{&b.waiting.holders, &b.waiting.others} {
		for _, line := range lines.All() {
			if line.to.Kind == broker.AnyKind {
				count += line.sends.Len()
			}
		}
	}
	return count
}
