package engine

import (
	"unsafe"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/record"
)

// What an empty destination takes, in bytes. The allocator rounds a struct up by an eighth at most.
const (
	// catalogBytes is its role, and its entries in the catalog's maps and tables.
	catalogBytes = 160
	topicBytes   = catalogBytes + int64(unsafe.Sizeof(topic{}))*9/8
	backlogBytes = catalogBytes + int64(unsafe.Sizeof(backlog{})+unsafe.Sizeof(queue.Queue{}))*9/8

	logBytes       = catalogBytes + int64(unsafe.Sizeof(topicLog{}))*9/8
	partitionBytes = int64(unsafe.Sizeof(logPartition{})) * 9 / 8
	// A pull group may have a map of its own in topicsByGroup.
	pullGroupBytes = 3*catalogBytes + int64(unsafe.Sizeof(pullGroup{}))*9/8
	cursorBytes    = int64(unsafe.Sizeof(cursor{})+unsafe.Sizeof(record.Cursor{})) * 9 / 8
)

// ownMemory returns what a destination takes while it is empty. That never changes.
func (d *destination) ownMemory() int64 {
	names := int64(len(d.Name) + len(d.Topic))
	switch d.Kind {
	case broker.Topic:
		return topicBytes + names
	case broker.Log:
		return backlogBytes + logBytes + names + int64(d.Traits.Partitions)*partitionBytes
	case broker.PullGroup:
		return pullGroupBytes + names + int64(len(d.asPullGroup().cursors))*cursorBytes
	default:
		return backlogBytes + names
	}
}

// memory returns about all that a destination holds, apart from what is its clients'.
func (d *destination) memory() int64 {
	total := d.ownMemory() + int64(len(d.keys.applied))*keyBytes
	if b := d.asBacklog(); b != nil {
		total += b.indexBytes()
	}
	return total
}

// indexBytes returns what the budget has been charged for a backlog's messages.
func (b *backlog) indexBytes() int64 {
	if log := b.asLog(); log != nil {
		return b.indexMemory + log.indexCharged
	}
	return b.indexMemory
}
