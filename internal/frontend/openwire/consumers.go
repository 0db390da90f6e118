package openwirefront

import (
	"fmt"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/gateway"
	"github.com/towline-mq/towline/internal/openwire"
)

// consumers is a connection's table of them.
type consumers struct {
	conn *conn
	byID map[linkID]*consumer
	// due has those whose credit has changed during a read.
	due []*consumer
	// dispatches counts the unfinished ones in all ledgers.
	dispatches int
	numbering
}

func (all *consumers) find(id openwire.ConsumerID) *consumer {
	return all.byID[linkID{id.Session, id.Value}]
}

func (all *consumers) flow() {
	for _, each := range all.due {
		if each.flowDue && !each.closed {
			each.flow()
		}
	}
	clear(all.due)
	all.due = all.due[:0]
}

// open may be repeated, as it is when a failover interrupts it. It then waits for the first one's result.
func (all *consumers) open(info *openwire.ConsumerInfo) {
	c, header, id, named := all.conn, info.Header, info.Consumer, info.Destination
	if c.advisories.subscribe(info) {
		return
	}
	if all.find(id) != nil {
		c.client.WhenStored(func() { all.answerRepeat(header, id) })
		return
	}
	replayed := c.failover.replaying
	refuse := func(refusal *broker.Error, class string) {
		c.answerAs(header, refusal, class)
		if replayed {
			all.dismiss(id, named, refusal)
		}
	}
	options, refusal := all.optionsOf(info)
	if refusal != nil {
		refuse(refusal, destinationClass)
		return
	}
	k := &consumer{all: all, id: id, destination: named, browses: info.Browser, prefetch: int(max(info.Prefetch, 0))}
	k.session, refusal = c.sessions.admitLink(id.SessionID(), k.size())
	if refusal != nil {
		refuse(refusal, generalClass)
		return
	}
	k.inGateway, refusal = c.client.OpenConsumer(options, k, func(opened gateway.Opened) {
		if opened.Refusal == nil {
			c.answer(header, nil)
			if replayed {
				k.rest()
			}
			k.start(opened.Subscribes)
			return
		}
		refuse(opened.Refusal, destinationClass)
		if !k.closed {
			k.close(unknownDelivery, false)
		}
	})
	if refusal != nil {
		c.client.Unreserve(k.size())
		refuse(refusal, selectorClass)
		return
	}
	all.add(k)
}

func (all *consumers) answerRepeat(header openwire.Header, id openwire.ConsumerID) {
	var refusal *broker.Error
	if all.find(id) == nil {
		refusal = broker.Refuse(broker.OutOfOrder, "the consumer was refused, or has closed")
	}
	all.conn.answer(header, refusal)
}

func (all *consumers) add(k *consumer) {
	if all.byID == nil {
		all.byID = map[linkID]*consumer{}
	}
	all.byID[linkID{k.id.Session, k.id.Value}] = k
	k.session.consumers[k.id.Value] = k
}

func (k *consumer) start(subscribes bool) {
	if k.closed {
		return
	}
	k.active = true
	if subscribes && k.destination.IsTopic() {
		k.lateAcks.habit = unknownHabit
	}
	k.flow()
}

func (all *consumers) optionsOf(info *openwire.ConsumerInfo) (gateway.ConsumerOptions, *broker.Error) {
	isTopic := info.Destination.IsTopic()
	switch {
	case info.Network:
		return gateway.ConsumerOptions{}, errNetwork
	case info.PendingLimit > 0 && isTopic && info.SubscriptionName == "":
		return gateway.ConsumerOptions{}, broker.Refuse(broker.NotImplemented,
			`maximumPendingMessageLimit is not supported: give the topic a policy with max_messages and on_full = "drop-oldest"`)
	}
	address, refusal := all.conn.addressOf(info.Destination)
	if refusal == nil && info.NoLocal {
		refusal = address.CheckNoLocal()
	}
	return gateway.ConsumerOptions{
		// A name of its own keeps it from taking a durable subscription from another consumer.
		Name:    fmt.Sprintf("%d:%d", info.Consumer.Session, info.Consumer.Value),
		Session: uint64(info.Consumer.Session), Address: address, Subscription: durable(info.SubscriptionName),
		Selector: info.Selector, NoLocal: info.NoLocal, Browse: info.Browser, FromEarliest: info.Retroactive,
		Exclusive: info.Exclusive && !isTopic && !info.Browser, Priority: int32(info.Priority), Replays: true, Sourced: true,
		Convert: all.conn.outgoing.outbound.Client.Convert,
	}, refusal
}

func durable(name string) gateway.Subscription {
	return gateway.Subscription{Name: name, Durable: name != ""}
}

// dismiss has the client close a consumer that it takes to be open.
func (all *consumers) dismiss(id openwire.ConsumerID, named openwire.Destination, cause *broker.Error) {
	c := all.conn
	if c.client.Leaving() {
		return
	}
	c.write(&openwire.ConsumerControl{Consumer: id, Destination: named, Close: true})
	c.report(c.exceptionOf(cause))
}

// control takes the real prefetch of a consumer that a failover has restored with none.
func (all *consumers) control(control *openwire.ConsumerControl) {
	all.conn.failover.endReplay()
	if k := all.find(control.Consumer); k != nil {
		k.prefetch = int(max(control.Prefetch, 0))
		k.watchLateAcks()
		k.flowSoon()
	}
	all.conn.answer(control.Header, nil)
}

func (all *consumers) unsubscribe(info *openwire.RemoveSubscriptionInfo) {
	c, header := all.conn, info.Header
	if info.ClientID != "" && info.ClientID != c.client.Name() {
		c.answer(header, broker.Refuse(broker.NotAllowed, "the subscription belongs to the client id %.200q, and this connection has another", info.ClientID))
		return
	}
	c.client.Unsubscribe(durable(info.SubscriptionName), func(refusal *broker.Error) { c.answer(header, refusal) })
}
