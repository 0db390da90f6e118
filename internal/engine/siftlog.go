package engine

import (
	"github.com/towline-mq/towline/internal/queue"
	"github.com/towline-mq/towline/internal/retention"
)

// SiftRetained drops the retained and delayed messages that keep declines, and the pull groups whose log is
// lost. It is for salvage, where no run has started.
func (e *Engine) SiftRetained(keep func(topic string, each *queue.Message) bool) {
	for _, name := range sortedKeys(e.catalog.pullGroups) {
		if group := e.catalog.pullGroups[name]; group.log == nil || group.log.deleted {
			e.registrar.applyDelete(group.ID)
		}
	}
	for _, log := range values(&e.catalog.logsByID) {
		keeps := func(each *queue.Message) bool { return keep(log.Topic, each) }
		e.siftDelayed(log, keeps)
		for index := range log.index {
			e.siftPartition(&log.index[index], keeps)
		}
	}
}

func (e *Engine) siftDelayed(log *topicLog, keep func(*queue.Message) bool) {
	var declined []uint64
	var found queue.Message
	for position := range log.queue.States(0) {
		if log.queue.Lookup(position, &found) && !keep(&found) {
			declined = append(declined, position)
		}
	}
	for _, position := range declined {
		e.applier.placer.remove(log.backlog, position, queue.Damaged, false)
	}
}

// siftPartition closes the gaps towards the end, so that the next offset stays as it is.
func (e *Engine) siftPartition(partition *retention.Partition, keep func(*queue.Message) bool) {
	declined := map[uint64]bool{}
	for each := range partition.From(0) {
		if !keep(&queue.Message{Position: each.Position, Size: each.Size, Arrived: each.Time}) {
			declined[each.Offset] = true
			e.Store.Release(each.Position)
		}
	}
	if len(declined) == 0 {
		return
	}
	var sifted retention.Partition
	sifted.Resume(partition.First()+uint64(len(declined)), 0)
	for each := range partition.From(0) {
		if !declined[each.Offset] {
			sifted.Append(each.Position, each.Time, each.Size)
		}
	}
	*partition = sifted
}
