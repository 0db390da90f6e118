package engine

import (
	"cmp"
	"slices"

	"github.com/towline-mq/towline/internal/policy"
)

// MaxAdvertSize bounds an advert, in bytes.
const MaxAdvertSize = 64 << 20

// node is what one broker says of itself. An advert is its sender's node and
// those of all the brokers downstream of it, so every broker knows the whole
// network ahead of it, and cycles need no special care. A broker that is down
// stays in the adverts: it is unreachable, not gone.
type node struct {
	id      BrokerID
	name    string
	version uint64
	// complete says that it has heard from each of its targets.
	complete bool
	targets  []BrokerID
	queues   []string // sorted
}

func (n *node) hosts(name string) bool {
	_, found := slices.BinarySearch(n.queues, name)
	return found
}

func (e encoder) node(n *node) encoder {
	e = e.broker(n.id).text(n.name).number(n.version).flag(n.complete).brokers(n.targets).number(uint64(len(n.queues)))
	for _, name := range n.queues {
		e = e.text(name)
	}
	return e
}

func parseAdvert(advert []byte) ([]*node, *Error) {
	var nodes []*node
	for fields := (decoder{rest: advert}); len(fields.rest) > 0 || len(nodes) == 0; {
		read := &node{id: fields.broker(), name: fields.text(), version: fields.number(), complete: fields.flag(), targets: fields.brokers()}
		for count := fields.number(); count > 0 && fields.err == nil; count-- {
			if read.queues = append(read.queues, fields.text()); read.queues[len(read.queues)-1] == "" {
				fields.err = errShortRecord
			}
		}
		if fields.err != nil || !slices.IsSorted(read.queues) || len(read.name) > policy.MaxNameLength || read.id == (BrokerID{}) {
			return nil, refuse(Malformed, "the target's description of its network is malformed")
		}
		nodes = append(nodes, read)
	}
	return nodes, nil
}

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
	e.topology.changed, e.topology.advert = true, nil
}

// announce tells the watchers of a change, and has waiting messages planned again.
func (e *Engine) announce() {
	if !e.topology.changed {
		return
	}
	e.topology.changed = false
	for _, each := range e.topology.watchers {
		e.emit(each.client, each.link).Kind = Changed
	}
	for _, relay := range e.stalled {
		relay.relay.stalled = false
		relay.Wake()
	}
	e.stalled = nil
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
	for _, each := range e.reach(nil, e.usable...) {
		reachable[each.id] = each
		same = same && previous[each.id] != nil && previous[each.id].version == each.version
	}
	if e.topology.nodes = reachable; !same || len(previous) != len(reachable) {
		e.topologyChanged()
	}
}

// reach returns the brokers that routes lead to, nearest first, by paths that
// pass neither this broker nor any on a trail, and end at the trail's host.
func (e *Engine) reach(avoid *trail, routes ...*route) (found []*node) {
	seen := map[BrokerID]bool{}
	visit := func(id BrokerID) {
		if next := e.topology.nodes[id]; next != nil && !seen[id] && !avoid.passed(id) {
			seen[id], found = true, append(found, next)
		}
	}
	for _, each := range routes {
		visit(each.id())
	}
	for index := 0; index < len(found); index++ {
		if avoid != nil && found[index].id == avoid.host {
			continue
		}
		for _, id := range found[index].targets {
			visit(id)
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

// Advert describes this broker and the network downstream of it, for a broker
// that forwards to it. The result must not be changed.
func (e *Engine) Advert() []byte {
	if e.topology.advert != nil {
		return e.topology.advert
	}
	if e.topology.ownVersion == 0 {
		e.topology.ownVersion = e.newID()
	}
	own := node{id: e.self, name: e.Name, version: e.topology.ownVersion, complete: true}
	for _, each := range e.usable {
		if own.complete = own.complete && each.heard(); each.heard() {
			own.targets = append(own.targets, each.id())
		}
	}
	for name, each := range e.queues {
		if each.kind == Queue && each.durable {
			own.queues = append(own.queues, name)
		}
	}
	slices.Sort(own.queues)
	advert := encoder(nil).node(&own)
	for _, each := range e.reach(nil, e.usable...) {
		advert = advert.node(each)
	}
	e.topology.advert = slices.Clip(advert)
	return e.topology.advert
}

// plan is what becomes of the messages that have one destination and one trail.
type plan struct {
	action action
	routes []*route
	// next is the trail that they leave with.
	next   *trail
	reason string // why they wait, or have nowhere to go
}

type action uint8

const (
	forward action = iota
	deliverHere
	keepWaiting
	giveUp
)

// planFor is cached, so that it costs a message one lookup.
func (e *Engine) planFor(cache *plans, kind Kind, name string, from *trail) *plan {
	if cache.version != e.topology.version || cache.byTrail == nil || len(cache.byTrail) > 256 {
		*cache = plans{e.topology.version, map[*trail]*plan{}}
	}
	found := cache.byTrail[from]
	if found == nil {
		next := e.extended(from)
		candidates := slices.DeleteFunc(slices.Clone(e.usable), func(each *route) bool { return from.passed(each.id()) })
		if len(next.path) >= MaxHops {
			candidates = nil
		}
		if kind == Topic {
			found = e.planTopic(name, candidates)
		} else {
			found = e.planQueue(name, from, &next, candidates)
		}
		found.next = next.sealed()
		cache.byTrail[from] = found
	}
	return found
}

type plans struct {
	version uint64
	byTrail map[*trail]*plan
}

func (e *Engine) planTopic(name string, candidates []*route) *plan {
	if !slices.ContainsFunc(e.Routing.Topics, func(pattern string) bool { return policy.Match(pattern, name) }) {
		candidates = nil
	}
	return &plan{routes: candidates}
}

// planQueue may choose next's host.
func (e *Engine) planQueue(name string, from, next *trail, candidates []*route) *plan {
	ahead := e.reach(from, candidates...)
	complete := !slices.ContainsFunc(candidates, func(each *route) bool { return !each.heard() }) &&
		!slices.ContainsFunc(ahead, func(each *node) bool { return !each.complete })
	if next.host != e.self && e.topology.nodes[next.host] == nil && complete {
		// It was wiped, or taken out of the network.
		next.host = BrokerID{}
	}
	if hosted := e.queues[name] != nil; hosted && (next.host == e.self || next.host == BrokerID{}) {
		return &plan{action: deliverHere}
	}
	if nearest := slices.IndexFunc(ahead, func(each *node) bool { return each.hosts(name) }); nearest >= 0 && next.host == (BrokerID{}) {
		next.host = ahead[nearest].id
	}
	toHost := slices.DeleteFunc(slices.Clone(candidates), func(each *route) bool { return !includes(e.reach(from, each), next.host) })
	switch {
	case next.host == e.self:
		return &plan{action: giveUp, reason: "its host no longer has the queue"}
	case len(toHost) > 0:
		return &plan{routes: toHost}
	case len(candidates) == 1 && len(e.usable) == 1 && (next.host == BrokerID{} || !complete):
		return &plan{routes: candidates}
	case !complete || (len(e.usable) == 0 && len(e.Routing.Targets) > 0):
		return &plan{action: keepWaiting, reason: "no target has reported the queue, and not every broker downstream has been heard from"}
	case next.host != BrokerID{}:
		return &plan{action: giveUp, reason: "no path leads on to its host, " + cmp.Or(e.topology.nodes[next.host].name, next.host.String())}
	case len(candidates) == 0:
		return &plan{action: giveUp, reason: "no broker on its way hosts the queue"}
	default:
		return &plan{routes: candidates[:1]}
	}
}
