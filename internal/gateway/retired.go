package gateway

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/core"
)

// maxRetired is how many of a client's closed producers the core goes on auditing.
const maxRetired = 256

// retired has the identified producers that a client has closed, oldest first. They are not forgotten at
// once: a client may close a producer before it has read the answers, and sends again if those are lost.
type retired []broker.ProducerID

// Retire is Close for a producer that its client has closed in good order. Its sequences are forgotten
// when the client leaves in good order too, or has retired many more.
func (p *Producer) Retire(then func()) {
	p.Close(then)
	if !p.audited {
		return
	}
	c := p.client
	c.retired = append(c.retired, p.identity)
	c.reserve(len(p.identity))
	if len(c.retired) > maxRetired {
		oldest := c.retired[0]
		c.retired = c.retired[1:]
		c.Unreserve(len(oldest))
		c.intake.afterUploads(func() { c.commands.tell(core.ForgetProducers{oldest}) })
	}
}

// forgetRetired is for a client that departs.
func (c *Client) forgetRetired() {
	if len(c.retired) > 0 && c.life.departure == core.Orderly && c.life.cause == nil {
		c.commands.tell(core.ForgetProducers(c.retired))
	}
}
