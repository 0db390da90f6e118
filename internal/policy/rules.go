package policy

import (
	"cmp"
	"slices"
	"sync"
)

// Rule changes some settings of the destinations that its pattern chooses.
type Rule struct {
	Match string
	Apply func(*Policy) // sets only the keys that the rule names
}

// Rules gives each destination its policy. It is immutable, and the zero value
// gives every destination the defaults.
type Rules struct {
	ascending []Rule // least specific first, so that the most specific has the last word
}

// NewRules ranks rules by how specific they are: more literal words first, then
// more single-word wildcards, then fewer open ones. Among equals the later wins.
func NewRules(rules ...Rule) Rules {
	ascending := slices.Clone(rules)
	slices.SortStableFunc(ascending, func(first, second Rule) int {
		left, right := shapeOf(first.Match), shapeOf(second.Match)
		return cmp.Or(
			cmp.Compare(left.literal, right.literal),
			cmp.Compare(left.single, right.single),
			cmp.Compare(right.open, left.open),
		)
	})
	return Rules{ascending: ascending}
}

// Ascending returns the rules in the order in which they apply, the least specific first.
func (r Rules) Ascending() []Rule { return slices.Clone(r.ascending) }

// For returns the policy of the named destination: for each key, the value of
// the most specific matching rule that sets it, or else the default.
func (r Rules) For(name string) Policy {
	draft := drafts.Get().(*Policy)
	defer drafts.Put(draft)
	*draft = Default()
	for _, rule := range r.ascending {
		if Match(rule.Match, name) {
			rule.Apply(draft)
		}
	}
	return *draft
}

// drafts keep For from allocating. A reload calls it for every destination under the core's lock,
// and a goroutine that allocates must help the collector.
var drafts = sync.Pool{New: func() any { return new(Policy) }}
