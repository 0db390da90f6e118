package openwirefront

import (
	"bytes"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/message"
	"github.com/towline-mq/towline/internal/openwire"
)

// names implements transcode.Names, for the destinations that a message mentions.
type names struct {
	conn *conn
	// last is what Destination returned for lastAddress and lastKind. Most messages have the reply-to of the one before.
	last        openwire.Destination
	lastAddress string
	lastKind    message.DestinationKind
	// origin is the same for Origin, with originAddress and originHint.
	origin        openwire.Destination
	originAddress string
	originHint    broker.Kind
}

func (n *names) Address(named openwire.Destination) (address string, kind message.DestinationKind) {
	switch named.Kind {
	case openwire.TypeTopic:
		kind = message.Topic
	case openwire.TypeTemporaryTopic:
		kind = message.TemporaryTopic
	case openwire.TypeTemporaryQueue:
		kind = message.TemporaryQueue
	default:
		kind = message.Queue
	}
	return n.conn.storedName(named), kind
}

func (n *names) Destination(address []byte, kind message.DestinationKind) openwire.Destination {
	if string(address) != n.lastAddress || kind != n.lastKind {
		n.lastAddress = string(address)
		n.lastKind = kind
		n.last = n.read(n.lastAddress, kind)
	}
	return n.last
}

// read takes the prefix off an address, as other protocols' clients may write one.
func (n *names) read(text string, kind message.DestinationKind) openwire.Destination {
	hint := broker.Queue
	if kind == message.Topic || kind == message.TemporaryTopic {
		hint = broker.Topic
	}
	address, refusal := broker.ParseAddress(text, hint)
	if refusal != nil || !strings.HasSuffix(text, address.Name) || !strings.HasSuffix(strings.TrimSuffix(text, address.Name), "/") {
		return n.conn.destinationOf(hint, text)
	}
	return n.conn.destinationOf(address.Kind, address.Name)
}

func (n *names) Origin(address []byte, kind message.DestinationKind, at openwire.Destination) openwire.Destination {
	hint := broker.Queue
	switch {
	case kind == message.Topic, kind == message.TemporaryTopic:
		hint = broker.Topic
	case kind == message.Unspecified && (at.IsTopic() || bytes.HasPrefix(address, []byte(broker.VirtualTopicPrefix))):
		hint = broker.Topic
	}
	if string(address) != n.originAddress || hint != n.originHint {
		n.originAddress = string(address)
		n.originHint = hint
		n.origin = n.readOrigin(n.originAddress, hint)
	}
	if n.origin == at {
		return openwire.Destination{}
	}
	return n.origin
}

// readOrigin returns zero for text that is no address, and for a name that the client would read as something
// else. A sender may put anything there, and a name that the client cannot parse ends its connection.
func (n *names) readOrigin(text string, hint broker.Kind) openwire.Destination {
	address, refusal := broker.ParseAddress(text, hint)
	name := address.Name
	if refusal != nil || strings.TrimSpace(name) != name || strings.Contains(name, "?") || strings.Contains(name, ",") != address.Composite {
		return openwire.Destination{}
	}
	return n.conn.destinationOf(address.Kind, name)
}
