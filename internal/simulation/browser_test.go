package simulation

import (
	"fmt"
	"slices"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/queue"
)

// browser is a link that only looks. It stays attached while other clients and faults act.
type browser struct {
	client   *client
	address  broker.Address
	color    string
	consumer *engine.Consumer
	granted  uint64
	seen     []uint64
}

// browse does one thing with one of a client's browsers.
func (c *client) browse() {
	if len(c.browsers) == 0 || (len(c.browsers) < 3 && c.random.IntN(3) == 0) {
		c.openBrowser(pick(c.random,
			c.source, c.source, c.source, broker.Address{Name: c.target.Name}, broker.Address{Name: deadLetters}, newsGroup, newsGroup, newsTopic,
			broker.Address{Kind: broker.Queue, Name: contested},
			broker.Address{Kind: broker.Topic, Name: "#"}, broker.Address{Name: missing}, broker.Address{Kind: broker.Topic, Name: missing, Group: "group"},
		), pick(c.random, "", "", "red", "blue"), pick(c.random, 0, 2, 100))
		return
	}
	b := pick(c.random, c.browsers...)
	switch roll := c.random.IntN(4); {
	case roll == 0:
		b.close()
	case roll == 1 && len(b.seen) > 0:
		c.node.readOnly(fmt.Sprintf("a settlement by a browser of %v", b.address), func() {
			c.node.engine.Settle(b.consumer, pick(c.random, b.seen...), engine.Settlement{Outcome: pick(c.random, queue.Accept, queue.Reject, queue.Fail)})
		})
	default:
		c.node.readOnly(fmt.Sprintf("credit for a browser of %v", b.address), func() { b.grant(pick(c.random, 1, 10)) })
	}
}

// openBrowser returns nil if the edge refuses, as it does for a queue that it does not host.
func (c *client) openBrowser(address broker.Address, color string, credit int) (opened *browser) {
	b := &browser{client: c, address: address, color: color}
	options := engine.ConsumerOptions{
		Link: b, Address: address, Selector: c.selector(color), Browse: true,
		// On a topic, an unsettled link that asks for copies is a subscriber.
		Presettled: (address.Group == "" && c.node.engine.SourceKind(address) == broker.Topic) || c.random.IntN(2) == 0,
	}
	c.node.readOnly(fmt.Sprintf("a browser of %v", address), func() {
		var err *broker.Error
		b.consumer, err = c.node.engine.OpenConsumer(c.connection, options)
		if err != nil && c.node == c.edge {
			return
		}
		c.allow(err)
		opened, c.browsers = b, append(c.browsers, b)
		b.grant(credit)
	})
	return opened
}

func (b *browser) grant(credit int) {
	b.granted += uint64(credit)
	b.client.node.engine.Flow(b.consumer, queue.Grant{Messages: b.granted, Window: 1 << 60}, 0)
}

func (b *browser) close() {
	c := b.client
	c.node.readOnly(fmt.Sprintf("the close of a browser of %v", b.address), func() {
		c.allow(c.node.engine.CloseConsumer(b.consumer, c.random.IntN(2) == 0))
	})
	b.forget()
}

func (b *browser) forget() {
	b.client.browsers = slices.DeleteFunc(b.client.browsers, func(each *browser) bool { return each == b })
}

func (b *browser) hear(event *engine.Event) {
	c := b.client
	if event.Kind == engine.Evicted {
		b.forget()
		return
	}
	m, _, err := c.identify(&event.Body)
	if err != nil {
		c.node.fail(err)
		return
	}
	c.count("browsed")
	switch position := event.Delivery.Position; {
	case b.address.Name == missing || (b.address.Kind == broker.Topic && b.address.Group == ""):
		c.violate("a browser of %v, which holds nothing, was shown %v", b.address, m)
	case slices.Contains(b.seen, position):
		c.violate("a browser was shown %v twice", m)
	case b.color != "" && b.color != m.color:
		c.violate("%v does not match the browser's selector", m)
	case c.node != c.edge && (m.stored == no || (m.acknowledged == yes && !c.forgettable(m))):
		c.violate("a browser was shown %v, which is not there", m)
	default:
		b.seen = append(b.seen, position)
	}
}

// judgeBrowsing requires that a new browser is shown all that waits and is due.
func (c *client) judgeBrowsing() {
	all, whole := c.node.list(c.queue)
	if !whole {
		return
	}
	b := c.openBrowser(c.source, pick(c.random, "", "red"), 1<<20)
	c.world.hear()
	for _, each := range all {
		m := each.known
		due := each.state != "in-flight" && each.state != "delayed" && (each.Expires == 0 || each.Expires > c.now)
		if want := due && (b.color == "" || b.color == m.color); want != slices.Contains(b.seen, each.Position) && c.node.alive() {
			c.violate("a browser's view is wrong about %v, which is %s", m, each.state)
		}
	}
}
