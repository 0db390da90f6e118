package engine

import (
	"container/list"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// blockedPartBytes is about the memory that a precedence takes for one part of one send.
const blockedPartBytes = 192

// namedPart is one destination of a send. It has names only, since the destination may be replaced while the send waits.
type namedPart struct {
	kind broker.Kind
	name string
	// feed is the topic or the pattern whose messages a consumer group or a virtual topic's queue also gets, or "".
	feed string
}

func partOf(to *destination) namedPart {
	made := namedPart{kind: to.Kind, name: to.Name, feed: to.Topic}
	if to.isOutbound() {
		made = namedPart{kind: to.Carries, name: to.Topic}
	}
	if made.kind == broker.Queue {
		made.feed = broker.VirtualTopicOf(made.name)
	}
	return made
}

// parts returns those of a composite, or else the destination itself.
func (d *destination) parts() []namedPart {
	if whole, isComposite := d.outer.(*composite); isComposite {
		return whole.named
	}
	return []namedPart{partOf(d)}
}

func (p namedPart) takesFrom(topic namedPart) bool {
	return p.feed != "" && topic.kind == broker.Topic && policy.Match(p.feed, topic.name)
}

// precedence has an anonymous producer's blocked sends under each of their parts, oldest first. A line keeps the order
// only at one address, and several addresses may lead to one backlog: composites, a topic and its consumer groups or
// virtual topic's queues, and the topics that one wildcard matches. No list in it is empty.
type precedence map[precedenceKey]*list.List

// precedenceKey has the transaction, whose sends take their places only at its commit.
type precedenceKey struct {
	namedPart
	transaction *Transaction
}

func (p *Producer) isAnonymous() bool { return p.address.Name == "" }

func (p *precedence) add(send *blockedSend) {
	if *p == nil {
		*p = precedence{}
	}
	for _, each := range send.to.parts() {
		key := precedenceKey{each, send.Transaction}
		if (*p)[key] == nil {
			(*p)[key] = list.New()
		}
		send.places = append(send.places, (*p)[key].PushBack(send))
	}
}

func (p *precedence) remove(send *blockedSend) {
	for index, each := range send.to.parts() {
		key := precedenceKey{each, send.Transaction}
		sends := (*p)[key]
		sends.Remove(send.places[index])
		if sends.Len() == 0 {
			delete(*p, key)
		}
	}
	if len(*p) == 0 {
		*p = nil
	}
}

// later returns whichever send has the higher ticket. Either may be nil.
func later(found *blockedSend, place *list.Element) *blockedSend {
	if place == nil {
		return found
	}
	other, _ := place.Value.(*blockedSend)
	if found == nil || other.ticket > found.ticket {
		return other
	}
	return found
}

// predecessorOf returns an earlier blocked send of the same producer that may enter one of a send's backlogs, or nil.
// places is nil for a send that has just come. Filters are not asked, since they may change during the wait.
//
// It prefers the latest, so that many successors form a chain and each is woken once.
func (b *blockedSends) predecessorOf(send *submission, to *destination, places []*list.Element) (predecessor *blockedSend) {
	waiting := send.producer.precedence
	if len(waiting) == 0 {
		return nil
	}
	parts := to.parts()
	b.meter.spend(len(parts))
	for index, each := range parts {
		if places != nil {
			predecessor = later(predecessor, places[index].Prev())
		} else if sends := waiting[precedenceKey{each, send.Transaction}]; sends != nil {
			predecessor = later(predecessor, sends.Back())
		}
	}
	for index := 0; predecessor == nil && index < len(parts); index++ {
		predecessor = b.predecessorByTopic(send, parts[index])
	}
	return predecessor
}

// predecessorByTopic is predecessorOf for the other parts that meet this one through a topic.
func (b *blockedSends) predecessorByTopic(send *submission, own namedPart) (predecessor *blockedSend) {
	if own.kind != broker.Topic && own.feed == "" {
		return nil
	}
	patterns := b.patternsOver(own)
	b.meter.spend(len(send.producer.precedence) * (1 + len(patterns)))
	for other, sends := range send.producer.precedence {
		first := later(nil, sends.Front())
		if other.transaction != send.Transaction || first.serial >= send.serial {
			continue
		}
		takesOther := func(pattern namedPart) bool { return pattern.takesFrom(other.namedPart) }
		if own.takesFrom(other.namedPart) || other.takesFrom(own) || slices.ContainsFunc(patterns, takesOther) {
			predecessor = later(predecessor, sends.Front())
		}
	}
	return predecessor
}

// patternsOver returns, as feeds, the wildcards under which subscriptions and virtual topics' queues get a topic's messages.
func (b *blockedSends) patternsOver(topic namedPart) (patterns []namedPart) {
	if topic.kind != broker.Topic || broker.IsTemporary(topic.name) {
		return nil
	}
	for _, index := range [...]*subscriberIndex{&b.catalog.subscribers, &b.catalog.taps} {
		sets, visited := index.patterns.appendMatches(nil, topic.name)
		b.meter.spend(visited / 2)
		for _, each := range sets {
			patterns = append(patterns, namedPart{feed: each.topic})
		}
	}
	return patterns
}

// putBehind takes a send out of its line until its predecessor is finished, so that it holds up no other producer.
func (b *blockedSends) putBehind(send, predecessor *blockedSend) {
	b.leavePlace(send)
	send.predecessor = predecessor
	predecessor.successors.Put(send.ticket, send)
	send.to.behind.Put(send.ticket, send)
}

// releaseSuccessors puts back in their lines the sends that have waited for one. Each may then find another predecessor.
func (b *blockedSends) releaseSuccessors(finished *blockedSend) {
	for finished.successors.Len() > 0 {
		b.meter.spend(1)
		send := finished.successors.first()
		b.leavePlace(send)
		b.enterLine(send)
		if send.line.sends.first() == send {
			b.release(send.line)
		}
	}
}
