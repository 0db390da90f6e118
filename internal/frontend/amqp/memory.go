package amqpfront

import "github.com/towline-mq/towline/internal/amqp"

// What this package and the state machine keep, in bytes. Tests compare these with the heap.
const (
	sessionSize = 512
	// linkSize leaves out the name.
	linkSize = 640
	// unansweredSize is a send that waits for its outcome, and tagSize its tag.
	unansweredSize, tagSize = 64, 80
)

// Kept implements gateway.Conn.
func (c *Conn) Kept() (frames, deliveries int) { return c.unansweredSize, 0 }

func (p *Inlet) countUnanswered(change int) {
	size := unansweredSize
	if p.anonymous {
		size += tagSize
	}
	p.unanswered += change
	p.conn.unansweredSize += change * size
}

func sizeOf(link *amqp.Link) int { return linkSize + len(link.Name()) }

// refuseLink counts the link until the peer has answered.
func (c *Conn) refuseLink(link *amqp.Link, refusal *amqp.Error) {
	link.Refuse(refusal)
	if c.links.refused == nil {
		c.links.refused = map[*amqp.Link]struct{}{}
	}
	c.links.refused[link] = struct{}{}
	c.Client.Overdraw(sizeOf(link))
}

// forgetLink does nothing for a link that this side attached.
func (c *Conn) forgetLink(link *amqp.Link) {
	if reserved, found := c.links.attached[link]; found {
		delete(c.links.attached, link)
		c.Client.Unreserve(reserved)
	} else if _, found := c.links.refused[link]; found {
		delete(c.links.refused, link)
		c.Client.Overdraw(-sizeOf(link))
	}
}
