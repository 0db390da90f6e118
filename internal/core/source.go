package core

import (
	"github.com/towline-mq/towline/internal/auth"
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/engine"
	"github.com/towline-mq/towline/internal/policy"
)

// sourceAt returns what a single address means to a consumer of this client's.
func (c *client) sourceAt(address broker.Address, wish engine.SubscriptionOptions) broker.Address {
	address = c.engine.Qualify(address)
	if wide := policy.Widen(address.Name); wide != address.Name && address.Kind != broker.Queue {
		address.Name = c.engine.SubscribedPattern(c.at, address, wish, c.user.May(auth.Consume, wide))
	}
	return address
}

// readsMany reports whether a consumer at an address is a bundle.
func readsMany(address broker.Address) bool { return address.Composite || address.ReadsManyQueues() }

// authorizeParts fills in a bundle's options and permits, and checks those. A wildcard needs the right
// somewhere, and reads the queues at which its user has it.
func (k *consumer) authorizeParts(options *engine.ConsumerOptions) *broker.Error {
	c := k.client
	browsed := 0
	for _, address := range options.Address.Parts() {
		one := *options
		one.Address = c.sourceAt(address, options.Subscription)
		options.Parts = append(options.Parts, one.Address)
		if c.engine.Browses(&one) {
			browsed++
		}
	}
	if browsed > 0 && browsed < len(options.Parts) {
		return broker.Refuse(broker.NotAllowed, "a topic cannot be browsed: leave it out of the composite")
	}
	options.Browse = browsed > 0
	action := auth.Consume
	if options.Browse {
		action = auth.Browse
	}
	options.MayRead = func(queue string) bool { return c.user.May(action, queue) }
	for _, address := range options.Parts {
		permit := auth.Permit{Action: action, Name: address.Name}
		if address.ReadsManyQueues() {
			permit = auth.Permit{Action: action, Somewhere: true}
		}
		k.partPermits = append(k.partPermits, permit)
	}
	return k.checkPermits()
}

func (k *consumer) checkPermits() *broker.Error {
	for _, each := range k.partPermits {
		if refusal := k.client.user.Check(each); refusal != nil {
			return refusal
		}
	}
	return k.client.user.Check(k.permit)
}
