package engine

import (
	"container/list"
)

// blockedPartBytes is about the memory that a precedence takes for one part of one send.
const blockedPartBytes = 192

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
	if !own.involvesTopic() {
		return nil
	}
	reached := b.catalog.reachOf(own)
	b.meter.spend(len(send.producer.precedence) * reached.work())
	for other, sends := range send.producer.precedence {
		first := later(nil, sends.Front())
		if other.transaction != send.Transaction || first.serial >= send.serial {
			continue
		}
		if reached.meets(other.namedPart) {
			predecessor = later(predecessor, sends.Front())
		}
	}
	return predecessor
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
