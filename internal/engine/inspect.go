package engine

import (
	"iter"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/retention"
	"github.com/towline-mq/towline/internal/store"
)

// Inspected is one message of a queue. Message.Position is its id there.
type Inspected struct {
	queue.Message
	// State is "ready", "blocked", "delayed", "held" or "in-flight", or for a topic's "retained".
	State string
	// Place is nil unless it has an offset in a log.
	Place *retention.Place
	// Body must be released.
	Body store.Body
}

// Inspect returns up to limit messages of a queue, or of a pull group's lag, oldest first, whose
// positions are at least from. Keep limit to about a thousand.
func (e *Engine) Inspect(name string, from uint64, limit int) ([]Inspected, *broker.Error) {
	if group := e.catalog.pullGroups[name]; group != nil {
		return e.inspectUnfinished(group, from, limit), nil
	}
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	return e.inspectQueue(found, from, limit), nil
}

func (e *Engine) inspectQueue(found *backlog, from uint64, limit int) (page []Inspected) {
	for position, state := range found.queue.States(from) {
		if len(page) == limit {
			break
		}
		page = append(page, Inspected{State: state, Body: e.Store.Pin(position)})
		found.queue.Lookup(position, &page[len(page)-1].Message)
	}
	return page
}

// ConsumerStatus describes a consumer.
type ConsumerStatus struct {
	ID       uint64
	Queue    string
	ClientID string
	queue.ConsumerStatus
}

func describeConsumer(at *queue.Consumer) *ConsumerStatus {
	if at == nil {
		return nil
	}
	return new(statusOfConsumer(at))
}

func statusOfConsumer(at *queue.Consumer) ConsumerStatus {
	consumer := consumerOf(at)
	return ConsumerStatus{consumer.id, consumer.source.Name, consumer.client.ID, at.Status()}
}

// GroupStatus describes a message group or an ordering group.
type GroupStatus struct {
	queue.GroupStatus
	// Owner has the group, or its messages in flight; it may be nil.
	Owner *ConsumerStatus
}

// namesPerUnit is how many names are copied from a map in a unit of work.
const namesPerUnit = 4

// GroupNames returns the names of a queue's message groups, or of its ordering groups, as slices in no
// order. Only the engine's owner may ask for the next slice, and it may let go of the engine in
// between. A slice is valid until the next.
func (e *Engine) GroupNames(name string, ordering bool) (iter.Seq[[]string], *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	return func(yield func([]string) bool) {
		var slice []string
		for group := range found.queue.GroupNames(ordering) {
			slice = append(slice, group)
			if len(slice) < TurnSize {
				continue
			}
			e.meter.spend(len(slice) / namesPerUnit)
			if !yield(slice) {
				return
			}
			slice = slice[:0]
		}
		e.meter.spend(len(slice) / namesPerUnit)
		yield(slice)
	}, nil
}

// Groups describes those of a queue's named groups that exist.
func (e *Engine) Groups(name string, ordering bool, names []string) (groups []GroupStatus, err *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	for _, each := range names {
		e.meter.spend(statusCost)
		if group, exists := found.queue.Group(ordering, each); exists {
			groups = append(groups, GroupStatus{group, describeConsumer(group.Consumer)})
		}
	}
	return groups, nil
}
