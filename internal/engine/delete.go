package engine

import (
	"log/slog"
	"math"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// deleter deletes destinations, and ends all that uses them.
type deleter struct {
	journal     *journal
	catalog     *catalog
	registrar   *registrar
	blocked     *blockedSends
	consumers   *consumers
	temporaries *temporaries
}

// delete removes a destination with its messages. A topic takes its subscriptions along.
func (d *deleter) delete(removed *destination) {
	if removed.deleted {
		return
	}
	d.registrar.unregister(removed)
	cause := broker.Refuse(broker.Deleted, "the %s was deleted", removed)
	if b := removed.asBacklog(); b != nil {
		d.consumers.evictAll(b, cause)
	} else {
		for _, each := range d.catalog.subscribers.backlogsOf(removed.Name) {
			d.delete(each.base())
		}
	}
	if removed.owner != nil {
		d.temporaries.close(removed)
	}
	d.blocked.refuseAt(removed, func(*submission) bool { return true }, cause)
	deleted := record.Delete{Destination: removed.ID}
	d.journal.append(deleted.Append(d.journal.begin()), removed.durable)
}

// dismantler frees the bodies of deleted backlogs, a slice each Step.
type dismantler struct {
	store     *store.Store
	logger    *slog.Logger
	memory    *memoryBudget
	counters  *brokerCounters
	scheduler *scheduler

	pending []*backlog
}

// add takes over a destination whose deletion has been applied.
func (d *dismantler) add(removed *destination, live bool) {
	d.counters.retire(removed)
	b := removed.asBacklog()
	if b == nil {
		return
	}
	d.scheduler.clearTimer(b)
	d.pending = append(d.pending, b)
	if !live {
		// The store may have freed their files, and must not look for them.
		d.advance(math.MaxInt)
	} else if messages := b.depth().messages; messages > 0 && b.durable {
		d.logger.Info("deleted with its messages", "destination", b.Name, "messages", messages)
	}
}

func (d *dismantler) hasWork() bool { return len(d.pending) > 0 }

// advance frees up to limit bodies of each backlog.
func (d *dismantler) advance(limit int) {
	if !d.hasWork() {
		return
	}
	d.pending = slices.DeleteFunc(d.pending, func(each *backlog) (done bool) {
		more := each.queue.Dismantle(limit, func(position uint64) {
			d.store.Release(position)
			d.counters.noteDeleted(each.base())
		})
		if !more {
			each.releaseMemory(d.memory)
		}
		return !more
	})
}
