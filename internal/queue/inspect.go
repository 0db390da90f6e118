package queue

import (
	"cmp"
	"iter"
	"maps"
	"sort"
)

func (s state) String() string {
	return [...]string{"ready", "blocked", "delayed", "held", "in-flight", "in-flight", "settled", "leaving"}[s]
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

// SeekWaiting returns the first waiting message at or after a position, or 0. If it has passed
// limit others first, it returns where to go on, with more set.
func (q *Queue) SeekWaiting(from uint64, limit int) (position uint64, more bool) {
	if q.waiting() == 0 {
		return 0, false
	}
	for position, each := range q.entries.From(from) {
		if each.state().waiting() {
			return position, false
		}
		if limit == 0 {
			return position, true
		}
		limit--
	}
	return 0, false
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
	Selector string
	Browser  bool
	// Exclusive and Priority are what it asked for. HasQueue says that the queue is its alone, and Standby that it is another's.
	Exclusive, HasQueue, Standby bool
	Priority                     int32
	Credit                       int64
	Unsettled                    int
	Delivered                    uint64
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
		Exclusive: c.Exclusive, Priority: c.Priority, HasQueue: c.queue.holder == c, Standby: !c.Browse && c.queue.holder != nil && c.queue.holder != c,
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

func (q *Queue) linesOf(ordering bool) map[string]*line {
	if ordering {
		return q.orderings
	}
	return q.groups
}

// GroupNames yields the names of the groups of one kind, in no order. The queue may change
// between any two: a group that exists throughout still comes once.
func (q *Queue) GroupNames(ordering bool) iter.Seq[string] { return maps.Keys(q.linesOf(ordering)) }

// Group describes one group, and reports whether it exists.
func (q *Queue) Group(ordering bool, name string) (GroupStatus, bool) {
	group := q.linesOf(ordering)[name]
	if group == nil {
		return GroupStatus{}, false
	}
	position := q.head(group)
	head, _ := q.entries.Get(position)
	status := GroupStatus{name, group.members - group.active, group.active, position, head.state() == held, group.holder}
	if !ordering {
		status.Consumer = cmp.Or(q.ownerOf(group, position), group.holder)
	}
	return status, true
}

// ConsumersAfter yields the consumers and browsers in order of arrival, each with a serial
// number, from the first whose number is above after.
func (q *Queue) ConsumersAfter(after uint64) iter.Seq2[uint64, *Consumer] {
	return func(yield func(uint64, *Consumer) bool) {
		first, second := arrivedAfter(q.consumers, after), arrivedAfter(q.browsers, after)
		for len(first)+len(second) > 0 {
			if len(first) == 0 || (len(second) > 0 && second[0].serial < first[0].serial) {
				first, second = second, first
			}
			if !yield(first[0].serial, first[0]) {
				return
			}
			first = first[1:]
		}
	}
}

func arrivedAfter(consumers []*Consumer, serial uint64) []*Consumer {
	return consumers[sort.Search(len(consumers), func(index int) bool { return consumers[index].serial > serial }):]
}
