package topology

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// Target is a broker that this one is configured to forward to.
type Target struct {
	// Name is the configuration's name for it.
	Name     string
	Patterns Patterns
	// Advert is the last that it sent, with its own node first. It is empty until it has been heard.
	Advert    Nodes
	Connected bool
}

// Heard reports whether the target has ever sent an advert.
func (t *Target) Heard() bool { return len(t.Advert) > 0 }

// ID is zero until the target has been heard.
func (t *Target) ID() BrokerID {
	if !t.Heard() {
		return BrokerID{}
	}
	return t.Advert[0].ID
}

// Network is the brokers downstream of one broker, as its targets last described
// them. Neither it nor anything that it returns may be changed.
type Network struct {
	self BrokerID
	name string
	// Both lists are in the configuration's order. usable leaves out the unfit targets.
	configured, usable []*Target
	unfit              map[string]*broker.Error
	// nodes has the newest version of each broker that the usable targets lead to.
	nodes map[BrokerID]*Node
}

// New merges what the targets of the broker with this id and name have said. It keeps targets.
func New(self BrokerID, name string, targets []Target) *Network {
	n := &Network{self: self, name: name, unfit: map[string]*broker.Error{}}
	for index := range targets {
		n.add(&targets[index])
	}
	n.nodes = n.newestNodes()
	reachable := map[BrokerID]*Node{}
	for _, each := range n.Downstream() {
		reachable[each.ID] = each
	}
	n.nodes = reachable
	return n
}

func (n *Network) add(target *Target) {
	n.configured = append(n.configured, target)
	twin := slices.IndexFunc(n.usable, func(other *Target) bool { return other.Heard() && other.ID() == target.ID() })
	switch {
	case target.ID() == n.self:
		n.unfit[target.Name] = broker.Refuse(broker.NotAllowed, "the target %s is this broker itself", target.Name)
	case twin >= 0:
		n.unfit[target.Name] = broker.Refuse(broker.NotAllowed, "the targets %s and %s are the same broker", n.usable[twin].Name, target.Name)
	default:
		n.usable = append(n.usable, target)
	}
}

func (n *Network) newestNodes() map[BrokerID]*Node {
	newest := map[BrokerID]*Node{}
	for _, target := range n.usable {
		for _, heard := range target.Advert {
			known := newest[heard.ID]
			if heard.ID != n.self && (known == nil || known.Version < heard.Version) {
				newest[heard.ID] = heard
			}
		}
	}
	return newest
}

// Unfit returns why a target cannot be used, or nil.
func (n *Network) Unfit(target string) *broker.Error { return n.unfit[target] }

// Forwards reports whether any target can be used.
func (n *Network) Forwards() bool { return len(n.usable) > 0 }

// SameNodes reports whether two networks have the same brokers, at the same versions.
func (n *Network) SameNodes(other *Network) bool {
	for id, own := range n.nodes {
		if theirs := other.nodes[id]; theirs == nil || theirs.Version != own.Version {
			return false
		}
	}
	return len(n.nodes) == len(other.nodes)
}

// OwnNode returns a new node for this broker. The caller adds its version, queues and subscriptions.
func (n *Network) OwnNode() *Node {
	own := &Node{ID: n.self, Name: n.name, Complete: true, Patterns: map[BrokerID]Patterns{}}
	for _, target := range n.usable {
		if !target.Heard() {
			own.Complete = false
			continue
		}
		own.Targets = append(own.Targets, target.ID())
		own.Patterns[target.ID()] = target.Patterns
	}
	return own
}

// Downstream returns all the brokers that the targets lead to.
func (n *Network) Downstream() Nodes { return n.Reach(broker.Address{}, nil, n.usable...) }

// Reach returns the brokers to which some targets can take a message for an
// address. The paths pass neither this broker nor any on the message's trail,
// which may be nil, and they end at the trail's host.
func (n *Network) Reach(to broker.Address, trail *Trail, via ...*Target) (found Nodes) {
	seen := map[BrokerID]bool{}
	visit := func(id BrokerID) {
		if next := n.nodes[id]; next != nil && !seen[id] && !trail.Passed(id) {
			seen[id] = true
			found = append(found, next)
		}
	}
	for _, target := range via {
		if target.Patterns.Admit(to) {
			visit(target.ID())
		}
	}
	for index := 0; index < len(found); index++ {
		current := found[index]
		if trail != nil && current.ID == trail.Host {
			continue
		}
		for _, id := range current.Targets {
			if current.Patterns[id].Admit(to) {
				visit(id)
			}
		}
	}
	return found
}

// Host returns the broker downstream that a message for a queue would go to, or nil.
func (n *Network) Host(queue string) *Node {
	return n.Reach(queueAddress(queue), nil, n.usable...).Host(queue)
}

// TargetsFor names the targets that lead to a queue's host. While it has no
// host, it names all whose patterns admit the queue.
func (n *Network) TargetsFor(queue string) (names []string) {
	to, host := queueAddress(queue), n.Host(queue)
	for _, target := range n.configured {
		if target.Patterns.Admit(to) && (host == nil || n.Reach(to, nil, target).Include(host.ID)) {
			names = append(names, target.Name)
		}
	}
	return names
}

// TakesUnhosted reports whether the messages for a queue that nobody hosts go to
// a target. They go up to a hub, and never down to a site: so only to a sole
// target that does not list this broker as a target of its own. One that has not
// been heard is assumed to be a hub, so the caller must ask again before any leaves.
func (n *Network) TakesUnhosted(target *Target) bool {
	if len(n.usable) != 1 {
		return false
	}
	if !target.Heard() {
		return true
	}
	node := target.Advert[0]
	return node.Complete && !slices.Contains(node.Targets, n.self)
}

// Covers reports whether some other targets make one target's copy of a message
// needless. A queue's message needs only one path. A topic's must reach each
// broker beyond the target, and the target itself unless that only passes it on.
func (n *Network) Covers(to broker.Address, trail *Trail, others []*Target, target *Target) bool {
	if len(others) == 0 {
		return false
	}
	if to.Kind == broker.Queue {
		return true
	}
	needed := n.Reach(to, trail, target)
	if len(needed) > 1 && !matchesAny(needed[0].Subscribed, to.Name) {
		needed = needed[1:]
	}
	reached := n.Reach(to, trail, others...)
	return len(needed) > 0 && !slices.ContainsFunc(needed, func(each *Node) bool { return !reached.Include(each.ID) })
}

func queueAddress(name string) broker.Address { return broker.Address{Kind: broker.Queue, Name: name} }
