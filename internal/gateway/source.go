package gateway

import (
	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

// subscriberName identifies the link to an unshared durable subscription. It is the one kind of link that
// is stolen across connections, so that a client that reconnects need not wait for its old one to time out.
type subscriberName struct{ container, link string }

func (c *connection) attachConsumer(link *amqp.Link, attach *amqp.Attach) *broker.Error {
	k, options := c.newConsumer(link, attach)
	options.Subscription = subscriptionOf(attach)
	answer := attach.Answer()
	if source := answer.Source; source != nil {
		if refusal := c.readSource(source, &options); refusal != nil {
			return refusal
		}
		if k.filterMemory = options.Selector.Memory(); c.filterMemory+k.filterMemory > maxFilterMemory {
			return refuse(broker.LimitExceeded, "the connection's filters would take more than %d MiB of memory", maxFilterMemory>>20)
		}
		c.filterMemory += k.filterMemory
		source.DefaultOutcome = k.defaultOutcome
		c.claimName(link, k)
	}
	link.Context = k
	var refusal *broker.Error
	var browses bool
	c.call(func(e *engine.Engine) {
		refusal = k.open(e, &answer, options)
		browses = refusal == nil && k.at.Browses()
	})
	c.whenStored(func() {
		k.final, k.browses = options.Presettled || browses, browses
		if k.answered = true; !accept(link, answer, refusal) {
			k.interrupt(refuse(broker.Internal, "the attach was refused"))
		}
	})
	return nil
}

func (k *consumer) open(e *engine.Engine, answer *amqp.Attach, options engine.ConsumerOptions) (refusal *broker.Error) {
	if refusal = k.authorize(e, answer.Source, &options); refusal != nil {
		return refusal
	}
	c, wish := k.connection, options.Subscription
	claims := false
	switch {
	case answer.Source == nil:
		answer.Source, refusal = recallSubscription(e, c.client, &options)
	case answer.Source.Dynamic:
		k.temporary, refusal = e.CreateTemporary(c.client, options.Address.Kind)
		options.Address.Name, answer.Source.Address, answer.Source.DynamicNodeProperties = k.temporary, k.temporary, lifetime()
	case wish.Durable && !wish.Shared && options.Address.Group == "" && e.SourceKind(options.Address) == broker.Topic:
		claims, refusal = true, k.displace(e, options)
	}
	if refusal != nil {
		return refusal
	}
	if k.at, refusal = e.OpenConsumer(c.client, options); refusal != nil {
		e.DeleteTemporary(c.client, k.temporary)
		return refusal
	}
	subscribes := k.at.Kind() == broker.Subscription && !k.at.Browses()
	stateExpiry(answer.Source, subscribes && (wish.Durable || options.Address.Group != ""))
	if !subscribes {
		omitNoLocal(answer.Source)
	}
	if claims {
		name := k.subscriberName()
		c.gateway.subscribers[name], c.claims[name] = k, struct{}{}
	}
	return nil
}

func (k *consumer) subscriberName() subscriberName {
	return subscriberName{k.connection.client.ID, k.link.Name()}
}

// displace ends the link that has this one's durable subscription, unless this one would be refused anyway.
func (k *consumer) displace(e *engine.Engine, options engine.ConsumerOptions) *broker.Error {
	holder := k.connection.gateway.subscribers[k.subscriberName()]
	if holder == nil {
		return nil
	}
	if holder.connection.user.Load().Name() != k.connection.user.Load().Name() {
		return refuse(broker.InUse, "another user is attached to the subscription %.200q with this client id", options.Subscription.Name)
	}
	options.Subscription.Displaces = holder.at
	if refusal := e.CheckConsumer(k.connection.client, options); refusal != nil {
		return refusal
	}
	holder.unclaim()
	e.Interrupt(holder.at, errStolen())
	return nil
}

func (k *consumer) unclaim() {
	c := k.connection
	if name := k.subscriberName(); c.gateway.subscribers[name] == k {
		delete(c.gateway.subscribers, name)
		delete(c.claims, name)
	}
}
