package core

import (
	"github.com/towline-mq/towline/internal/budget"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/topology"
)

// What an Operator reports. These are values, with nothing of the engine in them.

type (
	Status         = engine.Status
	Counters       = engine.Counters
	Rates          = engine.Rates
	Traffic        = engine.Traffic
	Totals         = engine.Totals
	ConsumerStatus = engine.ConsumerStatus
	Explanation    = engine.Explanation
	BrokerID       = topology.BrokerID
	RouteStatus    = engine.RouteStatus
	LaneStatus     = engine.LaneStatus
	NodeStatus     = engine.NodeStatus
)

// What an operator is shown before a command, and hands back to confirm it.

type (
	Subject  = engine.Subject
	Contents = engine.Contents
	Plan     = engine.Plan
	Span     = engine.Span
	Survey   = engine.Survey
)

// DescribeMemory names a kind of memory for an operator, in the plural.
func DescribeMemory(kind budget.Kind) string { return engine.DescribeMemory(kind) }

// MaxSpans bounds a Plan.
const MaxSpans = engine.MaxSpans

// Inspected is a copy of what a queue knows of one message. Its Body pins bytes
// in the store, which are read without the lock, and must be released.
type Inspected = engine.Inspected

// Summary is a destination as a list shows it.
type Summary struct {
	Status
	// DeadLetters says that dead letters go to this queue, or that its oldest message is one.
	DeadLetters bool
}

// Detail is a destination, with all that would go if it were deleted at the same moment.
type Detail struct {
	Summary
	Contents Contents
	// Partitions is empty but for a pull group, and a topic that has a log.
	Partitions []PartitionStatus
}

// GroupStatus describes a message group or an ordering group.
type GroupStatus struct {
	Name              string
	Waiting, InFlight int
	// Head is the next message to go, or 0.
	Head uint64
	Held bool
	// Owner has the group, or its messages in flight. It may be nil.
	Owner *ConsumerStatus
}

// RoutingStatus is the broker's routes and what lies beyond them.
type RoutingStatus struct {
	ID      BrokerID
	Routes  []RouteStatus
	Network []NodeStatus
	// Traffic has the routes' counters in its Lanes.
	Traffic Traffic
}
