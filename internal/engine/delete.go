package engine

import (
	"log/slog"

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
	pulls       *pulls
}

// delete removes a destination with its messages. A topic takes its subscriptions and its log along, and a log its groups.
func (d *deleter) delete(removed *destination) {
	if removed.deleted {
		return
	}
	d.registrar.unregister(removed)
	cause := broker.Refuse(broker.Deleted, "the %s was deleted", removed)
	switch removed.Kind {
	case broker.Topic:
		for _, each := range d.catalog.subscribers.backlogsOf(removed.Name) {
			d.delete(each.base())
		}
		if log := d.catalog.logs[removed.Name]; log != nil {
			d.delete(log.base())
		}
	case broker.Log:
		log := removed.asBacklog().asLog()
		for _, each := range values(&log.groups) {
			d.delete(&each.destination)
		}
		d.pulls.reviewLog(log)
		log.noteDropped(noIdentity)
	case broker.PullGroup:
		d.pulls.reviewGroup(removed.asPullGroup())
	default:
		d.consumers.evictAll(removed.asBacklog(), cause)
	}
	if removed.owner != nil {
		d.temporaries.close(removed)
	}
	d.blocked.dismiss(&removed.blocked, nil)
	d.blocked.dismiss(&removed.behind, nil)
	deleted := record.Delete{Destination: removed.ID}
	d.journal.append(deleted.Append(d.journal.begin()), removed.durable)
}

// dismantler frees the bodies of deleted backlogs.
type dismantler struct {
	store     *store.Store
	logger    *slog.Logger
	memory    *memoryBudget
	counters  *brokerCounters
	scheduler *scheduler
	applying  *applying
}

// add takes over a destination whose deletion has been applied.
func (d *dismantler) add(removed *destination, live bool) {
	removed.dismantled = true
	d.counters.retire(removed)
	b := removed.asBacklog()
	if b == nil {
		return
	}
	d.scheduler.clearTimer(b)
	if messages := b.depth().messages; live && messages > 0 && b.durable {
		d.logger.Info("deleted with its messages", "destination", b.Name, "messages", messages)
	}
	d.applying.add(&dismantling{d, b})
}

// dismantling is the job of one backlog.
type dismantling struct {
	*dismantler
	backlog *backlog
}

func (d *dismantling) advance(limit int) (more bool) {
	if log := d.backlog.asLog(); log != nil && log.dismantle(limit) {
		return true
	}
	more = d.backlog.queue.Dismantle(limit, func(position uint64) {
		d.applying.meter.spend(1)
		d.store.Release(position)
		d.backlog.dropHop(position, d.memory)
		d.counters.noteDeleted(d.backlog.base())
	})
	if !more {
		d.backlog.releaseMemory(d.memory)
	}
	return more
}
