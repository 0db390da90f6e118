package simulation

import (
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
)

// backlog is the numbers of a queue's messages, in order, in a form that can be compared.
type backlog string

func (b *backlog) add(m *message) { *b += backlog(strconv.Itoa(m.number) + " ") }

func (b backlog) length() int { return strings.Count(string(b), " ") }

// backlogOf returns false if damage has ended the node.
func (n *node) backlogOf(name string) (found backlog, whole bool) {
	all, whole := n.list(name)
	if !whole {
		return "", false
	}
	for _, each := range all {
		found.add(each.known)
	}
	return found, true
}

// plainLink is the link of one send, which a responsive node refuses at once or not at all.
type plainLink struct{ refused bool }

// inventPlain makes a persistent message that uses no feature, for a destination beside the main one.
func (w *world) inventPlain() *message {
	m := &message{number: len(w.byNumber) + 1, color: pick(w.random, "red", "blue"), size: 10, durable: true, stored: maybe}
	w.byNumber[m.number] = m
	return m
}

// sendPlain returns nil if the send is refused.
func (c *client) sendPlain(to broker.Address) *message {
	m := c.inventPlain()
	c.trace("%s takes %d, which is %s, for the %v %s", c.node.name, m.number, m.color, to.Kind, to.Name)
	link := new(plainLink)
	producer, err := c.node.engine.OpenProducer(c.connection, link, to)
	c.allow(err)
	c.node.engine.Send(producer, c.prepare(c.node, m))
	c.node.step()
	c.world.hear()
	if link.refused {
		return nil
	}
	return m
}
