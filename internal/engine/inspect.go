package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/store"
)

// Inspected is one message of a queue. Message.Position is its id there.
type Inspected struct {
	queue.Message
	// State is "ready", "blocked", "delayed", "held" or "in-flight".
	State string
	// Body must be released.
	Body store.Body
}

// Inspect returns up to limit messages of a queue, oldest first, whose
// positions are at least from. Keep limit to about a thousand.
func (e *Engine) Inspect(name string, from uint64, limit int) ([]Inspected, *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	var page []Inspected
	for position, state := range found.queue.States(from) {
		if len(page) == limit {
			break
		}
		page = append(page, Inspected{State: state, Body: e.Store.Pin(position)})
		found.queue.Lookup(position, &page[len(page)-1].Message)
	}
	return page, nil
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
	consumer := consumerOf(at)
	return &ConsumerStatus{consumer.id, consumer.source.Name, consumer.client.ID, at.Status()}
}

// Consumers describes a queue's consumers, then its browsers.
func (e *Engine) Consumers(name string) (consumers []ConsumerStatus, err *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	for _, each := range found.queue.Consumers() {
		consumers = append(consumers, *describeConsumer(each))
	}
	return consumers, nil
}

// GroupStatus describes a message group or an ordering group.
type GroupStatus struct {
	queue.GroupStatus
	// Owner has the group, or its messages in flight; it may be nil.
	Owner *ConsumerStatus
}

// Groups describes up to limit of a queue's message groups, or its ordering
// groups, whose names come after a name, in order.
func (e *Engine) Groups(name string, ordering bool, after string, limit int) (groups []GroupStatus, err *broker.Error) {
	found, err := e.catalog.namedBacklog(name)
	if err != nil {
		return nil, err
	}
	for _, each := range found.queue.Groups(ordering, after, limit) {
		groups = append(groups, GroupStatus{each, describeConsumer(each.Consumer)})
	}
	return groups, nil
}
