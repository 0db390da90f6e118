package load

import (
	"errors"
	"fmt"

	"github.com/towline-mq/towline/internal/amqp"
)

var errLeftOver = errors.New("a message of an earlier run came; receive those first, or use another address")

// consumer checks and acknowledges what arrives on its links.
type consumer struct {
	connection
	inspector inspector
	matching  []*subscription // those that are to get messages
	arrivals  []arrival       // that the tally lacks
	draining  int             // links that have yet to answer
}

// subscription is one link.
type subscription struct {
	link     *amqp.Link
	number   uint32
	pieces   []byte // of a message in several frames
	draining bool
}

type arrival struct {
	stamp
	id amqp.DeliveryID
	on *subscription
}

func newConsumer(r *run, number int) *consumer {
	c := &consumer{inspector: inspector{r.filler}}
	c.run, c.name = r, fmt.Sprintf("consumer %d", number+1)
	return c
}

func (c *consumer) attach(session *amqp.Session) error {
	r := c.run
	for number := range max(r.Subscriptions, 1) {
		source, text := &amqp.Source{Address: r.source(), Capabilities: r.capabilities()}, r.Selector
		if r.Subscriptions > 0 {
			text = selector(number)
		}
		if text != "" {
			source.Filter = amqp.Fields{"jms-selector": amqp.Described{Descriptor: amqp.DescriptorSelectorFilter, Value: text}}
		}
		link, err := session.Attach(amqp.Attach{
			Name: fmt.Sprintf("%s link %d", c.name, number+1), Role: amqp.Receiver, Source: source, Target: &amqp.Target{},
		})
		if err != nil {
			return err
		}
		s := &subscription{link: link, number: uint32(number)}
		link.Context = s
		if number < r.matching() {
			c.matching = append(c.matching, s)
		}
		// Messages that already wait must not flow before the clock starts.
		if r.Producers > 0 {
			link.SetCredit(uint32(r.Prefetch))
		}
	}
	return nil
}

// replenish gives a link its full credit again once a third is used, but no more than the run still wants.
func (c *consumer) replenish(s *subscription, received int64) {
	wanted := int64(c.run.Prefetch)
	if c.run.Producers == 0 {
		wanted = min(wanted, c.run.Count-received)
	}
	if 3*int64(s.link.Credit()) < 2*wanted && !s.draining {
		s.link.SetCredit(uint32(wanted))
	}
}

func (c *consumer) OnTransfer(link *amqp.Link, in *amqp.Incoming) {
	s, _ := link.Context.(*subscription)
	message := in.Payload
	if in.More || !in.First {
		if in.First {
			s.pieces = s.pieces[:0]
		}
		s.pieces = append(s.pieces, in.Payload...)
		message = s.pieces
	}
	if in.More || in.Aborted {
		return
	}
	r := c.run
	found, err := c.inspector.inspect(message)
	switch {
	case err != nil:
		r.fail(err)
	case r.Producers > 0 && found.run != r.id:
		r.fail(errLeftOver)
	case r.Subscriptions > 0 && found.sequence%uint32(len(c.matching)) != s.number:
		r.fail(fmt.Errorf("misrouted: %v arrived despite the selector %s", found, selector(int(s.number))))
	default:
		c.arrivals = append(c.arrivals, arrival{found, in.ID, s})
	}
	if s.draining {
		c.OnFlow(link)
	}
}

// advance enters messages in the ledger before it acknowledges them. An ordering group's next message, which may go to
// another consumer, therefore cannot be entered first.
func (c *consumer) advance() {
	r := c.run
	var received int64
	if len(c.arrivals) > 0 {
		r.update(func(t *tally) {
			if r.Producers == 0 { // what comes beyond the count goes back to the broker
				c.arrivals = c.arrivals[:min(int64(len(c.arrivals)), r.Count-t.received)]
			}
			c.enter(t)
			received = t.received
		})
	}
	for _, a := range c.arrivals {
		a.on.link.Settle(a.id, amqp.State{Outcome: amqp.Accepted})
		c.replenish(a.on, received)
	}
	c.arrivals = c.arrivals[:0]
}

func (c *consumer) enter(t *tally) {
	for index := range c.arrivals {
		a := &c.arrivals[index]
		if err := t.ledger.enter(a.stamp); err != nil {
			c.run.fail(err)
			c.arrivals = c.arrivals[:index]
			return
		}
		if c.run.Producers > 0 {
			t.endToEnd.add(c.readAt - a.sent)
		}
		t.received, t.lastAt = t.received+1, max(t.lastAt, c.readAt)
	}
}

// drain asks the broker for whatever else it has, so that a repeat behind the last message is seen too.
func (c *consumer) drain() {
	c.draining = len(c.matching)
	for _, s := range c.matching {
		s.draining = true
		s.link.RequestDrain()
	}
}

func (c *consumer) OnFlow(link *amqp.Link) {
	if s, _ := link.Context.(*subscription); s.draining && !link.Draining() {
		s.draining = false
		c.draining--
		if c.draining == 0 {
			c.run.update(func(t *tally) { t.drained++ })
		}
	}
}
