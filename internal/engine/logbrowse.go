package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
)

// Window chooses among the messages of a topic's log.
type Window struct {
	// The messages became visible from Since on and before Until, in epoch milliseconds. 0 is no bound.
	Since, Until int64
	// Delayed chooses those that are not yet due instead, whatever the times.
	Delayed bool
}

// InspectRetained is Inspect for a topic. One without a log has no messages.
func (e *Engine) InspectRetained(topic string, window Window, from uint64, limit int) ([]Inspected, *broker.Error) {
	_, err := e.catalog.named(broker.Topic, topic)
	log := e.catalog.logs[topic]
	if log == nil {
		return nil, err
	}
	if window.Delayed {
		page := e.inspectQueue(log.backlog, from, limit)
		for index := range page {
			// The log keeps the partition there.
			page[index].Attempts.Deliveries = 0
		}
		return page, nil
	}
	start := func(partition int) uint64 { return log.firstSince(partition, window.Since) }
	return e.inspectLog(log, start, log.before(window.Until), from, limit), nil
}

// before gives each partition's offset at a time, or with 0 its end.
func (l *topicLog) before(time int64) func(partition int) uint64 {
	return func(partition int) uint64 {
		if time == 0 {
			return l.index[partition].Next()
		}
		return l.index[partition].SeekTime(time)
	}
}

// inspectUnfinished is Inspect for a pull group.
func (e *Engine) inspectUnfinished(group *pullGroup, from uint64, limit int) []Inspected {
	if group.log == nil {
		return nil
	}
	page := e.inspectLog(group.log, group.place, group.log.before(0), from, limit)
	for index := range page {
		each := &page[index]
		each.State = "ready"
		if each.Place.Offset < group.describePartition(each.Place.Partition, e.clock.now).PulledTo {
			each.State = "in-flight"
		}
	}
	return page
}

// inspectLog returns messages between two offsets in each partition, from a position on.
func (e *Engine) inspectLog(log *topicLog, start, end func(partition int) uint64, from uint64, limit int) (page []Inspected) {
	resume := func(partition int) uint64 { return max(start(partition), log.index[partition].SeekPosition(from)) }
	for each := range log.index.Between(resume, end) {
		if len(page) == limit {
			break
		}
		page = append(page, Inspected{
			Message: queue.Message{Position: each.Position, Size: each.Size, Arrived: each.Time, Durable: true},
			State:   "retained", Place: &each, Body: e.Store.Pin(each.Position),
		})
	}
	e.meter.spend(len(log.index) + len(page))
	return page
}
