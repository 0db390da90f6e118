// Package topology plans routes. It is a pure function of what brokers have
// advertised: it keeps no messages, reads no clock and does no I/O.
//
// A broker dials its targets, and each answers with an advert: its own Node and
// those of all the brokers downstream of it. So every broker knows the whole
// network ahead of it, and cycles need no special care. A broker that is down
// stays in the adverts: it is unreachable, not gone.
//
// New merges the targets' adverts into a Network, which is never changed. The
// Network then says where a message goes (PlanTopic, PlanQueue) and how a reply
// gets back (ReturnPaths). Package record has the bytes of adverts and trails.
package topology

import (
	"encoding/hex"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
)

// BrokerID is a store's identity. It is new after a wipe or a restore.
type BrokerID [16]byte

func (id BrokerID) String() string { return hex.EncodeToString(id[:]) }

// IsZero reports whether the id names no broker.
func (id BrokerID) IsZero() bool { return id == BrokerID{} }

// Node is what one broker says of itself.
type Node struct {
	ID   BrokerID
	Name string
	// Version grows whenever any other field changes.
	Version uint64
	// Complete says that the broker has heard from each of its targets.
	Complete bool
	Targets  []BrokerID
	// Patterns says what the broker forwards to each target.
	Patterns map[BrokerID]Patterns
	// Queues is sorted. So is Unclaimed, which has those of them that have only been sent to.
	Queues, Unclaimed []string
	// Subscribed has the topics and patterns of its durable subscriptions, if it has targets.
	Subscribed []string
}

// Hosts reports whether the broker has a queue.
func (n *Node) Hosts(queue string) bool {
	_, found := slices.BinarySearch(n.Queues, queue)
	return found
}

// Claims reports whether the broker has declared a queue, or has had a consumer on it.
func (n *Node) Claims(queue string) bool {
	_, onlySentTo := slices.BinarySearch(n.Unclaimed, queue)
	return n.Hosts(queue) && !onlySentTo
}

// Patterns says which messages a broker forwards to one target. A nil list
// admits all, and an empty one nothing.
type Patterns struct{ Topics, Queues []string }

// Admit reports whether the messages for an address are forwarded. The zero address always is.
func (p Patterns) Admit(to broker.Address) bool {
	switch {
	case to.Kind == broker.Topic && p.Topics != nil:
		return matchesAny(p.Topics, to.Name)
	case to.Kind == broker.Queue && p.Queues != nil:
		return matchesAny(p.Queues, to.Name)
	default:
		return true
	}
}

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return policy.Match(pattern, name) })
}

// Nodes is a list of brokers, nearest first.
type Nodes []*Node

// Include reports whether a broker is in the list.
func (nodes Nodes) Include(id BrokerID) bool {
	return slices.ContainsFunc(nodes, func(each *Node) bool { return each.ID == id })
}

// Complete reports whether each broker has heard from all its targets.
func (nodes Nodes) Complete() bool {
	return !slices.ContainsFunc(nodes, func(each *Node) bool { return !each.Complete })
}

// Host returns the first broker that has claimed a queue, or else the first that has it, or nil.
func (nodes Nodes) Host(queue string) (host *Node) {
	for _, each := range nodes {
		if each.Claims(queue) {
			return each
		}
		if host == nil && each.Hosts(queue) {
			host = each
		}
	}
	return host
}
