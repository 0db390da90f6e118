package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/queue"
)

// addFilters charges filters that the engine keeps, or their index.
func (m *memoryBudget) addFilters(change int64) {
	m.filters += change
	m.Add(budget.Filters, change)
}

// roomForFilter returns nil if a new filter of this size may be kept. Consuming frees no filter, so together
// they leave a quarter of the capacity to messages, and none takes the last of what is free.
func (m *memoryBudget) roomForFilter(size int64) *broker.Error {
	// What the gateway holds for filters on their way here includes this one.
	arriving := min(m.Used(budget.Filters)-m.filters, size)
	free := m.Free() + arriving
	if size == 0 || (m.filters+size <= m.Capacity-m.quarter() && size <= free-free/8) {
		return nil
	}
	return broker.Refuse(broker.LimitExceeded, "the filter needs %d KiB, which the broker's memory limit (limits.memory) does not leave: filters take %d MiB, and %d MiB is free",
		size>>10+1, m.filters>>20, max(free, 0)>>20)
}

// roomForSelector is roomForFilter for a queue's consumer. Those have a reserve, so that they can drain a full broker.
func (m *memoryBudget) roomForSelector(size int64) *broker.Error {
	if m.selectorFilters+size <= m.Capacity/16 {
		return nil
	}
	return m.roomForFilter(size)
}

// filterMemory returns what the terms' filters take.
func (t terms) filterMemory() int64 {
	if t.requested == t.filter {
		return t.filter.Memory()
	}
	return t.filter.Memory() + t.requested.Memory()
}

// growthFrom returns about how much more the terms take than those that they replace, or 0.
func (t terms) growthFrom(old terms) int64 {
	return max(t.filterMemory()+t.filter.IndexMemory()-old.filterMemory()-old.filter.IndexMemory(), 0)
}

// roomForSelector checks the selector of a consumer or browser of a backlog, which is nil if it does not exist yet.
func (s *sources) roomForSelector(source *backlog, options *ConsumerOptions) *broker.Error {
	var at *queue.Queue
	if source != nil {
		at = source.queue
	}
	if size := at.SelectorMemory(options.Selector); size > 0 {
		return s.memory.roomForSelector(size)
	}
	return nil
}
