package stompfront

import (
	"cmp"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/stomp"
)

// subscriptions is a connection's table of them, and of the messages that they have not acknowledged.
type subscriptions struct {
	conn *conn
	// byID has a 1.0 subscription without an id under its destination.
	byID           map[string]*subscription
	unacknowledged map[handle]*unacknowledged
	// crowded says that a burst has grown unacknowledged.
	crowded bool
	// collisions counts the messages whose ids were in use, each of which got a suffix.
	collisions uint64
	lapsed     lapsedHandles

	// scratch is taken for a round's MESSAGE frames, and is nil between rounds.
	scratch []scratch
}

// keyOf returns what a SUBSCRIBE or UNSUBSCRIBE calls its subscription.
func (all *subscriptions) keyOf(frame *stomp.Frame) (string, *broker.Error) {
	if all.conn.parser.Version == stomp.V10 && frame.Headers.Get(idHeader) == "" {
		return required(frame, destinationHeader)
	}
	return required(frame, idHeader)
}

func (all *subscriptions) subscribe(frame *stomp.Frame) *broker.Error {
	c := all.conn
	key, refusal := all.keyOf(frame)
	switch {
	case refusal != nil:
		return refusal
	case all.byID[key] != nil:
		return broker.Refuse(broker.InUse, "the connection has a subscription %.100q already", key)
	case len(all.byID) >= c.protocol.MaxSubscriptions:
		return broker.Refuse(broker.LimitExceeded, "the connection has its limit of %d subscriptions (limits.max_links)", c.protocol.MaxSubscriptions)
	}
	from, refusal := destinationOf(frame, c.client)
	if refusal != nil {
		return refusal
	}
	address, known := c.temporaries.resolve(from)
	if !known {
		c.createTemporary(from, frame, all.subscribe)
		return nil
	}
	return all.open(frame, strings.Clone(key), address)
}

func (all *subscriptions) open(frame *stomp.Frame, key string, address broker.Address) *broker.Error {
	c := all.conn
	asked, refusal := optionsOf(frame.Headers, address)
	if refusal != nil {
		return refusal
	}
	durable, refusal := c.durableSubscription(asked.durableName)
	if refusal != nil {
		return refusal
	}
	s := &subscription{all: all, options: asked, key: key, id: strings.Clone(frame.Headers.Get(idHeader)), written: strings.Clone(frame.Headers.Get(destinationHeader))}
	if refusal := c.client.Reserve(s.size()); refusal != nil {
		return refusal
	}
	consumer := gateway.ConsumerOptions{
		Name: asked.durableName, Address: address, Subscription: durable, Selector: selectorOf(frame.Headers), NumericStrings: true,
		NoLocal: asked.noLocal, Browse: asked.browse, Automatic: s.isFinal(), Content: true, Exclusive: asked.exclusive, Priority: int32(asked.priority),
		FromEarliest: asked.retroactive,
	}
	number := c.receipts.next
	s.consumer, refusal = c.client.OpenConsumer(consumer, s, func(opened gateway.Opened) {
		if opened.Refusal != nil {
			c.finish(number, opened.Refusal)
			return
		}
		// Earlier frames get their receipts first, and this one before any message.
		c.client.WhenStored(func() {
			c.finish(number, nil)
			s.start()
		})
	})
	if refusal != nil {
		return refusal
	}
	c.receipts.expect(receiptOf(frame))
	if all.byID == nil {
		all.byID = map[string]*subscription{}
	}
	all.byID[key] = s
	return nil
}

// find returns the subscription that an UNSUBSCRIBE names, or nil. In 1.0 its destination is enough.
func (all *subscriptions) find(frame *stomp.Frame) *subscription {
	if id := frame.Headers.Get(idHeader); id != "" {
		return all.byID[id]
	}
	for _, each := range all.byID {
		if all.conn.parser.Version == stomp.V10 && each.written == frame.Headers.Get(destinationHeader) {
			return each
		}
	}
	return nil
}

// unsubscribe ends a subscription. A durable one stays, unless the frame has its name, and then the
// connection need not be subscribed to it.
func (all *subscriptions) unsubscribe(frame *stomp.Frame) *broker.Error {
	c := all.conn
	durable, refusal := c.durableSubscription(durableNameOf(frame.Headers))
	if refusal != nil {
		return refusal
	}
	found := all.find(frame)
	if found == nil && !durable.Durable {
		key, refusal := all.keyOf(frame)
		return cmp.Or(refusal, broker.Refuse(broker.NotFound, "the connection has no subscription %.100q", key))
	}
	number := c.receipts.expect(receiptOf(frame))
	finish := func(refusal *broker.Error) { c.finish(number, refusal) }
	resume := c.hold()
	closed := func() {
		if durable.Durable {
			c.client.Unsubscribe(durable, finish)
		} else {
			c.client.WhenStored(func() { finish(nil) })
		}
		resume()
	}
	if found == nil {
		closed()
		return nil
	}
	for named, each := range all.unacknowledged {
		if each.of == found {
			all.drop(named)
			all.lapsed.add(named, returned)
		}
	}
	found.close(closed)
	return nil
}

// closeAll calls then once every subscription is closed.
func (all *subscriptions) closeAll(then func()) {
	var streaming *subscription
	for _, each := range all.byID {
		if each.streaming != nil {
			streaming = each
		} else {
			each.close(func() {})
		}
	}
	if streaming != nil {
		streaming.close(then)
	} else {
		then()
	}
}

// markReached has what the client leaves unacknowledged marked as redelivered.
func (all *subscriptions) markReached() {
	for _, each := range all.byID {
		each.markReached()
	}
}
