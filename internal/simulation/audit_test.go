package simulation

import (
	"strconv"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// sendAudited has half of the messages that may be sent again known by a sequence, in place of their
// key. Some of the others come from producers that are forgotten at once.
func (c *client) sendAudited(m *message, send *engine.Send) {
	identity := broker.IdentifyProducer("", "lasting "+strconv.Itoa(m.number%3))
	passing := !m.keyed && m.number%4 == 0
	if passing {
		identity = broker.IdentifyProducer("", strconv.Itoa(m.number))
		defer c.node.engine.ForgetProducer(identity)
	}
	if passing || (m.keyed && m.number%2 == 0) {
		send.DuplicateKey, send.Sequence = nil, uint64(m.number)
		c.producer.Identify(identity)
	}
	if send.Sequence != 0 && m.sends > 1 {
		c.count("repeated sequence")
	}
	c.node.engine.Send(c.producer, send)
}
