package queue

import (
	"cmp"
	"iter"
	"slices"
)

func (s state) String() string {
	return [...]string{"ready", "blocked", "delayed", "held", "in-flight", "settled", "leaving"}[s]
}

// States yields the messages at or after a position with their states, apart
// from those whose removal is being logged.
func (q *Queue) States(from uint64) iter.Seq2[uint64, string] {
	return func(yield func(uint64, string) bool) {
		for position, each := range q.entries.From(from) {
			if each.state() <= inFlight && !yield(position, each.state().String()) {
				return
			}
		}
	}
}

// Waiting yields the waiting messages at or after a position, and whether each is durable.
func (q *Queue) Waiting(from uint64) iter.Seq2[uint64, bool] {
	return func(yield func(uint64, bool) bool) {
		for position, each := range q.entries.From(from) {
			if each.state().waiting() && !yield(position, each.has(flagDurable)) {
				return
			}
		}
	}
}

// IsWaiting reports whether a message is there, and neither in flight nor leaving.
func (q *Queue) IsWaiting(position uint64) bool {
	each, found := q.entries.Get(position)
	return found && each.state().waiting()
}

// HasReady reports whether a message waits only for a consumer.
func (q *Queue) HasReady() bool { return q.counts[ready] > 0 }

// ConsumerStatus describes a consumer.
type ConsumerStatus struct {
	Selector  string
	Browser   bool
	Credit    int64
	Unsettled int
	Delivered uint64
	// Groups counts the message groups that it owns exactly.
	Groups int
	// ProgressAt is when it last settled a message or began to hold one, or 0.
	ProgressAt int64
}

// Status describes the consumer.
func (c *Consumer) Status() ConsumerStatus {
	return ConsumerStatus{
		Selector: c.Selector.String(), Browser: c.Browse, Credit: credit(c.grant.Messages, c.delivered),
		Unsettled: c.flights.Len(), Delivered: c.delivered, Groups: len(c.owned), ProgressAt: c.progressAt,
	}
}

// GroupStatus describes a message group or an ordering group.
type GroupStatus struct {
	Name              string
	Waiting, InFlight int
	// Head is the next message to go, or 0.
	Head uint64
	Held bool
	// Consumer owns the group, or has its messages in flight; it may be nil.
	Consumer *Consumer
}

// Groups describes the first limit groups of one kind whose names come after a name.
func (q *Queue) Groups(ordering bool, after string, limit int) []GroupStatus {
	lines := q.groups
	if ordering {
		lines = q.orderings
	}
	names := make([]string, 0, limit+1)
	for name := range lines {
		if name > after && (len(names) < limit || (limit > 0 && name < names[limit-1])) {
			index, _ := slices.BinarySearch(names, name)
			names = slices.Insert(names, index, name)
			names = names[:min(len(names), limit)]
		}
	}
	groups := make([]GroupStatus, len(names))
	for index, name := range names {
		group := lines[name]
		head, _ := q.entries.Get(q.head(group))
		groups[index] = GroupStatus{name, group.members - group.active, group.active, q.head(group), head.state() == held, group.holder}
		if !ordering {
			groups[index].Consumer = cmp.Or(q.ownerOf(group, q.head(group)), group.holder)
		}
	}
	return groups
}
