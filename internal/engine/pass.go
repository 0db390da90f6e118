package engine

import (
	"iter"

	"github.com/towline-mq/towline/internal/broker"
)

// statusCost is the work of describing a destination or a consumer, whose parts lie apart in memory.
const statusCost = 4

// An operator's question about all destinations is answered a slice at a time, and the engine keeps
// nothing in between. So the answer is not of one moment, but it has exactly once every destination
// that exists throughout.

// pass is a place in a visit of the destinations, in the order of their ids. The zero value is at the start.
type pass struct {
	next uint64
	// last leaves out the destinations that are made meanwhile, so that the pass ends.
	last uint64
	done bool
}

// slice yields the next destinations that have a name, until the loop and it have spent half a turn.
// The loop must not add or remove any. If it breaks, the next slice begins with the same destination.
func (e *Engine) slice(p *pass) iter.Seq[*destination] {
	if p.last == 0 {
		p.last = e.ids.last
	}
	return func(yield func(*destination) bool) {
		end := e.meter.total + TurnSize/2
		for id, each := range e.catalog.byID.From(p.next) {
			if id > p.last {
				break
			}
			p.next = id
			if e.meter.total >= end {
				return
			}
			e.meter.spend(1)
			if !each.deleted && !yield(each) {
				return
			}
		}
		p.done = true
	}
}

// Listing is a pass for the destinations' statuses.
type Listing struct {
	// Kind is Topic, Queue for all that store messages, or AnyKind for both.
	Kind broker.Kind
	pass pass
}

// AppendListed appends the statuses of a slice of the destinations, and reports whether more
// remain. Transit queues and lanes are listed while they have messages.
func (e *Engine) AppendListed(statuses []Status, listing *Listing) (_ []Status, more bool) {
	for each := range e.slice(&listing.pass) {
		wanted := listing.Kind == broker.AnyKind || (listing.Kind == broker.Topic) == (each.Kind == broker.Topic)
		if wanted && !each.hidden() {
			e.meter.spend(statusCost)
			statuses = append(statuses, each.status())
		}
	}
	return statuses, !listing.pass.done
}

// ConsumerListing is a pass for the consumers and browsers of every backlog.
type ConsumerListing struct {
	pass pass
	// after is the last consumer that was listed of the backlog whose id is within.
	within, after uint64
}

// ListConsumersOf returns a listing for one backlog.
func (e *Engine) ListConsumersOf(name string) (ConsumerListing, *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return ConsumerListing{}, err
	}
	return ConsumerListing{pass: pass{next: found.ID, last: found.ID}}, nil
}

// AppendConsumers appends a slice of the consumers, and reports whether more remain.
func (e *Engine) AppendConsumers(consumers []ConsumerStatus, listing *ConsumerListing) (_ []ConsumerStatus, more bool) {
	end := e.meter.total + TurnSize/2
	for each := range e.slice(&listing.pass) {
		b := each.asBacklog()
		if b == nil {
			continue
		}
		if listing.within != b.ID {
			listing.within, listing.after = b.ID, 0
		}
		for serial, at := range b.queue.ConsumersAfter(listing.after) {
			if e.meter.total >= end {
				return consumers, true
			}
			e.meter.spend(statusCost)
			consumers = append(consumers, statusOfConsumer(at))
			listing.after = serial
		}
	}
	return consumers, !listing.pass.done
}
