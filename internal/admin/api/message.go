package api

import "time"

// Headers are the standard fields that a sender sets.
type Headers struct {
	// JMSMessageID. A send without one is given one.
	MessageID     string `json:"message_id,omitempty"`
	CorrelationID string `json:"correlation_id,omitempty"`
	ReplyTo       string `json:"reply_to,omitempty"`
	// JMSType.
	Subject     string `json:"subject,omitempty"`
	ContentType string `json:"content_type,omitempty"`
	// JMSXGroupID.
	Group string `json:"group,omitempty"`
	// JMSXGroupSeq. A negative one closes the group.
	GroupSequence int32  `json:"group_sequence,omitempty"`
	OrderingGroup string `json:"ordering_group,omitempty"`
}

// Message is a message in a queue, as a consumer would get it.
type Message struct {
	// Its position in this queue, in decimal. A move gives it a new one.
	ID string `json:"id"`
	// One of ready, blocked, delayed, held and in-flight; or for a topic's, retained.
	State string `json:"state"`
	Place *Place `json:"place,omitempty"`
	// In bytes, with its headers.
	Size    int64     `json:"size"`
	Arrived time.Time `json:"arrived"`
	// The sender's timestamp.
	Timestamp time.Time `json:"timestamp,omitzero"`
	Expires   time.Time `json:"expires,omitzero"`
	// When a delayed message may go.
	Due        time.Time `json:"due,omitzero"`
	Priority   int       `json:"priority"`
	Persistent bool      `json:"persistent"`
	// Earlier deliveries from this queue.
	Deliveries uint32 `json:"deliveries"`
	// Those of them that count against max_deliveries.
	Failures uint32 `json:"failures"`
	Headers
	Properties []Property `json:"properties"`
	Origin     *Origin    `json:"origin,omitempty"`
	Body       Body       `json:"body"`
	// Why the stored message cannot be read, if it cannot.
	Damage string `json:"damage,omitempty"`
}

// Origin says where a dead letter came from.
type Origin struct {
	// The queue or topic that it was sent to.
	Address string `json:"address"`
	// The queue or subscription that a retry returns it to.
	Queue string `json:"queue"`
	// Such as max-deliveries, rejected, expired, skipped or unroutable.
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
	// The error condition that the consumer rejected it with.
	Condition string `json:"condition,omitempty"`
	// The description of that error.
	Description string `json:"description,omitempty"`
	// Why it could not be routed.
	Detail string `json:"detail,omitempty"`
	// The brokers that it passed.
	Path string `json:"path,omitempty"`
}

// Body is the start of a message's body.
type Body struct {
	// One of text, bytes, value (a map, a list, a number) and none.
	Kind string `json:"kind"`
	// Up to 1 KiB of the body in a list, and 64 KiB for a single message.
	Preview string `json:"preview"`
	// Whether the preview is hexadecimal, because the body is not text.
	Hex bool `json:"hex"`
	// Whether the body has more than the preview.
	Truncated bool `json:"truncated"`
}

// Send is a message to send. It has text or base64 as its body, or neither.
type Send struct {
	Text   *string `json:"text,omitempty"`
	Base64 *string `json:"base64,omitempty"`
	Headers
	Properties []Property `json:"properties,omitempty"`
	// The default is true.
	Persistent *bool `json:"persistent,omitempty"`
	// From 0 to 9. The default is 4.
	Priority *int `json:"priority,omitempty"`
	// Time to live, in milliseconds.
	TTL int64 `json:"ttl_ms,omitempty"`
	// Delivery delay, in milliseconds.
	Delay int64 `json:"delay_ms,omitempty"`
	// The broker drops a later message with this key.
	DuplicateKey string `json:"duplicate_key,omitempty"`
}

// Sent confirms a send.
type Sent struct {
	MessageID string `json:"message_id"`
}

// Selection chooses among the messages that a queue has when the request
// arrives. With neither filter nor ids, it is all of them.
type Selection struct {
	// A filter, which must not be blank.
	Filter *string `json:"filter,omitempty"`
	// From 1 to 1,000 ids, each a position or a JMSMessageID.
	IDs []string `json:"ids,omitempty"`
	// Leaves out the messages after this position. A dry run gives it.
	Through string `json:"through,omitempty"`
	// From a dry run. Leaves out every message that the dry run did not count. If the queue has been replaced or the broker has restarted, the answer is 409.
	Plan *string `json:"plan,omitempty"`
	// Only counts.
	DryRun bool `json:"dry_run,omitempty"`
}

// Move chooses messages, and says where they go.
type Move struct {
	Selection
	// A queue or a subscription.
	To string `json:"to"`
}

// Outcome is what a purge, a move or a retry did.
type Outcome struct {
	// The messages that it applied to, or in a dry run would apply to.
	Matched int `json:"matched"`
	// Set by a purge that is no dry run.
	Purged *int `json:"purged,omitempty"`
	// Chosen messages that stay, because consumers have them.
	InFlight int `json:"in_flight"`
	// Chosen messages that a retry leaves, because they have no place to go back to.
	Left int `json:"left"`
	// Why the first of those is left.
	LeftReason string `json:"left_reason,omitempty"`
	// Set for a pull group, which only moves past the messages. Its topic goes on retaining them.
	Passed bool `json:"passed,omitempty"`
	// The last position that was considered.
	Through string `json:"through"`
	DryRun  bool   `json:"dry_run"`
	// Set by a dry run. It stands for the matched messages in the request that confirms it.
	Plan string `json:"plan,omitempty"`
	// The last of the matched messages, which the plan has no room for. It holds 262,144 runs of adjacent messages.
	Unplanned int `json:"unplanned,omitempty"`
}

// FilterTest is a filter, and either properties or a stored message to try it on.
type FilterTest struct {
	Filter string `json:"filter"`
	// For a filter without a prefix: jms, sql92, tag or convert_string_expressions. The default is the queue's, or jms.
	Dialect string `json:"dialect,omitempty"`
	// A header such as JMSPriority is a property of that name.
	Properties []Property `json:"properties,omitempty"`
	Queue      string     `json:"queue,omitempty"`
	// A position in the queue, or a JMSMessageID.
	Message string `json:"message,omitempty"`
}

// FilterResult is what a filter says about a message, and why.
type FilterResult struct {
	// One of match, no-match and failed.
	Result string       `json:"result"`
	Steps  []FilterStep `json:"steps"`
}

// FilterStep is one condition of a filter. It comes before those inside it.
type FilterStep struct {
	// How many AND, OR and NOT enclose it.
	Depth int    `json:"depth"`
	Text  string `json:"text"`
	// One of true, false, unknown and error.
	Truth string `json:"truth"`
	// The values that it read, and any rule that decided.
	Reason string `json:"reason,omitempty"`
	// Whether an earlier condition had settled the result.
	Skipped bool `json:"skipped"`
}
