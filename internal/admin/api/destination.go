package api

import "time"

// Destination is what queues and topics have in common. Counts start with the broker.
type Destination struct {
	// Differs from the id of any namesake, earlier or later.
	ID   string `json:"id"`
	Name string `json:"name"`
	// One of queue, subscription, pull-group and topic; or relay and outbox, which hold messages for other brokers; or timetable, which holds schedules.
	Kind string `json:"kind"`
	// False for what ends with its connection.
	Durable bool `json:"durable"`
	// Sends that were dropped as repeats.
	Duplicates uint64 `json:"duplicates"`
	Refused    uint64 `json:"refused"`
	// Sends that wait for room now.
	BlockedSends int `json:"blocked_sends"`
	// Lists omit it.
	Contents Contents `json:"contents,omitzero"`
}

// Contents is all that goes with a destination when it is deleted. A topic's is that of its subscriptions and its log, and a pull group's is its lag.
type Contents struct {
	// Includes in_flight.
	Messages int64 `json:"messages"`
	InFlight int64 `json:"in_flight"`
	// Sends that open transactions hold for it.
	Staged        int64 `json:"staged"`
	Consumers     int   `json:"consumers"`
	Subscriptions int   `json:"subscriptions"`
	// A topic's retained messages, which are no part of messages.
	Retained int64 `json:"retained"`
	// Those that it will retain once they are due.
	Delayed    int64 `json:"delayed"`
	PullGroups int   `json:"pull_groups"`
	// Stands for these contents in a deletion.
	Plan string `json:"plan"`
}

// Deletion limits the deletion of a destination to what was shown.
type Deletion struct {
	// From its contents. If it has gained anything since, or the broker has restarted, the answer is 409.
	Plan *string `json:"plan,omitempty"`
}

// Target names the queue that a command is meant for.
type Target struct {
	// The queue's id. If a namesake has replaced it, the answer is 409.
	QueueID *string `json:"queue_id,omitempty"`
}

// Head names the message that holds an ordering group.
type Head struct {
	// Its id. If it is not the group's held head, the answer is 409.
	Head *string `json:"head,omitempty"`
}

// Topic is a topic. Its subscriptions and pull groups are listed among the queues.
type Topic struct {
	Destination
	Published uint64 `json:"published"`
	// Sends that no subscription took.
	Unrouted uint64 `json:"unrouted"`
	// Sends a second, over the last sampling interval.
	InRate    float64    `json:"in_rate"`
	Retention *Retention `json:"retention,omitempty"`
}

// Queue is a queue, a subscription, a backlog for another broker, or a pull group, whose depth is its lag.
type Queue struct {
	Destination
	// A subscription's topic or pattern, or the topic of a pull group or of a virtual topic's queue.
	Topic string `json:"topic,omitempty"`
	// A subscription's filter.
	Filter string `json:"filter,omitempty"`
	Paused bool   `json:"paused"`
	// Whether it is configured to take dead, expired or unroutable messages, or its oldest message is one.
	DeadLetters bool `json:"dead_letters"`
	Depth
	Rates
	// The size of its messages. One that several subscriptions share is on disk once.
	Bytes int64 `json:"bytes"`
	// Since the oldest message arrived, in flight or not.
	OldestSeconds  int64 `json:"oldest_seconds"`
	Consumers      int   `json:"consumers"`
	Groups         int   `json:"groups"`
	OrderingGroups int   `json:"ordering_groups"`
	// Groups that wait only for a consumer.
	RunnableGroups int64 `json:"runnable_groups"`
	// Messages that it had when the broker started.
	Recovered uint64 `json:"recovered"`
	Enqueued  uint64 `json:"enqueued"`
	// Messages that have left, by reason.
	Removed map[string]uint64 `json:"removed"`
	// Messages that a filter could not be evaluated on.
	FilterFailures uint64 `json:"filter_failures"`
	// A pull group's, by partition. Lists omit them.
	Cursors []Cursor `json:"cursors,omitempty"`
}

// Filter is a subscription's filter.
type Filter struct {
	// Empty takes every message.
	Filter *string `json:"filter,omitempty"`
}

// NewQueue is what a new subscription may be given.
type NewQueue struct {
	Filter
	// One of latest (the default) and earliest, which starts it with the messages that its topic retains. One that exists stays as it is.
	From string `json:"from,omitempty"`
}

// FilterChange is a subscription's new filter.
type FilterChange struct {
	Filter
	Target
}

// Consumer is a link that receives from a queue.
type Consumer struct {
	ID       string `json:"id"`
	Queue    string `json:"queue"`
	ClientID string `json:"client_id"`
	Selector string `json:"selector,omitempty"`
	Browser  bool   `json:"browser"`
	// Whether it asked to have the queue alone.
	Exclusive bool `json:"exclusive"`
	// A higher one is served first.
	Priority int32 `json:"priority"`
	// Whether it gets nothing because another consumer has the queue alone.
	Standby bool `json:"standby"`
	// How many more messages it has asked for.
	Credit    int64  `json:"credit"`
	Unsettled int    `json:"unsettled"`
	Delivered uint64 `json:"delivered"`
	// The message groups that it owns.
	Groups int `json:"groups"`
	// When it last settled a message or began to hold one.
	Progressed time.Time `json:"progressed,omitzero"`
}

// Group is a message group or an ordering group that has messages.
type Group struct {
	Name string `json:"name"`
	// One of message and ordering.
	Kind     string `json:"kind"`
	Waiting  int    `json:"waiting"`
	InFlight int    `json:"in_flight"`
	// The id of the next message to go.
	Head string `json:"head,omitempty"`
	// Whether it waits for an operator to retry or skip its head.
	Held  bool      `json:"held"`
	Owner *Consumer `json:"owner,omitempty"`
}

// Explanation says why a message has not been delivered or finished.
type Explanation struct {
	// The message that is explained. An empty queue has none.
	Message string `json:"message,omitempty"`
	// One of none, no-consumer, no-credit, session-window-closed, consumer-not-reading, outgoing-memory,
	// too-many-unsettled, returning, no-matching-selector, group-owner-busy, exclusive-handover, predecessor-waiting,
	// predecessor-in-flight, group-held, retry-delay, scheduled, schedule-hindered, open-transaction, prepared-transaction, in-flight, paused,
	// isolating-suspects, selector-evaluating, selector-short-of-memory, dispatching, no-host-known,
	// route-down, remote-queue-full and forwarding; and for a pull group not-pulled, uncommitted, behind and rewind-pending.
	Cause   string `json:"cause"`
	Summary string `json:"summary"`
	Remedy  string `json:"remedy"`
	// The id of the message that blocks it.
	Blocker  string    `json:"blocker,omitempty"`
	Consumer *Consumer `json:"consumer,omitempty"`
	Group    string    `json:"group,omitempty"`
	// The id of the prepared transaction that it waits for.
	Transaction string    `json:"transaction,omitempty"`
	Since       time.Time `json:"since,omitzero"`
	// When the wait ends unaided.
	Until time.Time `json:"until,omitzero"`
}
