package engine

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/towline-mq/towline/internal/broker"
	"github.com/towline-mq/towline/internal/filter"
	"github.com/towline-mq/towline/internal/record"
	"github.com/towline-mq/towline/internal/store"
)

// terms is a subscription's filter, and whose choice it is.
type terms struct {
	filter *filter.Filter
	// byOperator says that an operator set the filter. requested is then the
	// selector that the subscription's JMS application last gave.
	byOperator bool
	requested  *filter.Filter
	// requestKnown says that the application's last selector is known: it is
	// requested, or else the filter. An older store has neither it nor byOperator.
	requestKnown bool
}

// termsOf returns the terms of a subscription whose filter a consumer has given.
func termsOf(selector *filter.Filter) terms { return terms{filter: selector, requestKnown: true} }

// traits returns what is logged of the terms, besides the filter.
func (t terms) traits() record.Traits {
	return record.Traits{ByOperator: t.byOperator, Requested: t.requested.String(), RequestKnown: t.requestKnown}
}

// storedTerms compiles a definition's logged filters, and has the definition share their texts.
func storedTerms(defined *record.Definition) (stored terms, err error) {
	stored = terms{byOperator: defined.Traits.ByOperator, requestKnown: defined.Traits.RequestKnown}
	stored.filter, err = filter.Load(defined.Selector)
	if err == nil {
		stored.requested, err = filter.Load(defined.Traits.Requested)
	}
	if err != nil {
		return terms{}, fmt.Errorf("the stored filter of %s %q: %w", defined.Kind, defined.Name, err)
	}
	defined.Selector = sharedText(defined.Selector, stored.filter)
	defined.Traits.Requested = sharedText(defined.Traits.Requested, stored.requested)
	return stored, nil
}

// sharedText returns a filter's own copy of a text, if it has one, so that a long filter is kept once.
func sharedText(text string, compiled *filter.Filter) string {
	if compiled.String() == text {
		return compiled.String()
	}
	return text
}

// termsForGroup returns a consumer group's terms once a consumer with this
// selector has joined it. The filter belongs to the group, and other
// applications rely on it, so only a policy lets an attach change it.
func (s *subscription) termsForGroup(selector *filter.Filter, busy bool) (terms, *broker.Error) {
	switch {
	case s.filter.Equivalent(selector), selector == nil && s.byOperator:
		return s.terms, nil
	case s.rules().ReplaceFilter && !busy:
		return termsOf(selector), nil
	}
	state := "has"
	if s.rules().ReplaceFilter {
		state = "has consumers and"
	}
	remedy := "to change the group's, run: towline queue filter " + shellWord(s.Name) + " " + filterArgument(selector)
	if selector == nil {
		remedy = "to let such consumers join, confirm the group's: towline queue filter " + shellWord(s.Name) + " " + filterArgument(s.filter)
	}
	return terms{}, broker.Refuse(broker.InUse, "the consumer group %q %s the filter %s, and this consumer's selector is %s; %s",
		s.Name, state, quoteFilter(s.filter), quoteFilter(selector), remedy)
}

// forJMS returns a JMS subscription's terms once its application has come back
// with this selector. If they do not serve, JMS has it start afresh. That deletes
// the backlog, so it needs proof that the application has changed.
func (t terms) forJMS(selector *filter.Filter) (kept terms, serves bool) {
	own := t.filter
	if t.byOperator {
		own = t.requested
	}
	// Where only the dialect differs, the policy's filter_dialect may be what has changed.
	mayBeUnchanged := !t.requestKnown || sameExpression(own, selector)
	switch {
	case t.requestKnown && own.Equivalent(selector):
		return t, true
	case t.byOperator && (mayBeUnchanged || t.filter.Equivalent(selector)):
		return terms{filter: t.filter, byOperator: true, requested: selector, requestKnown: true}, true
	case t.filter.Equivalent(selector):
		return termsOf(t.filter), true
	default:
		return termsOf(selector), mayBeUnchanged
	}
}

// sameExpression compares two filters' texts without their dialects.
func sameExpression(first, second *filter.Filter) bool {
	_, left, _ := strings.Cut(first.String(), ":")
	_, right, _ := strings.Cut(second.String(), ":")
	return left == right
}

// Refilter is an operator's change of what enters a subscription from now on.
// The backlog stays.
func (e *Engine) Refilter(name string, selector *filter.Filter) *broker.Error {
	if group := e.catalog.pullGroups[name]; group != nil {
		return broker.Refuse(broker.Invalid, "the %s has no filter that an operator could set: its consumers give theirs when they subscribe, so change it there", &group.destination)
	}
	named, err := e.catalog.namedBacklog(name)
	if err != nil {
		return err
	}
	found := named.asSubscription()
	if found == nil {
		return broker.Refuse(broker.Invalid, "the %s has no filter of its own: only a subscription has", named)
	}
	if err := checkStorable(selector, e.Store); err != nil {
		return err
	}
	next := terms{filter: selector, byOperator: true, requested: found.requested, requestKnown: found.requestKnown}
	if !found.byOperator && found.subscriptionKey() != "" {
		next.requested = found.filter
	}
	if err := e.memory.roomForFilter(next.growthFrom(found.terms)); err != nil {
		return err
	}
	e.subscriptions.changeTerms(found, next)
	return nil
}

// checkStorable refuses a filter that a member of the cluster could not load.
func checkStorable(selector *filter.Filter, in *store.Store) *broker.Error {
	if !selector.CallsFunction() {
		return nil
	}
	if err := in.Allows(store.Format2); err != nil {
		return broker.Refuse(broker.NotAllowed, "a durable subscription's filter cannot have REGEX yet: %v", err)
	}
	return nil
}

// quoteFilter names a filter in an error.
func quoteFilter(selector *filter.Filter) string {
	if selector == nil {
		return "none"
	}
	return strconv.Quote(abridged(selector.String()))
}

// filterArgument is a filter as a part of a command to paste. One that is too
// long to show is left for the reader to fill in, since a part would be another filter.
func filterArgument(selector *filter.Filter) string {
	text := selector.String()
	if abridged(text) != text {
		return "FILTER"
	}
	return shellWord(text)
}

// shellWord quotes a client's text, so that a shell takes it as one word and runs none of it.
func shellWord(text string) string {
	switch {
	case text != "" && strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.:_/-") == "":
		return text
	case !strings.ContainsAny(text, "\"$`\\!"):
		return `"` + text + `"`
	default:
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
}
