package engine

import (
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
)

// Qualify gives an address the kind that its name or its policy implies. Any other that has none still
// means what exists. OpenConsumer takes addresses that have passed through it.
func (e *Engine) Qualify(address broker.Address) broker.Address { return e.resolver.qualify(address) }

func (r *resolver) qualify(address broker.Address) broker.Address {
	switch {
	case address.Kind == broker.Topic:
	case address.Group != "":
		return r.qualifyFull(address)
	case address.Kind == broker.Queue || strings.HasPrefix(address.Name, broker.TemporaryPrefix):
	case broker.VirtualTopicOf(address.Name) != "" && policy.IsPattern(address.Name):
		address.Kind = broker.Queue
	case r.isTopicByDefault(address.Name):
		address.Kind = broker.Topic
	}
	return address
}

// qualifyFull reads NAME::NAME, which is Artemis's full name of a queue, and also a possible consumer group.
func (r *resolver) qualifyFull(address broker.Address) broker.Address {
	isGroup := address.Group != address.Name
	if address.Kind == broker.AnyKind && !isGroup {
		isGroup = r.catalog.backlogs[address.GroupName()] != nil || r.isTopicByDefault(address.Name) ||
			(r.catalog.topics[address.Name] != nil && r.catalog.meansTopic(address.Name))
	}
	if isGroup {
		address.Kind = broker.Topic
	} else {
		address.Kind = broker.Queue
		address.Group = ""
	}
	return address
}

// isTopicByDefault applies default_kind, unless a queue holds the name firmly. It reads the policy off a
// destination where there is one, so that a sender who changes addresses matches no pattern.
func (r *resolver) isTopicByDefault(name string) bool {
	if namesake := r.catalog.backlogs[name]; namesake != nil {
		return namesake.isGuessed() && namesake.rules().TopicByDefault
	}
	if found := r.catalog.topics[name]; found != nil {
		return found.rules().TopicByDefault
	}
	return r.settings.Policy(name).TopicByDefault
}

// groupForSending returns a consumer group, made now if its topic could be. A group is never on another broker.
func (r *resolver) groupForSending(client *Client, address broker.Address) (*destination, *broker.Error) {
	if err := r.checkGroup(client, address); err != nil {
		return nil, err
	}
	name := address.GroupName()
	if found := r.catalog.backlogs[name]; found != nil {
		return found.base(), nil
	}
	if r.catalog.topics[address.Name] == nil {
		r.registrar.createNamed(broker.Topic, address.Name, record.Claimed)
	}
	defined := record.Definition{Kind: broker.Subscription, Name: name, Topic: address.Name, Shared: true}
	return r.registrar.createSubscription(defined, termsOf(nil), true).base(), nil
}

func (r *resolver) checkGroup(client *Client, address broker.Address) *broker.Error {
	name := address.GroupName()
	if err := checkAbsent(broker.Topic, address.Name); err != nil || r.catalog.backlogs[name] != nil {
		return err
	}
	if err := r.catalog.checkNoPullGroup(name); err != nil {
		return err
	}
	if r.hasTargets() || !r.createsOnUse(broker.Topic, address.Name, true) {
		return broker.Refuse(broker.NotFound, "there is no consumer group %q here: consume from it first, or create it", name)
	}
	return r.checkCreation(client, broker.Subscription, name)
}

// SubscribedPattern returns the pattern under which a topic's consumer subscribes, if it gives one that ends
// with >. To a subscriber that also stands for no word, as # does, but to a grant it does not. So # takes its
// place only for a user who may read that much, and a subscription that exists keeps the one that it was made with.
func (e *Engine) SubscribedPattern(client *Client, address broker.Address, wish SubscriptionOptions, mayWiden bool) string {
	narrow, wide := address.Name, policy.Widen(address.Name)
	exists := func(topic string) bool {
		if address.Group != "" {
			return e.catalog.backlogs[topic+broker.GroupSeparator+address.Group] != nil
		}
		if !wish.Durable && !wish.Shared {
			return false
		}
		found := e.catalog.jmsSubscriptions[wish.key(client)]
		return found != nil && found.Topic == topic
	}
	if !exists(narrow) && (mayWiden || exists(wide)) {
		return wide
	}
	return narrow
}

// checkLetterName refuses to make, for a consumer, a queue that other brokers fill and this one will not.
func (r *resolver) checkLetterName(name string) *broker.Error {
	key := broker.LetterKey(name)
	if key == "" || r.settings.takesDeadLetters(name) {
		return nil
	}
	return broker.Refuse(broker.NotFound, "no policy sends messages to %[1]q: set %[2]s = %[1]q in one, or declare the queue if applications fill it", name, key)
}
