package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
)

// An attach has two steps. planSource makes every check and changes nothing, and
// openSource cannot fail. So a refused attach leaves no trace.

// sourcePlan is where a consumer will read from.
type sourcePlan struct {
	// kind is Queue or Topic.
	kind broker.Kind
	// found is the queue or the topic. It is nil for a pattern, and for one that does not exist yet.
	found   *destination
	pattern bool
	// subscription is for a topic's consumer.
	subscription subscriptionPlan
}

// OpenConsumer attaches a consumer, with no credit. A Barrier after it says
// when the destination or subscription that it made is stored.
func (e *Engine) OpenConsumer(client *Client, options ConsumerOptions) (*Consumer, *broker.Error) {
	options.Browse = e.Browses(&options)
	if options.Browse {
		return e.openBrowser(client, &options)
	}
	plan, err := e.planSource(client, &options)
	if err != nil {
		return nil, err
	}
	return e.attach(client, e.openSource(client, &options, &plan), &options), nil
}

// CheckConsumer returns why OpenConsumer would refuse a consumer that is no browser.
func (e *Engine) CheckConsumer(client *Client, options ConsumerOptions) *broker.Error {
	_, err := e.planSource(client, &options)
	return err
}

// SourceKind says whether a consumer at an address would read a queue or a topic.
func (e *Engine) SourceKind(address broker.Address) broker.Kind {
	if address.Kind != broker.Queue && policy.IsPattern(address.Name) && !isTemporary(address.Name) {
		return broker.Topic
	}
	if guessed := e.queues[address.Name]; guessed != nil && address.Kind == broker.AnyKind && !guessed.isEmpty() {
		// Senders may have moved on to a topic since, and what they left here is still to be read.
		return broker.Queue
	}
	if found := e.existing(address); found != nil {
		return found.kind
	}
	if address.Kind == broker.Topic {
		return broker.Topic
	}
	return broker.Queue
}

// findSource returns what exists of a consumer's queue or topic, which is nothing for a pattern.
func (e *Engine) findSource(client *Client, address broker.Address) (plan sourcePlan, err *broker.Error) {
	address.Kind = e.SourceKind(address)
	plan.kind = address.Kind
	plan.pattern = plan.kind == broker.Topic && policy.IsPattern(address.Name) && !isTemporary(address.Name)
	if plan.pattern {
		return plan, nil
	}
	plan.found = e.existing(address)
	if plan.found != nil && plan.found.owner != nil && plan.found.owner != client {
		return plan, broker.Refuse(broker.NotAllowed, "only the connection that made the temporary %s may consume from it", plan.found)
	}
	if plan.found != nil {
		return plan, nil
	}
	if err = checkAbsent(plan.kind, address.Name); err == nil && !e.createsOnUse(plan.kind, address.Name, false) {
		err = e.errAbsent(plan.kind, address.Name)
	}
	return plan, err
}

func (e *Engine) planSource(client *Client, options *ConsumerOptions) (sourcePlan, *broker.Error) {
	plan, err := e.findSource(client, options.Address)
	switch {
	case err != nil:
	case plan.found == nil && !plan.pattern:
		err = e.checkCreation(client, plan.kind, options.Address.Name)
	case plan.kind == broker.Queue && e.yields(plan.found):
		err = e.whereMessagesGo(plan.found.name)
	}
	if err == nil && plan.kind == broker.Topic {
		plan.subscription, err = e.planSubscription(client, options, plan.found == nil || plan.found.durable)
	}
	return plan, err
}

func (e *Engine) openSource(client *Client, options *ConsumerOptions, plan *sourcePlan) *destination {
	source := plan.found
	if source == nil && !plan.pattern {
		source = e.createNamed(plan.kind, options.Address.Name, claimed)
	}
	if plan.kind == broker.Topic {
		return e.subscribe(client, options, &plan.subscription)
	}
	// Fetching what senders left behind must not bring them back from the topic's subscribers.
	if e.existing(options.Address) == source {
		e.raiseStanding(source, claimed)
	}
	return source
}

// viewFor returns the selector by which a consumer chooses among the waiting
// messages, and whether it only looks at them. A subscriber's selector has
// chosen already, as they came in.
func (d *destination) viewFor(options *ConsumerOptions) (selector *filter.Filter, browse bool) {
	if d.kind == broker.Queue || options.Browse {
		return options.Selector, options.Browse
	}
	return nil, false
}

// joined counts a consumer at its source.
func (e *Engine) joined(consumer *Consumer) {
	if !consumer.Browses() {
		consumer.source.consumers++
	}
}

// left undoes joined.
func (e *Engine) left(consumer *Consumer) {
	source := consumer.source
	if consumer.Browses() {
		e.vacancies.release(source)
		return
	}
	source.consumers--
	if source.lane != nil {
		source.lane.offered = false
	}
}
