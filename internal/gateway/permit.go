package gateway

import (
	"strings"

	"github.com/towline-mq/towline/internal/amqp"
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
)

const (
	temporaryPrefix = "$temp."
	// temporaries is every temporary destination, whose name is not known before it is made.
	temporaries = temporaryPrefix + "*"
)

// permit is the right that a link needs for as long as it lives. The zero value needs none.
type permit struct {
	action auth.Action
	name   string
	// somewhere is for a link with no destination, and asks for the action at any.
	somewhere bool
}

// check may run under either lock.
func (c *connection) check(needed permit) *broker.Error {
	switch user := c.user.Load(); {
	case needed.somewhere && !user.MaySomewhere(needed.action):
		return refuse(broker.Unauthorized, "the user %q has no %s permission", user.Name(), needed.action)
	case needed.name != "" && !user.May(needed.action, needed.name):
		return refuse(broker.Unauthorized, "the user %q has no %s permission for %q", user.Name(), needed.action, needed.name)
	}
	return nil
}

func (c *connection) mayCreate(_ broker.Kind, name string) bool {
	return c.user.Load().May(auth.Create, name)
}

// permitFor returns what an attach needs, as far as that is known without the engine. An anonymous
// producer's messages are checked one by one, and a consumer when it opens.
func permitFor(attach *amqp.Attach) (permit, *broker.Error) {
	action, target := auth.Send, attach.Target
	switch {
	case isRouteLink(attach) && (attach.Role == amqp.Receiver || target == nil), isReturnLink(attach), isReplyLane(attach):
		// A reply reaches only a destination whose secret name its sender has been told.
		return permit{action: auth.Route, somewhere: true}, nil
	case isRouteLink(attach):
		action = auth.Route
	case attach.Role == amqp.Receiver || attach.Coordinator != nil || target == nil:
		return permit{}, nil
	case target.Dynamic:
		return permit{action: auth.Create, name: temporaries}, nil
	case target.Address == "":
		return permit{}, nil
	}
	address, refusal := broker.ParseAddress(target.Address, broker.AnyKind)
	return permit{action: action, name: address.Name}, refusal
}

// authorize runs as the engine's owner, before the consumer changes anything there.
func (k *consumer) authorize(e *engine.Engine, source *amqp.Source, options *engine.ConsumerOptions) *broker.Error {
	c, wish := k.connection, options.Subscription
	switch {
	case source == nil:
	case source.Dynamic:
		k.permit = permit{action: auth.Create, name: temporaries}
	case strings.HasPrefix(options.Address.Name, temporaryPrefix):
		// The engine lets only its creator in.
	case e.Browses(options):
		k.permit = permit{action: auth.Browse, name: options.Address.Name}
	default:
		k.permit = permit{action: auth.Consume, name: options.Address.Name}
	}
	if refusal := c.check(k.permit); refusal != nil || !wish.Durable || options.Address.Group != "" {
		return refusal
	}
	// A durable subscription's name reaches the one that has it now, on whatever topic: to resume it, to
	// replace it, or to take its link.
	if stored, missing := e.FindSubscription(c.client, wish.Name, wish.Global); missing == nil {
		existing := permit{action: auth.Consume, name: stored.Topic}
		if source == nil {
			k.permit = existing
		}
		if c.check(existing) != nil {
			return c.errForeignSubscription(wish.Name)
		}
	}
	if holder := c.gateway.subscribers[k.subscriberName()]; holder != nil && c.check(holder.permit) != nil {
		return c.errForeignSubscription(wish.Name)
	}
	return nil
}

func (c *connection) errForeignSubscription(name string) *broker.Error {
	return refuse(broker.Unauthorized, "the user %q has no consume permission for the topic of the subscription %.200q", c.user.Load().Name(), name)
}

// Reauthorize applies the authority's present rules to those who are connected: a user who is gone is
// disconnected, and any other loses the links and transactions that it may no longer have.
func (g *Gateway) Reauthorize() {
	for _, c := range g.snapshot() {
		c.guard(func() { c.locked(c.reauthorize) })
	}
}

func (c *connection) reauthorize() {
	earlier := c.user.Load()
	if earlier == nil || c.leaving {
		return
	}
	user := c.options.Authority.Current(earlier)
	if user == nil {
		c.options.Logger.Info("disconnected a removed user", "user", earlier.Name(), "peer", c.peer.Address)
		c.expel(amqp.Errorf(amqp.ConditionUnauthorizedAccess, "the user %q was removed", earlier.Name()))
		return
	}
	c.user.Store(user)
	c.addresses = nil
	for link, needed := range c.permits {
		c.recheck(link, needed)
	}
	// A transaction does not remember where it has sent, so any loss fails it.
	if !user.Keeps(auth.Send, earlier) {
		for _, each := range c.transactions {
			c.failTransaction(each, refuse(broker.Unauthorized, "the user %q lost a send permission", user.Name()))
		}
	}
	c.mailbox.wake()
}

func (c *connection) recheck(link *amqp.Link, needed permit) {
	if k, ok := link.Context.(*consumer); ok {
		c.call(func(e *engine.Engine) {
			if refusal := c.check(k.permit); refusal != nil && k.at != nil {
				e.Interrupt(k.at, refusal)
			}
		})
	} else if refusal := c.check(needed); refusal != nil {
		if holder, ok := link.Context.(stealable); ok {
			holder.interrupt(refusal)
		} else {
			c.expel(wireError(refusal))
		}
	}
}
