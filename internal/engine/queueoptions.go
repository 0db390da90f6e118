package engine

import (
	"cmp"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/policy"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// An address may ask for a last-value or an exclusive queue. The queue then stays so until it is deleted,
// for clients that name it without the option too. So the option is granted only where it surprises nobody.

// withOptions adds a queue's options to its policy, which has the last word on the key.
func withOptions(rules policy.Policy, options broker.QueueOptions) policy.Policy {
	rules.LastValueKey = cmp.Or(rules.LastValueKey, options.LastValueKey)
	rules.Exclusive = rules.Exclusive || options.Exclusive
	return rules
}

// lacking returns those of the wanted options that the rules do not have.
func lacking(wanted broker.QueueOptions, rules *policy.Policy) broker.QueueOptions {
	if wanted.LastValueKey == rules.LastValueKey {
		wanted.LastValueKey = ""
	}
	wanted.Exclusive = wanted.Exclusive && !rules.Exclusive
	return wanted
}

// checkOptions returns why a client cannot have what an address wants. found is what exists there, or nil.
func (r *resolver) checkOptions(client *Client, address broker.Address, found *destination) *broker.Error {
	rules, kind := r.settings.Policy(address.Name), cmp.Or(address.Kind, broker.Queue)
	if found != nil {
		rules, kind = *found.rules(), found.Kind
	}
	wanted := lacking(*address.Wants, &rules)
	if wanted == (broker.QueueOptions{}) {
		return nil
	}
	existing := found.asBacklog()
	var obstacle string
	switch {
	case kind != broker.Queue:
		obstacle = "it is a topic"
	case wanted.LastValueKey != "" && rules.LastValueKey != "":
		return broker.Refuse(broker.InUse, "the queue %q has the last-value key %q, and the address asks for %q: use its key, or another queue",
			address.Name, rules.LastValueKey, abridged(wanted.LastValueKey))
	case existing == nil && r.hasTargets() && !r.createsOnUse(kind, address.Name, true):
		obstacle = "it is not hosted on this broker"
	case existing == nil:
	case existing.consumers > 0:
		obstacle = "it exists without that, and has consumers"
	case wanted.LastValueKey != "" && !existing.isEmpty():
		obstacle = "it exists without that, and has messages"
	case existing.owner != client && (existing.owner != nil || (client.MayCreate != nil && !client.MayCreate(kind, address.Name))):
		return broker.Refuse(broker.Unauthorized, "the address would change the queue %q, which takes the permission to create it: %s", address.Name, policyFor(wanted))
	}
	if obstacle != "" {
		return broker.Refuse(broker.NotAllowed, "the address cannot make %q a last-value or exclusive queue, because %s: %s", address.Name, obstacle, policyFor(wanted))
	}
	if err := r.registrar.journal.store.Allows(store.Format2); err != nil {
		return broker.Refuse(broker.NotAllowed, "the address cannot make %q a last-value or exclusive queue yet: %v", address.Name, err)
	}
	return nil
}

// policyFor is the remedy for options that an address cannot have.
func policyFor(wanted broker.QueueOptions) string {
	switch {
	case wanted.LastValueKey == "":
		return "set exclusive = true in its policy"
	case wanted.Exclusive:
		return "set last_value_key = \"" + abridged(wanted.LastValueKey) + "\" and exclusive = true in its policy"
	default:
		return "set last_value_key = \"" + abridged(wanted.LastValueKey) + "\" in its policy"
	}
}

// grantOptions follows checkOptions. The queue is claimed, since one that gave way would lose its options.
func (r *registrar) grantOptions(to *destination, wanted broker.QueueOptions) {
	plain := to.asBacklog().asPlain()
	if plain == nil {
		return
	}
	wanted = lacking(wanted, plain.rules())
	if wanted == (broker.QueueOptions{}) {
		return
	}
	r.setOptions(plain, broker.QueueOptions{
		LastValueKey: cmp.Or(wanted.LastValueKey, plain.options.LastValueKey), Exclusive: wanted.Exclusive || plain.options.Exclusive,
	})
	if plain.durable {
		r.standings.set(plain, record.Claimed)
	}
	r.standings.logTraits(plain)
}

func (r *registrar) setOptions(plain *plainQueue, options broker.QueueOptions) {
	if plain.options != options {
		plain.options = options
		r.policies.renew(plain.base())
	}
}
