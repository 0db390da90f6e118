package engine

import (
	"bytes"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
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

	// The rest travels in notes.
	unclaimed []string // sorted; those of its queues that have only been sent to
	// subscribed has the topics and patterns of its durable subscriptions, if it has targets.
	subscribed []string
	patterns   map[BrokerID]patterns // by target
}

func (n *node) hosts(name string) bool {
	_, found := slices.BinarySearch(n.queues, name)
	return found
}

// claims reports whether the broker has declared a queue, or has had a consumer on it.
func (n *node) claims(name string) bool {
	_, onlySentTo := slices.BinarySearch(n.unclaimed, name)
	return n.hosts(name) && !onlySentTo
}

// patterns says which messages a broker forwards to one target. A nil list admits all.
type patterns struct{ topics, queues []string }

func (p patterns) admit(to broker.Address) bool {
	switch {
	case to.Kind == broker.Topic && p.topics != nil:
		return matchesAny(p.topics, to.Name)
	case to.Kind == broker.Queue && p.queues != nil:
		return matchesAny(p.queues, to.Name)
	default:
		return true
	}
}

func matchesAny(list []string, name string) bool {
	return slices.ContainsFunc(list, func(pattern string) bool { return policy.Match(pattern, name) })
}

// A note adds a sorted list of names to the node before it. It has a node's
// layout, with its kind for a name and an id that no broker has as a target, so
// a reader that does not know it takes it for a broker out of reach.
const (
	noteUnclaimed  = "unclaimed"
	noteSubscribed = "subscribed"
	noteTopics     = "topics" // names one target
	noteQueues     = "queues" // names one target
)

func noteID() BrokerID { return BrokerID(bytes.Repeat([]byte{0xff}, len(BrokerID{}))) }

func (e encoder) bareNode(n *node) encoder {
	e = e.broker(n.id).text(n.name).number(n.version).flag(n.complete).brokers(n.targets).number(uint64(len(n.queues)))
	for _, name := range n.queues {
		e = e.text(name)
	}
	return e
}

// note writes nothing for a nil list.
func (e encoder) note(kind string, names []string, targets ...BrokerID) encoder {
	if names == nil {
		return e
	}
	return e.bareNode(&node{id: noteID(), name: kind, targets: targets, queues: slices.Sorted(slices.Values(names))})
}

func (e encoder) node(n *node) encoder {
	e = e.bareNode(n).note(noteUnclaimed, n.unclaimed).note(noteSubscribed, n.subscribed)
	for _, target := range n.targets {
		e = e.note(noteTopics, n.patterns[target].topics, target).note(noteQueues, n.patterns[target].queues, target)
	}
	return e
}

func (n *node) takeNote(note *node) {
	switch note.name {
	case noteUnclaimed:
		n.unclaimed = note.queues
	case noteSubscribed:
		n.subscribed = note.queues
	case noteTopics, noteQueues:
		for _, target := range note.targets {
			n.restrict(target, note.name, note.queues)
		}
	}
}

func (n *node) restrict(target BrokerID, kind string, list []string) {
	if n.patterns == nil {
		n.patterns = map[BrokerID]patterns{}
	}
	if list == nil {
		list = []string{} // which admits nothing
	}
	given := n.patterns[target]
	if kind == noteTopics {
		given.topics = list
	} else {
		given.queues = list
	}
	n.patterns[target] = given
}

// bareNode returns nil if what follows is malformed.
func (d *decoder) bareNode() *node {
	read := &node{id: d.broker(), name: d.text(), version: d.number(), complete: d.flag(), targets: d.brokers()}
	for count := d.number(); count > 0; count-- {
		name := d.text()
		if name == "" {
			return nil
		}
		read.queues = append(read.queues, name)
	}
	if d.err != nil || !slices.IsSorted(read.queues) || len(read.name) > policy.MaxNameLength || read.id == (BrokerID{}) {
		return nil
	}
	return read
}

func parseAdvert(advert []byte) ([]*node, *broker.Error) {
	var nodes []*node
	for fields := (decoder{rest: advert}); len(fields.rest) > 0 || len(nodes) == 0; {
		switch read := fields.bareNode(); {
		case read == nil, read.id == noteID() && len(nodes) == 0:
			return nil, broker.Refuse(broker.Malformed, "the target's description of its network is malformed")
		case read.id == noteID():
			nodes[len(nodes)-1].takeNote(read)
		default:
			nodes = append(nodes, read)
		}
	}
	return nodes, nil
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
	advert := encoder(nil).node(e.ownNode())
	for _, each := range e.downstream() {
		advert = advert.node(each)
	}
	e.topology.advert = slices.Clip(advert)
	return e.topology.advert
}

func (e *Engine) ownNode() *node {
	own := &node{id: e.self, name: e.Name, version: e.topology.ownVersion, complete: true, patterns: map[BrokerID]patterns{}}
	for _, each := range e.usable {
		if !each.heard() {
			own.complete = false
			continue
		}
		own.targets = append(own.targets, each.id())
		own.patterns[each.id()] = each.patterns
	}
	for name, each := range e.queues {
		switch {
		case !each.durable:
		case each.kind == broker.Queue:
			own.queues = append(own.queues, name)
		case each.kind == broker.Subscription && len(e.usable) > 0:
			own.subscribed = append(own.subscribed, each.topic)
		}
	}
	for _, each := range e.unclaimed.All() {
		own.unclaimed = append(own.unclaimed, each.name)
	}
	slices.Sort(own.queues)
	slices.Sort(own.subscribed)
	own.subscribed = slices.Compact(own.subscribed)
	return own
}

// subscriptionsChanged is called when a subscription comes or goes.
func (e *Engine) subscriptionsChanged(subscription *destination) {
	if subscription.durable && len(e.usable) > 0 {
		e.ownNodeChanged()
	}
}
