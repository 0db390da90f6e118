package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
)

// topology is the network downstream, merged from the routes' adverts.
type topology struct {
	nodes map[BrokerID]*node
	// version changes with anything that a plan depends on, and ownVersion with
	// this broker's node.
	version, ownVersion uint64
	// changed is set until the watchers have been told.
	changed  bool
	watchers []watcher
	// advert is nil until one is wanted for this version.
	advert []byte
}

type watcher struct {
	client *Client
	link   any
}

func (e *Engine) ownNodeChanged() {
	e.topology.ownVersion = 0
	e.topologyChanged()
}

func (e *Engine) topologyChanged() {
	e.topology.version++
	e.namesVersion++
	e.topology.changed, e.topology.advert = true, nil
}

// announce tells the watchers of a change, and has waiting messages planned again.
func (e *Engine) announce() {
	if !e.topology.changed {
		return
	}
	e.refreshWays()
	e.topology.changed = false
	for _, each := range e.topology.watchers {
		e.emit(each.client, each.link).Kind = Changed
	}
	for _, each := range e.stalled {
		each.stalled = false
		each.Wake()
	}
	e.stalled = nil
}

// stall has a relay or a lane looked at again when there is news of the network.
func (e *Engine) stall(waiting *destination) {
	if !waiting.stalled {
		waiting.stalled = true
		e.stalled = append(e.stalled, waiting)
	}
}

// mergeAdverts keeps the newest word of each broker that can be reached.
func (e *Engine) mergeAdverts() {
	merged := map[BrokerID]*node{}
	for _, each := range e.usable {
		for _, heard := range each.nodes {
			if known := merged[heard.id]; heard.id != e.self && (known == nil || known.version < heard.version) {
				merged[heard.id] = heard
			}
		}
	}
	previous := e.topology.nodes
	e.topology.nodes = merged
	reachable := map[BrokerID]*node{}
	same := true
	for _, each := range e.downstream() {
		reachable[each.id] = each
		same = same && previous[each.id] != nil && previous[each.id].version == each.version
	}
	e.topology.nodes = reachable
	if !same || len(previous) != len(reachable) {
		e.topologyChanged()
		e.waysChanged()
		e.wakeUnclaimed()
	}
}

// downstream returns all the brokers that the routes lead to, nearest first.
func (e *Engine) downstream() []*node { return e.reach(broker.Address{}, nil, e.usable...) }

// reach returns the brokers to which routes can take a message for an address,
// nearest first. The paths pass neither this broker nor any on the trail, and end
// at the trail's host. The zero address passes every target's patterns.
func (e *Engine) reach(to broker.Address, avoid *trail, routes ...*route) (found []*node) {
	seen := map[BrokerID]bool{}
	visit := func(id BrokerID) {
		if next := e.topology.nodes[id]; next != nil && !seen[id] && !avoid.passed(id) {
			seen[id], found = true, append(found, next)
		}
	}
	for _, each := range routes {
		if each.patterns.admit(to) {
			visit(each.id())
		}
	}
	for index := 0; index < len(found); index++ {
		if avoid != nil && found[index].id == avoid.host {
			continue
		}
		for _, id := range found[index].targets {
			if found[index].patterns[id].admit(to) {
				visit(id)
			}
		}
	}
	return found
}

func includes(nodes []*node, id BrokerID) bool {
	return slices.ContainsFunc(nodes, func(each *node) bool { return each.id == id })
}

// Watch posts Changed to a client whenever Advert may give something new, until
// it disconnects.
func (e *Engine) Watch(client *Client, link any) {
	e.topology.watchers = append(e.topology.watchers, watcher{client, link})
}
