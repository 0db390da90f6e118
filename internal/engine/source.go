package engine

import (
	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
)

// OpenConsumer attaches a consumer, with no credit. A Barrier after it says
// when the destination or subscription that it made is stored.
func (e *Engine) OpenConsumer(client *Client, options ConsumerOptions) (*Consumer, *broker.Error) {
	if options.Parts != nil {
		return e.consumers.bundles.open(client, &options)
	}
	options.Browse = e.Browses(&options)
	source, err := e.sources.forConsumer(client, &options)
	if err != nil {
		return nil, err
	}
	consumer := e.consumers.attach(client, source, &options)
	e.selectors.review(source)
	return consumer, nil
}

// CheckConsumer returns why OpenConsumer would refuse a consumer that is no browser.
func (e *Engine) CheckConsumer(client *Client, options ConsumerOptions) *broker.Error {
	_, err := e.sources.plan(client, &options)
	return err
}

// SourceKind says whether a consumer at an address would read a queue or a topic.
func (e *Engine) SourceKind(address broker.Address) broker.Kind { return e.sources.kindAt(address) }

// DeclareGroup creates a topic's consumer group for an operator, unless it exists.
func (e *Engine) DeclareGroup(address broker.Address, selector *filter.Filter) *broker.Error {
	return e.sources.declareGroup(address, selector, false)
}

// sources finds or makes the backlog that a consumer reads.
//
// It does so in two steps: plan makes every check and changes nothing, and open
// cannot fail. So a refused attach leaves no trace.
type sources struct {
	memory        *memoryBudget
	catalog       *catalog
	standings     *standings
	registrar     *registrar
	resolver      *resolver
	subscriptions *subscriptions
	rewinder      *rewinder
}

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

func (s *sources) forConsumer(client *Client, options *ConsumerOptions) (*backlog, *broker.Error) {
	if options.Browse {
		return s.forBrowser(client, options)
	}
	plan, err := s.plan(client, options)
	if err != nil {
		return nil, err
	}
	return s.open(client, options, &plan), nil
}

func (s *sources) declareGroup(address broker.Address, selector *filter.Filter, fromEarliest bool) *broker.Error {
	if s.catalog.backlogs[address.GroupName()] != nil {
		return nil
	}
	operator := new(Client)
	options := &ConsumerOptions{Address: address, Selector: selector, FromEarliest: fromEarliest}
	plan, err := s.plan(operator, options)
	if err != nil {
		return err
	}
	plan.subscription.terms.byOperator = true
	s.open(operator, options, &plan)
	return nil
}

func isTopicPattern(name string) bool { return policy.IsPattern(name) && !broker.IsTemporary(name) }

func (s *sources) kindAt(address broker.Address) broker.Kind {
	if address.Kind != broker.Queue && isTopicPattern(address.Name) {
		return broker.Topic
	}
	if namesake := s.catalog.backlogs[address.Name]; namesake != nil && address.Kind == broker.AnyKind && !namesake.isEmpty() {
		// Senders may have moved on to a topic since, and what they left here is still to be read.
		return broker.Queue
	}
	if found := s.catalog.existing(address); found != nil {
		return found.Kind
	}
	if address.Kind == broker.Topic {
		return broker.Topic
	}
	return broker.Queue
}

// find returns what exists of a consumer's queue or topic, which is nothing for a pattern.
func (s *sources) find(client *Client, address broker.Address) (plan sourcePlan, err *broker.Error) {
	address.Kind = s.kindAt(address)
	plan.kind = address.Kind
	plan.pattern = plan.kind == broker.Topic && isTopicPattern(address.Name)
	if plan.pattern {
		return plan, broker.CheckInnerWildcard(address.Name)
	}
	plan.found = s.catalog.existing(address)
	if plan.found != nil && plan.found.owner != nil && plan.found.owner != client {
		return plan, broker.Refuse(broker.NotAllowed, "only the connection that made the temporary %s may consume from it", plan.found)
	}
	if plan.found != nil {
		return plan, nil
	}
	if err := checkAbsent(plan.kind, address.Name); err != nil {
		return plan, err
	}
	if err := broker.CheckInnerWildcard(address.Name); err != nil {
		return plan, err
	}
	if err := s.resolver.checkLetterName(address.Name); err != nil && plan.kind == broker.Queue {
		return plan, err
	}
	if !s.resolver.createsOnUse(plan.kind, address.Name, false) {
		return plan, s.resolver.errAbsent(plan.kind, address.Name)
	}
	return plan, nil
}

func (s *sources) plan(client *Client, options *ConsumerOptions) (sourcePlan, *broker.Error) {
	plan, err := s.find(client, options.Address)
	switch {
	case err != nil:
	case plan.found == nil && !plan.pattern:
		err = s.resolver.checkCreation(client, plan.kind, options.Address.Name)
	case plan.kind == broker.Queue && s.standings.yields(plan.found.asBacklog().asPlain()):
		err = s.resolver.errNotHosted(plan.found.Name)
	}
	if wanting := options.Address; err == nil && wanting.Wants != nil {
		wanting.Kind = plan.kind
		err = s.resolver.checkOptions(client, wanting, plan.found)
	}
	if err == nil && plan.kind == broker.Queue {
		err = s.roomForSelector(s.catalog.backlogs[options.Address.Name], options)
	}
	if err == nil && plan.kind == broker.Topic {
		mayBeDurable := plan.found == nil || plan.found.durable
		plan.subscription, err = s.subscriptions.plan(client, options, mayBeDurable)
	}
	return plan, err
}

func (s *sources) open(client *Client, options *ConsumerOptions, plan *sourcePlan) *backlog {
	source := plan.found
	if source == nil && !plan.pattern {
		source = s.registrar.createNamed(plan.kind, options.Address.Name, record.Claimed)
	}
	if plan.kind == broker.Topic {
		return s.subscribe(client, options, &plan.subscription)
	}
	// Fetching what senders left behind must not bring them back from the topic's subscribers.
	if s.catalog.existing(options.Address) == source {
		s.standings.raise(source, record.Claimed)
	}
	if wanted := options.Address.Wants; wanted != nil {
		s.registrar.grantOptions(source, *wanted)
	}
	return source.asBacklog()
}

// subscribe opens a subscription, and has it filled if it is new and starts from the earliest message, or if that has failed before.
func (s *sources) subscribe(client *Client, options *ConsumerOptions, plan *subscriptionPlan) *backlog {
	fills := options.FromEarliest && !plan.keep && s.catalog.mayRetain(plan.wanted.Topic)
	plan.wanted.Traits.Unfilled = fills
	opened := s.subscriptions.open(client, options, plan).backlog
	if fills || (opened.rewind != nil && opened.rewind.refusal != nil) {
		s.rewinder.begin(opened, 0)
	}
	return opened
}
