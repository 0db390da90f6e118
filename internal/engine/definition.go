package engine

import (
	"fmt"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
)

// definition is what is logged of a destination.
type definition struct {
	id     uint64
	kind   broker.Kind
	name   string
	paused bool
	// topic is a subscription's topic or pattern, or the destination whose
	// messages a relay or an outbox carries.
	topic   string
	carries broker.Kind
	target  string // an outbox's route
	// Subscriptions.
	selector string
	shared   bool
	// With no-local, the client id whose messages stay out.
	noLocalID string

	traits traits
}

// traits says who gave a destination its name and its filter. In a record they
// come last and are optional, so a reader that does not know them skips them.
type traits struct {
	standing standing
	// byOperator says that an operator set the subscription's filter. requested
	// is then the selector that its JMS application last gave.
	byOperator bool
	requested  string
	// requestKnown is false for a subscription that was stored without traits,
	// until its application has been back.
	requestKnown bool
}

func (e encoder) definition(d *definition) encoder {
	e = e.number(d.id).number(uint64(d.kind)).text(d.name).text(d.topic).text(d.selector).flag(d.shared).text(d.noLocalID)
	e = e.flag(d.paused).number(uint64(d.carries)).text(d.target)
	if d.traits != (traits{}) {
		e = e.traits(d.traits)
	}
	return e
}

func (d *decoder) definition() definition {
	read := definition{
		id: d.number(), kind: broker.Kind(d.number()), name: d.text(),
		topic: d.text(), selector: d.text(), shared: d.flag(), noLocalID: d.text(),
		paused: d.flag(), carries: broker.Kind(d.number()), target: d.text(),
	}
	if len(d.rest) > 0 {
		read.traits = d.traits()
	}
	return read
}

func (e encoder) traits(t traits) encoder {
	return e.number(uint64(t.standing)).flag(t.byOperator).text(t.requested).flag(t.requestKnown)
}

func (d *decoder) traits() traits {
	return traits{standing: standing(d.number()), byOperator: d.flag(), requested: d.text(), requestKnown: d.flag()}
}

// amend logs a destination's filter and traits, which the caller has changed.
// The record is: subscription, filter, and optionally destination, traits. For a
// queue, which has no filter, the first field is 0.
func (e *Engine) amend(changed *destination) {
	var subscription uint64
	if changed.kind == broker.Subscription {
		subscription = changed.id
	}
	record := e.begin(recordRefilter).number(subscription).text(changed.filter.String())
	current := changed.logged()
	current.standing = changed.standing
	e.append(record.number(changed.id).traits(current), changed.durable)
}

// applyRefilter applies what amend logged.
func (e *Engine) applyRefilter(fields *decoder, live bool) error {
	id, selector := fields.number(), fields.text()
	hasTraits := len(fields.rest) > 0
	var logged traits
	if hasTraits {
		id, logged = fields.number(), fields.traits()
	}
	changed := e.destination(id)
	if changed == nil || fields.err != nil {
		return fields.err
	}
	if !hasTraits {
		// Only an operator ever changed a JMS subscription's filter in place.
		logged.byOperator = changed.subscriptionKey() != ""
	}
	changed.selector, changed.traits = selector, logged
	if live {
		return nil
	}
	if changed.kind != broker.Subscription {
		e.setStanding(changed, logged.standing)
		return nil
	}
	stored, err := changed.storedTerms()
	if err == nil {
		e.setTerms(changed, stored)
	}
	return err
}

// storedTerms compiles a subscription's logged filters.
func (d *definition) storedTerms() (stored terms, err error) {
	stored.byOperator, stored.requestKnown = d.traits.byOperator, d.traits.requestKnown
	if stored.filter, err = filter.Compile(d.selector, "jms"); err == nil {
		stored.requested, err = filter.Compile(d.traits.requested, "jms")
	}
	if err != nil {
		return terms{}, fmt.Errorf("the stored filter of %s: %w", d, err)
	}
	return stored, nil
}
