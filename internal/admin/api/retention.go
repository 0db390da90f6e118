package api

import "time"

// Retention is what a topic keeps after it has been consumed, and the policy in force.
type Retention struct {
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
	// Those of the messages that a pull group has yet to finish, which neither age nor a purge drops.
	Unfinished int64 `json:"unfinished"`
	// When the oldest became visible.
	Oldest time.Time `json:"oldest,omitzero"`
	// Messages that are not yet due, and so not yet retained.
	Delayed    int64 `json:"delayed"`
	PullGroups int   `json:"pull_groups"`
	// Messages that were dropped since the start, by cause: age, bounds, room and purged.
	Dropped map[string]uint64 `json:"dropped"`
	// The policy key retain, or its default for a topic that RocketMQ clients use.
	RetainSeconds float64 `json:"retain_seconds"`
	// The policy key of this name. 0 is no bound.
	RetainMessages int64 `json:"retain_messages"`
	// The policy key of this name. 0 is no bound.
	RetainBytes    int64 `json:"retain_bytes"`
	PartitionCount int   `json:"partition_count"`
	// Lists omit them, and so does a topic that has yet to retain anything.
	Partitions []Partition `json:"partitions,omitempty"`
}

// Partition is one of a topic's, which RocketMQ calls a queue.
type Partition struct {
	Partition int `json:"partition"`
	// The offset of its oldest message.
	First uint64 `json:"first"`
	// The offset that its next message gets.
	Next  uint64 `json:"next"`
	Bytes int64  `json:"bytes"`
	// When its oldest message became visible.
	Oldest time.Time `json:"oldest,omitzero"`
}

// Cursor is a pull group's place in one partition.
type Cursor struct {
	Partition int `json:"partition"`
	// One of unset, begun (the topic keeps nothing for it until it commits), committed and reset (by a rewind, a purge or a restore, and the consumer has yet to pull from there).
	State string `json:"state"`
	// The group has finished every message below it.
	Offset uint64 `json:"offset"`
	// The offset that the partition's next message gets.
	End uint64 `json:"end"`
	// The messages between the two, whether or not the group's filter takes them.
	Lag   uint64 `json:"lag"`
	Bytes int64  `json:"bytes"`
	// When the message at the cursor became visible.
	Oldest time.Time `json:"oldest,omitzero"`
	// The present consumer has been given the messages below it.
	PulledTo uint64 `json:"pulled_to"`
	// The client that pulled last, since the broker started.
	ClientID string    `json:"client_id,omitempty"`
	Pulled   time.Time `json:"pulled,omitzero"`
	// Whether that client is connected, and has pulled within a minute or has messages to finish.
	Active bool `json:"active"`
}

// Place is where a topic retains a message.
type Place struct {
	Partition int    `json:"partition"`
	Offset    uint64 `json:"offset"`
}

// Retained is what all topics retain.
type Retained struct {
	Messages int64 `json:"messages"`
	// A message that a subscription has too is on disk once.
	Bytes int64 `json:"bytes"`
	// Messages that were dropped since the start, by cause: age, bounds, room and purged.
	Dropped map[string]uint64 `json:"dropped"`
	// The sum of the pull groups' lags.
	Lag int64 `json:"lag"`
	// The five pull groups for which topics must keep the most messages, or while the disk is full the most bytes.
	Holders []Holder `json:"holders"`
}

// Holder is a pull group whose unfinished messages cannot give way when memory or disk runs short.
type Holder struct {
	Name     string `json:"name"`
	Messages int64  `json:"messages"`
	Bytes    int64  `json:"bytes"`
	// Since its oldest unfinished message became visible.
	OldestSeconds int64 `json:"oldest_seconds"`
	Consumers     int   `json:"consumers"`
	// Its last pull since the broker started.
	Pulled time.Time `json:"pulled,omitzero"`
}

// RetainedSelection chooses among the retained messages that every pull group has finished.
type RetainedSelection struct {
	// Leaves out those that became visible at or after this time or duration, which is written as for a rewind.
	Before *string `json:"before,omitempty"`
	// From a dry run. Leaves out every message that the dry run did not count. If the topic has been replaced or the broker has restarted, the answer is 409.
	Plan *string `json:"plan,omitempty"`
	// Only counts.
	DryRun bool `json:"dry_run,omitempty"`
}

// RetainedOutcome is what a purge of retained messages did.
type RetainedOutcome struct {
	// The messages that it dropped, or in a dry run would drop.
	Matched int `json:"matched"`
	// Chosen messages that stay, because a pull group has yet to finish them.
	Unfinished int `json:"unfinished"`
	// The time that was understood.
	Before time.Time `json:"before,omitzero"`
	DryRun bool      `json:"dry_run"`
	// Set by a dry run. It stands for the matched messages in the request that confirms it.
	Plan string `json:"plan,omitempty"`
}

// Rewind says how far a subscription or a pull group goes back.
type Rewind struct {
	// One of start, a time such as 2026-03-01T14:30:00Z (UTC if it has no zone), and a duration before now such as 2h.
	To string `json:"to"`
	// From a dry run, whose time it stands for too. If the group has been replaced or the broker has restarted, the answer is 409.
	Plan *string `json:"plan,omitempty"`
	// Only counts.
	DryRun bool `json:"dry_run,omitempty"`
}

// Rewound is what a rewind did.
type Rewound struct {
	// One of subscription, pull-group and queue, which is a virtual topic's.
	Kind string `json:"kind"`
	// The time that was understood. The start has none.
	To time.Time `json:"to,omitzero"`
	// When the topic's oldest retained message became visible. Nothing earlier can come again.
	Oldest time.Time `json:"oldest,omitzero"`
	// The retained messages from the time on, whatever the filter says.
	Retained int64 `json:"retained"`
	Bytes    int64 `json:"bytes"`
	// The messages that come again. A subscription's dry run omits it, since that evaluates no filter.
	Replayed *int64 `json:"replayed,omitempty"`
	// Those that it had not finished, which come once. It is omitted with replayed.
	Waiting *int64 `json:"waiting,omitempty"`
	DryRun  bool   `json:"dry_run"`
	// Set by a dry run, for the request that confirms it.
	Plan string `json:"plan,omitempty"`
}
