// Package api has the requests and answers of the operator's REST API, which
// the server and the command line share. openapi.json documents each type
// under its name.
//
// Ids are strings, since they pass the integers that JavaScript can hold.
package api

import "time"

// Error is the body of every answer whose status is not 200.
type Error struct {
	Error string `json:"error"`
	// Where the mistake in a filter is, in characters from 1.
	Column int `json:"column,omitempty"`
}

// Empty is the answer of a command that has nothing to report.
type Empty struct{}

// Page is one page of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// The value of "after" that gives the next page. The last page has none.
	Next string `json:"next,omitempty"`
	// How many items all the pages have. Lists of messages and groups omit it.
	Total int `json:"total,omitempty"`
}

// Readiness says whether clients are served.
type Readiness struct {
	// One of starting, recovering, ready, refusing (consumers are served and sends are not), waiting (for the cluster) and stopping.
	State string `json:"state"`
	// What a member of a cluster waits for.
	Cause    string    `json:"cause,omitempty"`
	DiskFull bool      `json:"disk_full"`
	Recovery *Recovery `json:"recovery,omitempty"`
}

// Recovery is how far the broker has read its data directory.
type Recovery struct {
	// One of checkpoint and journal, which come in that order.
	Phase     string `json:"phase"`
	DoneBytes int64  `json:"done_bytes"`
	// The most that this phase has to read.
	TotalBytes int64 `json:"total_bytes"`
}

// User is whoever made the request.
type User struct {
	// Without a login it is "anonymous".
	Name string `json:"name"`
	// The broker's name.
	Broker string `json:"broker"`
	// Whether the user has manage on #, which status, history, connections and routes need.
	ManagesBroker bool `json:"manages_broker"`
}

// Depth counts messages by state.
type Depth struct {
	// The sum of the five states.
	Depth int64 `json:"depth"`
	// Waiting only for a consumer.
	Ready int64 `json:"ready"`
	// Waiting behind an earlier message of their group.
	Blocked int64 `json:"blocked"`
	// Scheduled, or waiting to be tried again.
	Delayed int64 `json:"delayed"`
	// In an ordering group that waits for an operator.
	Held int64 `json:"held"`
	// Delivered, and not yet acknowledged or committed.
	InFlight int64 `json:"in_flight"`
}

// Rates are messages a second, over the last sampling interval.
type Rates struct {
	InRate float64 `json:"in_rate"`
	// Counts every way out, not only acknowledgements.
	OutRate float64 `json:"out_rate"`
}

// Status describes the whole broker.
type Status struct {
	Name    string    `json:"name"`
	Started time.Time `json:"started"`
	// Why sends are refused now, if they are.
	Refusing string `json:"refusing,omitempty"`
	Depth
	Rates
	// The age of the oldest message in any queue.
	OldestSeconds int64 `json:"oldest_seconds"`
	Queues        int   `json:"queues"`
	Subscriptions int   `json:"subscriptions"`
	PullGroups    int   `json:"pull_groups"`
	Topics        int   `json:"topics"`
	Consumers     int   `json:"consumers"`
	Connections   int   `json:"connections"`
	// The transactions that are in doubt.
	Prepared int `json:"prepared_transactions"`
	// For how long the oldest of them has been.
	OldestPreparedSeconds int64 `json:"oldest_prepared_seconds"`
	// The size of the data directory.
	DiskBytes int64 `json:"disk_bytes"`
	// The size of the stored messages.
	LiveBytes int64 `json:"live_bytes"`
	DiskFull  bool  `json:"disk_full"`
	// The memory that counts against sends: the indexes, all else that stays when clients leave, and what clients hold beyond their reserves.
	// At index_limit, sends are refused.
	IndexBytes int64    `json:"index_bytes"`
	IndexLimit int64    `json:"index_limit"`
	Memory     Memory   `json:"memory"`
	Retained   Retained `json:"retained"`
	// Messages that went with their queue or subscription, since the start.
	DeletedMessages uint64 `json:"deleted_messages"`
	// Messages that were there at the start. With enqueued, they equal removed, deleted_messages and depth, once removals are stored.
	Recovered uint64 `json:"recovered"`
	// Messages that have entered any queue since the start, hidden and deleted queues included.
	Enqueued uint64 `json:"enqueued"`
	// Messages that have left any of them, by reason.
	Removed map[string]uint64 `json:"removed"`
	// Sends to topics that no subscription or route took.
	Unrouted uint64 `json:"unrouted"`
	// Those of them whose topic does not exist here.
	WithoutTopic uint64 `json:"without_topic"`
	// Messages for temporary destinations that had gone.
	DroppedReplies uint64 `json:"dropped_replies"`
	// Copies that were left out at a route's cap because they travel another path.
	SkippedCopies uint64 `json:"skipped_copies"`
	// Sends that were dropped as repeats.
	Duplicates uint64 `json:"duplicates"`
	// Messages that came from other brokers a second time, and were dropped.
	RoutedRepeats uint64 `json:"routed_repeats"`
}

