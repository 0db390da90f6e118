package queue

// Status is a queue's messages by state, and who is at it.
type Status struct {
	Ready    int64 // wait only for a consumer
	Blocked  int64 // wait for their group
	Delayed  int64
	Held     int64
	InFlight int64 // with consumers, or in prepared transactions
	Bytes    int64
	// Oldest is when the oldest message arrived, or 0.
	Oldest         int64
	Consumers      int
	Groups         int
	OrderingGroups int
	// RunnableGroups wait only for a consumer.
	RunnableGroups int64
	Paused         bool
	// Last is the highest position ever added.
	Last uint64
}

// Depth sums the messages in every state.
func (s *Status) Depth() int64 { return s.Ready + s.Blocked + s.Delayed + s.Held + s.InFlight }

// Status counts no message whose removal is being logged, except in Bytes.
func (q *Queue) Status() Status {
	status := Status{
		Ready: q.counts[ready], Blocked: q.counts[blocked], Delayed: q.counts[delayed], Held: q.counts[held],
		InFlight: q.counts[inFlight] + q.counts[withheld], Bytes: q.bytes, Consumers: len(q.consumers),
		Groups: len(q.groups), OrderingGroups: len(q.orderings),
		RunnableGroups: q.readyGroups, Paused: q.paused, Last: q.last,
	}
	if _, oldest, found := q.entries.Seek(0); found {
		status.Oldest = int64(oldest.arrived) * 1000
	}
	return status
}

// Depth returns all the messages that the queue stores, and their bytes.
func (q *Queue) Depth() (messages, bytes int64) { return int64(q.entries.Len()), q.bytes }

// SelectorFailures counts the messages that a consumer's selector could not be evaluated on.
func (q *Queue) SelectorFailures() uint64 { return q.failures }

// Last returns the highest position ever added.
func (q *Queue) Last() uint64 { return q.last }

// Consumers returns the attached consumers, then the browsers.
func (q *Queue) Consumers() []*Consumer {
	return append(append([]*Consumer(nil), q.consumers...), q.browsers...)
}
