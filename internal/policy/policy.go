// Package policy holds the settings that apply to one destination, and the
// patterns that choose destinations by name.
package policy

import "time"

// Overflow says what happens to a send that finds its destination full.
type Overflow uint8

// The values of on_full.
const (
	Block Overflow = iota
	Reject
	DropOldest
)

// Policy is the settings of one destination. A subscription has its topic's.
// Each field's comment starts with its configuration key.
type Policy struct {
	AutoCreate bool // auto_create
	// A broker with routing targets creates a queue only if a rule sets auto_create.
	AutoCreateIsSet bool
	TopicByDefault  bool // default_kind: "queue" or "topic"

	MaxDeliveries   int           // max_deliveries; 0 is unlimited
	MaxReleases     int           // max_releases; 0 is unlimited
	RetryDelay      time.Duration // retry_delay
	RetryMultiplier float64       // retry_multiplier
	MaxRetryDelay   time.Duration // max_retry_delay; 0 caps at an hour, or at retry_delay if that is longer
	DeadLetterQueue string        // dead_letter_queue; empty drops and counts
	ExpiryQueue     string        // expiry_queue; empty drops and counts
	HoldLimit       time.Duration // hold_limit; 0 is none
	DuplicateWindow int           // duplicate_window, in keys; 0 turns detection off

	MaxMessages int64    // max_messages; 0 is unlimited
	MaxBytes    int64    // max_bytes; 0 is unlimited
	OnFull      Overflow // on_full: "block", "reject" or "drop-oldest"

	Retain time.Duration // retain: see RetainFor
	// A topic that is read by offset retains unless a rule sets retain.
	RetainIsSet    bool
	RetainMessages int64 // retain_messages; 0 is unlimited
	RetainBytes    int64 // retain_bytes; 0 is unlimited
	Partitions     int   // partitions, for a log that is made from now on

	LastValueKey string // last_value_key; empty replaces nothing

	FilterDialect string // filter_dialect: "jms", "sql92", "tag" or "convert_string_expressions"
	ReplaceFilter bool   // on_filter_change: "refuse" or "replace"

	GroupBuckets   int    // group_buckets; at least 1
	MaxExactGroups int    // max_exact_groups
	GroupRebalance bool   // group_rebalance
	Exclusive      bool   // exclusive
	OrderingGroup  string // ordering_group
	OrderingWindow int    // ordering_window; at least 1
	HoldPoison     bool   // on_poison: "dead-letter" or "hold"
}

// Limits on names, in bytes.
const (
	MaxNameLength  = 1024
	MaxGroupLength = 256
)

// Default returns the policy of a destination that no rule matches.
func Default() Policy {
	return Policy{
		AutoCreate:      true,
		MaxDeliveries:   10,
		MaxReleases:     20,
		RetryMultiplier: 1,
		DeadLetterQueue: "DLQ",
		DuplicateWindow: 20_000,
		FilterDialect:   "jms",
		GroupBuckets:    1024,
		MaxExactGroups:  100_000,
		OrderingWindow:  1,
		Partitions:      4,
	}
}
