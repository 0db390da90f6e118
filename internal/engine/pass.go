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

// Pass is a place in a visit of the destinations, in the order of their ids. The zero value is at the start.
type Pass struct {
	Next uint64
	// Last leaves out the destinations that are made meanwhile, so that the pass ends.
	Last uint64
	Done bool
}

// slice yields the next destinations that have a name, until the loop and it have spent half a turn.
// The loop must not add or remove any. If it breaks, the next slice begins with the same destination.
func (e *Engine) slice(p *Pass) iter.Seq[*destination] {
	if p.Last == 0 {
		p.Last = e.ids.last
	}
	return func(yield func(*destination) bool) {
		end := e.meter.total + TurnSize/2
		for id, each := range e.catalog.byID.From(p.Next) {
			if id > p.Last {
				break
			}
			p.Next = id
			if e.meter.total >= end {
				return
			}
			e.meter.spend(1)
			if !each.deleted && !yield(each) {
				return
			}
		}
		p.Done = true
	}
}

// Listing is a pass for the destinations' statuses.
type Listing struct {
	// Kind is Topic, Queue for all the others, PullGroup for only those, or AnyKind.
	Kind broker.Kind
	Pass Pass
}

// AppendListed appends the statuses of a slice of the destinations, and reports whether more
// remain. Transit queues and lanes are listed while they have messages.
func (e *Engine) AppendListed(statuses []Status, listing *Listing) (_ []Status, more bool) {
	for each := range e.slice(&listing.Pass) {
		wanted := listing.Kind == broker.AnyKind || (listing.Kind == broker.Topic) == (each.Kind == broker.Topic)
		if listing.Kind == broker.PullGroup {
			wanted = each.Kind == broker.PullGroup
		}
		if wanted && !each.hidden() {
			e.meter.spend(statusCost)
			statuses = append(statuses, e.statusOf(each))
		}
	}
	return statuses, !listing.Pass.Done
}

// ConsumerListing is a pass for the consumers and browsers of every backlog.
type ConsumerListing struct {
	Pass Pass
	// After is the last consumer that was listed of the backlog whose id is Within.
	Within, After uint64
}

// ListConsumersOf returns a listing for one backlog.
func (e *Engine) ListConsumersOf(name string) (ConsumerListing, *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return ConsumerListing{}, err
	}
	return ConsumerListing{Pass: Pass{Next: found.ID, Last: found.ID}}, nil
}

// AppendConsumers appends a slice of the consumers, and reports whether more remain.
func (e *Engine) AppendConsumers(consumers []ConsumerStatus, listing *ConsumerListing) (_ []ConsumerStatus, more bool) {
	end := e.meter.total + TurnSize/2
	for each := range e.slice(&listing.Pass) {
		b := each.asBacklog()
		if b == nil {
			continue
		}
		if listing.Within != b.ID {
			listing.Within, listing.After = b.ID, 0
		}
		for serial, at := range b.queue.ConsumersAfter(listing.After) {
			if e.meter.total >= end {
				return consumers, true
			}
			e.meter.spend(statusCost)
			consumers = append(consumers, statusOfConsumer(at))
			listing.After = serial
		}
	}
	return consumers, !listing.Pass.Done
}
