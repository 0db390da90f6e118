package engine

import (
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/ordered"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/topology"
)

// Description is this broker and the network downstream of it, at one moment. It shares nothing that
// the engine changes, so the advert, whose size grows with the queues, is made without the engine's owner.
type Description struct {
	own        *topology.Node
	forwards   bool
	names      *ordered.Table[advertisedName]
	downstream topology.Nodes
}

// advertisedName is that of a durable queue, or of a durable subscription's topic.
type advertisedName struct {
	name                  string
	subscribed, unclaimed bool
}

// size is the bytes that it takes in an advert.
func (n advertisedName) size() int64 {
	size := int64(len(n.name)) + 1
	if n.unclaimed {
		return 2 * size
	}
	return size
}

// Advert may be called by any goroutine.
func (d *Description) Advert() []byte {
	return slices.Clip(record.AppendNodes(record.AppendNodes(nil, d.ownNode()), d.downstream...))
}

func (d *Description) ownNode() *topology.Node {
	own := new(*d.own)
	for _, each := range d.names.All() {
		switch {
		case !each.subscribed:
			own.Queues = append(own.Queues, each.name)
		case d.forwards:
			own.Subscribed = append(own.Subscribed, each.name)
		}
		if topic := broker.VirtualTopicOf(each.name); topic != "" && d.forwards && !each.subscribed && !each.unclaimed {
			own.Subscribed = append(own.Subscribed, topic)
		}
		if each.unclaimed {
			own.Unclaimed = append(own.Unclaimed, each.name)
		}
	}
	slices.Sort(own.Queues)
	slices.Sort(own.Unclaimed)
	slices.Sort(own.Subscribed)
	own.Subscribed = slices.Compact(own.Subscribed)
	return own
}

// HeardAdvert is a target's advert, decoded. It never changes.
type HeardAdvert struct {
	encoded []byte
	nodes   topology.Nodes
	memory  int64
}

// ReadAdvert needs no engine. It keeps advert.
func ReadAdvert(advert []byte) (*HeardAdvert, *broker.Error) {
	nodes, err := record.DecodeNodes(advert)
	if err != nil {
		return nil, broker.Refuse(broker.Malformed, "%v", err)
	}
	return &HeardAdvert{advert, nodes, advertMemory(advert, nodes)}, nil
}

// advertMemory has the bytes as they came, the decoded names, and the copy in this broker's own advert.
func advertMemory(encoded []byte, nodes topology.Nodes) int64 {
	const nodeBytes, nameBytes = 256, 40
	size := 3 * len(encoded)
	for _, each := range nodes {
		size += nodeBytes + nameBytes*(len(each.Queues)+len(each.Unclaimed)+len(each.Subscribed))
	}
	return int64(size)
}
