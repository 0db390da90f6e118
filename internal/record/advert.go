package record

import (
	"bytes"
	"errors"
	"slices"

	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/topology"
)

// Advert stores what a target has said of the network: target, nodes as a text.
type Advert struct {
	Target string
	// Nodes is what the target's AppendNodes wrote.
	Nodes []byte
}

func (r *Advert) Append(buffer []byte) []byte { return begin(buffer, KindAdvert).advert(r) }

func (e encoder) advert(r *Advert) encoder { return e.text(r.Target).bytes(r.Nodes) }

// Decode reads a BlockAdvert too.
func (r *Advert) Decode(data []byte) error {
	d := fieldsOf(data)
	*r = Advert{Target: d.text(), Nodes: d.bytes()}
	return d.err
}

// A node is: broker, name, version, complete, the number of targets, those, the
// number of queues, and their names in order.
//
// Its other fields follow it as notes. A note has a node's layout, with its kind
// for a name, its sorted list for the queues, and an id that no broker has as a
// target. So the first release takes it for a broker out of reach.
const (
	noteUnclaimed  = "unclaimed"
	noteSubscribed = "subscribed"
	noteTopics     = "topics" // names one target
	noteQueues     = "queues" // names one target
)

func noteID() topology.BrokerID {
	return topology.BrokerID(bytes.Repeat([]byte{0xff}, len(topology.BrokerID{})))
}

// AppendNodes writes an advert, whose first node is its sender's.
func AppendNodes(buffer []byte, nodes ...*topology.Node) []byte {
	e := encoder(buffer)
	for _, node := range nodes {
		e = e.bareNode(node).note(noteUnclaimed, node.Unclaimed).note(noteSubscribed, node.Subscribed)
		for _, target := range node.Targets {
			patterns := node.Patterns[target]
			e = e.note(noteTopics, patterns.Topics, target).note(noteQueues, patterns.Queues, target)
		}
	}
	return e
}

func (e encoder) bareNode(n *topology.Node) encoder {
	return e.broker(n.ID).text(n.Name).number(n.Version).flag(n.Complete).brokers(n.Targets).texts(n.Queues)
}

// note writes nothing for a nil list.
func (e encoder) note(kind string, names []string, targets ...topology.BrokerID) encoder {
	if names == nil {
		return e
	}
	return e.bareNode(&topology.Node{ID: noteID(), Name: kind, Targets: targets, Queues: slices.Sorted(slices.Values(names))})
}

var errBadAdvert = errors.New("the target's description of its network is malformed")

// DecodeNodes reads an advert, which has at least one node.
func DecodeNodes(advert []byte) (nodes topology.Nodes, err error) {
	d := decoder{data: advert}
	for d.more() || len(nodes) == 0 {
		read := d.bareNode()
		switch {
		case read == nil, read.ID == noteID() && len(nodes) == 0:
			return nil, errBadAdvert
		case read.ID == noteID():
			addNote(nodes[len(nodes)-1], read)
		default:
			nodes = append(nodes, read)
		}
	}
	return nodes, nil
}

// bareNode returns nil if what follows is malformed.
func (d *decoder) bareNode() *topology.Node {
	read := &topology.Node{ID: d.broker(), Name: d.text(), Version: d.number(), Complete: d.flag(), Targets: d.brokers()}
	for count := d.number(); count > 0; count-- {
		name := d.text()
		if name == "" {
			return nil
		}
		read.Queues = append(read.Queues, name)
	}
	if d.err != nil || !slices.IsSorted(read.Queues) || len(read.Name) > policy.MaxNameLength || read.ID.IsZero() {
		return nil
	}
	return read
}

func addNote(node, note *topology.Node) {
	switch note.Name {
	case noteUnclaimed:
		node.Unclaimed = note.Queues
	case noteSubscribed:
		node.Subscribed = note.Queues
	case noteTopics, noteQueues:
		for _, target := range note.Targets {
			restrict(node, target, note.Name, note.Queues)
		}
	}
}

func restrict(node *topology.Node, target topology.BrokerID, kind string, list []string) {
	if node.Patterns == nil {
		node.Patterns = map[topology.BrokerID]topology.Patterns{}
	}
	if list == nil {
		list = []string{} // which admits nothing
	}
	patterns := node.Patterns[target]
	if kind == noteTopics {
		patterns.Topics = list
	} else {
		patterns.Queues = list
	}
	node.Patterns[target] = patterns
}
