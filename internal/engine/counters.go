package engine

import "github.com/towline-mq/towline/internal/queue"

// Counters is what has happened at a destination since the broker started.
type Counters struct {
	Published  uint64 // sends to it that were stored or staged
	Unrouted   uint64 // sends to a topic that no subscription took
	Duplicates uint64
	Refused    uint64
	Enqueued   uint64
	Removed    [queue.ReasonCount]uint64
	// FilterFailures counts messages that a filter could not be evaluated on.
	FilterFailures uint64
}

// brokerCounters is what has happened outside the destinations that exist.
type brokerCounters struct {
	// absentTopics is shared by the topics that do not exist here and still get messages.
	absentTopics Counters
	// deleted counts the messages that went with their queue or subscription.
	deleted uint64
	// repeats counts the routed messages that had arrived before.
	repeats uint64
	// droppedReplies counts the messages for temporary destinations that were gone.
	droppedReplies uint64
	// retired is the sum of the counters of the queues that were deleted.
	retired Counters
}

// retire keeps the counts of a destination whose deletion is being applied.
func (c *brokerCounters) retire(removed *destination) {
	for reason, count := range removed.counters.Removed {
		c.retired.Removed[reason] += count
	}
}

// noteDeleted counts one message that went with a destination.
func (c *brokerCounters) noteDeleted(*destination) { c.deleted++ }
