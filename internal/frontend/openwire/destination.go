package openwirefront

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/openwire"
)

func kindOf(named openwire.Destination) broker.Kind {
	if named.IsTopic() {
		return broker.Topic
	}
	return broker.Queue
}

// addressOf returns what a client's destination means.
func (c *conn) addressOf(named openwire.Destination) (broker.Address, *broker.Error) {
	if named.IsZero() {
		return broker.Address{}, broker.Refuse(broker.Invalid, "no destination is named")
	}
	return broker.ParseAddress(c.storedName(named), kindOf(named))
}

// storedName returns the broker's name for a destination. A client knows the temporary ones of its user's
// OpenWire connections by their labels, and all others by their names.
func (c *conn) storedName(named openwire.Destination) string {
	if named.IsTemporary() && !broker.IsTemporary(named.Name) {
		return c.labels.TemporaryName(named.Name)
	}
	return named.Name
}

// destinationOf returns what a client calls a queue or a topic.
func (c *conn) destinationOf(kind broker.Kind, name string) openwire.Destination {
	named := openwire.Destination{Kind: openwire.TypeQueue, Name: name}
	if broker.IsTemporary(name) {
		named.Kind = openwire.TypeTemporaryQueue
		if label, found := c.labels.LabelOf(name); found {
			named.Name = label
		}
	}
	if kind == broker.Topic {
		named.Kind++ // each kind of topic follows its kind of queue
	}
	return named
}

// changeDestination makes or deletes a temporary destination.
func (c *conn) changeDestination(info *openwire.DestinationInfo) {
	header, named := info.Header, info.Destination
	switch {
	case !named.IsTemporary() && info.Operation == openwire.AddDestination:
		c.producers.probe(named, func(refusal *broker.Error) { c.answerAs(header, refusal, destinationClass) })
	case !named.IsTemporary():
		c.answer(header, broker.Refuse(broker.NotImplemented, "a client cannot delete %.200q: use 'towline queue delete' or the API", named.Name))
	case !strings.HasPrefix(named.Name, string(c.id)+":"):
		c.answer(header, broker.Refuse(broker.NotAllowed, "the temporary destination %.200q belongs to another connection", named.Name))
	case info.Operation == openwire.AddDestination:
		replayed := c.failover.replaying
		c.client.CreateTemporary(kindOf(named), named.Name, func(_ string, refusal *broker.Error) {
			c.advisories.catchUp()
			c.answer(header, refusal)
			if refusal != nil && replayed {
				c.report(c.exceptionOf(refusal))
			}
		})
	default:
		c.client.DeleteTemporary(c.storedName(named), func() { c.answer(header, nil) })
	}
}
