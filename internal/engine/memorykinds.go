package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/budget"
)

// memoryWords has each kind's name for an operator, in the plural, and what frees it.
var memoryWords = [budget.Kinds]struct{ description, remedy string }{
	budget.Indexes:      {"indexes of stored messages", "consume or purge messages"},
	budget.Destinations: {"queues, topics and subscriptions", "delete those that are not used"},
	budget.Selectors:    {"results of selectors", "close consumers that have selectors, or consume their queues' messages"},
	budget.Filters:      {"compiled filters", "use fewer or shorter filters"},
	budget.Staged:       {"sends in open transactions", "commit or roll back"},
	budget.Keys:         {"keys for detecting duplicates", "lower the policies' duplicate_window"},
	budget.Routing:      {"records of other brokers", "route fewer destinations"},
	budget.Blocked:      {"sends that wait for room", "consume from the full destinations"},
	budget.Incoming:     {"partly received messages", "close the connections that do not finish theirs"},
	budget.Outgoing:     {"deliveries that wait to be written", "close the connections that do not read"},
	budget.Unsettled:    {"unsettled deliveries", "settle them, or lower the consumers' prefetch"},
	budget.Links:        {"sessions and links", "close those that are not used"},
}

// DescribeMemory names a kind of memory for an operator, in the plural.
func DescribeMemory(kind budget.Kind) string { return memoryWords[kind].description }

// memoryRefusal is the last refusal at the memory limit. It is used again while its text would be the same.
type memoryRefusal struct {
	largest budget.Kind
	size    int64
	unit    string
	refusal *broker.Error
}

// current names the kind that takes the most of the capacity, and what frees it.
func (r *memoryRefusal) current(memory *budget.Budget) *broker.Error {
	largest := memory.Largest()
	used := memory.Used(largest)
	size, unit := used>>20, "MiB"
	if size == 0 {
		size, unit = used>>10, "KiB"
	}
	if r.refusal == nil || r.largest != largest || r.size != size || r.unit != unit {
		words := memoryWords[largest]
		refusal := broker.Refuse(broker.LimitExceeded,
			"the broker is at its memory limit (limits.memory): %s take the most, %d %s; %s, or raise the limit", words.description, size, unit, words.remedy)
		*r = memoryRefusal{largest, size, unit, refusal}
	}
	return r.refusal
}