// History is the last five minutes of a queue or of the broker, oldest first.
type History struct {
	IntervalSeconds float64  `json:"interval_seconds"`
	Samples         []Sample `json:"samples"`
}

// Sample is one point of a history.
type Sample struct {
	Time  time.Time `json:"time"`
	Depth int64     `json:"depth"`
	Rates
}

// Connection is a client's connection.
type Connection struct {
	ID string `json:"id"`
	// The JMS client id: AMQP's container id, OpenWire's client id, STOMP's client-id, or a RocketMQ consumer's client id.
	ClientID string `json:"client_id"`
	User     string `json:"user"`
	// One of amqp, openwire, rocketmq and stomp.
	Protocol string `json:"protocol"`
	// One of amqp, amqps, openwire, openwires, rocketmq, rocketmqs, stomp, stomps, ws and wss.
	Transport string `json:"transport"`
	Sessions  int    `json:"sessions"`
	Links     int    `json:"links"`
	// The client's HOST:PORT.
	Address string    `json:"address"`
	Opened  time.Time `json:"opened"`
}

// Routing is this broker's routes, and the brokers that they lead to.
type Routing struct {
	// This broker's identity.
	ID     string  `json:"id"`
	Name   string  `json:"name"`
	Routes []Route `json:"routes"`
	// The brokers downstream as last heard, nearest first.
	Network []Node `json:"network"`
}

// Route is the way to one target.
type Route struct {
	Target string `json:"target"`
	// False for a target that was removed and still has a backlog.
	Configured bool `json:"configured"`
	Connected  bool `json:"connected"`
	// Why it is not connected.
	Cause string `json:"cause,omitempty"`
	// When it last went up or down.
	Since time.Time `json:"since,omitzero"`
	// The target's own name, once heard.
	Broker string `json:"broker,omitempty"`
	// The target's id in the network, once heard.
	BrokerID   string `json:"broker_id,omitempty"`
	Messages   int64  `json:"messages"`
	Bytes      int64  `json:"bytes"`
	MaxBacklog int64  `json:"max_backlog"`
	// Copies that were left out at the cap because they travel another path.
	Skipped uint64 `json:"skipped"`
	// Messages that have left its backlogs, by reason.
	Removed map[string]uint64 `json:"removed"`
	// The deepest backlogs, at most 100. Queues of the kind outbox are all of them.
	Backlogs []Backlog `json:"backlogs"`
}

// Backlog is the messages for one destination that wait for one target.
type Backlog struct {
	// Its name under /queues, for browsing, why, purge, move and retry.
	Queue string `json:"queue"`
	// The destination, as queue://NAME or topic://NAME.
	Address  string `json:"address"`
	Messages int64  `json:"messages"`
	Bytes    int64  `json:"bytes"`
	// Why the target takes nothing from it for now.
	Cause string    `json:"cause,omitempty"`
	Since time.Time `json:"since,omitzero"`
}

// Node is a broker downstream.
type Node struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// The ids of the brokers that it forwards to.
	Targets []string `json:"targets"`
	// How many queues it hosts.
	Queues int `json:"queues"`
}
