package openwirefront

import (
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
