package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/queue"
)

// Status describes a destination.
type Status struct {
	Kind     Kind
	Name     string
	Topic    string // of a subscription
	Filter   string
	Durable  bool
	Counters Counters
	// Queue is zero for a topic.
	Queue queue.Status
	// BlockedSends wait for room in it.
	BlockedSends int
}

func (d *destination) status() Status {
	status := Status{
		Kind: d.kind, Name: d.name, Topic: d.topic, Filter: filterText(d.filter),
		Durable: d.durable, Counters: *d.counters, BlockedSends: len(d.blocked),
	}
	if d.queue != nil {
		status.Queue = d.queue.Status()
		status.Counters.FilterFailures += status.Queue.SelectorFailures
	}
	return status
}

// named takes the kind Queue for a subscription too.
func (e *Engine) named(kind Kind, name string) (*destination, *Error) {
	found := e.queues[name]
	if kind == Topic {
		found = e.topics[name]
	}
	if found == nil {
		return nil, refuse(NotFound, "there is no %s %q", kind, abridged(name))
	}
	return found, nil
}

// Status describes one topic, or with the kind Queue one queue or subscription.
func (e *Engine) Status(kind Kind, name string) (Status, *Error) {
	found, err := e.named(kind, name)
	if err != nil {
		return Status{}, err
	}
	return found.status(), nil
}

// Names returns the topics, or with the kind Queue the queues and
// subscriptions, in no order.
func (e *Engine) Names(kind Kind) []string {
	all := e.queues
	if kind == Topic {
		all = e.topics
	}
	names := make([]string, 0, len(all))
	for name, each := range all {
		// What is on its way to other brokers is listed only while there is some.
		if each.carries != AnyKind {
			if messages, _ := each.queue.Depth(); messages == 0 {
				continue
			}
		}
		names = append(names, name)
	}
	return names
}

// Totals describes the whole broker.
type Totals struct {
	Memory, MemoryLimit int64
	// DeletedMessages went with their queue or subscription.
	DeletedMessages uint64
	// RoutedRepeats arrived from other brokers a second time, and were dropped.
	RoutedRepeats uint64
	// Refusal is why sends are refused now, or nil.
	Refusal error
}

// Totals describes the whole broker.
func (e *Engine) Totals() Totals {
	totals := Totals{Memory: e.usedMemory(), MemoryLimit: e.Memory, DeletedMessages: e.counters.deleted, RoutedRepeats: e.counters.repeats, Refusal: e.Store.Room(0)}
	if err := e.memoryRoom(); err != nil {
		totals.Refusal = err
	}
	return totals
}

// Delete removes a destination with its messages; a topic takes its subscriptions along.
func (e *Engine) Delete(kind Kind, name string) *Error {
	found, err := e.named(kind, name)
	if err == nil {
		e.delete(found)
	}
	return err
}

// Resume lets a held ordering group go on. With skip its head is dead-lettered.
func (e *Engine) Resume(name, group string, skip bool) *Error {
	found, err := e.named(Queue, name)
	if err != nil {
		return err
	}
	if !found.queue.Resume(group, skip) {
		return refuse(NotFound, "the %s has no held ordering group %q", found, abridged(group))
	}
	found.Wake()
	return nil
}

type purge struct {
	source   *destination
	from, to uint64
	count    int
	client   *Client
}

// Purge removes the messages that are waiting in a queue now, a slice each
// Step. Once that is stored, client gets a Confirmed whose Count says how many.
func (e *Engine) Purge(name string, client *Client) *Error {
	found, err := e.named(Queue, name)
	if err == nil {
		e.purges = append(e.purges, &purge{source: found, to: found.queue.Last(), client: client})
	}
	return err
}

func (e *Engine) continuePurges() {
	if len(e.purges) == 0 {
		return
	}
	e.purges = slices.DeleteFunc(e.purges, func(job *purge) bool {
		count, next := 0, uint64(0)
		if !job.source.deleted {
			count, next = job.source.queue.Purge(job.from, job.to, sliceSize)
		}
		if job.count, job.from = job.count+count, next; next == 0 {
			e.wait(waiter{client: job.client, kind: Confirmed, link: job, count: job.count})
		}
		return next == 0
	})
}
